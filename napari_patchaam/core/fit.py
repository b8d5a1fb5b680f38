"""What every fitter returns."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np


class NotFound(StrEnum):
    """Why a fit is only a guess. The values are for the user, and are what files store."""

    ABSENT = "the object was not found"
    MIRRORED = "the image looks mirrored"
    INVERTED = "the image looks inverted"


@dataclass(frozen=True, eq=False)
class Fit:
    points: np.ndarray
    """(N, 2) row, column in pixels."""
    covariances: np.ndarray
    """(N, 2, 2) in square pixels; zero for a pinned point."""
    doubt: float
    """Higher for a fit that is likelier to be wrong. Comparable between images fitted by one model."""
    point_doubts: np.ndarray
    """(N,) zero for a pinned point, and above 1 for one that deserves a look."""
    found: bool
    """False if the image does not seem to show the object as it was trained; the points are then a guess."""
    problem: NotFound | Literal[""] = ""
    """Why not; empty if it was found."""
    expected_error: float = 0.0
    """The mean distance from the true contours and lone points that is to be expected, in the pixel's shorter side."""
    alternatives: tuple[Fit, ...] = ()
    """Up to three other readings of the same object, best first."""
    mirrored: bool = False
    """From `find_all`: it is of the other side of the body than the model was built from."""
