"""Stacks of 2×2 matrices, on which NumPy's general routines spend most of their time getting started."""

import numpy as np

from .compiled import kernel


@kernel
def inverse_of(a: float, b: float, c: float) -> tuple[float, float, float]:
    """Of the symmetric matrix [[a, b], [b, c]]."""
    determinant = a * c - b * b
    return c / determinant, -b / determinant, a / determinant


def invert(matrices: np.ndarray) -> np.ndarray:
    """The inverses of (n, 2, 2) matrices."""
    return _invert(np.ascontiguousarray(matrices, float))


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each of (n, 2, 2) matrices times its own of (n, 2) vectors."""
    return _apply(np.ascontiguousarray(matrices, float), np.ascontiguousarray(vectors, float))


@kernel
def _invert(matrices: np.ndarray) -> np.ndarray:
    out = np.empty_like(matrices)
    for n in range(len(out)):
        a, b, c, d = matrices[n, 0, 0], matrices[n, 0, 1], matrices[n, 1, 0], matrices[n, 1, 1]
        scale = 1 / (a * d - b * c)
        out[n, 0, 0], out[n, 0, 1], out[n, 1, 0], out[n, 1, 1] = d * scale, -b * scale, -c * scale, a * scale
    return out


@kernel
def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    out = np.empty_like(vectors)
    for n in range(len(out)):
        for i in range(2):
            out[n, i] = matrices[n, i, 0] * vectors[n, 0] + matrices[n, i, 1] * vectors[n, 1]
    return out
