"""Turning response maps into Gaussian evidence on landmarks, by expectation propagation.

A map may have several peaks, or a ridge along an edge. It is weighed by where everything else expects the
landmark, and replaced by the Gaussian that would have the same effect there.
"""

import numpy as np
from scipy import ndimage

from .compiled import kernel
from .levels import Level
from .prior import Estimate, apply, invert

SHARPNESS = 4.2
"""Log odds per standard deviation of response, for a node with no near neighbour."""
BLUR = 0.45
"""How far, in samples, the right peak may lie from a node with no near neighbour."""
SHRINK = 0.8
"""Below 1, a map that only shifts a landmark also holds it a little, which keeps neighbours from overshooting."""
DAMPING = 0.7


class Evidence:
    """What one look at the image says about a level's n nodes."""

    def __init__(self, level: Level, centres: np.ndarray, frames: np.ndarray, response: np.ndarray) -> None:
        self.level, self._centres, self._to_tile = level, centres, invert(frames)
        # In units of its own spread, a response means the same for any anatomy and any number of training cases.
        self._scores = response / (response.std() + np.float32(1e-3))
        sharpness = (SHARPNESS / np.sqrt(level.crowding)).astype(np.float32)[:, None, None]
        self._odds = np.exp(np.minimum(sharpness * self._scores, 60))
        self._sites = np.zeros((len(centres), 5))
        self.support = np.zeros(len(centres))
        """The log odds of a match where the other landmarks expect each node."""

    def update(self, estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
        """An (n, 2, 2) precision and an (n, 2) pull, given an estimate that includes the previous ones."""
        to_tile, back = self._to_tile, self._to_tile.transpose(0, 2, 1)
        covariances = to_tile @ estimate.covariances[self.level.nodes] @ back
        blur = BLUR**2 * self.level.crowding
        _match_moments(self._odds, blur, self._in_tiles(estimate.points), covariances, self._sites, self.support)
        precision = back @ self._sites[:, [[0, 1], [1, 2]]] @ to_tile
        return precision, apply(back, self._sites[:, 3:]) + apply(precision, self._centres)

    def scores_at(self, points: np.ndarray) -> np.ndarray:
        """(n,) how well the image matches at the nodes of (N, 2) `points`, in standard deviations of response."""
        rows, columns = (self._in_tiles(points) + (self._scores.shape[1] - 1) / 2).T
        return ndimage.map_coordinates(self._scores, [np.arange(len(rows)), rows, columns], order=1, mode="nearest")

    def _in_tiles(self, points: np.ndarray) -> np.ndarray:
        return apply(self._to_tile, points[self.level.nodes] - self._centres)


@kernel
def _inverse(a: float, b: float, c: float) -> tuple[float, float, float]:
    """Of the symmetric matrix [[a, b], [b, c]]."""
    determinant = a * c - b * b
    return c / determinant, -b / determinant, a / determinant


@kernel
def _match_moments(
    odds: np.ndarray,
    blur: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    sites: np.ndarray,
    support: np.ndarray,
) -> None:
    """All in tile samples. A site is the three entries of a symmetric precision, then the two of a pull."""
    size = odds.shape[1]
    for n in range(len(odds)):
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
                    weight = height * odds[n, row, column] * np.exp(np.float32(-0.5 * distance))
                    mass, y1, x1 = mass + weight, y1 + weight * y, x1 + weight * x
                    yy, yx, xx = yy + weight * y * y, yx + weight * y * x, xx + weight * x * x
        support[n] = np.log(mass)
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
