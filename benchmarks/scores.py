"""Tables of scores, in which our model comes first and lower is better."""

import numpy as np
from scipy.stats import gmean


def cells(scores, seconds=None, digits=3):
    """Return one table's scores with the best in bold, each with its seconds if given."""
    texts = [f"{score:.{digits}f}" for score in scores]
    best = texts[np.argmin(scores)]
    texts = [f"**{text}**" if text == best else text for text in texts]
    if seconds is None:
        return texts
    return [f"{text} / {time:.3g} s" for text, time in zip(texts, seconds, strict=True)]


def summary(scores, seconds=None):
    """Return rows that set our scores against each peer's: (n_tables, n_models)."""
    ratios = scores[:, :1] / scores[:, 1:]
    rows = {
        "ours ÷ theirs: mean": [f"{value:.3f}" for value in gmean(ratios)],
        "median": [f"{value:.3f}" for value in np.median(ratios, axis=0)],
        "worst": [f"{value:.3f}" for value in ratios.max(axis=0)],
        "our wins": [f"{count} of {len(ratios)}" for count in np.sum(ratios < 1, axis=0)],
    }
    if seconds is not None:
        times = gmean(seconds[:, :1] / seconds[:, 1:])
        rows["our time ÷ theirs"] = [f"{value:.2f}" for value in times]
    return [[f"*{label}*", "", *values] for label, values in rows.items()]
