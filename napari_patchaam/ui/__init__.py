"""Docks and the overlay: they show the project and turn gestures into its commands."""
