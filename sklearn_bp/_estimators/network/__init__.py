"""BPClassifier and BPRegressor: one network each."""
