"""The Landmarks dock."""
