"""Trial fits from the search's sightings, of which the best survive; and noticing a mirrored or inverted image."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_patchaam.core.clm.fitter import SEEK, Asm, Pass, Stage, differ
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.prior import Pins
from napari_patchaam.core.shape.procrustes import Pose, align, asymmetry, radius

from .detector import BROAD, NARROW, Breadth, Locator, Sighting, lead_of, seen_in_mirror, shortlist

CHANCE = 3.3
"""See `Trial.lead`. docs/accuracy.md says how it was fitted."""
HIDDEN_MERIT = 2.6
"""What a blank counts for: nearly as much as a chance match, or one of those would beat a covered object."""
LEAST_SEEN = 0.4
"""An object of which blanks leave less is not found."""
CONVINCING = 0.5
"""A trial that leads chance by less makes the search look further."""
INVERTED_LEAD = 0.1
MIRROR_SUSPECTED = 0.08
MIRRORED_LEAD = 0.12
"""The first two compare responses of whole-object filters, the last merits of trial fits."""
ODD = 20
"""A trial of less oddity is only half as readily suspected of being mirrored."""
SYMMETRIC = 0.07
CLEAR = 0.9
"""If a shape has less asymmetry than the first, and a fit leads chance by less than the second, luck makes larger
differences: the mirrored fit then needs four times the lead."""
FAR_MARGIN = 0.1
"""By how much a trial from the wide search must win: among so many places some match well by chance."""
SEARCH_TRUST = 1.0
"""How far, in radii, a sighting is taken to be off."""
ODDITY_COST = 1 / 6
"""What a squared deviation from the usual shape costs, in scores of one node."""
MARGINS = (0.4, 0.25, 0.15, 0.0)
"""For each level, by how much a trial may trail the best and still go on to the next."""
MOST_SURVIVORS = 3


@dataclass(frozen=True, eq=False)
class Trial:
    stage: Stage
    head_start: float = 0.0
    """The merit of its sighting."""

    @cached_property
    def merit(self) -> float:
        """The mean score of all looks so far, less what the shape's oddity costs."""
        looks, estimate = self.stage.looks, self.stage.estimate
        match = sum(look.visible_scores_at(estimate.points) @ look.level.weights for look in looks)
        match += self.head_start * looks[0].level.weights.sum() - ODDITY_COST * estimate.oddity
        return float(match + HIDDEN_MERIT * self._hidden) / self._nodes

    def lead(self, cases: int) -> float:
        """By how much its visible part beats what other anatomy reaches, since a fit seeks out chance matches."""
        if (seen := self._nodes - self._hidden) < LEAST_SEEN * self._nodes:
            return -np.inf
        merit = (self.merit * self._nodes - HIDDEN_MERIT * self._hidden) / seen + 0.7 * self.head_start
        # Few nodes find chance matches more easily. Few cases make filters that score less, on anything.
        return merit - (CHANCE + 5.3 / seen**0.5 - 1.12 / cases**0.5)

    @cached_property
    def _nodes(self) -> float:
        return float(sum(look.level.weights.sum() for look in self.stage.looks))

    @cached_property
    def _hidden(self) -> float:
        return float(sum(look.hidden_at(self.stage.estimate.points) @ look.level.weights for look in self.stage.looks))


def contest(asm: Asm, pyramid: Pyramid, trials: list[Trial], step: Pass, pins: Pins) -> list[Trial]:
    """The trials after one more pass, best first. Finer levels tell better, so close rivals are kept for them."""
    trials = [
        Trial(stage, trial.head_start) for trial in trials for stage in asm.advance(pyramid, trial.stage, step, pins)
    ]
    best, *others = sorted(trials, key=lambda trial: -trial.merit) if len(trials) > 1 else trials
    kept = [best]
    for trial in others:
        if trial.merit > best.merit - MARGINS[step.level] and all(differ(trial.stage, k.stage) for k in kept):
            kept.append(trial)
    return kept[:MOST_SURVIVORS]


def _begin(asm: Asm, pyramid: Pyramid, sightings: list[Sighting], pins: Pins, breadth: Breadth = NARROW) -> list[Trial]:
    """Trials after the coarsest pass."""
    mean = asm.prior.mean
    candidates = _candidates(mean, sightings, pins, breadth)
    trials = [Trial(asm.begin(s.pose(mean), pins, SEARCH_TRUST), s.merit) for s in candidates]
    return contest(asm, pyramid, trials, SEEK[0], pins)


def find(locator: Locator, asm: Asm, pyramid: Pyramid, pins: Pins) -> tuple[list[Trial], str]:
    """The best trial fits, and what is wrong with the image, if anything."""
    sightings, cases = locator.nearby(pyramid), len(locator.framings)
    begun = _begin(asm, pyramid, sightings, pins)
    trials = contest(asm, pyramid, begun, SEEK[1], pins)
    if trials[0].lead(cases) < CONVINCING:
        further = locator.anywhere(pyramid)
        others = contest(asm, pyramid, _begin(asm, pyramid, sightings + further, pins, BROAD), SEEK[1], pins)
        if others[0].merit > trials[0].merit + FAR_MARGIN:
            trials, sightings = others, sightings + further
        else:
            sightings += [sighting for sighting in further if sighting.look == "mirrored"]
    if len(pins) > 1:  # They say where the object is, and which way round.
        return trials, ""
    if lead_of("inverted", sightings) > INVERTED_LEAD:
        return trials, "the image looks inverted"
    mirrored = _mirrored_trial(asm, pyramid, sightings, trials[0], begun[0].merit)
    if mirrored and _mirror_wins(asm, pyramid, trials[0], mirrored, cases):
        return trials, "the image looks mirrored"
    return trials, ""


def _mirrored_trial(
    asm: Asm, pyramid: Pyramid, sightings: list[Sighting], plain: Trial, coarse_merit: float
) -> Trial | None:
    """A chest is so nearly symmetric that only a trial fit can tell. None once it has fallen behind the plain one."""
    if lead_of("mirrored", sightings) <= -MIRROR_SUSPECTED * (1 if plain.stage.estimate.oddity > ODD else 0.5):
        return None
    mirror = pyramid.mirrored()
    begun = _begin(asm, mirror, seen_in_mirror(pyramid, sightings), {})
    return contest(asm, mirror, begun, SEEK[1], {})[0] if begun[0].merit > coarse_merit else None


def _mirror_wins(asm: Asm, pyramid: Pyramid, plain: Trial, mirrored: Trial, cases: int) -> bool:
    here, there = plain.stage.estimate.points, pyramid.reflection(mirrored.stage.estimate.points)
    # A good match somewhere else is the other side of the body: the other hip, the other clavicle.
    if np.linalg.norm((here - there).mean(axis=0)) > radius(here) and plain.lead(cases) >= CONVINCING:
        return False
    lucky = mirrored.lead(cases) < CLEAR and asymmetry(asm.prior.mean) < SYMMETRIC
    return mirrored.merit > plain.merit + MIRRORED_LEAD * (4 if lucky else 1)


def _candidates(mean: np.ndarray, sightings: list[Sighting], pins: Pins, breadth: Breadth) -> list[Sighting]:
    """The shortlist, moved onto the pins. Pins far enough apart also suggest a pose of their own."""
    listed = shortlist(sightings, breadth)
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
    return shortlist(moved, breadth)
