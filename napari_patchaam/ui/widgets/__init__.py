"""Building blocks of the docks."""
