import importlib.util

import numpy as np
import pytest

from napari_patchaam.core.shape import metrics
from napari_patchaam.core.shape.topology import Chain, Topology

SQUARE = np.array([[0, 0], [0, 10], [10, 10], [10, 0]], float)
LOOP = Chain((0, 1, 2, 3), closed=True)


def test_concentric_circles_are_their_difference_in_radius_apart():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    circle, chain = np.column_stack([np.sin(angles), np.cos(angles)]), Chain(tuple(range(200)), closed=True)
    assert metrics.contour_distance(10 * circle, 12 * circle, chain) == pytest.approx(2, abs=0.01)
    assert metrics.hausdorff(10 * circle, 12 * circle, chain) == pytest.approx(2, abs=0.01)
    assert metrics.dice(10 * circle, 12 * circle, chain) == pytest.approx(200 / 244, abs=0.002)


def test_sliding_along_a_contour_shows_only_in_the_point_error():
    slid = np.roll(SQUARE, 1, axis=0)
    assert metrics.contour_distance(slid, SQUARE, LOOP) == pytest.approx(0)
    assert metrics.point_errors(slid, SQUARE) == pytest.approx([10] * 4)


def test_hausdorff_sees_a_spike_on_either_side():
    spiked = SQUARE + np.array([[0, 0], [0, 0], [3, 4], [0, 0]])
    assert metrics.hausdorff(spiked, SQUARE, LOOP) == metrics.hausdorff(SQUARE, spiked, LOOP) == pytest.approx(5)


@pytest.mark.parametrize("stretch", [(1, 1), (0.01, 50)])
def test_dice_is_exact_for_thin_and_tiny_areas(stretch):
    assert metrics.dice((SQUARE + np.array([0, 5])) * stretch, SQUARE * stretch, LOOP) == pytest.approx(0.5, abs=0.005)
    assert metrics.dice((SQUARE + 20) * stretch, SQUARE * stretch, LOOP) == 0


def test_a_missing_landmark_and_its_edges_are_left_out():
    found, true = SQUARE.copy(), SQUARE.copy()
    found[2], true[2] = (500, 500), np.nan
    assert metrics.shape_error(found, true, Topology(4, (LOOP,))) == pytest.approx(0)
    assert np.isnan(metrics.dice(found, true, LOOP))
    assert np.isnan(metrics.contour_distance(found, true * np.nan, LOOP))
    assert metrics.detection_rate(np.array([1, 2, 2.1, np.nan]), 2) == pytest.approx(2 / 3)


def test_contours_count_by_their_landmarks_and_lone_points_once():
    true = np.array([[0, 0], [0, 5], [0, 10], [50, 50]], float)
    found = true + np.array([[1, 0], [1, 0], [1, 0], [3, 4]])
    assert metrics.shape_error(found, true, Topology(4, (Chain((0, 1, 2), closed=False),))) == pytest.approx(8 / 4)


def test_shape_error_is_the_yardsticks(shared):
    spec = importlib.util.spec_from_file_location("score", shared / "score.py")
    spec.loader.exec_module(score := importlib.util.module_from_spec(spec))
    data = score.Dataset(shared / "data" / "chest")
    first, second = (data.points(case) for case in data.train[:2])
    topology = Topology(len(first), tuple(Chain(tuple(indices), closed) for indices, closed in data.contours))
    assert metrics.shape_error(first, second, topology) == pytest.approx(data.error(first, second))
