"""The graph of an ensemble. It follows `Ensemble` and `QuantileModel` step by step."""

from collections.abc import Callable, Sequence

import numpy as np

from .._ensemble.bounds import Bounds
from .._ensemble.model import Ensemble
from .._ensemble.quantiles import with_mean_as_input
from .._network.arrays import Array
from .._network.heads import Head, Poisson
from .._network.heads.quantities import MAX_EXPONENT
from .._network.stack import Stack
from ._encodings import slots
from ._graph import Graph, Value
from ._networks import OPERATORS
from ._tracing import Traced


def predictions(
    node: Graph, ensemble: Ensemble, columns: Sequence[Value]
) -> tuple[Traced, str]:
    """Return the predictions in the user's units, and any quantiles, as float64."""
    encoder, output, quantiles = ensemble.encoder, ensemble.output, ensemble.quantiles
    offset, unit, low, high = output.scale
    parts = [slots(node, encoding, columns[encoding.column]) for encoding in encoder]
    average = _average(node, ensemble.stacks, output.head, parts)
    mean = (average * unit + offset).clip(low, high)
    if not quantiles:
        return mean, ""

    of_mean = with_mean_as_input(encoder, quantiles.knots).unsupervised[-1]
    inputs = parts[: len(encoder.unsupervised)]
    inputs.append(slots(node, of_mean, Value(mean.name, np.dtype(float), 1)))
    errors = _average(node, quantiles.stacks, Poisson(), inputs)
    size, chance = errors.column(0), errors.column(1).clip(high=1)
    lines: dict[int, Traced] = {}
    lowest: Array | Traced = output.floor.round()
    for index in np.argsort(quantiles.levels):  # so that none may cross
        intercept, slope = quantiles.multiples[:, index]
        lowest = lines[index] = (mean + size * (chance * slope + intercept)).clip(lowest)
    values = node("Concat", *(lines[index].name for index in sorted(lines)), axis=1)
    return mean, bounded(quantiles.bounds, Traced(node, values), mean).name


def bounded(bounds: Bounds | None, quantiles: Traced, mean: Traced) -> Traced:
    """Follow `Bounds`."""
    if bounds is None:
        return quantiles
    node, (floor, ceiling) = mean.node, bounds.ends
    values = quantiles.clip(floor, ceiling).name
    values = node("Where", node("Less", mean.name, bounds.cuts[0]), floor, values)
    values = node("Where", node("Greater", mean.name, bounds.cuts[1]), ceiling, values)
    return Traced(node, values)


def _average(node: Graph, stacks: list[Stack], head: Head, parts: list[str]) -> Traced:
    x, totals = node("Concat", *parts, axis=1), []
    for stack in stacks:
        # From here on the axes are networks × samples × units.
        z = node("MatMul", x, node.cast(stack.first, float))
        z = node("Reshape", z, np.array([-1, *stack.biases[0].shape]))
        z = node("Transpose", z, perm=[1, 0, 2])
        for b, W in zip(stack.biases, [None, *stack.deeper], strict=True):
            if W is not None:
                a = node(OPERATORS[stack.activation], z)
                z = node("MatMul", a, node.cast(W.swapaxes(1, 2), float))
            z = node("Add", z, b[:, np.newaxis].astype(float))
        if stack.log_unit is None:
            h = _LINKS[head.out_activation](node, z)
        else:
            h = node("Mul", node("Sub", _LINKS["exp"](node, z), 1.0), stack.log_unit)
        weighted = node("Mul", h, stack.weights.reshape(-1, 1, 1))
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
