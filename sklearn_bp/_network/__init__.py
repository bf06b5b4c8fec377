"""The mathematics of one block of rows, as pure functions."""
