"""K-FAC: the change of variables under which L-BFGS runs."""
