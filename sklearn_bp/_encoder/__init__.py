"""From a table's columns to sparse slots, which are the networks' input."""
