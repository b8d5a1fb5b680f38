"""Scaling a model's ellipses and expected error to its errors on training cases that were held out."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import invert
from napari_patchaam.core.shape.metrics import shape_error
from napari_patchaam.core.shape.procrustes import placed, radius
from napari_patchaam.core.shape.topology import Topology

FOLDS = 3  # each costs a model; with fewer cases than folds nothing is calibrated
MOST_HELD_OUT = 6  # each costs a fit
INSIDE = -2 * np.log(0.05)  # the squared Mahalanobis distance of the 95% ellipse
PRIOR_CASES = 2  # held-out cases for which the uncalibrated scale counts
UNSEEN_TAIL = 2.0  # over the number of cases, widens further: a few cases seldom include one of the rare bad fits
MOST_FACTOR = 12  # either way; beyond it a fit was lost, which no ellipse describes
CROP_SPACING = 1 / 130  # radii: a little finer than the finest level's samples
CROP_MARGIN = 1.0  # radii around the landmarks


class Calibration(NamedTuple):
    """Factors on what `assess` makes of a fit."""

    covariance: float = 1.0
    error: float = 1.0


UNCALIBRATED = Calibration()


class HeldOut(NamedTuple):
    """As much of a case as a fit needs, so that its image can be let go."""

    pyramid: Pyramid
    shape: np.ndarray

    @classmethod
    def of(cls, pyramid: Pyramid, shape: np.ndarray) -> HeldOut:
        size = radius(shape)
        spacing = max(CROP_SPACING * size, 1)
        low = np.maximum(np.nanmin(shape, axis=0) - CROP_MARGIN * size, 0).round()
        high = np.minimum(np.nanmax(shape, axis=0) + CROP_MARGIN * size, pyramid.extent)
        rows, columns = np.maximum((high - low) / spacing, 2).astype(int)
        centre = low + spacing * (np.array([rows, columns]) - 1) / 2
        pixels = pyramid.sample(centre[None], spacing * np.eye(2)[None], (rows, columns))[0]
        return cls(Pyramid(Image(pixels)), (shape - low) / spacing)


def calibrate(fits: Iterable[tuple[Fit, np.ndarray]], topology: Topology) -> Calibration:
    """From uncalibrated fits, each with its true shape."""
    distances_sq, error_ratios = [], []
    for fit, true in fits:
        known = placed(true)
        misses = (true - fit.points)[known]
        distances_sq.append(np.einsum("ni,nij,nj->n", misses, invert(fit.covariances[known]), misses))
        error_ratios.append(shape_error(fit.points, true, topology) / fit.expected_error)
    if not distances_sq:
        return Calibration()
    widening = np.quantile(np.concatenate(distances_sq), 0.95) / INSIDE
    known_ratios = [ratio for ratio in error_ratios if np.isfinite(ratio)] or [1]
    factors = np.clip([widening, np.mean(known_ratios)], 1 / MOST_FACTOR, MOST_FACTOR)
    trust = len(distances_sq) / (len(distances_sq) + PRIOR_CASES)
    covariance, error = (factors**trust).tolist()
    return Calibration(covariance * (1 + UNSEEN_TAIL / len(distances_sq)), error)
