"""A fitted network, applied to checked rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._network.activations import ACTIVATIONS
from .._network.arrays import Allocator, Array, Matrix
from .._network.backprop import Layer, forward_pass
from .._network.predictions import choices
from .._rows.local import map_rows
from .targets import decode

# One of the functions of `_network.predictions`.
Reading = Callable[[Array, str], Array]

# Up to this many multiply-adds, threads and the BLAS limit cost more than the work.
_SMALL = 2**17


class Predictor(NamedTuple):
    """All that predicting needs of a BPClassifier."""

    layers: list[Layer]
    activation: str
    kind: str  # as in `_network.predictions`
    classes: Array
    indicator: str | None  # as in `Targets`

    @classmethod
    def of(cls, model: Any) -> "Predictor":
        """Look at the weights as they are now: users may write to them."""
        pairs = zip(model.intercepts_, model.coefs_, strict=True)
        layers = [(np.asarray(b).ravel(), np.asarray(w).T) for b, w in pairs]
        kind = "softmax" if model.out_activation_ == "softmax" else "sigmoids"
        # The defaults serve a model whose public attributes were set by hand.
        activation = getattr(model, "_activation", model.activation)
        by_label = model.loss == "softmax" and kind == "sigmoids" and len(layers[-1][1]) > 1
        indicator = getattr(model, "_indicator", "dense" if by_label else None)
        return cls(
            layers,
            activation,
            "multilabel" if indicator else kind,
            np.asarray(model.classes_),
            indicator,
        )

    def apply(self, reading: Reading, X: Matrix, alone: bool = False) -> Any:
        """Return `reading` of z(L), with one row per sample."""
        dtype = np.result_type(X.dtype, *(W.dtype for _, W in self.layers))
        layers = [(b, W.astype(dtype, copy=False)) for b, W in self.layers]
        read = partial(self._read, reading, layers)
        n_weights = sum(W.size for _, W in layers)
        if isinstance(X, np.ndarray) and (len(X) - 1) * n_weights < _SMALL:
            with np.errstate(all="ignore"):
                result = np.ascontiguousarray(read(np.ascontiguousarray(X), np.empty))
        else:
            sizes = (X.shape[1], *(len(W) for _, W in layers))
            result = map_rows(read, X, sizes, alone)
        return (
            decode(result, self.classes, self.indicator) if reading is choices else result
        )

    def _read(
        self, reading: Reading, layers: list[Layer], X: Matrix, empty: Allocator
    ) -> Array:
        _, z = forward_pass(layers, X.T, ACTIVATIONS[self.activation], empty)
        if not np.isfinite(z).all():
            raise ValueError(
                "The network's output is not finite: the scale of X is too large for it, "
                "or coefs_ or intercepts_ hold NaN or infinity."
            )
        return reading(z, self.kind).T
