"""Shapes: their alignment, their prior, contours through them, and distances between them."""
