"""Turning response maps into Gaussian evidence on landmarks, by expectation propagation.

A map may have several peaks, or a ridge along an edge. It is weighed by where everything else expects the
landmark, and replaced by the Gaussian that would have the same effect there.
"""

import numpy as np

from .compiled import kernel
from .looks import Look
from .prior import Estimate

SHARPNESS = 6.0
"""Log odds per unit of score, for a node on its own. Even distant nodes err together, so it falls with their number."""
BLUR = 0.45
"""How far, in samples, the right peak may lie from a node with no near neighbour."""
SHRINK = 0.8
"""Below 1, a map that only shifts a landmark also holds it a little, which keeps neighbours from overshooting."""
DAMPING = 0.7


class Evidence:
    """What one look at the image says about a level's n nodes."""

    def __init__(self, look: Look) -> None:
        self._look, self._sites = look, np.zeros((len(look.centres), 5))
        self._log_odds = look.scores * (SHARPNESS / len(look.centres) ** 0.2 * look.level.weights)[:, None, None]

    def update(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        """An (N, 2, 2) precision and an (N, 2) pull, given an estimate that includes the previous ones."""
        look, sites = self._look, self._sites
        means, covariances = look.places_of(estimate.points), look.covariances_of(estimate.covariances)
        _match_moments(self._log_odds, BLUR**2 * look.level.crowding, means, covariances, sites)
        return look.in_image(sites[:, [[0, 1], [1, 2]]], sites[:, 3:])


@kernel
def _inverse(a: float, b: float, c: float) -> tuple[float, float, float]:
    """Of the symmetric matrix [[a, b], [b, c]]."""
    determinant = a * c - b * b
    return c / determinant, -b / determinant, a / determinant


@kernel
def _match_moments(
    log_odds: np.ndarray, blur: np.ndarray, means: np.ndarray, covariances: np.ndarray, sites: np.ndarray
) -> None:
    """All in samples. A site is the three entries of a symmetric precision, then the two of a pull."""
    size = log_odds.shape[1]
    for n in range(len(log_odds)):
        # The cavity: the landmark's distribution without this map's own say.
        a, b, c = _inverse(covariances[n, 0, 0] + 1e-9, covariances[n, 0, 1], covariances[n, 1, 1] + 1e-9)
        pull_y = a * means[n, 0] + b * means[n, 1] - sites[n, 3]
        pull_x = b * means[n, 0] + c * means[n, 1] - sites[n, 4]
        a, b, c = _inverse(a - sites[n, 0], b - sites[n, 1], c - sites[n, 2])
        centre_y, centre_x = a * pull_y + b * pull_x, b * pull_y + c * pull_x
        wide_a, wide_c = a + blur[n], c + blur[n]
        p, q, r = _inverse(wide_a, b, wide_c)

        # Its moments under the map. The odds of no match at all are 1, and leave the cavity as it is.
        height = np.sqrt(p * r - q * q) / (2 * np.pi)
        mass, y1, x1, yy, yx, xx = 1.0, 0.0, 0.0, wide_a, b, wide_c
        for row in range(size):
            y = row - (size - 1) / 2 - centre_y
            for column in range(size):
                x = column - (size - 1) / 2 - centre_x
                distance = p * y * y + 2 * q * y * x + r * x * x
                if distance < 30:
                    weight = height * np.exp(np.float32(min(log_odds[n, row, column], 60) - 0.5 * distance))
                    mass, y1, x1 = mass + weight, y1 + weight * y, x1 + weight * x
                    yy, yx, xx = yy + weight * y * y, yx + weight * y * x, xx + weight * x * x
        y1, x1 = y1 / mass, x1 / mass
        yy, yx, xx = yy / mass - y1 * y1, yx / mass - y1 * x1, xx / mass - x1 * x1

        # The precision gained, kept positive: several peaks must not make the others less sure.
        u, v, w = _inverse(yy + 0.02, yx, xx + 0.02)
        u, v, w = u - SHRINK * p, v - SHRINK * q, w - SHRINK * r
        middle, gap = (u + w) / 2, np.sqrt((u - w) ** 2 / 4 + v * v) + 1e-12
        high, low = max(middle + gap, 1e-6), max(middle - gap, 1e-6)
        ratio = (high - low) / (2 * gap)
        u, v, w = (high + low) / 2 + ratio * (u - middle), ratio * v, (high + low) / 2 + ratio * (w - middle)

        # The observation that moves the cavity's mean to the map's, as evidence on the landmark itself.
        u, v, w = _inverse(u, v, w)
        force_y, force_x = p * y1 + q * x1, q * y1 + r * x1
        seen_y, seen_x = centre_y + y1 + u * force_y + v * force_x, centre_x + x1 + v * force_y + w * force_x
        u, v, w = _inverse(u + blur[n], v, w + blur[n])
        for k, value in enumerate((u, v, w, u * seen_y + v * seen_x, v * seen_y + w * seen_x)):
            sites[n, k] += DAMPING * (value - sites[n, k])
