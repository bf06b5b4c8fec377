"""From rows and settings to trained weights, with no scikit-learn."""
