"""How far a fit can be trusted: its covariances, its doubt, and the doubt of each landmark."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from napari_patchaam.core.clm.fitter import ScoredEstimate
from napari_patchaam.core.clm.response_maps import ResponseMaps
from napari_patchaam.core.fit import Fit, NotFound
from napari_patchaam.core.shape.prior import Estimate, Pins
from napari_patchaam.core.shape.procrustes import radius
from napari_patchaam.core.shape.topology import Topology

from .calibration import UNCALIBRATED, Calibration

TYPICAL_SCORE = 3.0  # of a landmark that is fitted rightly; its shortfall is how much less it scores

# Fitted to held-out errors; benchmarks/constants.py fits them again.
SLIDING = 0.5  # adds to the variance along a contour, where people place a landmark less alike than the fit suggests
WIDENING = 2.2  # multiplies the covariance of a typical match
WIDENING_OWN, WIDENING_MEAN = 0.6, 1.8  # its logarithm grows with the landmark's shortfall, and with the mean of all
DOUBT_SHORTFALL = 0.5  # how the logarithm of the error grows with the shortfall
DOUBT_SHAPE_POWER = 0.35  # an unusual shape has larger errors than its covariances show
ERROR_PER_DOUBT = 0.24  # radii

MOST_LOG_WIDENING = 4  # keeps the ellipses of a hopeless match finite
DOUBT_SHAPE_OFFSET = 3  # added to the squared Mahalanobis distance, since the mean shape too may be wrong
TYPICAL_STRAIN = 20  # of that sum, to which the covariances are proportional
DOUBT_SCALE = 1.5  # changes no ranking
CONTESTED_DOUBT = 0.3  # by which share the doubt rises if rivals contest every landmark

# A landmark is doubtful if it passes any of these.
POOR_SCORE = 1.2
VAGUE_SD = 0.15  # radii
VAGUE_OVER_MEDIAN = 1.5  # in a fit that is vague all over it must also stand out, or the mark would point nowhere
MOST_OCCLUDED = 0.35  # share of its surroundings
CONTESTED = 0.04  # radii: the mean of its `contour_gaps` over the readings
LOST_POINT_DOUBT = 2.0  # the least, in a fit that is not found


def assess(
    estimate: Estimate,
    topology: Topology,
    pins: Pins,
    maps: tuple[ResponseMaps, ...],
    problem: NotFound | None,
    calibration: Calibration = UNCALIBRATED,
) -> Fit:
    """Without `maps`, as for the steps on the way, the match is taken to be typical and the covariances stay."""
    points, size = estimate.points, max(radius(estimate.points), 1e-9)
    free = np.ones(len(points), bool)
    free[list(pins)] = False
    covariances = estimate.covariances * free[:, None, None]
    along, variances_across = split_along_contours(points, covariances, topology)
    strain = estimate.mahalanobis_sq + DOUBT_SHAPE_OFFSET
    rivals, shares = rivals_and_shares(estimate)

    fine_shortfall = shortfall = occlusion = np.zeros(len(points))
    if maps:
        fine_shortfall, shortfall = shortfalls(points, maps)
        occlusion = maps[-2].level.interpolation @ maps[-2].occlusion_at(points)
        log_widening = WIDENING_OWN * fine_shortfall + WIDENING_MEAN * fine_shortfall.mean()
        if isinstance(estimate, ScoredEstimate):  # The papers' fitters have other priors.
            log_widening += np.log(strain / TYPICAL_STRAIN)
        widening = calibration.covariance * WIDENING * np.exp(np.minimum(log_widening, MOST_LOG_WIDENING))
        covariances = (covariances + SLIDING * along) * widening[:, None, None]

    # A slide along a contour is hardly an error, so only the spread across it counts.
    errors = np.sqrt(variances_across) / size * np.exp(DOUBT_SHORTFALL * shortfall)
    doubt = DOUBT_SCALE * errors.mean() * strain**DOUBT_SHAPE_POWER
    distances = np.reshape([contour_gaps(points, rival.points, topology) for rival in rivals], (-1, len(points)))
    contest = shares @ distances / size / CONTESTED
    doubt = float(min(doubt * (1 + CONTESTED_DOUBT * np.minimum(contest, 1).mean()), 1))
    expected_error = float(calibration.error * ERROR_PER_DOUBT * doubt * size)

    sd = np.sqrt(np.trace(covariances, axis1=1, axis2=2)) / size
    vagueness = sd / max(VAGUE_SD, VAGUE_OVER_MEDIAN * np.median(sd))
    mismatch = np.exp(fine_shortfall - TYPICAL_SCORE + POOR_SCORE)
    point_doubts = np.max([vagueness, mismatch, contest, occlusion / MOST_OCCLUDED], axis=0)
    if problem:
        doubt += 1  # It ranks after all that are found.
        point_doubts = np.maximum(point_doubts, LOST_POINT_DOUBT)

    gaps = np.reshape([rival.points - points for rival in rivals], (-1, *points.shape))
    covariances = covariances + np.einsum("r,rni,rnj->nij", shares, gaps, gaps)
    alternatives = tuple(assess(rival, topology, pins, rival.maps, problem, calibration) for rival in rivals)
    # No alternative is surer than the fit that beat it.
    alternatives = tuple(_at_least(other, doubt, expected_error) for other in alternatives)
    return Fit(
        points, covariances, doubt, point_doubts * free, not problem, problem or "", expected_error, alternatives
    )


def _at_least(fit: Fit, doubt: float, expected_error: float) -> Fit:
    return replace(fit, doubt=max(fit.doubt, doubt), expected_error=max(fit.expected_error, expected_error))


def rivals_and_shares(estimate: Estimate) -> tuple[list[ScoredEstimate], np.ndarray]:
    """The other readings, and the probability of each."""
    if not isinstance(estimate, ScoredEstimate) or not estimate.rivals:
        return [], np.zeros(0)
    return estimate.rivals, softmax([each.log_odds for each in (estimate, *estimate.rivals)])[1:]


def contour_gaps(points: np.ndarray, others: np.ndarray, topology: Topology) -> np.ndarray:
    """(N,) how far each landmark looks off: in either shape, from the nearest of its contour in the other."""
    gaps = np.linalg.norm(points - others, axis=1)
    for chain in topology.chains:
        indices = list(chain.indices)
        distances = cdist(points[indices], others[indices])
        gaps[indices] = np.maximum(distances.min(axis=0), distances.min(axis=1))
    return gaps


def split_along_contours(
    points: np.ndarray, covariances: np.ndarray, topology: Topology
) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 2, 2) part of each covariance along its contour, and the (N,) variance left: all, at a lone point."""
    tangents, _ = topology.tangents_and_bends(points)
    along = np.einsum("ni,nij,nj->n", tangents, covariances, tangents)
    across = np.maximum(np.trace(covariances, axis1=1, axis2=2) - along, 0)
    return along[:, None, None] * tangents[:, :, None] * tangents[:, None], across


def shortfalls(points: np.ndarray, maps: tuple[ResponseMaps, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(N,) each landmark's mean shortfall over the two finest levels, and over all."""
    by_level = [TYPICAL_SCORE - each.level.interpolation @ each.visible_scores_at(points) for each in maps]
    return np.mean(by_level[-2:], axis=0), np.mean(by_level, axis=0)
