"""Parts of an image that show nothing: covered names, shields, padding."""

import numpy as np
from scipy import ndimage

LEAST_AREA = 0.01
"""As a share of the image."""
LEAST_RUN = 10
"""The outline's mean length, in pixels of the reduced image, from one corner to the next."""


def find_blanks(pixels: np.ndarray) -> np.ndarray:
    """A mask of large areas of one value, with straight upright sides. Anatomy has no such outline.

    It takes in one more pixel all round, since in a reduced image that one is partly blank.
    """
    last = pixels[1:, 1:]
    flat = (last == pixels[:-1, 1:]) & (last == pixels[1:, :-1]) & (last == pixels[:-1, :-1])
    labels, _ = ndimage.label(flat)
    found = np.zeros_like(flat)
    for label in 1 + np.flatnonzero(np.bincount(labels.ravel())[1:] > LEAST_AREA * pixels.size):
        area = labels == label
        # Differences of a mask mark its sides, and differences of those its corners.
        sides = np.diff(area, axis=0), np.diff(area, axis=1)
        if sides[0].sum() + sides[1].sum() >= LEAST_RUN * np.diff(sides[0], axis=1).sum():
            found |= area
    # In a drawing or a mask all but the edges is flat, and a rectangle may be the object.
    if not found.any() or ndimage.binary_erosion(~flat).sum() <= 0.1 * (~found).sum():
        return np.zeros(pixels.shape, bool)
    return ndimage.maximum_filter(np.pad(found, (0, 1)), 4)


def paint_over(tile: np.ndarray, hidden: np.ndarray) -> None:
    """Give each hidden sample the nearest visible value, or the blank's edge would outshine all around it."""
    if not hidden.all():
        tile[:] = tile[tuple(ndimage.distance_transform_edt(hidden, return_distances=False, return_indices=True))]
