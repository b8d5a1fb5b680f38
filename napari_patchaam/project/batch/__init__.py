"""Fitting image files with a saved model, in parallel and resumably."""
