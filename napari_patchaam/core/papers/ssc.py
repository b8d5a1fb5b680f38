"""Heinrich's self-similarity context (SSC) descriptor."""

from itertools import combinations

import numpy as np
from scipy import ndimage


def self_similarity(pixels: np.ndarray, reach: int = 1, blur: float = 0.8, floor: float = 0.1) -> np.ndarray:
    """(rows, columns, 6): how alike the patches about each pair of a pixel's four neighbours are, from 0 to 1."""
    padded = np.pad(pixels, reach, mode="edge")
    middle, before, after = slice(reach, -reach), slice(None, -2 * reach), slice(2 * reach, None)
    neighbours = padded[before, middle], padded[after, middle], padded[middle, before], padded[middle, after]
    distances = np.stack([(first - second) ** 2 for first, second in combinations(neighbours, 2)])
    distances = ndimage.gaussian_filter(distances, blur, axes=(1, 2), truncate=2.5)
    distances -= distances.min(axis=0)
    noise = distances.mean(axis=0)
    return np.moveaxis(np.exp(-distances / (noise + floor * noise.mean() + 1e-20)), 0, -1)
