"""Turning response maps into Gaussian evidence on landmarks, by expectation propagation.

A map may have several peaks, or a ridge along an edge. It is weighed by where everything else expects the
landmark, and replaced by the Gaussian that would have the same effect there.
"""

import numpy as np

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.matrices import inverse_of
from napari_patchaam.core.shape.prior import Estimate

from .response_maps import Look

SHARPNESS = 6.0
"""Log odds per unit of score, for a node on its own. Even distant nodes err together, so it falls with their number."""
BLUR = 0.45
"""How far, in samples, the right peak may lie from a node with no near neighbour."""
SHRINK = 0.8
"""Below 1, a map that only shifts a landmark also holds it a little, which keeps neighbours from overshooting."""
DAMPING = 0.7
REACH = 30
"""The squared Mahalanobis distance from the cavity beyond which a map is ignored."""


class Evidence:
    """What one look at the image says about a level's n nodes."""

    def __init__(self, look: Look) -> None:
        self._look, self._sites = look, np.zeros((len(look.centres), 5))
        log_odds = look.scores * (SHARPNESS / len(look.centres) ** 0.2 * look.level.weights)[:, None, None]
        self._odds = np.exp(log_odds.clip(-60, 60))

    def update(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        """An (N, 2, 2) precision and an (N, 2) pull, given an estimate that includes the previous ones."""
        look, sites = self._look, self._sites
        means, covariances = look.places_of(estimate.points), look.covariances_of(estimate.covariances)
        _match_moments(self._odds, BLUR**2 * look.level.crowding, means, covariances, sites)
        return look.in_image(sites[:, [[0, 1], [1, 2]]], sites[:, 3:])


@kernel
def _match_moments(
    odds: np.ndarray, blur: np.ndarray, means: np.ndarray, covariances: np.ndarray, sites: np.ndarray
) -> None:
    """All in samples. A site is the three entries of a symmetric precision, then the two of a pull."""
    size = odds.shape[1]
    for n in range(len(odds)):
        # The cavity: the landmark's distribution without this map's own say.
        a, b, c = inverse_of(covariances[n, 0, 0] + 1e-9, covariances[n, 0, 1], covariances[n, 1, 1] + 1e-9)
        pull_y = a * means[n, 0] + b * means[n, 1] - sites[n, 3]
        pull_x = b * means[n, 0] + c * means[n, 1] - sites[n, 4]
        a, b, c = inverse_of(a - sites[n, 0], b - sites[n, 1], c - sites[n, 2])
        centre_y, centre_x = a * pull_y + b * pull_x, b * pull_y + c * pull_x
        wide_a, wide_c = a + blur[n], c + blur[n]
        p, q, r = inverse_of(wide_a, b, wide_c)

        # Its moments under the map. The odds of no match at all are 1, and leave the cavity as it is.
        height = np.sqrt(p * r - q * q) / (2 * np.pi)
        mass, y1, x1, yy, yx, xx = 1.0, 0.0, 0.0, wide_a, b, wide_c
        decay = np.exp(-r)
        for row in range(size):
            y = row - (size - 1) / 2 - centre_y
            # Along a row the cavity is a Gaussian, and the ratio of neighbouring values falls by a constant factor.
            room, crest = (REACH - y * y / wide_a) / r, (size - 1) / 2 + centre_x - q * y / r
            if not room > 0:
                continue
            first, last = max(np.ceil(crest - np.sqrt(room)), 0.0), min(crest + np.sqrt(room), size - 1.0)
            if not first <= last:
                continue
            bell = height * np.exp(-0.5 * (y * y / wide_a + r * (first - crest) ** 2))
            ratio, x = np.exp(-r * (first - crest + 0.5)), first - (size - 1) / 2 - centre_x
            row_mass = row_x = 0.0
            for column in range(int(first), int(last) + 1):
                weight = bell * odds[n, row, column]
                row_mass, row_x, xx = row_mass + weight, row_x + weight * x, xx + weight * x * x
                bell, ratio, x = bell * ratio, ratio * decay, x + 1
            mass, y1, x1 = mass + row_mass, y1 + row_mass * y, x1 + row_x
            yy, yx = yy + row_mass * y * y, yx + row_x * y
        y1, x1 = y1 / mass, x1 / mass
        yy, yx, xx = yy / mass - y1 * y1, yx / mass - y1 * x1, xx / mass - x1 * x1

        # The precision gained, kept positive: several peaks must not make the others less sure.
        u, v, w = inverse_of(yy + 0.02, yx, xx + 0.02)
        u, v, w = u - SHRINK * p, v - SHRINK * q, w - SHRINK * r
        middle, gap = (u + w) / 2, np.sqrt((u - w) ** 2 / 4 + v * v) + 1e-12
        high, low = max(middle + gap, 1e-6), max(middle - gap, 1e-6)
        ratio = (high - low) / (2 * gap)
        u, v, w = (high + low) / 2 + ratio * (u - middle), ratio * v, (high + low) / 2 + ratio * (w - middle)

        # The observation that moves the cavity's mean to the map's, as evidence on the landmark itself.
        u, v, w = inverse_of(u, v, w)
        force_y, force_x = p * y1 + q * x1, q * y1 + r * x1
        seen_y, seen_x = centre_y + y1 + u * force_y + v * force_x, centre_x + x1 + v * force_y + w * force_x
        u, v, w = inverse_of(u + blur[n], v, w + blur[n])
        for k, value in enumerate((u, v, w, u * seen_y + v * seen_x, v * seen_y + w * seen_x)):
            sites[n, k] += DAMPING * (value - sites[n, k])
