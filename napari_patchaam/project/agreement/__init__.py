"""Reliability studies: how well observers, rounds and the model agree."""
