"""Parts of an image that show nothing: covered names, shields, padding."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import ndtr

LEAST_AREA = 0.01
"""As a share of the image."""


@dataclass(frozen=True, eq=False)
class Blanks:
    corners: np.ndarray
    """(k, 2, 2): the first and the last corner of each rectangle."""

    def __bool__(self) -> bool:
        return len(self.corners) > 0

    def cover(self, centres: np.ndarray, frames: np.ndarray, shape: tuple[int, int], blur: float) -> np.ndarray:
        """(n, *shape): for each sample of some tiles, the blank share of a Gaussian spot `blur` samples wide."""
        share = np.zeros((len(centres), shape[0] * shape[1]), np.float32)
        grid = (np.indices(shape).reshape(2, -1) - (np.array(shape)[:, None] - 1) / 2).astype(np.float32)
        widths = blur * np.linalg.norm(frames, axis=2)
        reach = np.abs(frames) @ shape / 2 + 2 * widths
        for low, high in self.corners:
            near = np.flatnonzero(((centres + reach > low) & (centres - reach < high)).all(axis=1))
            steps = (frames[near] / widths[near, :, None]).astype(np.float32) @ grid
            before, after = (
                ((edge - centres[near]) / widths[near]).astype(np.float32)[..., None] for edge in (low, high)
            )
            share[near] += (ndtr(after - steps) - ndtr(before - steps)).prod(axis=1)
        return np.minimum(share, 1).reshape(len(centres), *shape)


def flat_rectangles(pixels: np.ndarray) -> np.ndarray:
    """The (k, 2, 2) corners of large rectangles of one value, a little enlarged. Anatomy has no such outline."""
    flat = (pixels[1:, 1:] == pixels[:-1, 1:]) & (pixels[1:, 1:] == pixels[1:, :-1])
    labels, _ = ndimage.label(flat)
    areas = np.bincount(labels.ravel())[1:]
    if not (large := np.flatnonzero(areas > LEAST_AREA * pixels.size)).size:
        return np.empty((0, 2, 2))
    slices = ndimage.find_objects(labels)
    boxes = np.array([[[axis.start, axis.stop] for axis in slices[index]] for index in large]).transpose(0, 2, 1)
    whole = areas[large] > 0.95 * (boxes[:, 1] - boxes[:, 0]).prod(axis=1)
    covered = areas[large][whole].sum()
    # In a drawing or a mask everything is flat, and a rectangle may be the object.
    if flat.sum() - covered >= 0.8 * (flat.size - covered):
        return np.empty((0, 2, 2))
    corners = boxes[whole] + np.array([[-1.0], [1.0]])
    # The image's edge is repeated beyond it, and so is a blank that reaches it.
    corners[:, 0][corners[:, 0] < 0] = -max(pixels.shape)
    corners[:, 1][corners[:, 1] >= pixels.shape] = 2 * max(pixels.shape)
    return corners
