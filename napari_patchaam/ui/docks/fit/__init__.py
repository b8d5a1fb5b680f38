"""The Fit dock: the daily loop."""
