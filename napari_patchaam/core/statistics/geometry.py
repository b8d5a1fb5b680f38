"""Geometry for measurements. Each function takes points in one unit along both axes; NaN in gives NaN out."""

import numpy as np

from napari_patchaam.core.shape.masks import signed_area


def length(points: np.ndarray, closed: bool = False) -> float:
    path = np.vstack([points, points[:1]]) if closed else points
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())


def angle(first: np.ndarray, second: np.ndarray) -> float:
    """Between two directions, 0 to 180 degrees; NaN if either has no length."""
    if not (first.any() and second.any()):
        return np.nan
    return float(np.degrees(np.arctan2(abs(first[0] * second[1] - first[1] * second[0]), first @ second)))


def area(outline: np.ndarray) -> float:
    return abs(signed_area(outline))


def extent(points: np.ndarray, axis: int) -> np.ndarray:
    """(2, 2): a line along `axis` from the lowest point's coordinate to the highest's, level with their middle."""
    ends = points[[points[:, axis].argmin(), points[:, axis].argmax()]]
    ends[:, 1 - axis] = ends[:, 1 - axis].mean()
    return ends
