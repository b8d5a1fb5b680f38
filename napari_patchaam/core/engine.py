"""A whole fit: find the object, fit it, and judge the result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .alignment import align, align_either_way, placed, radius
from .asm import Asm, Level
from .fit import Fit
from .method import Fitter
from .prior import Estimate, Pins, ShapePrior
from .pyramid import Pyramid
from .search import Locator

CANDIDATES = 3
FAMILIAR = 0.5
MIRROR_COST = 0.5
CONVINCING = 0.3
REFIT = (2, 3)


@dataclass(frozen=True, eq=False)
class Engine:
    locator: Locator
    asm: Asm

    def steps(self, pyramid: Pyramid, start: np.ndarray | None, pins: Pins, fitter: Fitter | None) -> Iterator[Fit]:
        """All in the pyramid's coordinates."""
        refit = start is not None
        points = self._find(pyramid, pins) if start is None else self._resume(start, pins)
        if fitter is None:
            for estimate, _ in self.asm.steps(pyramid, points, pins, REFIT if refit else None):
                yield self._judge(estimate)
        else:
            if not refit:
                points = align_either_way(self.asm.prior.mean, points)(self.asm.prior.mean)
            for estimate in fitter.steps(pyramid, points, pins, refit):
                yield self._judge(estimate)

    def _judge(self, estimate: Estimate) -> Fit:
        spread = np.sqrt(np.trace(estimate.covariances, axis1=1, axis2=2)) / radius(estimate.points)
        return Fit(estimate.points, estimate.covariances, float(spread.mean()), spread / 0.03, True)

    def prior_at(self, points: np.ndarray) -> ShapePrior:
        return self.asm.prior.posed(align_either_way(self.asm.prior.mean, points))

    def _resume(self, start: np.ndarray, pins: Pins) -> np.ndarray:
        prior, known = self.prior_at(start), placed(start)
        if not known.all():
            start = prior.given({int(i): start[i] for i in np.flatnonzero(known)}).points
        return start + (prior.given({i: prior.mean[i] + pin - start[i] for i, pin in pins.items()}).points - prior.mean)

    def _find(self, pyramid: Pyramid, pins: Pins) -> np.ndarray:
        mean = self.asm.prior.mean
        poses = self.locator.nearby(pyramid, CANDIDATES)
        clicked = np.full_like(mean, np.nan)
        for index, pin in pins.items():
            clicked[index] = pin
        if radius(clicked) > 0 and radius(mean + 0 * clicked) > 0.2:
            poses.append(align(mean, clicked))

        def trial(pose):
            points = self._resume(pose(mean), pins) if pins else pose(mean)
            ((estimate, evidence),) = self.asm.steps(pyramid, points, pins, (0,))
            bonus = FAMILIAR * self.locator.familiarity(pyramid, pose) - MIRROR_COST * pose.mirrored
            return evidence.support.mean() + bonus, estimate.points

        trials = [trial(pose) for pose in poses]
        if max(t[0] for t in trials) < CONVINCING:
            trials += [trial(pose) for pose in self.locator.anywhere(pyramid, 2)]
        return max(trials, key=lambda t: t[0])[1]

    def arrays(self) -> dict[str, np.ndarray]:
        prior = self.asm.prior
        return {
            "search_filter": self.locator.filter,
            "framings": self.locator.framings,
            "reference": self.asm.levels[0].reference,
            "mean": prior.mean,
            "modes": prior.modes,
            "noise": prior.noise,
            "spacings": np.array([level.spacing for level in self.asm.levels]),
            **{f"filters_{index}": filters for index, filters in enumerate(self.asm.filters)},
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Engine":
        levels = tuple(Level(arrays["reference"], float(spacing)) for spacing in arrays["spacings"])
        filters = tuple(arrays[f"filters_{index}"] for index in range(len(levels)))
        prior = ShapePrior(arrays["mean"], arrays["modes"], arrays["noise"])
        return cls(Locator(arrays["search_filter"], arrays["framings"]), Asm(prior, levels, filters))
