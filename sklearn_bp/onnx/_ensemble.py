"""The graph of an ensemble. It follows `Ensemble` and `Ranges` step by step."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .._ensemble.model import Ensemble
from .._ensemble.trend import Trend
from .._network.heads import Head, Poisson
from .._network.heads.quantities import MAX_EXPONENT
from .._network.stack import Stack
from ._encodings import histogram, slots
from ._graph import Graph, Value
from ._networks import OPERATORS
from ._tracing import Traced

_TINY = np.finfo(float).tiny


def predictions(
    node: Graph, ensemble: Ensemble, columns: Sequence[Value]
) -> tuple[str, str]:
    """Return the predictions in the user's units, and any quantiles, as float64."""
    encoder, stacks, output, trend, ranges, _ = ensemble
    head, (offset, unit, low, high) = output
    parts = [slots(node, encoding, columns[encoding.column]) for encoding in encoder]

    def predict(parts: list[str]) -> Any:
        values = offset + unit * _average(node, stacks, head, parts)
        return np.minimum(np.maximum(values, low), high)

    def reach(trend: Trend) -> Any:
        assert encoder.time_column is not None
        times = node.cast(columns[encoder.time_column].name, float)
        is_ahead = node(
            "And", node("Greater", times, trend.start), node("Less", times, np.inf)
        )
        ahead = node("Where", is_ahead, node("Sub", times, trend.start), 0.0)
        return trend.rate * Traced(node, ahead)

    values = predict(parts)
    if trend:
        moved, clock = parts.copy(), encoder.clock
        zeros = node("ReduceSum", node("Mul", parts[clock], 0.0), np.array([1]))
        earlier = node("Add", zeros, float(np.float32(trend.earlier)))
        moved[clock] = histogram(node, earlier, encoder.histograms[clock].width)
        values = _extend(head, values, predict(moved), reach(trend))
        values = np.maximum(values, output.floor)
    if not ranges:
        return values.name, ""

    of_mean = ranges.widened(encoder).histograms[-1]
    kept = [parts[i] for i in range(len(encoder.histograms)) if i != encoder.clock]
    kept.append(slots(node, of_mean, Value(values.name, np.dtype(float), 1)))
    errors: Any = _average(node, ranges.stacks, Poisson(), kept)
    size, chance = errors.column(0), np.minimum(errors.column(1), 1)
    if ranges.growth:
        size = size * (1 + reach(ranges.growth))
    order = np.argsort(ranges.levels)
    lines = (values + size * (a + b * chance) for a, b in ranges.multiples.T[order])
    _, *rising = accumulate(lines, np.maximum, initial=output.floor.round())
    return values.name, node("Concat", *(rising[i].name for i in order.argsort()), axis=1)


def _average(node: Graph, stacks: list[Stack], head: Head, parts: list[str]) -> Traced:
    x, totals = node("Concat", *parts, axis=1), []
    for activation, weights, first, biases, deeper in stacks:
        # From here on the axes are networks × samples × units.
        z = node("MatMul", x, node.cast(first, float))
        z = node("Reshape", z, np.array([-1, *biases[0].shape]))
        z = node("Transpose", z, perm=[1, 0, 2])
        for b, W in zip(biases, [None, *deeper], strict=True):
            if W is not None:
                a = node(OPERATORS[activation], z)
                z = node("MatMul", a, node.cast(W.swapaxes(1, 2), float))
            z = node("Add", z, b[:, np.newaxis].astype(float))
        weighted = node(
            "Mul", _LINKS[head.out_activation](node, z), weights.reshape(-1, 1, 1)
        )
        totals.append(node("ReduceSum", weighted, np.array([0]), keepdims=0))
    return Traced(node, node("Sum", *totals))


_LINKS: dict[str, Callable[[Graph, str], str]] = {
    "identity": lambda node, z: z,
    "exp": lambda node, z: node(
        "Exp", node("Clip", z, -1.0 * MAX_EXPONENT, 1.0 * MAX_EXPONENT)
    ),
    "softmax": lambda node, z: node("Softmax", z, axis=-1),
    "logistic": lambda node, z: node("Softmax", node("MatMul", z, np.eye(2)[1:]), axis=-1),
}


def _extend(head: Head, now: Any, then: Any, reach: Any) -> Any:
    if head.out_activation == "identity":
        return now + reach * (now - then)
    node, (logs, earlier) = now.node, (np.log(np.maximum(x, _TINY)) for x in (now, then))
    shift = reach * (logs - earlier)
    if head.out_activation == "exp":
        return now * Traced(node, _LINKS["exp"](node, shift.name))
    return Traced(node, _LINKS["softmax"](node, (logs + shift).name))
