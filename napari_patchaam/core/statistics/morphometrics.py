"""Geometric morphometrics: size, Procrustes coordinates and principal components."""

from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.errors import Progress

from .semilandmarks import Outlines, Run

ALIGNING_ROUNDS = 8
SLIDING_ROUNDS = 3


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


def analyse_shapes(
    shapes: np.ndarray,
    most_modes: int = 20,
    *,
    counted: np.ndarray | None = None,
    sliding: tuple[Run, ...] = (),
    progress: Progress | None = None,
) -> ShapeAnalysis:
    """Generalised Procrustes analysis of (cases, N, 2) shapes, none of which has a missing point.

    Only the shapes that are `counted`, a (cases,) mask, form the mean and the modes; the others are scored on them.
    The inner landmarks of the `sliding` runs are semilandmarks.
    """
    counted = np.ones(len(shapes), bool) if counted is None else counted
    points = shapes @ [1, 1j]
    sizes = np.linalg.norm(points - points.mean(axis=1, keepdims=True), axis=1)
    aligned, mean = _superimposed(points, counted)
    outlines = Outlines(points, sliding)
    for done in range(SLIDING_ROUNDS if sliding else 0):
        if progress:
            progress(done, SLIDING_ROUNDS)
        aligned, mean = _superimposed(outlines.slide_towards(mean), counted)

    coordinates = np.stack([aligned.real, aligned.imag], axis=-1)
    deviations = (coordinates - coordinates[counted].mean(axis=0)).reshape(len(shapes), -1)
    _, lengths, modes = np.linalg.svd(deviations[counted], full_matrices=False)
    modes = modes[: min(most_modes, np.count_nonzero(lengths > 1e-9))]
    # A mode's largest entry is positive, so that scores keep their sign from one export to the next.
    modes *= np.sign(np.take_along_axis(modes, np.abs(modes).argmax(axis=1)[:, None], axis=1))
    return ShapeAnalysis(sizes, coordinates, deviations @ modes.T, lengths[: len(modes)] ** 2 / np.sum(lengths**2))


def _superimposed(points: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(cases, N) complex shapes of size 1, each turned to match their (N,) mean, which has their average tilt."""
    centred = points - points.mean(axis=1, keepdims=True)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    sample = unit[counted]
    mean = sample[0]
    for _ in range(ALIGNING_ROUNDS):
        turns = _turns(sample, mean)
        mean = turns @ sample / len(sample) * np.exp(-1j * np.angle(turns.sum()))
    return unit * _turns(unit, mean)[:, None], mean


def _turns(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.angle(shapes.conj() @ mean))
