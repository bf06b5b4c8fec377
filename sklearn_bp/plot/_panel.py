"""Drawing one column's effect."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._network.arrays import Array
from ._axis import lay_out, shortened
from ._dependence import Effect

# The colour of each output in a panel. A lone output has None, and its lines get a colour
# each.
Colours: TypeAlias = dict[int, str | None]

_LINES: dict[str, dict[str, Any]] = {
    "partial_dependence": {"color": "C0", "linewidth": 2},
    "predicted": {"color": "C1", "linewidth": 1.2, "linestyle": "--"},
    "actual": {"color": "0.15", "linestyle": "", "marker": "o", "markersize": 3.5},
}
# For the bins that are not joined to their neighbours.
_MARKERS: dict[str, dict[str, Any]] = {
    "partial_dependence": {"marker": "_", "markersize": 13, "markeredgewidth": 2.5},
    "predicted": {"marker": "o", "markersize": 7, "markerfacecolor": "none"},
    "actual": {},
}
_BARS: dict[str, Any] = {"facecolor": "0.88", "edgecolor": "0.7", "linewidth": 0.5}
_BARS_HEIGHT, _LINES_BOTTOM = 0.2, 0.3  # of the panel
# A mean of fewer rows is mostly chance, unless the whole table is small.
_FEW_ROWS, _SMALL_SHARE, _PALE = 20, 0.02, 0.3


def vertical_range(effects: Iterable[Effect], outputs: list[int]) -> tuple[float, float]:
    """Return the range of all the lines, without the means of few rows."""
    values = np.concatenate(
        [
            means[~_is_thin(effect, line)][:, outputs]
            for effect in effects
            for line, means in _means(effect).items()
        ]
    )
    low, high = values.min(), values.max()
    is_flat = np.isclose(low, high, rtol=1e-6, atol=0)
    margin = 0.06 * ((abs(low) or 1) if is_flat else high - low)
    return low - margin, high + margin


def draw_panel(
    ax: Any, name: str, effect: Effect, colours: Colours, limits: tuple[float, float]
) -> None:
    """Draw the histogram, and above it the lines, within their `limits`."""
    x, edges = lay_out(ax, name, effect.axis)
    _draw_histogram(ax, edges, effect.weights)
    _set_vertical_axis(ax, *limits)
    is_on_scale = np.arange(len(x)) < len(effect.axis.positions)
    for line, means in _means(effect).items():
        is_thin = _is_thin(effect, line)
        for output, colour in colours.items():
            y, style = means[:, output], _style(line, colour)
            marks = style | _MARKERS[line] | {"linestyle": ""}
            pale = marks | {"alpha": _PALE}
            beyond = pale | {"markersize": 5, "clip_on": False}
            is_joined = is_on_scale & ~is_thin
            is_joined &= is_joined.sum() > 1
            is_low, is_high = y < limits[0], y > limits[1]
            for which, how in [
                (is_joined, style),
                (~is_joined & ~is_thin, marks),
                (is_thin & ~is_low & ~is_high, pale),
                (is_low, beyond | {"marker": "v"}),
                (is_high, beyond | {"marker": "^"}),
            ]:
                if which.any():
                    ax.plot(x[which], y[which].clip(*limits), **how)


def legend_entries(
    effects: list[Effect], colours: Colours, output_names: Sequence[str]
) -> list[tuple[str, Any]]:
    """Return the labels, each with what it stands beside."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    entries: list[tuple[str, Any]] = []
    shared = "0.3" if len(colours) > 1 else None
    for line in _means(effects[0]):
        marker = _MARKERS[line] if line == "predicted" else {}
        handle = Line2D([], [], **_style(line, shared) | marker)
        entries.append((line.replace("_", " "), handle))
    if any(e.actual is not None and _is_thin(e, "actual").any() for e in effects):
        entries.append(
            ("few rows", Line2D([], [], **_style("actual", shared), alpha=_PALE))
        )
    entries.append(("share of rows", Patch(**_BARS)))
    if len(colours) > 1:
        names = shortened([output_names[output] for output in colours])
        entries += zip(names, [Patch(color=c) for c in colours.values()], strict=True)
    return entries


def _means(effect: Effect) -> dict[str, Array]:
    """Return the (n_bins, n_outputs) values of each line that the effect has."""
    means = {line: getattr(effect, line) for line in _LINES}
    n_bins = len(effect.counts)
    return {line: v.reshape(n_bins, -1) for line, v in means.items() if v is not None}


def _is_thin(effect: Effect, line: str) -> Array:
    """Return a mask of the bins in which a line rests on few rows."""
    if line == "partial_dependence":
        return np.zeros(len(effect.counts), bool)
    return np.asarray(effect.counts < min(_FEW_ROWS, _SMALL_SHARE * effect.counts.sum()))


def _style(line: str, colour: str | None) -> dict[str, Any]:
    return _LINES[line] | {"color": colour or _LINES[line]["color"]}


def _draw_histogram(ax: Any, edges: Array, weights: Array) -> None:
    """Draw bars along the bottom, with the share of the tallest as their only scale."""
    where, top = ax.get_xaxis_transform(), weights.argmax()
    heights, widths = _BARS_HEIGHT * weights / weights[top], edges[:, 1] - edges[:, 0]
    ax.bar(edges[:, 0], heights, widths, align="edge", transform=where, **_BARS)
    share = f"{weights[top] / weights.sum():.0%}"
    style = {"ha": "center", "va": "bottom", "color": "0.45", "fontsize": "x-small"}
    ax.text(edges[top].mean(), _BARS_HEIGHT, share, transform=where, **style)


def _set_vertical_axis(ax: Any, low: float, high: float) -> None:
    """Keep the lines above the histogram, and the ticks beside the lines."""
    from matplotlib.ticker import MaxNLocator

    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high))
    ax.set_yticks(ticks[(low <= ticks) & (ticks <= high)])
    ax.set_ylim(high - (high - low) / (1 - _LINES_BOTTOM), high + 0.03 * (high - low))
    ax.tick_params(axis="y", labelsize="small")
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
