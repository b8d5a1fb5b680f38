"""Geometric morphometrics: size, Procrustes coordinates and principal components."""

from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.shape.procrustes import align, mean_shape
from napari_patchaam.core.shape.topology import Topology


@dataclass(frozen=True, eq=False)
class ShapeAnalysis:
    sizes: np.ndarray
    """(cases,) centroid size: the root of the summed squared distances from the centroid."""
    coordinates: np.ndarray
    """(cases, N, 2) centred, of centroid size 1, and turned to match the mean."""
    scores: np.ndarray
    """(cases, modes) in the unit of the coordinates."""
    shares: np.ndarray
    """(modes,) of the total variance."""


def analyse_shapes(shapes: np.ndarray, most_modes: int = 20) -> ShapeAnalysis:
    """Generalised Procrustes analysis of (cases, N, 2) shapes, none of which has a missing point."""
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(centred, axis=(1, 2))
    unit = centred / sizes[:, None, None]
    mean = mean_shape(unit, Topology(shapes.shape[1]))
    aligned = np.array([align(shape, mean)(shape) for shape in unit])
    aligned /= np.linalg.norm(aligned, axis=(1, 2), keepdims=True)

    deviations = (aligned - aligned.mean(axis=0)).reshape(len(shapes), -1)
    _, lengths, modes = np.linalg.svd(deviations, full_matrices=False)
    modes = modes[: min(most_modes, np.count_nonzero(lengths > 1e-9))]
    # A mode's largest entry is positive, so that scores keep their sign from one export to the next.
    modes *= np.sign(np.take_along_axis(modes, np.abs(modes).argmax(axis=1)[:, None], axis=1))
    return ShapeAnalysis(sizes, aligned, deviations @ modes.T, lengths[: len(modes)] ** 2 / np.sum(lengths**2))
