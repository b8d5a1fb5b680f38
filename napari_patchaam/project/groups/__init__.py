"""Comparing the shapes of study groups: who takes part, the test, and its tables and figures."""
