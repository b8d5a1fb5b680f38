"""Turning response maps into Gaussian evidence on landmarks, by expectation propagation.

A map may have several peaks, or a ridge along an edge. It is weighed by where everything else expects the
landmark, and replaced by the Gaussian that would have the same effect there.
"""

import numpy as np

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.matrices import inverse_of
from napari_patchaam.core.shape.prior import Estimate, Evidence

from .response_maps import ResponseMaps

SHARPNESS = 6.0  # log odds for each unit of score, for a node on its own
SHARPNESS_DECAY = 0.2  # even distant nodes err together, so it falls with this power of their number
MOST_LOG_ODDS = 60  # stays within single precision
PEAK_SD = 0.45  # samples by which the right peak may miss a node that has no near neighbour
LEAST_VARIANCE = 0.02  # square samples: a peak that is one sample wide still has some width
CAVITY_SHARE = 0.8  # below 1, a map that only shifts a landmark also holds it a little, so neighbours do not overshoot
DAMPING = 0.7  # all sites are updated at once, so a full step would overshoot
CUTOFF_SQ = 30  # the squared Mahalanobis distance from the cavity beyond which a map is ignored


class GaussianSites:
    """The Gaussians that stand in for the response maps of a level's n nodes."""

    def __init__(self, maps: ResponseMaps) -> None:
        count = len(maps.centres)
        sharpness = SHARPNESS / count**SHARPNESS_DECAY * maps.level.weights
        self._maps, self._sites = maps, np.zeros((count, 5))
        self._odds = np.exp((maps.scores * sharpness[:, None, None]).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS))

    def update(self, estimate: Estimate) -> Evidence:
        """One iteration, given an estimate that includes the evidence of the iteration before."""
        maps, sites = self._maps, self._sites
        means, covariances = maps.points_in_maps(estimate.points), maps.covariances_in_maps(estimate.covariances)
        _match_moments(self._odds, PEAK_SD**2 * maps.level.crowding, means, covariances, sites)
        return maps.evidence_in_image(Evidence(sites[:, [[0, 1], [1, 2]]], sites[:, 3:]))


@kernel
def _match_moments(
    odds: np.ndarray, blur: np.ndarray, means: np.ndarray, covariances: np.ndarray, sites: np.ndarray
) -> None:
    """All in samples. A site is the three entries of a symmetric precision, then the two of an information vector.

    Triples such as a, b, c are symmetric 2×2 matrices: the cavity's covariance, p, q, r its precision once it is
    widened by `blur`, and u, v, w the new site.
    """
    size = odds.shape[1]
    for n in range(len(odds)):
        # The cavity: the landmark's distribution without this map's site.
        a, b, c = inverse_of(covariances[n, 0, 0] + 1e-9, covariances[n, 0, 1], covariances[n, 1, 1] + 1e-9)
        information_y = a * means[n, 0] + b * means[n, 1] - sites[n, 3]
        information_x = b * means[n, 0] + c * means[n, 1] - sites[n, 4]
        a, b, c = inverse_of(a - sites[n, 0], b - sites[n, 1], c - sites[n, 2])
        centre_y, centre_x = a * information_y + b * information_x, b * information_y + c * information_x
        wide_a, wide_c = a + blur[n], c + blur[n]
        p, q, r = inverse_of(wide_a, b, wide_c)

        # The moments of cavity times map. The odds of no match at all are 1, and leave the cavity as it is.
        height = np.sqrt(p * r - q * q) / (2 * np.pi)
        mass, y1, x1, yy, yx, xx = 1.0, 0.0, 0.0, wide_a, b, wide_c
        decay = np.exp(-r)
        for row in range(size):
            y = row - (size - 1) / 2 - centre_y
            # Along a row the cavity is a Gaussian, and the ratio of neighbouring values falls by a constant factor.
            reach_sq = (CUTOFF_SQ - y * y / wide_a) / r
            row_mean = (size - 1) / 2 + centre_x - q * y / r
            if not reach_sq > 0:
                continue
            first, last = max(np.ceil(row_mean - np.sqrt(reach_sq)), 0.0), min(row_mean + np.sqrt(reach_sq), size - 1.0)
            if not first <= last:
                continue
            density = height * np.exp(-0.5 * (y * y / wide_a + r * (first - row_mean) ** 2))
            ratio = np.exp(-r * (first - row_mean + 0.5))
            x = first - (size - 1) / 2 - centre_x
            row_mass = row_x = 0.0
            for column in range(int(first), int(last) + 1):
                weight = density * odds[n, row, column]
                row_mass, row_x, xx = row_mass + weight, row_x + weight * x, xx + weight * x * x
                density, ratio, x = density * ratio, ratio * decay, x + 1
            mass, y1, x1 = mass + row_mass, y1 + row_mass * y, x1 + row_x
            yy, yx = yy + row_mass * y * y, yx + row_x * y
        y1, x1 = y1 / mass, x1 / mass
        yy, yx, xx = yy / mass - y1 * y1, yx / mass - y1 * x1, xx / mass - x1 * x1

        # The precision gained, with its eigenvalues kept positive: several peaks must not make neighbours less sure.
        u, v, w = inverse_of(yy + LEAST_VARIANCE, yx, xx + LEAST_VARIANCE)
        u, v, w = u - CAVITY_SHARE * p, v - CAVITY_SHARE * q, w - CAVITY_SHARE * r
        middle, gap = (u + w) / 2, np.sqrt((u - w) ** 2 / 4 + v * v) + 1e-12
        high, low = max(middle + gap, 1e-6), max(middle - gap, 1e-6)
        ratio = (high - low) / (2 * gap)
        u, v, w = (high + low) / 2 + ratio * (u - middle), ratio * v, (high + low) / 2 + ratio * (w - middle)

        # The observation that moves the cavity's mean to the map's, as evidence on the landmark itself.
        u, v, w = inverse_of(u, v, w)
        gradient_y, gradient_x = p * y1 + q * x1, q * y1 + r * x1
        observed_y = centre_y + y1 + u * gradient_y + v * gradient_x
        observed_x = centre_x + x1 + v * gradient_y + w * gradient_x
        u, v, w = inverse_of(u + blur[n], v, w + blur[n])
        for k, value in enumerate((u, v, w, u * observed_y + v * observed_x, v * observed_y + w * observed_x)):
            sites[n, k] += DAMPING * (value - sites[n, k])
