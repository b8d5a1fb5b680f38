"""What is kept of the training cases: sums to which one more case can be added at any time."""

from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.clm.augmentation import Augmentation, augmentations_for
from napari_patchaam.core.clm.levels import Level, plan_levels, stored_levels
from napari_patchaam.core.detection.detector import accumulate_views, framing, spacing_for
from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.correlation_filters import PatchStatistics
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Trainer
from napari_patchaam.core.shape.placement import Placement
from napari_patchaam.core.shape.prior import complete, learn_prior, principal_modes
from napari_patchaam.core.shape.procrustes import align, placed
from napari_patchaam.core.shape.rows import find_rows, with_rows
from napari_patchaam.core.shape.symmetry import counterparts
from napari_patchaam.core.shape.topology import Topology

from .blending import blend
from .calibration import FOLDS, MOST_HELD_OUT, Calibration, HeldOut, calibrate
from .engine import METHOD_PREFIX, Engine
from .mean_patches import MeanPatches
from .mirroring import looks_symmetric

MOST_BASE_CASES = 30  # filters gain little from more, and a larger weight would drown what is new in the new cases

# Mirror images give patches until there are so many views. More would blur how the two sides do differ.
ENOUGH_VIEWS = 10
ENOUGH_VIEWS_OF_ROWS = 25  # a row may curve either way, so it takes more to show its variety

# For fits to unmarked images, at their full weight:
FIT_PATCHES = 0.5  # each counts as so many patches
FIT_WORTH = 0.25  # and as so many shapes, over the square of the marked ones, since it repeats the model's own errors
FITS_BESIDE_BASE = 0.3  # all together count as this share of a base
OVERCONFIDENCE = 2.0  # a model matches better where its own fits went, right or wrong, so its variances are raised


class Base(NamedTuple):
    """A finished model to build on."""

    arrays: dict[str, np.ndarray]
    case_count: int


def has_learned(arrays: dict[str, np.ndarray], extent: np.ndarray, shape: np.ndarray) -> bool:
    """Every model keeps where each of its shapes lay in its image, which no other marking matches exactly."""
    if placed(shape).sum() < 2:
        return False
    own = framing(extent, align(arrays["reference"], shape))
    return bool(np.any(np.abs(arrays["framings"] - own).max(axis=1) < 1e-9))


class Example(NamedTuple):
    """A shape that teaches the prior."""

    shape: np.ndarray
    extent: np.ndarray
    """Of its image."""
    worth: float
    """In marked cases."""
    fold: int


class Training:
    """Learns what every preset needs, and passes each case on to the preset's own `trainer`, if it has one.

    Until it is calibrated it keeps separate sums for each fold, from which a model without that fold is quickly made.
    """

    def __init__(
        self,
        reference: np.ndarray,
        topology: Topology,
        planned: int,
        trainer: Trainer | None = None,
        flexibility: float = 1.0,
        base: Base | None = None,
        calibrates: bool = True,
    ) -> None:
        """`planned` is the number of cases to come, which decides how many patches each one gives.

        With a `base`, `reference` must be its own.
        """
        self._reference, self.topology, self._planned = reference, topology, planned
        self._trainer, self._flexibility, self._base = trainer, flexibility, base
        self._levels = stored_levels(base.arrays) if base else plan_levels(reference)
        self._counterparts = None if trainer else counterparts(reference, topology)
        self._enough_views = ENOUGH_VIEWS_OF_ROWS if find_rows(reference, topology) else ENOUGH_VIEWS
        self._fit_weight = 0.0
        self.shapes: list[np.ndarray] = []
        self._calibration = Calibration(*base.arrays.get("calibration", ())) if base else Calibration()
        self._examples: list[Example] = []
        self._framings: list[np.ndarray] = []
        self._views: PatchStatistics | None = None
        folds = FOLDS if calibrates and planned >= FOLDS and not trainer else 1
        self._patches: list[dict[Level, PatchStatistics]] = [{} for _ in range(folds)]
        self._held_out: list[HeldOut] = []
        self._mean_patches = MeanPatches(len(reference))

    @property
    def case_count(self) -> int:
        """Of marked cases, with those of the base."""
        return len(self.shapes) + (self._base.case_count if self._base else 0)

    def add(self, pyramid: Pyramid, shape: np.ndarray) -> None:
        case = len(self.shapes)
        fold, planned = case % len(self._patches), max(self._planned, case + 1)
        self._add_patches(pyramid, shape, augmentations_for(case, planned), fold)
        self._examples.append(Example(shape, pyramid.extent, 1.0, fold))
        if self._counterparts is not None and looks_symmetric(pyramid, shape, self._reference, self._counterparts):
            mirrored = pyramid.reflection(shape)[self._counterparts]
            self._examples.append(Example(mirrored, pyramid.extent, 1.0, fold))
            if planned + case < self._enough_views:
                self._add_patches(pyramid.mirrored(), mirrored, augmentations_for(case + 1, 3 * planned), fold)
        if len(self._patches) > 1 and case < MOST_HELD_OUT:
            self._held_out.append(HeldOut.of(pyramid, shape))
        self._mean_patches.add(pyramid, shape, align(self._reference, shape))
        if self._trainer:
            self._trainer.add(pyramid, shape)
        self.shapes.append(shape)

    def add_fit(self, pyramid: Pyramid, shape: np.ndarray, weight: float) -> None:
        """A fit to an unmarked image. All have the same `weight`, which is 1 at most."""
        self._fit_weight = weight
        self._add_patches(pyramid, shape, [Augmentation()], 0, FIT_PATCHES * weight)
        self._examples.append(Example(shape, pyramid.extent, FIT_WORTH * weight / max(len(self.shapes), 1) ** 2, 0))

    def calibrate(self) -> None:
        """Once the planned cases are in. Cases that are added later leave the calibration as it is."""
        if self._held_out:
            self._calibration = calibrate(self._held_out_fits(), self.topology)
            self._patches = [{level: self._sums(level) for level in self._levels}]
            self._held_out = []

    def arrays(self) -> dict[str, np.ndarray]:
        """The model as it is stored. The names are part of the file format."""
        raised = OVERCONFIDENCE ** (self._fit_weight * (FITS_BESIDE_BASE if self._base else 1))
        calibration = Calibration(self._calibration.covariance * raised, self._calibration.error * raised**0.5)
        return self._arrays() | {"calibration": np.array(calibration)}

    def _held_out_fits(self) -> Iterator[tuple[Fit, np.ndarray]]:
        for fold in range(FOLDS):
            # The crops are framed otherwise than the images.
            arrays = {name: array for name, array in self._arrays(without=fold).items() if name != "placement"}
            engine = Engine.from_arrays(arrays | {"calibration": np.array(Calibration())}, self.topology)
            for pyramid, shape in self._held_out[fold::FOLDS]:
                yield engine.fit_at(pyramid, align(arrays["mean"], shape)), shape

    def _add_patches(
        self, pyramid: Pyramid, shape: np.ndarray, augmentations: list[Augmentation], fold: int, weight: float = 1.0
    ) -> None:
        pose, patches = align(self._reference, shape), self._patches[fold]
        self._framings.append(framing(pyramid.extent, pose))
        spacing = spacing_for(self._base.arrays["framings"][0] if self._base else self._framings[0])
        self._views = accumulate_views(pyramid, pose, spacing, self._views, weight)
        for augmentation in augmentations:
            for level in self._levels:
                earlier = patches.get(level)
                patches[level] = level.accumulate(pyramid, shape, self.topology, augmentation, earlier, weight)

    def _sums(self, level: Level, without: int | None = None) -> PatchStatistics:
        return reduce(
            add, [patches[level] for fold, patches in enumerate(self._patches) if patches and fold != without]
        )

    def _arrays(self, without: int | None = None) -> dict[str, np.ndarray]:
        examples = [example for example in self._examples if example.fold != without]
        if not self._base:
            return self._own_arrays(examples, without)
        if not examples:
            return {name: array for name, array in self._base.arrays.items() if not name.startswith(METHOD_PREFIX)}
        known = min(self._base.case_count, MOST_BASE_CASES)
        marked = len(self.shapes) * (1 if without is None else 1 - 1 / FOLDS)
        new = marked + FITS_BESIDE_BASE * self._fit_weight * known
        return blend(self._base.arrays, self._own_arrays(examples, without), new / (new + known))

    def _own_arrays(self, examples: list[Example], without: int | None) -> dict[str, np.ndarray]:
        assert self._views is not None
        shapes, extents, worths, _ = map(np.array, zip(*examples, strict=True))
        aligned = complete(shapes, self._reference, self.topology)
        whole = np.array([align(full, shape)(full) for full, shape in zip(aligned, shapes, strict=True)])
        own = self._trainer.finish(aligned) if self._trainer else {}
        prior = learn_prior(aligned, self.topology, worths)
        prior = (prior if self._trainer else with_rows(prior, self.topology)).scaled(self._flexibility)
        filters = [level.filters(self._sums(level, without)) for level in self._levels]
        return {
            "search_filters": self._views.filters(),
            "framings": np.array(self._framings),
            "placement": np.array(Placement.of(whole / extents[:, None], worths)),
            "reference": self._reference,
            "mean": prior.mean,
            "modes": prior.modes,
            "noise": prior.noise,
            "spacings": np.array([level.spacing for level in self._levels]),
            **{f"nodes_{index}": level.nodes for index, level in enumerate(self._levels)},
            **{f"filters_{index}": each for index, each in enumerate(filters)},
            "principal_modes": principal_modes((aligned - prior.mean) / np.sqrt(max(len(aligned) - 1, 1))),
            "portraits": self._mean_patches.means(),
            **{METHOD_PREFIX + name: array for name, array in own.items()},
        }
