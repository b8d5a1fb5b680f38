from dataclasses import replace

import numpy as np
import pytest
from toy_cases import draw

from napari_patchaam.core.detection.detector import Detection, Detector
from napari_patchaam.core.detection.finder import move_to_pins
from napari_patchaam.core.fit import NotFound
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.metrics import point_errors
from napari_patchaam.core.shape.prior import Estimate
from napari_patchaam.core.shape.procrustes import Pose, align, rotation

IMAGE, TRUE = draw(20)
NOISE = np.random.default_rng(0).random(IMAGE.shape)
SQUARE = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])


def test_the_start_is_the_mean_shape_at_the_objects_pose(engine):
    start, problem = engine.finder.find(Pyramid(IMAGE), {})
    mean = engine.clm.prior.mean
    assert problem is None
    np.testing.assert_allclose(align(mean, start.points)(mean), start.points)
    np.testing.assert_allclose(start.points, align(mean, TRUE)(mean), atol=1)
    assert point_errors(start.hypotheses[0].estimate.points, TRUE).mean() < 1


@pytest.mark.parametrize(
    ("pixels", "problem"),
    [(np.fliplr(IMAGE), NotFound.MIRRORED), (255 - IMAGE, NotFound.INVERTED), (NOISE, NotFound.ABSENT)],
    ids=["mirrored", "inverted", "noise"],
)
def test_it_says_why_an_object_is_not_found(engine, pixels, problem):
    assert engine.finder.find(Pyramid(pixels), {})[1] is problem


def test_two_pins_vouch_for_the_way_round(engine):
    reflected = TRUE * (1, -1) + (0, IMAGE.shape[1] - 1)
    _, problem = engine.finder.find(Pyramid(np.fliplr(IMAGE)), {0: reflected[4], 4: reflected[0]})
    assert problem in (None, NotFound.ABSENT)


def test_the_full_scan_is_made_only_when_nothing_convinces(engine, monkeypatch):
    scanned, full_scan = [], Detector.full_scan
    monkeypatch.setattr(Detector, "full_scan", lambda self, image: scanned.append(image) or full_scan(self, image))
    upright, upside_down = Pyramid(IMAGE), Pyramid(np.rot90(IMAGE, 2))
    engine.finder.find(upright, {})
    start, problem = engine.finder.find(upside_down, {})
    assert scanned == [upside_down]
    assert problem is None
    assert point_errors(start.hypotheses[0].estimate.points, np.subtract(IMAGE.shape, 1) - TRUE).mean() < 1


def test_chance_is_higher_for_fewer_nodes_and_for_more_cases(engine):
    finder = engine.finder
    best = finder.find(Pyramid(IMAGE), {})[0].hypotheses[0]
    best = replace(best, estimate=Estimate(best.estimate.points, None), detection_score=0)
    doubled = replace(best, maps=best.maps * 2)
    assert doubled.score == pytest.approx(best.score)
    assert finder.margin_over_chance(doubled) > finder.margin_over_chance(best)
    experienced = replace(finder, detector=replace(finder.detector, framings=np.tile(finder.detector.framings, (9, 1))))
    assert experienced.margin_over_chance(best) < finder.margin_over_chance(best)


@pytest.mark.parametrize(("share", "beats_chance"), [(0.3, True), (0.7, False)])
def test_a_mostly_occluded_object_is_not_found_however_well_it_scores(engine, share, beats_chance):
    best = engine.finder.find(Pyramid(IMAGE), {})[0].hypotheses[0]
    maps = [replace(each, scores=each.scores + 9, occlusion=np.full_like(each.scores, share)) for each in best.maps]
    assert (engine.finder.margin_over_chance(replace(best, maps=tuple(maps))) > 0) == beats_chance


def test_one_pin_shifts_detections_and_favours_the_nearest():
    near, far = (Detection(Pose(50 * np.eye(2), np.array([100.0, column])), 1.0, 0.5) for column in (105, 200))
    moved = move_to_pins([near, far], SQUARE, {0: np.array([150.0, 100.0])})
    np.testing.assert_allclose([each.pose(SQUARE) for each in moved], [50 * SQUARE + 100] * 2)
    assert near.score > moved[0].score > moved[1].score


def test_two_pins_far_apart_give_a_pose_of_their_own():
    true = Pose(80 * rotation(2), np.array([30.0, 40.0]))(SQUARE)
    [own] = move_to_pins([], SQUARE, {0: true[0], 2: true[2]})
    np.testing.assert_allclose(own.pose(SQUARE), true)
    assert move_to_pins([], SQUARE / 10, {0: true[0], 2: true[2]}) == []
