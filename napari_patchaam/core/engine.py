"""A whole fit: find the object, fit it, and judge the result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .alignment import Pose, align, placed, radius
from .asm import REFINE, REFIT, SEEK, Asm, Stage
from .doubt import judge
from .fit import Fit
from .levels import Level
from .method import Fitter
from .prior import Estimate, Pins, ShapePrior
from .pyramid import Pyramid
from .search import Locator, Sighting, lead_of, seen_in_mirror, shortlist

CONVINCING_SCORE = 2.85
"""A trial fit that scores less (see `doubt`) makes the search look further."""
INVERTED_LEAD = 0.1
MIRROR_SUSPECTED = 0.03
MIRRORED_LEAD = 0.25
"""The first two compare responses of whole-object filters, the last scores of trial fits."""
FAR_MARGIN = 0.4
"""By how much a trial from the wide search must win: among so many places some match well by chance."""
SEARCH_TRUST = 1.0
REFIT_TRUST = 0.05
"""How far, in radii, a search's start and a caller's start are taken to be off."""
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
            stage, problem = self._find(pyramid, pins)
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

    def _find(self, pyramid: Pyramid, pins: Pins) -> tuple[Stage, str]:
        """The best trial fit, and what is wrong with the image, if anything."""
        sightings = self.locator.nearby(pyramid)
        merit, stage = self._best_trial(pyramid, sightings, pins)
        if _first_score(stage) < CONVINCING_SCORE:
            further = self.locator.anywhere(pyramid)
            other_merit, other = self._best_trial(pyramid, further, pins)
            if other_merit > merit + FAR_MARGIN and _first_score(other) >= CONVINCING_SCORE:
                stage, sightings = other, sightings + further
        # Two pins say where the object is, and which way round.
        return stage, "" if len(pins) > 1 else self._rival(pyramid, sightings, stage)

    def _rival(self, pyramid: Pyramid, sightings: list[Sighting], stage: Stage) -> str:
        if lead_of("inverted", sightings) > INVERTED_LEAD:
            return "the image looks inverted"
        # A chest is so nearly symmetric that only a trial fit can tell.
        if lead_of("mirrored", sightings) > -MIRROR_SUSPECTED:
            _, other = self._best_trial(pyramid.mirrored(), seen_in_mirror(pyramid, sightings), {})
            here, there = stage.estimate.points, pyramid.reflection(other.estimate.points)
            # A good match somewhere else is the other side of the body: the other hip, the other clavicle.
            twin = _first_score(stage) >= CONVINCING_SCORE and np.linalg.norm((here - there).mean(axis=0)) > radius(
                here
            )
            if not twin and _first_score(other) > _first_score(stage) + MIRRORED_LEAD:
                return "the image looks mirrored"
        return ""

    def _candidates(self, sightings: list[Sighting], pins: Pins) -> list[Sighting]:
        """The shortlist, moved onto the pins. Pins far enough apart also suggest a pose of their own."""
        listed, mean = shortlist(sightings), self.asm.prior.mean
        if not pins:
            return listed
        anchors, places = mean[list(pins)], np.array(list(pins.values()))
        if radius(anchors) > 0.3 and radius(places) > 0:
            listed = [Sighting(align(anchors, places), 1.0, 1.0), *listed]
        moved = []
        for sighting in listed:
            misses = places - sighting.pose(anchors)
            pose = Pose(sighting.pose.matrix, sighting.pose.offset + misses.mean(axis=0))
            penalty = np.linalg.norm(misses, axis=1).mean() / pose.scale
            moved.append(Sighting(pose, sighting.strength - 2 * penalty, sighting.familiarity))
        return shortlist(moved)

    def _best_trial(self, pyramid: Pyramid, sightings: list[Sighting], pins: Pins) -> tuple[float, Stage]:
        trials = []
        for sighting in self._candidates(sightings, pins):
            stage = self.asm.begin(sighting.pose(self.asm.prior.mean), pins, SEARCH_TRUST)
            for step in SEEK:
                stage = self.asm.advance(pyramid, stage, step, pins)
            trials.append((sighting.merit + stage.looks[-1].scores_at(stage.estimate.points).mean(), stage))
        return max(trials, key=lambda trial: trial[0])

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


def _first_score(stage: Stage) -> float:
    """The first look is the widest, and so the best at telling the object from chance."""
    return float(stage.looks[0].scores_at(stage.estimate.points).mean())
