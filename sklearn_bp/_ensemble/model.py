"""The fitted ensemble: an encoder, stacks of networks on its slots, and an output."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._encoder.profiles import Profile
from .._network.arrays import Array
from .._network.stack import Stack
from .._table.frame import Frame
from .._table.schema import Warn
from .averaging import average, can_average
from .output import Output
from .quantiles import QuantileModel
from .shapley import contributions


class Model(Protocol):
    """What an estimator predicts with: an ensemble, or a layer around one."""

    @property
    def quantile_levels(self) -> Array | None:
        """(n_quantiles,) those that it was fitted for, if any."""

    def predict(self, frame: Frame, warn: Warn) -> Array:
        """Return (n_rows, n_values) in the user's units."""

    def predict_quantiles(self, frame: Frame, warn: Warn) -> Array:
        """Return (n_rows, n_quantiles)."""

    def explain(
        self, frame: Frame, background: Frame, picked: Array, warn: Warn
    ) -> tuple[Array, Array]:
        """Compare the rows with the `picked` rows of the background.

        Return (n_rows, n_columns, n_values) contributions, and (n_values,) their base.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble:
    """All that predicting needs. Its first methods are those of `Model`."""

    encoder: Encoder
    stacks: list[Stack]
    output: Output
    quantiles: QuantileModel | None = None
    profiles: list[Profile] | None = None  # of the columns, for `drift`

    @property
    def quantile_levels(self) -> Array | None:
        return self.quantiles.levels if self.quantiles else None

    def predict(self, frame: Frame, warn: Warn) -> Array:
        return self.predict_rows(self.encoder.encode(frame, warn))

    def predict_quantiles(self, frame: Frame, warn: Warn) -> Array:
        assert self.quantiles
        rows = self.encoder.encode(frame, warn)
        values = self.quantiles.predict(self.encoder, rows, self.predict_rows(rows))
        return np.asarray(values.clip(min=self.output.floor.round()))

    def explain(
        self, frame: Frame, background: Frame, picked: Array, warn: Warn
    ) -> tuple[Array, Array]:
        rows = self.encoder.encode(frame, warn)
        others = self.encoder.encode(background, warn).take(picked)
        base = self.predict_rows(others)
        values = contributions(self, rows, self.predict_rows(rows), others, base)
        return values, base.mean(axis=0)

    def predict_rows(self, rows: Encoded) -> Array:
        """Predict rows that are encoded."""
        return self.output(self.average(rows))

    def average(self, rows: Encoded) -> Array:
        """Return the members' average: (n_rows, n_values), in the networks' units."""
        return average(self.encoder, self.stacks, self.output.head, rows)

    def is_valid(self) -> bool:
        """Tell whether the parts of an ensemble that was loaded fit together."""
        encoder, profiles = self.encoder, self.profiles
        return (
            encoder.is_valid()
            and can_average(
                encoder, self.stacks, self.output.head, self.output.scale.shape[1]
            )
            and (profiles is None or len(profiles) == encoder.schema.n_columns)
            and all(profile.is_valid() for profile in profiles or [])
            and (self.quantiles is None or self.quantiles.is_valid(encoder))
        )
