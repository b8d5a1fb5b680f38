"""Choosing among the search's sightings by short trial fits, and noticing a mirrored or inverted image."""

import numpy as np

from .alignment import Pose, align, radius
from .asm import SEEK, Asm, Stage
from .prior import Pins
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
"""How far, in radii, a sighting is taken to be off."""


def find(locator: Locator, asm: Asm, pyramid: Pyramid, pins: Pins) -> tuple[Stage, str]:
    """The best trial fit, and what is wrong with the image, if anything."""
    sightings = locator.nearby(pyramid)
    merit, stage = _best_trial(asm, pyramid, sightings, pins)
    if _first_score(stage) < CONVINCING_SCORE:
        further = locator.anywhere(pyramid)
        other_merit, other = _best_trial(asm, pyramid, further, pins)
        if other_merit > merit + FAR_MARGIN and _first_score(other) >= CONVINCING_SCORE:
            stage, sightings = other, sightings + further
    # Two pins say where the object is, and which way round.
    return stage, "" if len(pins) > 1 else _rival(asm, pyramid, sightings, stage)


def _rival(asm: Asm, pyramid: Pyramid, sightings: list[Sighting], stage: Stage) -> str:
    if lead_of("inverted", sightings) > INVERTED_LEAD:
        return "the image looks inverted"
    # A chest is so nearly symmetric that only a trial fit can tell.
    if lead_of("mirrored", sightings) > -MIRROR_SUSPECTED:
        _, other = _best_trial(asm, pyramid.mirrored(), seen_in_mirror(pyramid, sightings), {})
        here, there = stage.estimate.points, pyramid.reflection(other.estimate.points)
        # A good match somewhere else is the other side of the body: the other hip, the other clavicle.
        elsewhere = np.linalg.norm((here - there).mean(axis=0)) > radius(here)
        twin = elsewhere and _first_score(stage) >= CONVINCING_SCORE
        if not twin and _first_score(other) > _first_score(stage) + MIRRORED_LEAD:
            return "the image looks mirrored"
    return ""


def _candidates(mean: np.ndarray, sightings: list[Sighting], pins: Pins) -> list[Sighting]:
    """The shortlist, moved onto the pins. Pins far enough apart also suggest a pose of their own."""
    listed = shortlist(sightings)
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


def _best_trial(asm: Asm, pyramid: Pyramid, sightings: list[Sighting], pins: Pins) -> tuple[float, Stage]:
    trials = []
    for sighting in _candidates(asm.prior.mean, sightings, pins):
        stage = asm.begin(sighting.pose(asm.prior.mean), pins, SEARCH_TRUST)
        for step in SEEK:
            stage = asm.advance(pyramid, stage, step, pins)
        trials.append((sighting.merit + stage.looks[-1].scores_at(stage.estimate.points).mean(), stage))
    return max(trials, key=lambda trial: trial[0])


def _first_score(stage: Stage) -> float:
    """The first look is the widest, and so the best at telling the object from chance."""
    return float(stage.looks[0].scores_at(stage.estimate.points).mean())
