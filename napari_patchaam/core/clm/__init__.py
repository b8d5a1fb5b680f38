"""The default fitter: a constrained local model."""
