"""Pictures of a fitted model. Drawing needs the `plot` extra."""

from ._curves import AlphaPathDisplay, LossCurveDisplay
from ._effects import EffectDisplay
from ._importance import ImportanceDisplay
from ._weights import WeightsDisplay

__all__ = [
    "AlphaPathDisplay",
    "EffectDisplay",
    "ImportanceDisplay",
    "LossCurveDisplay",
    "WeightsDisplay",
]
