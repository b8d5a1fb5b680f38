"""What a fitting method must offer to be a preset."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.prior import Estimate, Pins, ShapePrior
from napari_patchaam.core.shape.topology import Topology


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Trainer(Protocol):
    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        """Take what is needed from one case. `shape` is (N, 2) in the pyramid's coordinates, NaN where missing."""

    def finish(self, aligned: np.ndarray) -> dict[str, np.ndarray]:
        """The arrays to store, given the (cases, N, 2) shapes aligned to the reference and completed."""


class Fitter(Protocol):
    def steps(self, pyramid: Pyramid, start: np.ndarray, pins: Pins, refit: bool) -> Iterator[Estimate]:
        """`start` is the mean shape where the search found the object or, for a `refit`, the caller's points."""


@dataclass(frozen=True)
class Method:
    """A fitter that takes over once the default preset's search has found the object."""

    trainer: Callable[[np.ndarray, Topology, Any], Trainer]
    """Called with the unit reference shape, the topology and the options."""
    fitter: Callable[[dict[str, np.ndarray], ShapePrior, Topology, Any], Fitter]
    """Called with the trainer's arrays, the full-rank prior, the topology and the options."""


@dataclass(frozen=True)
class Preset:
    title: str
    options: type[Options]
    method: Method | None = None
