"""Fitting and training for a project, as jobs that may run on any thread."""
