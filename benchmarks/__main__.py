"""Measure, and write each result into the docs between its two markers."""

import argparse
import re
import warnings

from sklearn.exceptions import ConvergenceWarning

from . import (
    cluster,
    ensembles,
    forecasts,
    race,
    resources,
    searching,
    serving,
    spending,
    trust,
    work,
    workflows,
)
from .measure import DOCS, machine

SECTIONS = {
    "fresh-tables": ensembles.fresh_tables,
    "fresh-networks": ensembles.fresh_networks,
    "fresh-forecasts": forecasts.fresh,
    "fresh-speed": race.fresh,
    "quantiles": trust.quantiles,
    "class-tables": ensembles.class_tables,
    "regression-tables": ensembles.regression_tables,
    "large-tables": ensembles.large_tables,
    "forecasts": forecasts.tuning,
    "text-tables": work.text,
    "counts": work.counts,
    "spending": spending.spending,
    "explanations": trust.explanations,
    "changed-reasons": trust.changed_reasons,
    "scaling": serving.scaling,
    "many-series": forecasts.many_series,
    "latency": serving.latency,
    "serving": serving.serving,
    "speed": race.speed,
    "wide": race.wide,
    "tall": race.tall,
    "relu": race.relu,
    "search": searching.search,
    "text": searching.text,
    "memory": resources.memory,
    "predict": workflows.predict,
    "adam": workflows.adam,
    "dask": cluster.scaling,
    "ensemble-dask": cluster.ensemble,
}


def publish(name, text):
    print(f"\n## {name}\n\n{text}\n", flush=True)
    pattern = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in DOCS.glob("*.md"):
        old = page.read_text(encoding="utf-8")
        new = pattern.sub(lambda match: f"{match[1]}\n{text}\n\n{match[2]}", old)
        page.write_text(new, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}"
    )
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    warnings.simplefilter("ignore", ConvergenceWarning)  # many fits are cut short
    publish("machine", machine())
    for name in names:
        publish(name, SECTIONS[name]())
