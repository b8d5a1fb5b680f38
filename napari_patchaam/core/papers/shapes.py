"""Shape models that are confined to a subspace, and how they meet pins."""

import numpy as np
from scipy import linalg

from napari_patchaam.core.shape.prior import POSE_SD, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import similarity_modes

_DISPLACEMENT_SD = 0.3  # of the full-rank prior's: small, so that the model's own modes go first


def with_similarity(mean: np.ndarray, modes: np.ndarray, noise: np.ndarray) -> ShapePrior:
    """Wilms's equation 1: the four similarity vectors, then `modes`."""
    return ShapePrior(mean, np.concatenate([similarity_modes(mean) * POSE_SD, modes], -1, dtype=np.float32), noise)


def through_pins(mean: np.ndarray, modes: np.ndarray, smooth: ShapePrior, pins: Pins) -> tuple[np.ndarray, np.ndarray]:
    """The mean (N, 2) and modes (N, 2, K) of those shapes of a model that pass exactly through the pins.

    The modes may not reach the pins, so each pinned coordinate gains one more: the way in which the full-rank prior
    `smooth` moves the other landmarks along with it.
    """
    if not pins:
        return mean, modes
    rows = (2 * np.array(list(pins))[:, None] + [0, 1]).ravel()
    wide = smooth.modes.reshape(mean.size, -1).astype(float)
    columns = wide @ wide[rows].T
    columns[rows, np.arange(len(rows))] += smooth.noise[rows // 2]
    displacements = linalg.solve_triangular(linalg.cholesky(columns[rows], lower=True), columns.T, lower=True).T
    extended = np.hstack([modes.reshape(mean.size, -1), _DISPLACEMENT_SD * displacements])

    directions, triangle = linalg.qr(extended[rows].T)
    bound, free = np.split(extended @ directions, [len(rows)], axis=1)
    wanted = np.ravel(list(pins.values())) - mean.ravel()[rows]
    moved = mean + (bound @ linalg.solve_triangular(triangle[: len(rows)], wanted, trans="T")).reshape(mean.shape)
    moved[list(pins)] = list(pins.values())
    free[rows] = 0
    return moved, free.reshape(modes.shape).astype(modes.dtype)
