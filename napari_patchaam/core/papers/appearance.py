"""Wilms's joint appearance model over all patches (equation 2), with locality, in factored form.

A masked covariance is ZᵀZ, where Z has a row for each column of the mask's factor G and each case: the case's
deviation from the mean, with each patch scaled by its landmark's entry. The basis is kept as Q = ZᵀW, so neither the
covariance, nor Z, nor Q is ever formed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from .locality import mask_factor
from .subspace import Subspace, merge_subspaces, principal_subspace

_PRODUCTS_AT_ONCE = 10_000_000  # bounds memory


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

    def project(self, jacobian: np.ndarray) -> np.ndarray:
        """(K, 2N) QᵀJ, where each column of J is zero outside one landmark's patch and is given as (N, 2, P)."""
        products = self.deviations @ jacobian.mT
        by_case = products.transpose(1, 0, 2).reshape(self.deviations.shape[1], -1)
        rows = np.repeat(self.factor.T, jacobian.shape[1], axis=1)[:, None] * by_case
        return self.weights.T @ rows.reshape(len(self.weights), -1)

    def parameters(self, residual: np.ndarray) -> np.ndarray:
        """(K,) Qᵀ times a whole appearance vector, (N, P)."""
        return (self.factor.T @ (self.deviations @ residual[..., None])[..., 0]).ravel() @ self.weights

    def deviation(self, parameters: np.ndarray) -> np.ndarray:
        """(N, P) Qc."""
        by_case = self.factor @ (self.weights @ parameters).reshape(self.factor.shape[1], -1)
        return (by_case[:, None] @ self.deviations)[:, 0]


def centre_patches(cases: Sequence[np.ndarray] | np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean (N, ...) and deviations (N, cases, ...) of each case's patches. An absent patch adds to neither."""
    patches = np.stack(list(cases), axis=1, dtype=np.promote_types(cases[0].dtype, np.float32))
    patches[~present.T] = 0
    mean = (patches.sum(axis=1).T / np.maximum(present.sum(axis=0), 1)).T.astype(patches.dtype, order="C")
    patches -= mean[:, None]
    patches[~present.T] = 0
    return mean, patches


def mask_factors(masks: list[np.ndarray], case_count: int, most_rows: int) -> list[np.ndarray]:
    """G for each level. Locality is coarsened to keep Z within `most_rows`: with many cases it has less to add."""
    return [mask_factor(mask, max(1, most_rows // case_count)) for mask in masks]


def learn_appearance(mean: np.ndarray, deviations: np.ndarray, factors: list[np.ndarray], kept: float) -> Appearance:
    """Merge one principal subspace for each of `factors`. A single column of ones gives plain PCA."""
    factor, cases = np.hstack(factors), deviations.shape[1]
    gram = _gram(deviations, factor)
    levels, start = [], 0
    for level in factors:
        rows = slice(start, start + level.shape[1] * cases)
        start = rows.stop
        vectors, energies = principal_subspace(gram[rows, rows], kept)
        weights = np.zeros((len(gram), len(energies)))
        weights[rows] = vectors / np.sqrt(energies)
        levels.append(Subspace(weights, energies / cases))
    merged = reduce(lambda wide, local: merge_subspaces(wide, local, gram), levels)
    return Appearance(mean, deviations, *(array.astype(mean.dtype) for array in (factor, *merged)))


def _gram(deviations: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """ZZᵀ, from the inner products of the cases' patches at each landmark."""
    (count, rank), cases = factor.shape, deviations.shape[1]
    gram = np.zeros((rank, rank, cases, cases))
    for batch in np.array_split(np.arange(count), 1 + count * cases**2 // _PRODUCTS_AT_ONCE):
        patches, pairs = deviations[batch].astype(float), factor[batch, :, None] * factor[batch, None, :]
        gram += np.tensordot(pairs, patches @ patches.mT, (0, 0))
    return gram.transpose(0, 2, 1, 3).reshape(rank * cases, -1)
