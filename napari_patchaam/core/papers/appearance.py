"""Wilms's joint appearance model over all patches (equation 2), with locality, in factored form.

A masked covariance is ZᵀZ, where Z has a row for each column of the mask's factor G and each case: the case's
deviation from the mean, with each patch scaled by its landmark's entry. The basis is kept as Q = ZᵀW, so neither the
covariance, nor Z, nor Q is ever formed.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from .locality import mask_factor
from .subspace import Subspace, merge_subspaces, principal_subspace

# Rows of Z for one level. Locality is coarsened beyond this: with so many cases it has little to add.
_MAX_ROWS = 1600


@dataclass(frozen=True, eq=False)
class Appearance:
    mean: np.ndarray
    """(N, P) the mean patches, flattened."""
    deviations: np.ndarray
    """(N, cases, P)."""
    factor: np.ndarray
    """(N, R) G: the mask factors of all levels, side by side."""
    weights: np.ndarray
    """(R × cases, K) W."""
    variances: np.ndarray
    """(K,)."""

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """(K, N, M): Qᵀ times M vectors for each landmark, (N, P, M), that are zero outside its patch."""
        by_case = (self.deviations @ vectors).transpose(1, 0, 2)
        rows = self.factor.T[:, None, :, None] * by_case
        return (self.weights.T @ rows.reshape(len(self.weights), -1)).reshape(-1, *by_case.shape[1:])

    def parameters(self, residual: np.ndarray) -> np.ndarray:
        """(K,) Qᵀ times a whole appearance vector, (N, P)."""
        return (self.factor.T @ (self.deviations @ residual[..., None])[..., 0]).ravel() @ self.weights

    def instance(self, parameters: np.ndarray) -> np.ndarray:
        """(N, P) ā + Qc."""
        by_case = self.factor @ (self.weights @ parameters).reshape(self.factor.shape[1], -1)
        return self.mean + (by_case[:, None] @ self.deviations)[:, 0]


def centre_patches(patches: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean (N, P) and deviations (N, cases, P) of `patches`, (cases, N, P). An absent patch adds to neither."""
    weights = present[..., None].astype(patches.dtype)
    mean = (patches * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    return mean, np.ascontiguousarray(((patches - mean) * weights).transpose(1, 0, 2))


def mask_factors(masks: list[np.ndarray], case_count: int) -> list[np.ndarray]:
    """G for each locality level."""
    return [mask_factor(mask, max(1, _MAX_ROWS // case_count)) for mask in masks]


def learn_appearance(mean: np.ndarray, deviations: np.ndarray, factors: list[np.ndarray], kept: float) -> Appearance:
    """Merge one principal subspace for each of `factors`. A single column of ones gives plain PCA."""
    factor, cases = np.hstack(factors), deviations.shape[1]
    by_landmark = (deviations @ deviations.transpose(0, 2, 1)).astype(float)
    pairs = factor[:, :, None] * factor[:, None, :]
    gram = np.tensordot(pairs, by_landmark, (0, 0)).transpose(0, 2, 1, 3).reshape(factor.shape[1] * cases, -1)
    levels, start = [], 0
    for level in factors:
        rows = slice(start, start := start + level.shape[1] * cases)
        vectors, energies = principal_subspace(gram[rows, rows], kept)
        weights = np.zeros((len(gram), len(energies)))
        weights[rows] = vectors / np.sqrt(energies)
        levels.append(Subspace(weights, energies / cases))
    merged = reduce(lambda wide, local: merge_subspaces(wide, local, gram), levels)
    return Appearance(mean, deviations, *(array.astype(mean.dtype) for array in (factor, *merged)))
