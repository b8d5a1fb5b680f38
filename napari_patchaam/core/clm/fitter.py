"""The default fitter: correlation-filter search, coarse to fine, under the shape prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import apply, invert
from napari_patchaam.core.shape.prior import Estimate, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import align, radius
from napari_patchaam.core.shape.topology import Topology

from .belief_propagation import Web
from .evidence import Evidence
from .levels import Level
from .response_maps import Look, look_closely, look_widely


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
    wide: bool = False
    """Whether it first chooses among the peaks (see `web`), and so needs no good start."""
    rounds: int = 2


SEEK: tuple[Pass, ...] = (Pass(0, 20, 32, 0.3, wide=True), Pass(1, 24, 64, 0.3, wide=True))
REFINE: tuple[Pass, ...] = (Pass(2, 8, 112, 0.9), Pass(3, 8, 160, 0.9))
LOOSE, TAUT = 1.7, 0.5
"""How far the web's springs give, against the prior, in the two readings of a wide look."""
SLIDE = 0.07
SMOOTH_BEND = 0.5
"""Radii by which a match may lie along a contour from its landmark, and the bend at which a corner holds it."""
SAME = 0.12
"""Two fits are the same if no landmark differs by more radii."""
PIN_SPREAD = 0.02
"""While the image is searched a pin is a good observation, in radii; only `settle` makes it exact."""
TEMPER = 0.1
"""Neighbouring landmarks err together, so their evidence is worth about this share of its face value."""


@dataclass(frozen=True, eq=False)
class Stage:
    """A fit under way."""

    estimate: Estimate
    precision: np.ndarray
    pull: np.ndarray
    """With `precision`, all the evidence so far; see `ShapePrior.condition`."""
    looks: tuple[Look, ...] = ()


@dataclass(frozen=True, eq=False)
class Asm:
    prior: ShapePrior
    levels: tuple[Level, ...]
    filters: tuple[np.ndarray, ...]
    topology: Topology

    @cached_property
    def _priors(self) -> dict[int, ShapePrior]:
        return {step.modes: self.prior.coarsened(step.modes) for step in SEEK + REFINE}

    @cached_property
    def _webs(self) -> dict[int, Web]:
        return {step.level: Web.of(self.prior, self.levels[step.level]) for step in SEEK}

    def begin(self, points: np.ndarray, pins: Pins, trust: float) -> Stage:
        """`trust` is how far `points` may be off, in radii."""
        pose = align(self.prior.mean, points)
        precision = np.tile(np.eye(2) / (trust * pose.scale) ** 2, (len(points), 1, 1))
        pull = apply(precision, points)
        prior = self._priors[SEEK[0].modes].posed(pose)
        return Stage(Estimate(points, lambda: _guided(prior, precision, pull, pins).covariances), precision, pull)

    def look(self, pyramid: Pyramid, step: Pass, points: np.ndarray) -> Look:
        level, filters, pose = self.levels[step.level], self.filters[step.level], align(self.prior.mean, points)
        return (look_widely if step.wide else look_closely)(pyramid, level, filters, step.places, points, pose)

    def advance(self, pyramid: Pyramid, stage: Stage, step: Pass, pins: Pins) -> list[Stage]:
        """The stage after one more pass; after a wide one, each of the different ways to read it."""
        points = stage.estimate.points
        pose = align(self.prior.mean, points)
        prior, look = self._priors[step.modes].posed(pose), self.look(pyramid, step, points)
        starts = [stage]
        if step.wide:
            starts, unseen = [], _guided(prior, stage.precision * 0, stage.pull * 0, pins)
            # Loose springs that rest as the fit so far reach an unusual part. Stiff ones keep a row in step.
            for shape, rest, slack, sweeps in (points, points, LOOSE, 2), (unseen.points, prior.mean, TAUT, 1):
                expected = Estimate(shape, unseen.covariances)
                precision, pull = self._webs[step.level].choose(look, expected, list(pins), rest, slack, sweeps)
                chosen = Stage(_guided(prior, precision, pull, pins), precision, pull, stage.looks)
                if all(differ(chosen, other) for other in starts):
                    starts.append(chosen)
        return [self._absorb(start, step, prior, look, pins) for start in starts]

    def settle(self, stage: Stage, pins: Pins) -> Estimate:
        """The stage's points brought exactly onto the pins, with covariances that allow for shared errors."""
        settled = self.around(stage.estimate.points, stage.precision * TEMPER, pins)
        return Estimate(settled.points, settled.covariances, stage.estimate.oddity)

    def around(self, points: np.ndarray, precision: np.ndarray, pins: Pins) -> Estimate:
        """The least deformation of `points` that meets the pins, where each point resists with its `precision`."""
        prior = self.prior.posed(align(self.prior.mean, points))
        return ShapePrior(points, prior.modes, prior.noise).condition(precision, apply(precision, points), pins)

    def _absorb(self, stage: Stage, step: Pass, prior: ShapePrior, look: Look, pins: Pins) -> Stage:
        estimate, evidence = stage.estimate, Evidence(look)
        for rounds_left in reversed(range(step.rounds)):
            precision, pull = evidence.update(estimate)
            precision, pull = precision + step.keep * stage.precision, pull + step.keep * stage.pull
            if not rounds_left:
                precision, pull = self._let_slide(estimate.points, precision, pull)
            estimate = _guided(prior, precision, pull, pins)
        return Stage(estimate, precision, pull, (*stage.looks, look))

    def _let_slide(self, points: np.ndarray, precision: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The evidence with noise added along smooth contours, which leaves the landmarks' spacing to the prior."""
        tangents, bends = self.topology.course(points)
        noise = tangents * (SLIDE * radius(points) * np.exp(-0.5 * (bends / SMOOTH_BEND) ** 2))[:, None]
        share = invert(np.eye(2) + precision @ (noise[:, :, None] * noise[:, None]))
        return share @ precision, apply(share, pull)


def differ(first: Stage, second: Stage) -> bool:
    here, there = first.estimate.points, second.estimate.points
    return np.square(here - there).sum(axis=1).max() > SAME**2 * here.var(axis=0).sum()


def _guided(prior: ShapePrior, precision: np.ndarray, pull: np.ndarray, pins: Pins) -> Estimate:
    if pins:
        precision, pull, weight = precision.copy(), pull.copy(), PIN_SPREAD**-2 / prior.mean.var(axis=0).sum()
        precision[list(pins)] += weight * np.eye(2)
        pull[list(pins)] += weight * np.array(list(pins.values()))
    return prior.condition(precision, pull, {})
