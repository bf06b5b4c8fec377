"""The floor that speaks scikit-learn, and the only one that warns or prints."""
