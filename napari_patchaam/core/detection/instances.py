"""Finding every instance of the object in an image, on either side of the body."""

from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.clm.fitter import COARSE_PASSES, SearchResult
from napari_patchaam.core.clm.hypotheses import Hypothesis
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import MIRROR, Pose, radius

from .detector import LEAST_PEAK, Detection, Flip, local_maxima, suppress_non_maxima
from .finder import DETECTION_SD, QUICK_BEAM, Finder

SAME_PLACE = 0.75  # radii between two centres, within which they are one object
OTHER_SIDE_TOLERANCE = 0.1  # by which the other side's filter may respond less at a place, and still be tried
TWIN_DISTANCE = 0.5  # radii by which the two sides of a body differ at most, on average
MOST_MISSES = 4  # places in a row, by falling response, that hold no object; then the rest hold none either


@dataclass(frozen=True, eq=False)
class Instance:
    view: Pyramid
    """The image or, for the other side of the body, its mirror image. The search's result is in its coordinates."""
    mirrored: bool
    found: SearchResult

    @property
    def hypothesis(self) -> Hypothesis:
        return self.found.hypotheses[0]

    @property
    def points(self) -> np.ndarray:
        """In the image itself."""
        points = self.hypothesis.estimate.points
        return self.view.reflection(points) if self.mirrored else points


def find_instances(finder: Finder, pyramid: Pyramid) -> list[Instance]:
    """Those that beat chance, best first."""
    usual = _instances(finder, pyramid, finder.detector.scan_for_all(pyramid))
    return usual or _instances(finder, pyramid, finder.detector.full_scan(pyramid, local_maxima))


def _instances(finder: Finder, pyramid: Pyramid, detections: list[Detection]) -> list[Instance]:
    fitted = _fit_places(finder, pyramid, detections)
    distinct: list[Instance] = []
    for each in sorted(fitted, key=lambda each: -finder.margin_over_chance(each.hypothesis)):
        if not any(_overlap(each.points, other.points) for other in distinct):
            distinct.append(each)
    return [each for each in distinct if _beats_chance(finder, each, distinct)]


def _beats_chance(finder: Finder, instance: Instance, others: list[Instance]) -> bool:
    """Alone, or together with its twin."""
    own = instance.hypothesis
    twins = [other.hypothesis for other in others if _are_twins(instance, other)]
    pairs = [min(finder.margin_over_chance(own, twin), finder.margin_over_chance(twin, own)) for twin in twins]
    return max([finder.margin_over_chance(own), *pairs]) >= 0


def _are_twins(first: Instance, second: Instance) -> bool:
    """Each is nearly the other's mirror image, at the same height."""
    difference = first.hypothesis.estimate.points - second.hypothesis.estimate.points
    difference[:, 1] -= difference[:, 1].mean()
    distance = np.linalg.norm(difference, axis=1).mean()
    return first.mirrored != second.mirrored and distance < TWIN_DISTANCE * radius(first.points)


def _fit_places(finder: Finder, pyramid: Pyramid, detections: list[Detection]) -> list[Instance]:
    views = {Flip.NONE: pyramid, Flip.MIRRORED: pyramid.mirrored()}
    instances, misses = [], 0
    for place in _places([each for each in detections if each.flip in views]):
        instances.append(_fit_place(finder, views, place))
        misses = misses + 1 if finder.margin_over_chance(instances[-1].hypothesis) < 0 else 0
        if misses == MOST_MISSES:
            break
    return instances


def _places(detections: list[Detection]) -> list[list[Detection]]:
    """The strong detections, gathered around the strongest at each place. Strongest first."""
    places: list[list[Detection]] = []
    ranked = sorted(detections, key=lambda each: -each.response)
    for detection in ranked:
        if detection.response < LEAST_PEAK * ranked[0].response:
            break
        for place in places:
            pose = place[0].pose
            if np.linalg.norm(detection.pose.offset - pose.offset) < SAME_PLACE * pose.scale:
                place.append(detection)
                break
        else:
            places.append([detection])
    return places


def _fit_place(finder: Finder, views: dict[Flip, Pyramid], place: list[Detection]) -> Instance:
    """As whichever side of the body fits better there."""
    sides = {each.flip for each in place if each.response > place[0].response - OTHER_SIDE_TOLERANCE}
    readings = {
        flip: _coarse_fit(finder, view, [_in_view(finder, view, each) for each in place if each.flip is flip])
        for flip, view in views.items()
        if flip in sides
    }
    side = max(readings, key=lambda flip: readings[flip][0].score)
    found = finder.refined(views[side], readings[side], {})
    return Instance(views[side], side is Flip.MIRRORED, found)


def _in_view(finder: Finder, view: Pyramid, detection: Detection) -> Detection:
    """In the mirror image, the other side lies as the training objects did."""
    if detection.flip is Flip.NONE:
        return detection
    pose = Pose(MIRROR @ detection.pose.matrix, view.reflection(detection.pose.offset))
    prior = finder.detector.priors(view, pose.matrix[None], pose.offset[None])
    return Detection(pose, detection.response, prior.item())


def _coarse_fit(finder: Finder, view: Pyramid, detections: list[Detection]) -> list[Hypothesis]:
    clm = finder.clm
    starts = suppress_non_maxima(detections, QUICK_BEAM)
    hypotheses = [clm.hypothesis_at(each.pose(clm.prior.mean), {}, DETECTION_SD, each.score) for each in starts]
    for search in COARSE_PASSES:
        hypotheses = clm.advance(view, hypotheses, search, {})
    return hypotheses


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    apart = np.linalg.norm(first.mean(axis=0) - second.mean(axis=0))
    return bool(apart < SAME_PLACE * min(radius(first), radius(second)))
