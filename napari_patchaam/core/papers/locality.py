"""Wilms's principle of locality: with few cases, correlations between distant landmarks are mostly chance."""

from functools import reduce

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from napari_patchaam.core.shape.topology import Topology

from .subspace import Subspace, merge_subspaces, principal_subspace

_JUMP_FACTOR, _JUMP_COST = 10, 1.25  # a step off a contour costs so many times its length, plus so many radii
_MASK_KEPT = 0.9  # share of a mask's trace; each further column of G adds a row of Z for every case


def multi_object_distance(mean: np.ndarray, topology: Topology) -> np.ndarray:
    """(N, N) shortest paths between the landmarks of a centred shape, where leaving a contour is costly."""
    straight = cdist(mean, mean)
    costs = _JUMP_FACTOR * straight + _JUMP_COST * np.sqrt((mean**2).sum(axis=1).mean())
    first, second = topology.edges.T
    # A cost of nearly zero would read as "no edge".
    costs[first, second] = np.maximum(straight[first, second], 1e-6)
    return shortest_path(costs, directed=False)


def locality_masks(distance: np.ndarray, levels: int) -> list[np.ndarray]:
    """For each level, (N, N) whether two landmarks may be correlated. The first level allows every pair."""
    return [distance <= distance.max() / 2**level for level in range(levels)]


def nearest_correlation(matrix: np.ndarray, tolerance: float = 0.01) -> np.ndarray:
    """Higham's repair: the nearest positive semi-definite matrix with a unit diagonal.

    It is the positive part of `matrix` with a shifted diagonal. His alternating projections find that shift by
    gradient descent; L-BFGS finds the same one in far fewer steps.
    """
    from scipy import optimize  # slow to import, and no fit needs it

    def positive_part(shift: np.ndarray) -> np.ndarray:
        values, vectors = linalg.eigh(matrix + np.diag(shift), driver="evd")
        root = vectors[:, values > 0] * np.sqrt(values[values > 0])
        return root @ root.T

    def dual(shift: np.ndarray) -> tuple[float, np.ndarray]:
        part = positive_part(shift)
        return (part**2).sum() / 2 - shift.sum(), part.diagonal() - 1

    stop = {"gtol": tolerance, "ftol": 0}
    solution = optimize.minimize(dual, np.zeros(len(matrix)), jac=True, method="L-BFGS-B", options=stop)
    definite = positive_part(solution.x)
    scale = np.sqrt(definite.diagonal())
    return definite / np.outer(scale, scale)


def local_shape_subspace(deviations: np.ndarray, masks: list[np.ndarray], kept: float) -> Subspace:
    """The multi-level shape model of `deviations`, (cases, N, D) from the mean. One level gives plain PCA."""
    samples = deviations.reshape(len(deviations), -1)
    covariance = samples.T @ samples / len(samples)
    spread = np.sqrt(covariance.diagonal())
    scale = np.outer(spread, spread)
    correlation = covariance / np.maximum(scale, 1e-30)
    np.fill_diagonal(correlation, 1)
    per_coordinate = np.ones((deviations.shape[-1],) * 2)
    levels = (
        covariance if mask.all() else scale * nearest_correlation(correlation * np.kron(mask, per_coordinate))
        for mask in masks
    )
    return reduce(merge_subspaces, (principal_subspace(level, kept) for level in levels))


def mask_factor(mask: np.ndarray, max_rank: int) -> np.ndarray:
    """(N, rank) G such that GGᵀ is close to the repaired `mask`, and leaves each landmark's own variance alone."""
    basis, variances = principal_subspace(nearest_correlation(mask), _MASK_KEPT)
    factor = (basis * np.sqrt(variances))[:, :max_rank]
    return factor / np.maximum(np.linalg.norm(factor, axis=1, keepdims=True), 1e-6)
