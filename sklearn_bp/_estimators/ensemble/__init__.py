"""BPEnsembleClassifier and BPEnsembleRegressor: many networks on a raw table."""
