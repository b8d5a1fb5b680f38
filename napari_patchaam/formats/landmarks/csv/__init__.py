"""Landmark tables, in all their layouts."""
