"""Sphinx settings. Build with `sphinx-build docs docs/_build`."""

from importlib import import_module

from docutils import nodes

from sklearn_bp import __version__

project = "sklearn_bp"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
html_theme = "furo"
default_role = "py:obj"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
add_function_parentheses = False

# Intersphinx would need the network, so links are made from the installed scikit-learn.
SKLEARN = "https://scikit-learn.org/stable"
MODULES = ["base", "model_selection", "multioutput", "neural_network", "pipeline", "utils"]
TERMS = ["class_weight", "cv", "groups", "n_jobs", "random_state", "sample_weight"]
TERMS += ["scoring", "warm_start", "get_params", "set_params"]
LINKS = {
    name: f"{SKLEARN}/modules/generated/sklearn.{module}.{name}.html"
    for module in MODULES
    for name, value in vars(import_module(f"sklearn.{module}")).items()
    if isinstance(value, type) and value.__module__.startswith(f"sklearn.{module}")
} | {term: f"{SKLEARN}/glossary.html#term-{term}" for term in TERMS}


def link_to_sklearn(app, env, node, text):
    """Resolve a name that is not ours, if it is scikit-learn's."""
    if address := LINKS.get(node["reftarget"]):
        return nodes.reference("", "", text, refuri=address)
    return None


def skip_inherited(app, what, name, member, skip, options):
    """Leave scikit-learn's own methods to its manual, and attributes to the docstring."""
    is_ours = str(getattr(member, "__module__", "")).startswith("sklearn_bp")
    return skip or not (is_ours and callable(member))


def setup(app):
    """Connect the two hooks."""
    app.connect("missing-reference", link_to_sklearn)
    app.connect("autodoc-skip-member", skip_inherited)
