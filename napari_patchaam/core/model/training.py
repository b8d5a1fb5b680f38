"""What is kept of the training cases: sums to which one more case can be added at any time."""

import numpy as np

from napari_patchaam.core.clm.augmentation import augmentations_for
from napari_patchaam.core.clm.levels import Level, plan_levels
from napari_patchaam.core.detection.detector import accumulate_views, framing, spacing_for
from napari_patchaam.core.image.correlation_filters import PatchStatistics
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Trainer
from napari_patchaam.core.shape.prior import complete, learn_prior, principal_modes
from napari_patchaam.core.shape.procrustes import align
from napari_patchaam.core.shape.topology import Topology

from .mean_patches import MeanPatches

METHOD_PREFIX = "method_"  # sets a `Trainer`'s arrays apart from those that every model has


class Training:
    """Learns what every preset needs, and passes each case on to the preset's own `trainer`, if it has one."""

    def __init__(self, reference: np.ndarray, topology: Topology, planned: int, trainer: Trainer | None) -> None:
        """`planned` is the number of cases to come, which decides how many patches each one gives."""
        self._reference, self._topology, self._planned, self._trainer = reference, topology, planned, trainer
        self.shapes: list[np.ndarray] = []
        self._framings: list[np.ndarray] = []
        self._views: PatchStatistics | None = None
        self._levels = plan_levels(reference)
        self._patches: dict[Level, PatchStatistics] = {}
        self._mean_patches = MeanPatches(len(reference))

    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        pose = align(self._reference, shape)
        self._framings.append(framing(pyramid, pose))
        self._views = accumulate_views(pyramid, pose, spacing_for(self._framings[0]), self._views)
        for augmentation in augmentations_for(len(self.shapes), max(self._planned, len(self._framings))):
            for level in self._levels:
                earlier = self._patches.get(level)
                self._patches[level] = level.accumulate(pyramid, shape, self._topology, augmentation, earlier)
        self._mean_patches.add(pyramid, shape, pose)
        if self._trainer:
            self._trainer.add(pyramid, shape)
        self.shapes.append(shape)

    def arrays(self, flexibility: float) -> dict[str, np.ndarray]:
        """The model as it is stored. The names are part of the file format."""
        assert self._views is not None
        aligned = complete(np.array(self.shapes), self._reference, self._topology)
        own = self._trainer.finish(aligned) if self._trainer else {}
        prior = learn_prior(aligned, self._topology).scaled(flexibility)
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
