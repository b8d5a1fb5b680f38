"""The constrained local model: response maps from coarse to fine, combined under the shape prior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.matrices import apply, invert
from napari_patchaam.core.method import Start
from napari_patchaam.core.shape.prior import Estimate, Evidence, Pins, ShapePrior
from napari_patchaam.core.shape.procrustes import align, radius
from napari_patchaam.core.shape.rows import Row
from napari_patchaam.core.shape.topology import Topology

from .belief_propagation import LOOSE, STIFF, SpringGraph
from .expectation_propagation import GaussianSites
from .hypotheses import Hypothesis, prune
from .levels import Level
from .numbering import Numbering, Reading
from .response_maps import ResponseMaps, narrow_maps, wide_maps


class SearchPass(NamedTuple):
    """How the response maps of one level are computed and used."""

    level: int
    map_size: int
    modes: int
    """A coarse level cannot tell the prior's fine modes apart, and is quicker without them."""
    memory: float
    """The weight that is left to the evidence of earlier passes."""
    beam_margin: float
    """By how much a hypothesis may trail the best and go on. Finer levels tell rivals apart better."""
    wide: bool = False
    """Whether belief propagation first chooses among the peaks, so that no good start is needed."""


COARSE_PASSES = (
    SearchPass(level=0, map_size=20, modes=32, memory=0.3, beam_margin=0.4, wide=True),
    SearchPass(level=1, map_size=24, modes=64, memory=0.3, beam_margin=0.25, wide=True),
)
FINE_PASSES = (
    SearchPass(level=2, map_size=8, modes=112, memory=0.9, beam_margin=0.15),
    SearchPass(level=3, map_size=8, modes=160, memory=0.9, beam_margin=0.15),
)
SCREENING_PASS = SearchPass(level=1, map_size=8, modes=64, memory=0.9, beam_margin=0.0)
LEAST_SAMPLES_PER_STEP = 7  # from one part of a row to the next, for a level to tell them apart
EP_ITERATIONS = 2  # of expectation propagation in each pass; each costs a solve
SLIDE_SD = 0.07  # radii by which a match may lie along a smooth contour from its landmark
SMOOTH_BEND = 0.5  # radians: at a sharper bend the corner holds its landmark
PIN_SD = 0.02  # radii: during the passes a pin is a good observation, and only the last step makes it exact
DRAG_SD = 0.02  # radii by which a landmark gives way to a drag: the smaller, the fewer follow
REFIT_SD = 0.1  # radii by which a caller's start is taken to be off
FAR_PIN = 0.15  # radii: a pin that is further from the start suggests that a whole part is in the wrong place
TEMPERING = 0.1  # neighbouring landmarks err together, so their evidence is worth this share of its face value


@dataclass(frozen=True, eq=False)
class SearchResult(Start):
    """A start that comes with the readings of the object that was found. They have been through all passes."""

    readings: list[Reading]
    """Best first."""
    history: list[Estimate]
    """The best estimate before each fine pass."""

    @property
    def hypotheses(self) -> list[Hypothesis]:
        return [reading.hypothesis for reading in self.readings]


class ScoredEstimate(Estimate):
    """An estimate with the response maps by which its match can be assessed, and its rivals."""

    def __init__(self, estimate: Estimate, reading: Reading) -> None:
        super().__init__(estimate.points, lambda: estimate.covariances, reading.hypothesis.estimate.mahalanobis_sq)
        self.maps, self.log_odds = reading.hypothesis.maps, reading.log_odds
        self.rivals: list[ScoredEstimate] = []


@dataclass(frozen=True, eq=False)
class ConstrainedLocalModel:
    """The default `Fitter`. With every preset it also tests the detections, and scores the result."""

    prior: ShapePrior
    levels: tuple[Level, ...]
    filters: tuple[np.ndarray, ...]
    topology: Topology
    numbering: Numbering

    def steps(self, pyramid: Pyramid, start: Start, pins: Pins) -> Iterator[Estimate]:
        if isinstance(start, SearchResult):
            yield from start.history
            readings = start.readings
        else:
            hypotheses = [self.hypothesis_at(start.points, pins, REFIT_SD)]
            for search in self._refit_passes(start, pins):
                yield hypotheses[0].estimate
                hypotheses = self.advance(pyramid, hypotheses, search, pins)
            assert start.given is not None
            given = np.where(np.isnan(start.given), start.points, start.given)
            dragged = {row: given for row in self.numbering.rows if row.is_dragged(given, pins)}
            readings = self.readings(pyramid, hypotheses, pins, dragged)
        yield self.finish(readings, pins)

    def readings(
        self, pyramid: Pyramid, hypotheses: list[Hypothesis], pins: Pins, sources: dict[Row, np.ndarray]
    ) -> list[Reading]:
        """Hypotheses that have been through all passes, ranked with other numberings of the rows in `sources`."""
        best = hypotheses[0]

        def screen(row: Row, points: np.ndarray) -> Hypothesis:
            start = self.hypothesis_at(self.meet_pins(points, pins), pins, REFIT_SD, best.detection_score)
            return self.advance(pyramid, [start], self._screening_pass(row), pins)[0]

        def refine(hypothesis: Hypothesis) -> Hypothesis:
            screened = hypothesis.maps[-1]
            passes = [search for search in FINE_PASSES if self.levels[search.level] is not screened.level]
            # The wide maps reach far enough to serve every numbering.
            maps = (*best.maps[: -len(FINE_PASSES)], screened)[: len(best.maps) - len(passes)]
            beam = [replace(hypothesis, maps=maps)]
            for search in passes:
                beam = self.advance(pyramid, beam, search, pins)
            return beam[0]

        return self.numbering.readings(hypotheses, pyramid.extent, pins, sources, screen, refine)

    def finish(self, readings: list[Reading], pins: Pins) -> ScoredEstimate:
        """Exactly on the pins, and with covariances that allow for neighbours erring together."""
        estimates = []
        for reading in readings:
            points, precision = reading.hypothesis.estimate.points, reading.hypothesis.evidence.precision
            estimates.append(ScoredEstimate(self.prior.deform(points, precision * TEMPERING, pins), reading))
        estimates[0].rivals = estimates[1:]
        return estimates[0]

    def meet_pins(self, points: np.ndarray, pins: Pins) -> np.ndarray:
        """`points` with NaN filled in from the prior, and deformed onto the pins without regard to the image."""
        if not np.isfinite(points).all():
            points = self.prior.posed(align(self.prior.mean, points)).fill_in(points)
        if not pins:
            return points
        return self.prior.deform(points, Evidence.isotropic(points, DRAG_SD * radius(points)).precision, pins).points

    def hypothesis_at(self, points: np.ndarray, pins: Pins, sd: float, detection_score: float = 0.0) -> Hypothesis:
        """Before any pass. `sd` is how far `points` may be off, in radii."""
        pose = align(self.prior.mean, points)
        evidence = Evidence.isotropic(points, sd * pose.scale)
        prior = self._priors[COARSE_PASSES[0]].posed(pose)
        estimate = Estimate(points, lambda: _posterior(prior, evidence, pins).covariances)
        return Hypothesis(estimate, evidence, detection_score=detection_score)

    def advance(
        self, pyramid: Pyramid, hypotheses: list[Hypothesis], search: SearchPass, pins: Pins
    ) -> list[Hypothesis]:
        """The hypotheses that survive one more pass, best first. A wide pass may split one in two."""
        advanced = []
        for hypothesis in hypotheses:
            points = hypothesis.estimate.points
            prior = self._priors[search].posed(align(self.prior.mean, points))
            maps = self._response_maps(pyramid, search, points)
            branches = self._choose_peaks(hypothesis, search, prior, maps, pins) if search.wide else [hypothesis]
            advanced += [self._update(branch, search, prior, maps, pins) for branch in branches]
        return prune(advanced, search.beam_margin)

    def maps_for(self, pyramid: Pyramid, estimate: Estimate) -> tuple[ResponseMaps, ...]:
        """The response maps by which to assess any fitter's result."""
        if isinstance(estimate, ScoredEstimate):
            return estimate.maps
        return tuple(self._response_maps(pyramid, search, estimate.points) for search in FINE_PASSES)

    @cached_property
    def _priors(self) -> dict[SearchPass, ShapePrior]:
        return {search: self.prior.truncated(search.modes) for search in (*COARSE_PASSES, SCREENING_PASS, *FINE_PASSES)}

    @cached_property
    def _graphs(self) -> dict[SearchPass, SpringGraph]:
        return {search: SpringGraph.of(self.prior, self.levels[search.level]) for search in COARSE_PASSES}

    def _screening_pass(self, row: Row) -> SearchPass:
        """The cheapest that tells the parts of a row apart."""
        samples = row.step(self.prior.mean) / self.levels[SCREENING_PASS.level].spacing
        return SCREENING_PASS if samples >= LEAST_SAMPLES_PER_STEP else FINE_PASSES[0]

    def _refit_passes(self, start: Start, pins: Pins) -> tuple[SearchPass, ...]:
        given, wide = start.given, COARSE_PASSES[-1]
        assert given is not None
        far = any(np.linalg.norm(given[index] - pin) > FAR_PIN * radius(given) for index, pin in pins.items())
        # A few scattered landmarks depend on their wider surroundings, which then cost little to search.
        return (wide, *FINE_PASSES) if far or self.levels[wide.level].is_sparse else FINE_PASSES

    def _response_maps(self, pyramid: Pyramid, search: SearchPass, points: np.ndarray) -> ResponseMaps:
        compute = wide_maps if search.wide else narrow_maps
        pose = align(self.prior.mean, points)
        return compute(pyramid, self.levels[search.level], self.filters[search.level], search.map_size, points, pose)

    def _choose_peaks(
        self, hypothesis: Hypothesis, search: SearchPass, prior: ShapePrior, maps: ResponseMaps, pins: Pins
    ) -> list[Hypothesis]:
        """One hypothesis from loose springs and, if it differs, one from stiff springs."""
        graph, points = self._graphs[search], hypothesis.estimate.points
        from_pins = _posterior(prior, Evidence.none(len(points)), pins)

        def branch(evidence: Evidence) -> Hypothesis:
            return replace(hypothesis, estimate=_posterior(prior, evidence, pins), evidence=evidence)

        # Loose springs that rest as the fit so far can reach an unusual part.
        loose = branch(graph.choose_peaks(maps, Estimate(points, from_pins.covariances), list(pins), points, LOOSE))
        # Stiff ones that rest as the mean shape keep a row of like parts in step.
        stiff = branch(graph.choose_peaks(maps, from_pins, list(pins), prior.mean, STIFF))
        return [loose, stiff] if stiff.differs_from(loose) else [loose]

    def _update(
        self, hypothesis: Hypothesis, search: SearchPass, prior: ShapePrior, maps: ResponseMaps, pins: Pins
    ) -> Hypothesis:
        """The hypothesis with the evidence of `maps` added."""
        estimate, sites = hypothesis.estimate, GaussianSites(maps)
        for iteration in range(1, EP_ITERATIONS + 1):
            evidence = sites.update(estimate).plus(hypothesis.evidence, search.memory)
            if iteration == EP_ITERATIONS:
                evidence = self._loosen_along_contours(evidence, estimate.points)
            estimate = _posterior(prior, evidence, pins)
        return Hypothesis(estimate, evidence, (*hypothesis.maps, maps), hypothesis.detection_score)

    def _loosen_along_contours(self, evidence: Evidence, points: np.ndarray) -> Evidence:
        """Evidence along a smooth contour is mostly chance texture. Noise there leaves the spacing to the prior."""
        tangents, bends = self.topology.tangents_and_bends(points)
        sd = SLIDE_SD * radius(points) * np.exp(-0.5 * (bends / SMOOTH_BEND) ** 2)
        noise = tangents * sd[:, None]
        shrinkage = invert(np.eye(2) + evidence.precision @ (noise[:, :, None] * noise[:, None]))
        return Evidence(shrinkage @ evidence.precision, apply(shrinkage, evidence.information))


def _posterior(prior: ShapePrior, evidence: Evidence, pins: Pins) -> Estimate:
    """With the pins as observations of `PIN_SD`."""
    if pins:
        weight = PIN_SD**-2 / prior.mean.var(axis=0).sum()
        evidence = Evidence(evidence.precision.copy(), evidence.information.copy())
        evidence.precision[list(pins)] += weight * np.eye(2)
        evidence.information[list(pins)] += weight * np.array(list(pins.values()))
    return prior.condition(evidence, {})
