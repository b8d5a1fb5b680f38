"""Principal subspaces, and merging a more local one into a more global one."""

from typing import NamedTuple

import numpy as np
from scipy import linalg


class Subspace(NamedTuple):
    basis: np.ndarray
    """(D, K) orthonormal columns."""
    variances: np.ndarray
    """(K,) the variance along each."""


def principal_subspace(covariance: np.ndarray, kept: float) -> Subspace:
    """The fewest leading eigenvectors that hold the share `kept` of the variance; none if there is no variance."""
    variances, vectors = linalg.eigh(covariance, driver="evd")
    variances, vectors = variances[::-1].clip(0), vectors[:, ::-1]
    rank = np.count_nonzero(variances > max(1e-6 * variances[0], 1e-14))
    count = min(rank, np.searchsorted(variances.cumsum(), kept * variances.sum()) + 1)
    return Subspace(vectors[:, :count], variances[:count])


def merge_subspaces(wide: Subspace, local: Subspace, gram: np.ndarray | None = None) -> Subspace:
    """Wilms's equation 5: the subspace nearest to `local` that contains `wide`.

    If the bases hold coefficients of some spanning vectors, `gram` has the inner products of those vectors.
    """
    count = len(wide.variances)
    if len(local.variances) <= count:
        return wide
    overlap = wide.basis.T @ (local.basis if gram is None else gram @ local.basis)
    # The right singular vectors beyond `count` are the directions of `local` at right angles to all of `wide`.
    novel = np.linalg.svd(overlap)[2][count:].T
    # Diagonalising the first block would only undo its rotation, so `wide` stays as it is.
    variances, rotation = linalg.eigh(novel.T * local.variances @ novel, driver="evd")
    added = local.basis @ (novel @ rotation[:, ::-1])
    return Subspace(np.hstack([wide.basis, added]), np.concatenate([wide.variances, variances[::-1]]))
