"""Noticing that a model without `time_feature` is being asked for a forecast."""

from typing import NamedTuple

import numpy as np

from .._ensemble.model import Ensemble
from .._network.arrays import Array
from .._table.frame import Frame
from .._table.schema import Warn, ignore

_MATTERS = 0.05  # of the feature importances


class LaterRows(NamedTuple):
    """An ensemble, and its (n_columns,) feature importances."""

    ensemble: Ensemble
    importances: Array

    def check(self, frame: Frame, warn: Warn) -> None:
        """Warn if most rows come after the training dates of a column that matters."""
        schema, profiles = self.ensemble.encoder.schema, self.ensemble.profiles
        if profiles is None or "dates" not in schema.kinds:
            return
        for index in np.flatnonzero(self.importances >= _MATTERS).tolist():
            if schema.kinds[index] != "dates" or not profiles[index].has_order:
                continue
            dates, name = schema.read(frame, index, ignore).numbers(), frame.names[index]
            if np.mean(dates > profiles[index].keys[-1]) > 0.5:
                warn(
                    f"Most rows are later than any in fit, by column {name!r}. The model "
                    "stays at its last level there, and cv_loss_ does not hold for them. "
                    f"To predict later rows, fit with time_feature={name!r}."
                )
