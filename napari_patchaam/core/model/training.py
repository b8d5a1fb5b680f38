"""What is kept of the training cases: sums to which one more case can be added at any time."""

import numpy as np

from napari_patchaam.core.clm.augmentation import variants_for
from napari_patchaam.core.clm.fitter import Asm
from napari_patchaam.core.clm.levels import Level, plan_levels
from napari_patchaam.core.detection.detector import Locator, framing, spacing_for, whole_object
from napari_patchaam.core.image.correlation_filters import Examples
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.prior import complete, learn_prior, principal_modes
from napari_patchaam.core.shape.procrustes import align
from napari_patchaam.core.shape.topology import Topology

from .engine import Engine
from .portraits import Portraits


class Training:
    def __init__(self, reference: np.ndarray, topology: Topology, planned: int) -> None:
        """`planned` is the number of cases to come, which decides how many patches each one gives."""
        self.reference, self.topology, self.planned = reference, topology, planned
        self.levels = plan_levels(reference)
        self.shapes: list[np.ndarray] = []
        self._framings: list[np.ndarray] = []
        self._whole: Examples | None = None
        self._parts: dict[Level, Examples] = {}
        self._portraits = Portraits(len(reference))

    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        pose = align(self.reference, shape)
        self._framings.append(framing(pyramid, pose))
        self._whole = whole_object(pyramid, pose, spacing_for(self._framings[0]), self._whole)
        for variant in variants_for(len(self.shapes), max(self.planned, len(self._framings))):
            for level in self.levels:
                self._parts[level] = level.examples(pyramid, shape, self.topology, variant, self._parts.get(level))
        self._portraits.add(pyramid, shape, pose)
        self.shapes.append(shape)

    def arrays(self, flexibility: float) -> dict[str, np.ndarray]:
        """The model as it is stored."""
        aligned = complete(np.array(self.shapes), self.reference, self.topology)
        prior = learn_prior(aligned, self.topology).loosened(flexibility)
        assert self._whole is not None
        filters = tuple(level.filters(examples) for level, examples in self._parts.items())
        locator = Locator(self._whole.filters(), np.array(self._framings))
        engine = Engine(locator, Asm(prior, self.levels, filters, self.topology))
        return engine.arrays() | {
            "principal_modes": principal_modes((aligned - prior.mean) / np.sqrt(max(len(aligned) - 1, 1))),
            "portraits": self._portraits.means(),
        }
