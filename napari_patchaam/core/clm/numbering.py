"""Choosing among whole readings of an object. Where it has rows of like parts, these include other numberings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.shape.placement import Placement
from napari_patchaam.core.shape.prior import Pins
from napari_patchaam.core.shape.procrustes import radius
from napari_patchaam.core.shape.rows import Row

from .hypotheses import Hypothesis

# Log odds for each unit of these, chosen on held-out training cases.
SCORE_ODDS = 0.3  # times the root of the number of nodes, since the mean of more is surer
UNEVENNESS_ODDS = 4.7
SURPRISE_ODDS = 1.7
PIN_MISS_ODDS = 30  # for each radius

SCREENING_MARGIN = 2.2  # log odds by which a rough numbering may trail the best, and be refined
MOST_ROUNDS = 2  # each moves the ends of a row by one part at most
MOST_READINGS = 4  # the fit and its alternatives


class Reading(NamedTuple):
    hypothesis: Hypothesis
    log_odds: float


@dataclass(frozen=True, eq=False)
class Numbering:
    rows: tuple[Row, ...]
    placement: Placement | None
    """A model of format 1 has none."""

    def readings(
        self,
        hypotheses: list[Hypothesis],
        extent: np.ndarray,
        pins: Pins,
        sources: dict[Row, np.ndarray],
        screen: Callable[[Row, np.ndarray], Hypothesis],
        refine: Callable[[Hypothesis], Hypothesis],
    ) -> list[Reading]:
        """The distinct readings, best first, among `hypotheses` and other numberings.

        `sources` has the rows to number anew, each with the points along which it is first laid out. `screen` fits
        a numbering roughly, and `refine` takes the likely ones as far as `hypotheses` have come.
        """
        read = partial(self._reading, extent=extent, pins=pins, nodes=hypotheses[0].nodes)
        readings = _distinct([read(hypothesis) for hypothesis in hypotheses])
        for row, source in sources.items():
            points = readings[0].hypothesis.estimate.points.copy()
            points[row.parts] = source[row.parts]
            for _ in range(MOST_ROUNDS):
                before = readings[0].hypothesis
                rough = _distinct([read(screen(row, each)) for each in row.renumberings(points, pins)])
                for hypothesis, log_odds in rough:
                    if log_odds > rough[0].log_odds - SCREENING_MARGIN and _is_new(hypothesis, readings):
                        readings = _distinct([*readings, read(refine(hypothesis))])
                if readings[0].hypothesis is before:
                    break
                points = readings[0].hypothesis.estimate.points
        return readings

    def _reading(self, hypothesis: Hypothesis, extent: np.ndarray, pins: Pins, nodes: float) -> Reading:
        points = hypothesis.estimate.points
        log_odds = SCORE_ODDS * nodes**0.5 * hypothesis.score
        # During the passes a hypothesis may resist its pins.
        misses = [np.linalg.norm(points[index] - pin) for index, pin in pins.items()]
        log_odds -= PIN_MISS_ODDS * sum(misses) / radius(points)
        for row in self.rows:
            log_odds -= UNEVENNESS_ODDS * row.unevenness(points)
            if self.placement and not self.placement.is_contradicted(points / extent, list(pins)):
                log_odds -= SURPRISE_ODDS * sum(self.placement.surprise(points / extent, end) for end in row.ends)
        return Reading(hypothesis, log_odds)


def _distinct(readings: list[Reading]) -> list[Reading]:
    """The best few, in order, without those that repeat a better one."""
    kept: list[Reading] = []
    for reading in sorted(readings, key=lambda reading: -reading.log_odds):
        if _is_new(reading.hypothesis, kept):
            kept.append(reading)
    return kept[:MOST_READINGS]


def _is_new(hypothesis: Hypothesis, readings: list[Reading]) -> bool:
    return all(hypothesis.differs_from(reading.hypothesis) for reading in readings)
