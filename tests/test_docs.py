"""The code in the docstrings, the README, the docs and the examples runs."""

import doctest
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_bp
import sklearn_bp.onnx
import sklearn_bp.plot

ROOT = Path(__file__).parent.parent
PUBLIC = {
    name: getattr(module, name)
    for module in (sklearn_bp, sklearn_bp.plot, sklearn_bp.onnx)
    for name in module.__all__
}
METHODS = {
    method.__qualname__: method
    for owner in PUBLIC.values()
    if hasattr(owner, "fit")
    for name, method in inspect.getmembers(owner, inspect.isroutine)
    if not name.startswith("_") and method.__module__.startswith("sklearn_bp")
}
PAGES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (
        blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    )
}


def run(folder, *arguments):
    """Run Python in `folder`, and fail on any warning of the kinds that we give."""
    done = subprocess.run(
        [
            sys.executable,
            "-W",
            "error::UserWarning",
            "-W",
            "error::RuntimeWarning",
            *arguments,
        ],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "Agg", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_docstring_examples(name):
    test = doctest.DocTestParser().get_doctest(
        (PUBLIC | METHODS)[name].__doc__, {}, name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_and_name_is_documented(name):
    section = inspect.getdoc(PUBLIC[name]).split("Parameters\n")[1].split("\n\n")[0]
    headings = re.findall(r"^(\w[\w, ]*?) :", section, re.M)
    assert ", ".join(headings).split(", ") == list(
        inspect.signature(PUBLIC[name]).parameters
    )
    assert f".{name}\n" in (ROOT / "docs/api.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_pages(tmp_path, page):
    (tmp_path / "page.py").write_text(PAGES[page], "utf-8")
    run(tmp_path, "page.py")


@pytest.mark.parametrize(
    ("name", "figure", "least"),
    [
        ("ensemble", "held-out accuracy", 84),
        ("digits", "held-out accuracy", 97),
        ("course", "loaded: training accuracy", 98),
        ("boundaries", "0.1: held-out accuracy", 88),
        ("table", "balanced accuracy", 75),
    ],
)
def test_examples(tmp_path, name, figure, least):
    output = run(tmp_path, ROOT / f"examples/{name}.py", ".")
    assert float(re.search(rf"{figure}:? ([\d.]+)%", output)[1]) >= least
    assert (tmp_path / f"{name}.png").exists()


def test_extras_are_imported_only_on_use(tmp_path):
    program = "import sys, sklearn_bp, sklearn_bp.plot; print(*sys.modules)"
    loaded = set(run(tmp_path, "-c", program).split())
    assert not loaded & {"matplotlib", "dask", "distributed", "onnx", "skl2onnx"}
