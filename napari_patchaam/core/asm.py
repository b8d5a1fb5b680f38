"""The default fitter: correlation-filter search, coarse to fine, under the shape prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .alignment import Pose, align
from .evidence import Evidence
from .features import describe
from .filters import respond
from .levels import Level
from .prior import Estimate, Pins, ShapePrior, apply
from .pyramid import Pyramid


@dataclass(frozen=True)
class Pass:
    """One look at the image."""

    level: int
    places: int
    """The side of each landmark's search, in samples."""
    modes: int
    """A coarse look cannot tell fine modes apart, and is quicker without them."""
    keep: float
    """The weight that is left to the evidence of earlier passes."""
    rounds: int = 2


SEEK = (Pass(0, 16, 32, 1.0, rounds=4), Pass(0, 8, 32, 0.25))
REFINE: tuple[Pass, ...] = (Pass(1, 12, 64, 0.7), Pass(2, 8, 112, 0.9), Pass(3, 8, 160, 0.9))
REFIT = REFINE[1:]
PIN_SPREAD = 0.005
"""While the image is searched a pin is a very good observation, in radii; only `settle` makes it exact."""
TEMPER = 0.1
"""Neighbouring landmarks err together, so their evidence is worth about this share of its face value."""


@dataclass(frozen=True, eq=False)
class Stage:
    """A fit under way."""

    estimate: Estimate
    precision: np.ndarray
    pull: np.ndarray
    """With `precision`, all the evidence so far; see `ShapePrior.condition`."""
    looks: tuple[Evidence, ...] = ()


@dataclass(frozen=True, eq=False)
class Asm:
    prior: ShapePrior
    levels: tuple[Level, ...]
    filters: tuple[np.ndarray, ...]

    @cached_property
    def _priors(self) -> dict[int, ShapePrior]:
        return {step.modes: self.prior.coarsened(step.modes) for step in SEEK + REFINE}

    def begin(self, points: np.ndarray, pins: Pins, trust: float) -> Stage:
        """`trust` is how far `points` may be off, in radii."""
        pose = align(self.prior.mean, points)
        precision = np.tile(np.eye(2) / (trust * pose.scale) ** 2, (len(points), 1, 1))
        pull = apply(precision, points)
        estimate = _guided(self._priors[SEEK[0].modes].posed(pose), precision, pull, pins, pose.scale)
        return Stage(Estimate(points, estimate.covariances), precision, pull)

    def look(self, pyramid: Pyramid, step: Pass, points: np.ndarray, pose: Pose) -> Evidence:
        level, filters = self.levels[step.level], self.filters[step.level]
        centres, frames = points[level.nodes], level.frames(points, pose)
        size = filters.shape[1] + step.places - 1
        response = respond(describe(pyramid, centres, frames, (size, size)), filters)
        return Evidence(level, centres, frames, response)

    def advance(self, pyramid: Pyramid, stage: Stage, step: Pass, pins: Pins) -> Stage:
        estimate, nodes = stage.estimate, self.levels[step.level].nodes
        pose = align(self.prior.mean, estimate.points)
        prior, evidence = self._priors[step.modes].posed(pose), self.look(pyramid, step, estimate.points, pose)
        for _ in range(step.rounds):
            new_precision, new_pull = evidence.update(estimate)
            precision, pull = stage.precision * step.keep, stage.pull * step.keep
            precision[nodes] += new_precision
            pull[nodes] += new_pull
            estimate = _guided(prior, precision, pull, pins, pose.scale)
        return Stage(estimate, precision, pull, (*stage.looks, evidence))

    def settle(self, stage: Stage, pins: Pins) -> Estimate:
        """The stage's points brought exactly onto the pins, with covariances that allow for shared errors."""
        return self.around(stage.estimate.points, stage.precision * TEMPER, pins)

    def around(self, points: np.ndarray, precision: np.ndarray, pins: Pins) -> Estimate:
        """The least deformation of `points` that meets the pins, where each point resists with its `precision`."""
        prior = self.prior.posed(align(self.prior.mean, points))
        return ShapePrior(points, prior.modes, prior.noise).condition(precision, apply(precision, points), pins)


def _guided(prior: ShapePrior, precision: np.ndarray, pull: np.ndarray, pins: Pins, scale: float) -> Estimate:
    if pins:
        precision, pull, weight = precision.copy(), pull.copy(), (PIN_SPREAD * scale) ** -2
        precision[list(pins)] += weight * np.eye(2)
        pull[list(pins)] += weight * np.array(list(pins.values()))
    return prior.condition(precision, pull, {})
