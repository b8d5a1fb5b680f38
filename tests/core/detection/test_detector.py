import numpy as np
import pytest
from scipy import ndimage, signal

from napari_patchaam.core.detection import detector as module
from napari_patchaam.core.detection.detector import Beam, Detection, Detector, Flip, suppress_non_maxima
from napari_patchaam.core.image.features import describe
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import Pose, rotation

RADIUS, SIDE = 20, 240
PATTERN = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(100, 100)), 4)
HOME = Pose(RADIUS * np.eye(2), np.array([70.0, 60.0]))


def scene(*poses):
    """The pattern at each pose, on faint noise."""
    pixels = np.random.default_rng(1).normal(0, PATTERN.std() / 50, (SIDE, SIDE))
    for pose in poses:
        places = pose.undo(np.indices(pixels.shape).reshape(2, -1).T) * RADIUS + 49.5
        pixels += ndimage.map_coordinates(PATTERN, places.T, order=1).reshape(pixels.shape)
    return pixels


@pytest.fixture(scope="module")
def detector():
    pyramid = Pyramid(scene(HOME))
    statistics = module.accumulate_views(pyramid, HOME, module.SPACING, None)
    return Detector(statistics.filters(), module.framing(pyramid.extent, HOME)[None])


def assert_near(found, true):
    """To within a sample, and a step of size and of tilt."""
    assert np.linalg.norm(found.offset - true.offset) < true.scale / 7
    assert found.scale == pytest.approx(true.scale, rel=0.1)
    assert abs(np.angle(np.exp(1j * (found.angle - true.angle)))) < np.radians(8)


def best_of(detections):
    return max(detections, key=lambda detection: detection.score)


def test_responses_are_the_correlation_of_features_and_filters(detector):
    pyramid, frame = Pyramid(scene(HOME)), HOME.matrix * module.SPACING
    places, responses = detector._responses(pyramid, HOME.matrix, detector._spectra)
    side = round(len(places) ** 0.5) + detector.filters.shape[1] - 1
    features = describe(pyramid, places.mean(axis=0)[None], frame[None], (side, side))[0]
    expected = [signal.correlate(features, each, mode="valid").ravel() for each in detector.filters]
    np.testing.assert_allclose(responses.reshape(len(responses), -1), expected, atol=1e-3)


@pytest.mark.parametrize(("zoom", "degrees"), [(1, 0), (1.17, 0), (1, 15), (0.85, -15), (0.62, 0)])
def test_the_quick_scan_finds_place_size_and_tilt(detector, zoom, degrees):
    true = Pose(zoom * RADIUS * rotation(np.radians(degrees)), np.array([150.0, 135.0]))
    best = best_of(detector.quick_scan(Pyramid(scene(true))))
    assert best.flip is Flip.NONE
    assert_near(best.pose, true)


@pytest.mark.parametrize(("zoom", "degrees"), [(1, 90), (1, 180), (1, -60), (2.2, 0)])
def test_only_the_full_scan_finds_a_turned_or_much_larger_object(detector, zoom, degrees):
    true = Pose(zoom * RADIUS * rotation(np.radians(degrees)), np.array([120.0, 125.0]))
    pyramid = Pyramid(scene(true))
    best = best_of(detector.full_scan(pyramid))
    assert_near(best.pose, true)
    assert best.response > 1.5 * best_of(detector.quick_scan(pyramid)).response


@pytest.mark.parametrize(("change", "flip"), [(np.fliplr, Flip.MIRRORED), (np.negative, Flip.INVERTED)])
def test_a_flipped_object_answers_its_own_filter(detector, change, flip):
    assert best_of(detector.quick_scan(Pyramid(change(scene(HOME))))).flip is flip


def test_of_two_like_objects_the_one_that_lies_as_in_training_wins(detector):
    twin = Pose(HOME.matrix, HOME.offset + 100)
    best = best_of(detector.quick_scan(Pyramid(scene(HOME, twin))))
    assert_near(best.pose, HOME)
    assert best.prior > 0.9 > 0.01 > best_of(detector.quick_scan(Pyramid(scene(twin)))).prior


def detection(response, column, flip=Flip.NONE, turn=0.0):
    return Detection(Pose(100 * rotation(turn), np.array([0.0, column])), response, 0.0, flip)


def test_suppression_drops_repeats_and_flips_but_not_another_tilt():
    best, repeat, mirrored = detection(1, 0), detection(0.99, 10), detection(2, 300, Flip.MIRRORED)
    elsewhere, tilted = detection(0.95, 50), detection(0.9, 0, turn=0.5)
    assert suppress_non_maxima([tilted, mirrored, repeat, elsewhere, best], Beam(5, 0.2)) == [best, elsewhere, tilted]


@pytest.mark.parametrize(("beam", "count"), [(Beam(2, 1), 2), (Beam(9, 0.35), 4)])
def test_suppression_keeps_to_the_beam(beam, count):
    detections = [detection(1 - rank / 10, 100 * rank) for rank in range(8)]
    assert suppress_non_maxima(detections[::-1], beam) == detections[:count]
