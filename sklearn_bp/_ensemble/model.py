"""The fitted ensemble: an encoder, stacks of networks on its slots, and an output."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

from .._encoder.encoder import Encoded, Encoder
from .._encoder.profiles import Profile
from .._formats.ensemble import ENSEMBLE_3
from .._formats.forms import check_form, require
from .._inputs.columns import Frame
from .._network.arrays import Array
from .._network.heads import Poisson
from .._network.stack import Stack
from .averaging import average, can_average
from .output import Output
from .ranges import Ranges
from .trend import Trend


class Ensemble(NamedTuple):
    """All that predicting needs. Predictions have a row per sample."""

    encoder: Encoder
    stacks: list[Stack]
    output: Output
    trend: Trend | None = None
    ranges: Ranges | None = None
    profiles: list[Profile] | None = None  # of the columns

    def predict(self, frame: Frame, warn: Callable[[str], None]) -> Array:
        """Return the predictions in the user's units."""
        return self.predict_rows(self.encoder.encode(frame, warn))

    def predict_quantiles(self, frame: Frame, warn: Callable[[str], None]) -> Array:
        """Return a column for each level."""
        assert self.ranges
        rows = self.encoder.encode(frame, warn)
        return self.ranges(self.encoder, rows, self.predict_rows(rows), self.output.floor)

    def predict_rows(self, rows: Encoded) -> Array:
        """Predict rows that are encoded."""
        values = self.output(self.average(rows))
        if self.trend and (ahead := (reach := self.trend.reach(rows.times)) > 0).any():
            earlier = self.trend.moved_back(self.encoder, rows.take(ahead))
            then = self.output(self.average(earlier))
            values[ahead] = self.output.extended(values[ahead], then, reach[ahead])
        return values

    def average(self, rows: Encoded) -> Array:
        """Return the members' average, in the networks' units."""
        return average(self.encoder, self.stacks, self.output.head, rows)

    def to_plain(self) -> dict[str, Any]:
        """Return it in built-in types and arrays, which is how it is stored."""
        return {
            **self.encoder.to_plain(),
            "stacks": [stack._asdict() for stack in self.stacks],
            **self.output.to_plain(),
            "trend": self.trend and self.trend._asdict(),
            "ranges": self.ranges and self.ranges.to_plain(),
            "profiles": self.profiles and [profile._asdict() for profile in self.profiles],
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`, unless the ensemble was damaged meanwhile."""
        check_form(plain, ENSEMBLE_3, "_ensemble", {})
        ensemble = cls(
            Encoder.from_plain(plain),
            [Stack(**stack) for stack in plain["stacks"]],
            Output.from_plain(plain),
            plain["trend"] and Trend(**plain["trend"]),
            plain["ranges"] and Ranges.from_plain(plain["ranges"]),
            plain["profiles"] and [Profile(**profile) for profile in plain["profiles"]],
        )
        require(ensemble._is_valid(), "_ensemble", "has parts that do not fit together")
        return ensemble

    def _is_valid(self) -> bool:
        encoder, stacks, (head, scale), trend, ranges, profiles = self
        return (
            encoder.is_valid()
            and can_average(encoder, stacks, head, scale.shape[1])
            and (profiles is None or len(profiles) == len(encoder.kinds))
            and all(profile.is_valid() for profile in profiles or [])
            and (not trend or encoder.clock is not None)
            and (
                not ranges
                or can_average(ranges.widened(encoder), ranges.stacks, Poisson(), 2)
            )
        )
