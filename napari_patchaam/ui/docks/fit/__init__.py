"""The Fit dock."""
