"""BPClassifierCV and BPRegressorCV: one network, with control of the search for λ."""
