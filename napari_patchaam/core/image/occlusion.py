"""Parts of an image that show nothing: covered names, shields, padding."""

import numpy as np
from scipy import ndimage

LEAST_AREA = 0.01  # share of the image; smaller flat areas are common in anatomy
LEAST_SIDE = 10  # pixels of the reduced image: the outline's mean length from one corner to the next
LEAST_TEXTURE = 0.1  # share of the rest that is not flat; with less, the image is a drawing or a mask


def find_occlusions(pixels: np.ndarray) -> np.ndarray:
    """A mask of large areas of one value, with straight upright sides. Anatomy has no such outline.

    It takes in one more pixel all round, since in a reduced image that one is partly occluded.
    """
    last = pixels[1:, 1:]
    flat = (last == pixels[:-1, 1:]) & (last == pixels[1:, :-1]) & (last == pixels[:-1, :-1])
    labels, _ = ndimage.label(flat)
    found = np.zeros_like(flat)
    for label in 1 + np.flatnonzero(np.bincount(labels.ravel())[1:] > LEAST_AREA * pixels.size):
        area = labels == label
        # Differences of a mask mark its sides, and differences of those its corners.
        sides = np.diff(area, axis=0), np.diff(area, axis=1)
        if sides[0].sum() + sides[1].sum() >= LEAST_SIDE * np.diff(sides[0], axis=1).sum():
            found |= area
    # In a drawing or a mask all but the edges is flat, and a rectangle may be the object.
    if not found.any() or ndimage.binary_erosion(~flat).sum() <= LEAST_TEXTURE * (~found).sum():
        return np.zeros(pixels.shape, bool)
    # `flat` marks 2×2 blocks, so a box of four covers each block and one pixel around it.
    return ndimage.maximum_filter(np.pad(found, (0, 1)), 4)


def inpaint(tile: np.ndarray, occluded: np.ndarray) -> None:
    """Give each occluded sample the nearest visible value, or the occlusion's edge would outshine all around it."""
    if not occluded.all():
        nearest = ndimage.distance_transform_edt(occluded, return_distances=False, return_indices=True)
        tile[:] = tile[tuple(nearest)]
