"""What a fitting method must offer to be a preset."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from .image.pyramid import Pyramid
from .shape.prior import Estimate, Pins


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


@dataclass(frozen=True, eq=False)
class Start:
    """Where a fitter begins."""

    points: np.ndarray
    """(N, 2) the mean shape where the object was found or, in a refit, `given` completed and moved onto the pins."""
    given: np.ndarray | None
    """In a refit, the caller's own points, of which some may be NaN."""


class Trainer(Protocol):
    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        """Take what is needed from one case. `shape` is (N, 2) in the pyramid's coordinates, NaN where missing."""

    def finish(self, aligned: np.ndarray) -> dict[str, np.ndarray]:
        """The arrays to store, given the (cases, N, 2) shapes aligned to the reference and completed."""


class Fitter(Protocol):
    def steps(self, pyramid: Pyramid, start: Start, pins: Pins) -> Iterator[Estimate]:
        """At least one estimate. The last is the result, and meets the pins exactly."""
