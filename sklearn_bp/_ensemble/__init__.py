"""Many networks on one encoded table. docs/ensemble.md tells the story."""
