"""Where each landmark lay in the training images, as a share of their sides."""

from typing import NamedTuple

import numpy as np

INITIAL_SD = 0.02  # assumed before two images can be compared; it counts as one case
FREEDOM = 4  # of Student's t, since framing has long tails
MOST_DISTANCE_SQ = 25  # an object further from its usual place is framed in another way, which says nothing


class Placement(NamedTuple):
    mean: np.ndarray
    """(N, 2)"""
    variance: np.ndarray
    """(N, 2)"""

    @classmethod
    def of(cls, shares: np.ndarray, weights: np.ndarray) -> Placement:
        """From (cases, N, 2) places."""
        mean = np.average(shares, axis=0, weights=weights)
        squares = np.tensordot(weights, np.square(shares - mean), 1)
        return cls(mean, (INITIAL_SD**2 + squares) / max(weights.sum(), 1))

    def mixed(self, other: Placement, share: float) -> Placement:
        """With the moments of a mixture, of which `other` has that `share`."""
        gap = other.mean - self.mean
        variance = (1 - share) * self.variance + share * other.variance + share * (1 - share) * gap**2
        return Placement(self.mean + share * gap, variance)

    def surprise(self, shares: np.ndarray, landmarks: np.ndarray) -> float:
        """Rises from 0 as these landmarks, taken as one, lie further from their usual places."""
        distance_sq = self._distances_sq(shares)[landmarks].mean()
        return float(np.log1p(min(distance_sq, MOST_DISTANCE_SQ) / FREEDOM))

    def is_contradicted(self, shares: np.ndarray, known: list[int]) -> bool:
        """Whether a landmark whose place is known shows that the image is framed in another way."""
        return bool((self._distances_sq(shares)[known] > MOST_DISTANCE_SQ).any())

    def _distances_sq(self, shares: np.ndarray) -> np.ndarray:
        return (np.square(shares - self.mean) / self.variance).sum(axis=1)
