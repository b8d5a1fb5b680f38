"""The review grid: many cases at a glance, accepted together."""
