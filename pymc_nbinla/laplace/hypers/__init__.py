"""Integration over the hyperparameters: their mode, their profiles, then weighted points."""
