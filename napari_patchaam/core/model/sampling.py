"""A bounded sample of many images, which is the same each time."""

import numpy as np


def evenly_spaced(count: int, most: int) -> list[int]:
    """At most `most` of the indices below `count`. Folders are often sorted by source, so they span the whole."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
