"""A whole study as one web page."""
