"""Poses and Procrustes alignment. A NaN point is missing, and takes no part."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from .topology import Topology

MIRROR = np.diag([1.0, -1.0])
LEAST_ROUNDS = 4  # of generalised Procrustes analysis, which converges quickly


@dataclass(frozen=True, eq=False)
class Pose:
    """The map `point -> matrix @ point + offset`, usually from the model's frame into an image."""

    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix.T + self.offset

    def undo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.offset) @ np.linalg.inv(self.matrix).T

    @property
    def scale(self) -> float:
        return float(np.hypot(*self.matrix[:, 0]))

    @property
    def angle(self) -> float:
        return float(np.arctan2(self.matrix[1, 0], self.matrix[0, 0]))


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def as_complex(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points, float).view(complex)[:, 0]


def placed(shape: np.ndarray) -> np.ndarray:
    return np.isfinite(shape).all(axis=-1)


def masked_like(shape: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`shape` without the points that `other` lacks."""
    return shape + 0 * other


def radius(shape: np.ndarray) -> float:
    """The RMS distance of the points from their centroid: the R to which all sizes are tied."""
    points = as_complex(shape)
    points = points[np.isfinite(points)]
    if not len(points):
        return 0.0
    return float((_sum_of_squares(points - points.sum() / len(points)) / len(points)) ** 0.5)


def _sum_of_squares(points: np.ndarray) -> np.floating:
    """Not a dot product, which drops the GIL for an instant: in a loop over cases that starves the viewer's thread."""
    return (points * points.conj()).real.sum()


def align(source: np.ndarray, target: np.ndarray) -> Pose:
    """The similarity that takes (N, 2) `source` closest to `target`, in least squares."""
    start, end = as_complex(source), as_complex(target)
    both = np.isfinite(start + end)
    start, end = start[both], end[both]
    middle = start.sum() / len(start)
    centred = start - middle
    factor = (centred.conj() * end).sum() / _sum_of_squares(centred)
    shift = end.sum() / len(end) - factor * middle
    matrix = np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])
    return Pose(matrix, np.array([shift.real, shift.imag]))


def mean_shape(shapes: np.ndarray, topology: Topology) -> np.ndarray:
    """The Procrustes mean of (cases, N, 2) shapes: centred, of radius 1, and at their average tilt."""
    mean = shapes[placed(shapes).sum(axis=1).argmax()]
    usable: list[np.ndarray] = []
    for done in count():
        # Each round brings in the shapes that overlap the mean so far.
        overlapping = [shape for shape in shapes if radius(masked_like(shape, mean)) > 0]
        if len(overlapping) <= len(usable) and done >= LEAST_ROUNDS:
            break
        usable = overlapping
        poses = [align(mean, shape) for shape in usable]
        aligned = np.ma.masked_invalid([pose.undo(shape) for pose, shape in zip(poses, usable, strict=True)])
        tilt = np.angle(sum(np.exp(1j * pose.angle) for pose in poses))
        mean = aligned.mean(axis=0).filled(np.nan) @ rotation(tilt).T
    mean = _bridge_gaps(mean, topology)
    return (mean - mean.mean(axis=0)) / radius(mean)


def _bridge_gaps(shape: np.ndarray, topology: Topology) -> np.ndarray:
    """Give landmarks that no case shows a place: between their neighbours, or else at the centre."""
    known = placed(shape)
    shape = np.where(known[:, None], shape, shape[known].mean(axis=0))
    for chain in topology.chains:
        indices = np.array(chain.indices)
        seen = np.flatnonzero(known[indices])
        if not len(seen):
            continue
        period = len(indices) if chain.closed else None
        for axis in range(2):
            shape[indices, axis] = np.interp(np.arange(len(indices)), seen, shape[indices[seen], axis], period=period)
    return shape


def similarity_modes(shape: np.ndarray) -> np.ndarray:
    """(N, 2, 4): how a centred shape moves with each shift, with scale and with tilt."""
    ones = np.ones_like(shape)
    return np.stack([ones * [1, 0], ones * [0, 1], shape, shape[:, ::-1] * [-1, 1]], axis=-1)


def spread_out(points: np.ndarray, gap: float, most: int) -> np.ndarray:
    """Farthest-point sampling: sorted indices of at most `most` points, until all lie within `gap` of one."""
    chosen = [int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmax())]
    distance = np.full(len(points), np.inf)
    while len(chosen) < most:
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        if distance.max() <= gap:
            break
        chosen.append(int(distance.argmax()))
    return np.sort(chosen)
