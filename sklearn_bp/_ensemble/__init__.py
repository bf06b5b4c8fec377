"""Many networks on one encoded table. docs/ensemble.md describes the method."""
