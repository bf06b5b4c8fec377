"""The horizontal axis of an effect's panel."""

from typing import Any

import numpy as np

from .._network.arrays import Array
from ._bins import Axis

_LENGTHS = [22, 32, 44]  # to which labels are cut: the first that tells them apart
_LETTERS_ACROSS = 48  # fit below a panel, side by side
_FEW_VALUES = 12  # each get a tick
_GAP, _SLOT = 0.04, 0.16  # of the scale's length: beyond its end, and for each bin there


def lay_out(ax: Any, name: str, axis: Axis) -> tuple[Array, Array]:
    """Set up the axis. Return all the bins' (n_bins,) positions and (n_bins, 2) edges."""
    labels = shortened(axis.labels)
    if axis.kind == "levels":
        x = ticks = np.arange(len(labels), dtype=float)
        edges = x[:, np.newaxis] + [-0.4, 0.4]
        ax.set_xlim(-0.7, len(x) - 0.3)
        is_tight = len(labels) * max(map(len, labels)) > _LETTERS_ACROSS
    else:
        x, edges = axis.positions, axis.edges
        if axis.linear_width:
            ax.set_xscale("asinh", linear_width=axis.linear_width)
        if axis.kind == "dates":
            x, edges = _as_date_numbers(x), _as_date_numbers(edges)
            ticks, texts = _date_ticks(edges[0, 0], edges[-1, 1])
        else:
            ticks, texts = _number_ticks(axis)
        slots, slot_edges = _make_room(ax, edges[0, 0], edges[-1, 1], len(labels))
        x, edges = np.r_[x, slots], np.vstack([edges, slot_edges])
        is_tight = len(labels) > 1
        ticks, labels = np.r_[ticks, slots], texts + labels
        is_tight |= sum(len(label) + 2 for label in labels) > _LETTERS_ACROSS

    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    # Without parse_math=False, a name with two dollar signs would be read as a formula.
    ax.set_xticks(ticks, labels, fontsize="small", parse_math=False, **slant)
    ax.set_xticks([], minor=True)
    note = ", ".join(filter(None, [axis.unit, "log scale" if axis.linear_width else ""]))
    ax.set_xlabel(f"{name} ({note})" if note else name, parse_math=False)
    return x, edges


def _make_room(ax: Any, low: float, high: float, n_slots: int) -> tuple[Array, Array]:
    """Return the positions and edges of some bins to the right of a scale."""
    scale = ax.xaxis.get_transform()
    start, stop = scale.transform(np.array([low, high]))

    def at(shares: Array) -> Array:
        return np.asarray(scale.inverted().transform(start + shares * (stop - start)))

    slots = 1 + _GAP + _SLOT * (np.arange(n_slots) + 0.6)
    left, border, right = at(np.array([-_GAP, 1 + _GAP, 1 + _GAP + 1.2 * _SLOT * n_slots]))
    ax.set_xlim(left, right)
    if n_slots:
        ax.axvline(border, color="0.7", linewidth=0.8, linestyle=":")
    return at(slots), np.column_stack([at(slots - _SLOT / 5), at(slots + _SLOT / 5)])


def _date_ticks(low: float, high: float) -> tuple[Array, list[str]]:
    dates = _matplotlib_dates()
    # UTC shifts nothing, and the dates are on the column's own clock already.
    locator = dates.AutoDateLocator(tz="UTC", minticks=3, maxticks=7)
    ticks = np.asarray(locator.tick_values(*dates.num2date([low, high], tz="UTC")))
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    clock_times = [time.replace(tzinfo=None) for time in dates.num2date(ticks, tz="UTC")]
    times = np.array(clock_times, "M8[us]")
    for unit in ["Y", "M", "D", "m", "s", "ms", "us"]:  # the coarsest that loses nothing
        if ((rounded := times.astype(f"M8[{unit}]")) == times).all():
            break
    return ticks, [str(time).replace("T", " ") for time in rounded]


def _number_ticks(axis: Axis) -> tuple[Array, list[str]]:
    from matplotlib.ticker import MaxNLocator

    x, low, high = axis.positions, axis.edges[0, 0], axis.edges[-1, 1]
    is_whole = not (x % 1).any()
    if axis.linear_width:
        ticks = _log_ticks(low, high, axis.linear_width)
    elif is_whole and len(x) <= _FEW_VALUES and (np.diff(x) == 1).all():
        ticks = x
    else:
        locator = MaxNLocator(7, steps=[1, 2, 5, 10], integer=is_whole)
        ticks = np.asarray(locator.tick_values(low, high))
        ticks = ticks[(low <= ticks) & (ticks <= high)]
    form = ",.12g" if abs(ticks).max(initial=0) >= 10_000 else ".12g"  # no comma in a year
    return ticks, [format(tick, "z" + form) for tick in ticks]


def _log_ticks(low: float, high: float, linear_width: float) -> Array:
    """Return round numbers that keep their distance, the roundest first."""
    first, last = np.log10([linear_width, max(-low, high)]).astype(int)
    powers = 10.0 ** np.arange(last, first - 2, -1)
    sizes = np.outer([1, 3], powers).ravel()
    candidates = np.r_[0, np.outer(sizes, [1, -1]).ravel()]
    length = np.ptp(np.arcsinh(np.array([low, high]) / linear_width))
    ticks: list[float] = []
    for tick in candidates[(low <= candidates) & (candidates <= high)]:
        places = np.arcsinh(np.array([tick, *ticks]) / linear_width)
        if (abs(places[1:] - places[0]) > length / 7).all():
            ticks.append(tick)
    return np.sort(ticks)


def _as_date_numbers(seconds: Array) -> Array:
    return np.asarray(_matplotlib_dates().date2num((1e6 * seconds).astype("M8[us]")))


def _matplotlib_dates() -> Any:
    from matplotlib import dates  # which has no type annotations

    return dates


def shortened(labels: list[str]) -> list[str]:
    """Cut the middle out of long labels, since they often share one end."""
    labels = [label.replace("\n", " ") for label in labels]
    for most in _LENGTHS:
        short = [v if len(v) <= most else f"{v[: most - 7]}…{v[-6:]}" for v in labels]
        if len(set(short)) == len(set(labels)):
            break
    return short
