"""Shapes that cannot be meant, and so must never train."""

import numpy as np

from napari_patchaam.core.errors import InputError

LEAST_EXTENT = 2.0
"""In pixels. Fractions of the image, taken for pixels, span at most 1."""


def check_shape(points: np.ndarray, image_shape: tuple[int, ...]) -> None:
    """Refuses (N, 2) points, of which some may be NaN, that are absurd for an image of this size."""
    points, (rows, columns) = points[np.isfinite(points).all(axis=1)], image_shape
    beyond = (np.maximum(-1 - points, points - image_shape) / image_shape).max(axis=1)
    if beyond.max() > 1 or np.mean(beyond > 0) > 0.5:
        y, x = points[beyond.argmax()]
        raise InputError(f"its landmarks lie far outside the {columns} × {rows} image, as at x = {x:g}, y = {y:g}")
    if (extent := np.ptp(points, axis=0).max()) < LEAST_EXTENT:
        raise InputError(f"all its landmarks lie within {extent:.2g} pixels; are they in another unit?")


def comparable(shapes: np.ndarray) -> np.ndarray:
    """(cases,) which of (cases, N, 2) shapes can be aligned with the fullest, directly or by way of others."""
    placed = np.isfinite(shapes).all(axis=2)
    joined = np.arange(len(shapes)) == placed.sum(axis=1).argmax()
    while (more := ~joined & ((placed & placed[joined].any(axis=0)).sum(axis=1) >= 2)).any():
        joined |= more
    return joined
