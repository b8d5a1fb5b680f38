"""A whole fit: find the object, fit it, and judge the result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .alignment import align, placed, radius
from .asm import REFINE, REFIT, Asm
from .doubt import judge
from .fit import Fit
from .levels import Level
from .method import Fitter
from .prior import Estimate, Pins, ShapePrior
from .pyramid import Pyramid
from .search import Locator
from .trials import find

REFIT_TRUST = 0.05
"""How far, in radii, a caller's start is taken to be off."""
DRAG_TRUST = 0.02
"""The same for a shape that follows a drag: the smaller, the more local the following."""


@dataclass(frozen=True, eq=False)
class Engine:
    locator: Locator
    asm: Asm

    def steps(self, pyramid: Pyramid, start: np.ndarray | None, pins: Pins, fitter: Fitter | None) -> Iterator[Fit]:
        """All in the pyramid's coordinates. With a `fitter`, that takes over once the object is found."""
        asm, mean, problem = self.asm, self.asm.prior.mean, ""
        if start is None:
            stage, problem = find(self.locator, asm, pyramid, pins)
            passes, points = REFINE, align(mean, stage.estimate.points)(mean)
            yield judge(Estimate(points, stage.estimate.covariances), pins, (), problem)
        else:
            passes, points = REFIT, self.bend(start, pins)
            stage = asm.begin(points, pins, REFIT_TRUST)
        if fitter is None:
            for step in passes:
                yield judge(stage.estimate, pins, (), problem)
                stage = asm.advance(pyramid, stage, step, pins)
            estimate, looks = asm.settle(stage, pins), stage.looks
        else:
            for estimate in fitter.steps(pyramid, points, pins, start is not None):
                yield judge(estimate, pins, (), problem)
            pose = align(mean, estimate.points)
            looks = stage.looks + tuple(asm.look(pyramid, step, estimate.points, pose) for step in passes)
        yield judge(estimate, pins, looks, problem)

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
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Engine":
        levels = tuple(
            Level(arrays["reference"], float(spacing), arrays[f"nodes_{index}"])
            for index, spacing in enumerate(arrays["spacings"])
        )
        filters = tuple(arrays[f"filters_{index}"] for index in range(len(levels)))
        prior = ShapePrior(arrays["mean"], arrays["modes"], arrays["noise"])
        locator = Locator(arrays["search_filters"], arrays["framings"])
        return cls(locator, Asm(prior, levels, filters))
