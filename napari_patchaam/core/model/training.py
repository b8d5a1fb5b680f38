"""What is kept of the training cases: sums to which one more case can be added at any time."""

from typing import NamedTuple

import numpy as np

from napari_patchaam.core.clm.augmentation import Augmentation, augmentations_for
from napari_patchaam.core.clm.levels import Level, plan_levels, stored_levels
from napari_patchaam.core.detection.detector import accumulate_views, framing, spacing_for
from napari_patchaam.core.image.correlation_filters import PatchStatistics
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Trainer
from napari_patchaam.core.shape.prior import complete, learn_prior, principal_modes
from napari_patchaam.core.shape.procrustes import align
from napari_patchaam.core.shape.topology import Topology

from .blending import blend
from .engine import METHOD_PREFIX
from .mean_patches import MeanPatches

FIT_WORTH = 0.25  # of a marked case, for a fit: it shows the model's own errors as well as a new shape


class Base(NamedTuple):
    """A finished model to build on."""

    arrays: dict[str, np.ndarray]
    case_count: int


class Training:
    """Learns what every preset needs, and passes each case on to the preset's own `trainer`, if it has one."""

    def __init__(
        self,
        reference: np.ndarray,
        topology: Topology,
        planned: int,
        trainer: Trainer | None = None,
        flexibility: float = 1.0,
        base: Base | None = None,
    ) -> None:
        """`planned` is the number of cases to come, which decides how many patches each one gives.

        With a `base`, `reference` must be its own.
        """
        self._reference, self.topology, self._planned = reference, topology, planned
        self._trainer, self._flexibility, self._base = trainer, flexibility, base
        self.shapes: list[np.ndarray] = []
        self._fitted_shapes: list[np.ndarray] = []
        self._fit_weights: list[float] = []
        self._framings: list[np.ndarray] = []
        self._views: PatchStatistics | None = None
        self._levels = stored_levels(base.arrays) if base else plan_levels(reference)
        self._patches: dict[Level, PatchStatistics] = {}
        self._mean_patches = MeanPatches(len(reference))

    @property
    def case_count(self) -> int:
        """Of marked cases, with those of the base."""
        return len(self.shapes) + (self._base.case_count if self._base else 0)

    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        cases = len(self.shapes)
        self._accumulate(pyramid, shape, augmentations_for(cases, max(self._planned, cases + 1)), 1.0)
        self._mean_patches.add(pyramid, shape, align(self._reference, shape))
        if self._trainer:
            self._trainer.add(pyramid, shape)
        self.shapes.append(shape)

    def add_fit(self, pyramid: Pyramid, shape: np.ndarray, weight: float) -> None:
        """A fit to an unmarked image, which counts as `weight` patches for each filter."""
        self._accumulate(pyramid, shape, [Augmentation()], weight)
        self._fitted_shapes.append(shape)
        self._fit_weights.append(weight)

    def _accumulate(
        self, pyramid: Pyramid, shape: np.ndarray, augmentations: list[Augmentation], weight: float
    ) -> None:
        pose = align(self._reference, shape)
        self._framings.append(framing(pyramid, pose))
        spacing = spacing_for(self._base.arrays["framings"][0] if self._base else self._framings[0])
        self._views = accumulate_views(pyramid, pose, spacing, self._views, weight)
        for augmentation in augmentations:
            for level in self._levels:
                earlier = self._patches.get(level)
                self._patches[level] = level.accumulate(pyramid, shape, self.topology, augmentation, earlier, weight)

    def arrays(self) -> dict[str, np.ndarray]:
        """The model as it is stored. The names are part of the file format."""
        if not self._base:
            return self._own_arrays()
        if not self._framings:
            return {name: array for name, array in self._base.arrays.items() if not name.startswith(METHOD_PREFIX)}
        cases = len(self.shapes) + FIT_WORTH * sum(self._fit_weights)
        return blend(*self._base, self._own_arrays(), cases)

    def _own_arrays(self) -> dict[str, np.ndarray]:
        assert self._views is not None
        aligned = complete(np.array(self.shapes + self._fitted_shapes), self._reference, self.topology)
        weights = np.concatenate([np.ones(len(self.shapes)), FIT_WORTH * np.array(self._fit_weights)])
        own = self._trainer.finish(aligned) if self._trainer else {}
        prior = learn_prior(aligned, self.topology, weights).scaled(self._flexibility)
        return {
            "search_filters": self._views.filters(),
            "framings": np.array(self._framings),
            "reference": self._reference,
            "mean": prior.mean,
            "modes": prior.modes,
            "noise": prior.noise,
            "spacings": np.array([level.spacing for level in self._levels]),
            **{f"nodes_{index}": level.nodes for index, level in enumerate(self._levels)},
            **{f"filters_{index}": level.filters(self._patches[level]) for index, level in enumerate(self._levels)},
            "principal_modes": principal_modes((aligned - prior.mean) / np.sqrt(max(len(aligned) - 1, 1))),
            "portraits": self._mean_patches.means(),
            **{METHOD_PREFIX + name: array for name, array in own.items()},
        }
