"""What a closed contour encloses: its area, and its mask."""

import numpy as np


def signed_area(outline: np.ndarray) -> float:
    """Positive for an outline that runs clockwise on the screen."""
    rows, columns = (outline - outline.mean(axis=0)).T
    return float(columns @ np.roll(rows, -1) - rows @ np.roll(columns, -1)) / 2


def filled(polygon: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The pixels whose centres lie inside an (M, 2) polygon. Missing vertices are left out."""
    start = polygon[np.isfinite(polygon).all(axis=1)]
    end = np.roll(start, -1, axis=0)
    # Each edge flips everything to the right of where it crosses a row. `skimage.draw.polygon` tests every pixel
    # against every edge instead, which takes seconds on a radiograph.
    first, last = np.sort(np.ceil([start[:, 0], end[:, 0]]).clip(0, shape[0]).astype(int), axis=0)
    edges = np.repeat(np.arange(len(start)), last - first)
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    step = (end - start)[edges]
    crossings = start[edges, 1] + (rows - start[edges, 0]) * step[:, 1] / step[:, 0]
    # Every row is crossed an even number of times, so the runs alternate from the first row to the last.
    flips = np.sort(rows * shape[1] + np.ceil(crossings).clip(0, shape[1]).astype(int))
    runs = np.diff(flips, prepend=0, append=shape[0] * shape[1])
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape)
