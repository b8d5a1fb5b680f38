"""Finding the object: detections start hypotheses, and the best of those is tested against chance and its mirror."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_patchaam.core.clm.fitter import COARSE_PASSES, FINE_PASSES, ConstrainedLocalModel, SearchResult
from napari_patchaam.core.clm.hypotheses import Hypothesis
from napari_patchaam.core.fit import NotFound
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.prior import Pins
from napari_patchaam.core.shape.procrustes import MIRROR, Pose, align, radius
from napari_patchaam.core.shape.symmetry import counterparts

from .detector import Beam, Detection, Detector, Flip, suppress_non_maxima

# The score that other anatomy reaches: a logistic regression, which benchmarks/constants.py fits again.
CHANCE_BASE = 6.35
CHANCE_FEW_NODES = 0.32  # for each unit of the logarithm: few nodes find chance matches more easily
CHANCE_FEW_CASES = 2.05  # filters from few cases score less, on anything
DETECTION_WEIGHT = 2.2  # what the detection's score counts for beside the nodes'

LEAST_VISIBLE = 0.4  # an object of which a smaller share is visible is not found
CONVINCING_MARGIN = 0.35  # over chance; with less, the full scan is made
QUICK_BEAM, FULL_BEAM = Beam(width=5, margin=0.2), Beam(width=12, margin=0.3)
FULL_SCAN_HANDICAP = 0.1  # among so many places some match well by chance
DETECTION_SD = 1.0  # radii by which a detection is taken to be off
LEAST_PIN_RADIUS = 0.3  # of the shape's: pins that lie closer together say little about its size and tilt
PIN_MISS_PENALTY = 2  # response that a detection loses for each radius by which it misses the pins

INVERTED_MARGIN = 0.1  # by which the inverted filter must respond more than the plain one
MIRROR_TOLERANCE = 0.08  # by which the mirrored filter may respond less, and the mirror image still be fitted
USUAL_MAHALANOBIS_SQ = 20  # a fit of so usual a shape is seldom a mirrored one, so the tolerance is halved
MIRRORED_MARGIN = 0.12  # by which the mirror image's hypothesis must score more
MIRRORED_LUCK = 0.4  # added for one case, which a mirror image may resemble by luck; it falls with their square


@dataclass(frozen=True, eq=False)
class Finder:
    detector: Detector
    clm: ConstrainedLocalModel

    def find(self, pyramid: Pyramid, pins: Pins, thorough: bool = True) -> tuple[SearchResult, NotFound | None]:
        """Where the object is or, with the reason why it was not found, the best guess."""
        hypotheses, problem = self._search(pyramid, pins, thorough)
        found = self.refined(pyramid, hypotheses, pins)
        if not problem and not any(self._beats_chance(pyramid, each) for each in found.hypotheses):
            problem = NotFound.ABSENT
        return found, problem

    def refined(self, pyramid: Pyramid, hypotheses: list[Hypothesis], pins: Pins) -> SearchResult:
        """It takes the fine levels to tell close rivals apart, and a match from chance."""
        mean = self.clm.prior.mean
        points = align(mean, hypotheses[0].estimate.points)(mean)
        history = []
        for search in FINE_PASSES:
            history.append(hypotheses[0].estimate)
            hypotheses = self.clm.advance(pyramid, hypotheses, search, pins)
        sources = dict.fromkeys(self.clm.numbering.rows, hypotheses[0].estimate.points)
        readings = self.clm.readings(pyramid, hypotheses, pins, sources)
        return SearchResult(points, None, readings, history)

    def margin_over_chance(self, hypothesis: Hypothesis, twin: Hypothesis | None = None) -> float:
        """By how much it beats other anatomy, which scores well above 0: a fit seeks out matches.

        With a twin on the other side of the body, chance would have had to match the nodes of both.
        """
        nodes, cases = hypothesis.visible_nodes, len(self.detector.framings)
        if nodes < LEAST_VISIBLE * hypothesis.nodes:
            return -np.inf
        if twin:
            nodes += twin.visible_nodes
        chance = CHANCE_BASE - CHANCE_FEW_NODES * np.log(nodes) - CHANCE_FEW_CASES / cases**0.5
        return hypothesis.match + DETECTION_WEIGHT * hypothesis.detection_score - chance

    def _beats_chance(self, pyramid: Pyramid, hypothesis: Hypothesis) -> bool:
        """What is covered is taken to match as the rest does. What is beyond the image is not, or chance would win."""
        covered = pyramid.occluded_share(hypothesis.estimate.points, np.eye(2)[None], (1, 1))
        visible = 1 if covered is None else max(1 - float(covered.mean()), LEAST_VISIBLE)
        return self.margin_over_chance(hypothesis) + hypothesis.match * (1 / visible - 1) >= 0

    @cached_property
    def _is_symmetric(self) -> bool:
        """Then the mirror image fits better as often as not."""
        return counterparts(self.clm.prior.mean, self.clm.topology) is not None

    def _search(self, pyramid: Pyramid, pins: Pins, thorough: bool) -> tuple[list[Hypothesis], NotFound | None]:
        """The hypotheses after the coarse passes, and whether the image looks flipped."""
        detections = self.detector.quick_scan(pyramid)
        coarsest = self._first_pass(pyramid, detections, pins, QUICK_BEAM)
        hypotheses = self._second_pass(pyramid, coarsest, pins)
        if thorough and self.margin_over_chance(hypotheses[0]) < CONVINCING_MARGIN:
            further = self.detector.full_scan(pyramid)
            rivals = self._second_pass(pyramid, self._first_pass(pyramid, detections + further, pins, FULL_BEAM), pins)
            if rivals[0].score > hypotheses[0].score + FULL_SCAN_HANDICAP:
                hypotheses = rivals
                detections += further
            else:
                detections += [each for each in further if each.flip is Flip.MIRRORED]
        if len(pins) > 1:  # They say where the object is, and which way round.
            return hypotheses, None
        if _advantage(Flip.INVERTED, detections) > INVERTED_MARGIN:
            return hypotheses, NotFound.INVERTED
        mirrored = self._fit_mirror_image(pyramid, detections, hypotheses[0], coarsest[0].score)
        if mirrored and self._mirror_wins(pyramid, hypotheses[0], mirrored):
            return hypotheses, NotFound.MIRRORED
        return hypotheses, None

    def _first_pass(self, pyramid: Pyramid, detections: list[Detection], pins: Pins, beam: Beam) -> list[Hypothesis]:
        mean = self.clm.prior.mean
        detections = suppress_non_maxima(detections, beam)
        if pins:
            detections = suppress_non_maxima(move_to_pins(detections, mean, pins), beam)
        hypotheses = [self.clm.hypothesis_at(each.pose(mean), pins, DETECTION_SD, each.score) for each in detections]
        return self.clm.advance(pyramid, hypotheses, COARSE_PASSES[0], pins)

    def _second_pass(self, pyramid: Pyramid, hypotheses: list[Hypothesis], pins: Pins) -> list[Hypothesis]:
        return self.clm.advance(pyramid, hypotheses, COARSE_PASSES[1], pins)

    def _fit_mirror_image(
        self, pyramid: Pyramid, detections: list[Detection], plain: Hypothesis, first_pass_score: float
    ) -> Hypothesis | None:
        """A chest is so nearly symmetric that only a fit can tell. None as soon as that falls behind the plain one."""
        usual = plain.estimate.mahalanobis_sq <= USUAL_MAHALANOBIS_SQ
        tolerance = MIRROR_TOLERANCE / 2 if usual else MIRROR_TOLERANCE
        if self._is_symmetric or _advantage(Flip.MIRRORED, detections) <= -tolerance:
            return None
        mirror = pyramid.mirrored()
        in_mirror = [
            Detection(Pose(MIRROR @ each.pose.matrix, pyramid.reflection(each.pose.offset)), each.response, each.prior)
            for each in detections
            if each.flip is Flip.MIRRORED
        ]
        coarsest = self._first_pass(mirror, in_mirror, {}, QUICK_BEAM)
        return self._second_pass(mirror, coarsest, {})[0] if coarsest[0].score > first_pass_score else None

    def _mirror_wins(self, pyramid: Pyramid, plain: Hypothesis, mirrored: Hypothesis) -> bool:
        here, there = plain.estimate.points, pyramid.reflection(mirrored.estimate.points)
        elsewhere = np.linalg.norm((here - there).mean(axis=0)) > radius(here)
        # A good match somewhere else is the other side of the body: the other hip, the other clavicle.
        if elsewhere and self.margin_over_chance(plain) >= 0:
            return False
        return mirrored.score > plain.score + MIRRORED_MARGIN + MIRRORED_LUCK / len(self.detector.framings) ** 2


def move_to_pins(detections: list[Detection], mean: np.ndarray, pins: Pins) -> list[Detection]:
    """The detections, shifted onto the pins and penalised for the distance. Pins far apart add a pose of their own."""
    landmarks, targets = mean[list(pins)], np.array(list(pins.values()))
    if radius(landmarks) > LEAST_PIN_RADIUS and radius(targets) > 0:
        detections = [Detection(align(landmarks, targets), response=1.0, prior=1.0), *detections]
    moved = []
    for detection in detections:
        misses = targets - detection.pose(landmarks)
        pose = Pose(detection.pose.matrix, detection.pose.offset + misses.mean(axis=0))
        distance = np.linalg.norm(misses, axis=1).mean() / pose.scale
        moved.append(Detection(pose, detection.response - PIN_MISS_PENALTY * distance, detection.prior))
    return moved


def _advantage(flip: Flip, detections: list[Detection]) -> float:
    """By how much the best response to the flipped object exceeds the best to the plain one."""
    flipped = max(each.response for each in detections if each.flip is flip)
    return flipped - max(each.response for each in detections if each.flip is Flip.NONE)
