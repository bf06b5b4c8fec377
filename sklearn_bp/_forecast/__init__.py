"""Forecasts: smoothing holds the level of each series, an ensemble learns the rest."""
