"""Between a fitted ensemble and the built-in types and arrays in which it is stored."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeAlias

from .._encoder.base import Encoding, Supervised, Unsupervised
from .._encoder.encoder import Encoder
from .._encoder.levels import Levels
from .._encoder.profiles import Profile
from .._ensemble.bounds import Bounds
from .._ensemble.model import Ensemble
from .._ensemble.output import Output
from .._ensemble.quantiles import QuantileModel
from .._forecast.curves import LevelCurves
from .._forecast.model import Forecast, OutputForecast
from .._forecast.seasons import Season
from .._forecast.series import SeriesIndex
from .._forecast.widths import Widths
from .._network.heads import Tweedie, head_of
from .._network.stack import Stack
from .._table.readers.base import Ignored, Reader
from .._table.readers.dates import Dates
from .._table.readers.durations import Durations
from .._table.readers.levels import Categories
from .._table.readers.numbers import Numbers
from .._table.readers.text import FreeText
from .._table.schema import Schema
from .ensemble import ENSEMBLE_4, FORECAST_4
from .forms import check_form, require
from .old_columns import OldColumn
from .trend import Trend, TrendForecast

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Plain: TypeAlias = dict[str, Any]

_READERS: dict[str, type[Reader]] = {
    kind.name: kind
    for kind in (Ignored, Numbers, Durations, Dates, Categories, FreeText, OldColumn)
}


def ensemble_to_plain(ensemble: Ensemble) -> Plain:
    """Return it in the form `ENSEMBLE_4`."""
    head, quantiles = ensemble.output.head, None
    if ensemble.quantiles:
        stacks = list(map(_fields, ensemble.quantiles.stacks))
        quantiles = _with_plain_bounds(_fields(ensemble.quantiles)) | {"stacks": stacks}
    return {
        "readers": [{"type": r.name} | _fields(r) for r in ensemble.encoder.schema.readers],
        "encodings": [{"type": e.name} | _fields(e) for e in ensemble.encoder],
        "stacks": list(map(_fields, ensemble.stacks)),
        "loss": head.name,
        "power": head.power if isinstance(head, Tweedie) else None,
        "_target_scale": ensemble.output.scale,
        "ranges": quantiles,
        "profiles": ensemble.profiles and [p._asdict() for p in ensemble.profiles],
    }


def ensemble_from_plain(plain: Plain) -> Ensemble:
    """Undo `ensemble_to_plain`, unless the ensemble was damaged meanwhile."""
    check_form(plain, ENSEMBLE_4, "_ensemble")
    loss, power = plain["loss"], plain["power"]
    suits = (
        loss != Tweedie.name if power is None else loss == Tweedie.name and 1 < power < 2
    )
    require(suits, "_ensemble.power does not suit its loss")
    encodings = [
        Encoding.by_name[e["type"]](**_without_type(e)) for e in plain["encodings"]
    ]
    readers = [_READERS[r["type"]](**_without_type(r)) for r in plain["readers"]]
    quantiles = None
    if plain["ranges"]:
        stacks = [Stack(**stack) for stack in plain["ranges"]["stacks"]]
        quantiles = QuantileModel(**_with_bounds(plain["ranges"] | {"stacks": stacks}))
    ensemble = Ensemble(
        encoder=Encoder(
            Schema(readers),
            [e for e in encodings if isinstance(e, Unsupervised)],
            [e for e in encodings if isinstance(e, Supervised)],
        ),
        stacks=[Stack(**stack) for stack in plain["stacks"]],
        output=Output(head_of(loss, power), plain["_target_scale"]),
        quantiles=quantiles,
        profiles=plain["profiles"] and [Profile(**p) for p in plain["profiles"]],
    )
    require(ensemble.is_valid(), "_ensemble has parts that do not fit together")
    return ensemble


def forecast_to_plain(forecast: Forecast | TrendForecast) -> Plain:
    """Return the layer around an ensemble, in the form `FORECAST_4`."""
    if isinstance(forecast, TrendForecast):
        return {
            "type": "trend",
            "time_column": forecast.time_column,
            "trend": forecast.trend and forecast.trend._asdict(),
            "growth": forecast.growth and forecast.growth._asdict(),
        }
    return {
        "type": "smoothing",
        "time_column": forecast.time_column,
        "last_time": forecast.last_time,
        "series_columns": list(map(_fields, forecast.index.columns)),
        "series_keys": forecast.index.keys,
        "outputs": [
            {
                "curves": _fields(output.curves),
                "spreads": output.spreads,
                "seasons": list(map(_fields, output.seasons)),
            }
            for output in forecast.outputs
        ],
        "widths": forecast.widths and _with_plain_bounds(_fields(forecast.widths)),
    }


def forecast_from_plain(plain: Plain, ensemble: Ensemble) -> Forecast | TrendForecast:
    """Undo `forecast_to_plain`, unless the forecast was damaged meanwhile."""
    check_form(plain, FORECAST_4, "_forecast")
    forecast: Forecast | TrendForecast
    if plain["type"] == "trend":
        forecast = TrendForecast(
            ensemble=ensemble,
            time_column=plain["time_column"],
            trend=plain["trend"] and Trend(**plain["trend"]),
            growth=plain["growth"] and Trend(**plain["growth"]),
        )
    else:
        columns = [Levels(**column) for column in plain["series_columns"]]
        forecast = Forecast(
            ensemble=ensemble,
            time_column=plain["time_column"],
            last_time=plain["last_time"],
            index=SeriesIndex(columns, plain["series_keys"]),
            outputs=[
                OutputForecast(
                    curves=LevelCurves(**output["curves"]),
                    spreads=output["spreads"],
                    seasons=[Season(**season) for season in output["seasons"]],
                )
                for output in plain["outputs"]
            ],
            widths=plain["widths"] and Widths(**_with_bounds(plain["widths"])),
        )
    require(forecast.is_valid(), "_forecast has parts that do not fit together")
    return forecast


def _fields(value: "DataclassInstance") -> Plain:
    """Unlike `dataclasses.asdict`, copy no array."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _with_plain_bounds(plain: Plain) -> Plain:
    return plain | {"bounds": plain["bounds"] and plain["bounds"]._asdict()}


def _with_bounds(plain: Plain) -> Plain:
    return plain | {"bounds": plain["bounds"] and Bounds(**plain["bounds"])}


def _without_type(plain: Plain) -> Plain:
    return {key: value for key, value in plain.items() if key != "type"}
