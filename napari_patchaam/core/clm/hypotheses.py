"""Fits under way, and the beam search that keeps the best of them from one level to the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_patchaam.core.shape.prior import Estimate, Evidence

from .response_maps import ResponseMaps

BEAM_WIDTH = 3  # each survivor costs a whole pass
SHAPE_PENALTY = 1 / 6  # one node's score that is lost for each unit of squared Mahalanobis distance
OCCLUDED_CREDIT = 2.6  # an occluded node scores nearly as a chance match does, or those would beat a covered object
SAME_SHAPE = 0.12  # radii by which some landmark must differ for two hypotheses to be rivals


@dataclass(frozen=True, eq=False)
class Hypothesis:
    estimate: Estimate
    evidence: Evidence
    """From all passes so far."""
    maps: tuple[ResponseMaps, ...] = ()
    """One for each pass so far."""
    detection_score: float = 0.0
    """Of the detection that it started from."""

    @cached_property
    def score(self) -> float:
        """The nodes' mean score over all passes, with the detection's added and an unusual shape penalised."""
        total = sum(maps.visible_scores_at(self.estimate.points) @ maps.level.weights for maps in self.maps)
        total += self.detection_score * self.maps[0].level.weights.sum() - SHAPE_PENALTY * self.estimate.mahalanobis_sq
        return float(total + OCCLUDED_CREDIT * self.occluded_nodes) / self.nodes

    @cached_property
    def match(self) -> float:
        """The mean over the passes of their nodes' mean score, where what is occluded scores 0."""
        points = self.estimate.points
        return float(
            np.mean([np.average(maps.visible_scores_at(points), weights=maps.level.weights) for maps in self.maps])
        )

    @cached_property
    def nodes(self) -> float:
        """The effective number of nodes in all passes: crowded ones count for less."""
        return float(sum(maps.level.weights.sum() for maps in self.maps))

    @cached_property
    def occluded_nodes(self) -> float:
        return float(sum(maps.occlusion_at(self.estimate.points) @ maps.level.weights for maps in self.maps))

    @property
    def visible_nodes(self) -> float:
        return self.nodes - self.occluded_nodes

    def differs_from(self, other: Hypothesis) -> bool:
        here, there = self.estimate.points, other.estimate.points
        return np.square(here - there).sum(axis=1).max() > SAME_SHAPE**2 * here.var(axis=0).sum()


def prune(hypotheses: list[Hypothesis], margin: float) -> list[Hypothesis]:
    """The best hypothesis, then its rivals: those that trail it by less than `margin`, and repeat no better one."""
    if len(hypotheses) == 1:  # Spares computing its score.
        return hypotheses
    best, *others = sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
    kept = [best]
    for rival in others:
        if rival.score > best.score - margin and all(rival.differs_from(other) for other in kept):
            kept.append(rival)
    return kept[:BEAM_WIDTH]
