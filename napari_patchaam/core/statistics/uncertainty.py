"""From the ellipses of a fit to the uncertainty of what is measured on it."""

from functools import cache

import numpy as np

from napari_patchaam.core.shape.procrustes import placed

SAMPLES, WAVES = 100, 3
REACH = 1.0
"""How far landmarks' errors are correlated, in RMS radii of the shape."""
OWN_SHARE_ON_CONTOUR, OWN_SHARE_ALONE = 0.03, 0.4
"""Of a landmark's error variance, what it shares with no neighbour. Lone landmarks lie on different structures, even
where they touch. benchmarks/uncertainty.py checks the intervals that these three give."""


def plausible_shapes(points: np.ndarray, covariances: np.ndarray, lone: np.ndarray) -> np.ndarray:
    """(SAMPLES, N, 2) shapes that the fit might as well have been. The same arguments always give the same ones.

    A fit has only each landmark's own covariance. Neighbours mostly err together, and an angle between them would seem
    far less certain than it is if they did not. So errors come from a smooth random field (Rahimi and Recht 2007).
    """
    if not placed(points).any():
        return np.broadcast_to(points, (SAMPLES, *points.shape))
    centred = points - np.nanmean(points, axis=0)
    radius = np.sqrt(np.nanmean(np.sum(centred**2, axis=1)))
    frequencies, phases, own = _draws(len(points))
    waves = np.cos((frequencies @ centred.T / (REACH * radius or 1) + phases).astype(np.float32))
    shared = np.sqrt(2 / WAVES) * waves.sum(axis=0)
    own_share = np.full(len(points), OWN_SHARE_ON_CONTOUR)
    own_share[lone] = OWN_SHARE_ALONE
    standard = np.sqrt(1 - own_share) * shared + np.sqrt(own_share) * own
    variances, axes = np.linalg.eigh(np.nan_to_num(covariances))
    roots = (axes * np.sqrt(variances.clip(0))[:, None]) @ axes.swapaxes(1, 2)
    return points + (roots @ standard.transpose(2, 1, 0)).transpose(2, 0, 1)


def margin(value: float, samples: np.ndarray) -> float:
    """Half the width of an interval about `value` that should hold the truth 19 times in 20."""
    known = samples[np.isfinite(samples)]
    return float(1.96 * np.sqrt(np.mean((known - value) ** 2))) if len(known) else np.nan


@cache
def _draws(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    frequencies = random.normal(size=(WAVES, SAMPLES, 2, 2))
    return frequencies, random.uniform(0, 2 * np.pi, (WAVES, SAMPLES, 2, 1)), random.normal(size=(SAMPLES, 2, count))
