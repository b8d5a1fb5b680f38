"""Defining measurements, and showing their values."""
