"""A whole fit: find the object, fit it, and judge the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_patchaam.core.clm.doubt import judge
from napari_patchaam.core.clm.fitter import REFINE, SEEK, Asm, Pass
from napari_patchaam.core.clm.levels import Level
from napari_patchaam.core.clm.response_maps import Look
from napari_patchaam.core.detection.detector import Locator
from napari_patchaam.core.detection.hypotheses import Trial, contest, find
from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.method import Fitter
from napari_patchaam.core.shape.prior import Estimate, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import align, placed, radius
from napari_patchaam.core.shape.topology import Topology

REFIT_TRUST = 0.1
"""How far, in radii, a caller's start is taken to be off."""
DRAG_TRUST = 0.02
"""The same for a shape that follows a drag: the smaller, the more local the following."""
REFIT_SCORE = 2.0
"""About what chance matches score. A refit need do no better, since a user vouches for its start."""
FAR_PIN = 0.15
"""A pin that is more radii from the start suggests that a whole part is in the wrong place."""

NOT_FOUND = "the object was not found"


@dataclass(frozen=True, eq=False)
class Engine:
    locator: Locator
    asm: Asm

    def steps(
        self, pyramid: Pyramid, start: np.ndarray | None, pins: Pins, fitter: Fitter | None
    ) -> Iterator[Callable[[], Fit]]:
        """All in the pyramid's coordinates. With a `fitter`, that takes over once the object is found.

        Each step is judged only when it is called for, since a plain fit wants the last alone.
        """
        asm, mean, problem = self.asm, self.asm.prior.mean, ""

        def judged(estimate: Estimate, looks: tuple[Look, ...] = ()) -> Callable[[], Fit]:
            return partial(judge, estimate, asm.topology, pins, looks, problem)

        if start is None:
            trials, problem = find(self.locator, asm, pyramid, pins)
            passes, points = REFINE, align(mean, trials[0].stage.estimate.points)(mean)
            yield judged(trials[0].stage.estimate.moved(points))
        else:
            passes, points = () if fitter else self._refit_passes(start, pins), self.bend(start, pins)
            trials = [Trial(asm.begin(points, pins, REFIT_TRUST))]
        for step in passes:
            if fitter is None:
                yield judged(trials[0].stage.estimate)
            trials = contest(asm, pyramid, trials, step, pins)
        if start is None and trials[0].lead(len(self.locator.framings)) < 0:
            problem = problem or NOT_FOUND
        if fitter is None:
            estimate, looks = asm.settle(trials[0].stage, pins), trials[0].stage.looks
        else:
            for estimate in fitter.steps(pyramid, points, pins, start is not None):
                yield judged(estimate)
            looks = tuple(asm.look(pyramid, step, estimate.points) for step in REFINE)
        if start is not None and np.mean([look.scores_at(estimate.points).mean() for look in looks]) < REFIT_SCORE:
            problem = NOT_FOUND
        yield judged(estimate, looks)

    def _refit_passes(self, start: np.ndarray, pins: Pins) -> tuple[Pass, ...]:
        far = any(np.linalg.norm(start[index] - pin) > FAR_PIN * radius(start) for index, pin in pins.items())
        # A few scattered landmarks lean on their wider surroundings, and these cost little to look at.
        few = self.asm.levels[1].is_sparse
        return (SEEK[1], *REFINE) if far or few else REFINE

    def bend(self, points: np.ndarray, pins: Pins) -> np.ndarray:
        """`points` with NaN filled in from the prior, and bent onto the pins without a look at the image."""
        known = placed(points)
        if not known.all():
            prior = self.asm.prior.posed(align(self.asm.prior.mean, points))
            points = prior.given({int(index): points[index] for index in np.flatnonzero(known)}).points
        if not pins:
            return points
        precision = np.tile(np.eye(2) / (DRAG_TRUST * radius(points)) ** 2, (len(points), 1, 1))
        return self.asm.around(points, precision, pins).points

    def arrays(self) -> dict[str, np.ndarray]:
        prior = self.asm.prior
        return {
            "search_filters": self.locator.filters,
            "framings": self.locator.framings,
            "reference": self.asm.levels[0].reference,
            "mean": prior.mean,
            "modes": prior.modes,
            "noise": prior.noise,
            "spacings": np.array([level.spacing for level in self.asm.levels]),
            **{f"nodes_{index}": level.nodes for index, level in enumerate(self.asm.levels)},
            **{f"filters_{index}": filters for index, filters in enumerate(self.asm.filters)},
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], topology: Topology) -> "Engine":
        levels = tuple(
            Level(arrays["reference"], float(spacing), arrays[f"nodes_{index}"])
            for index, spacing in enumerate(arrays["spacings"])
        )
        filters = tuple(arrays[f"filters_{index}"] for index in range(len(levels)))
        prior = ShapePrior(arrays["mean"], arrays["modes"], arrays["noise"])
        locator = Locator(arrays["search_filters"], arrays["framings"])
        return cls(locator, Asm(prior, levels, filters, topology))
