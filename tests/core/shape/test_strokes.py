import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_patchaam.core.shape.strokes import stroked
from napari_patchaam.core.shape.topology import Chain, Topology

RING = Topology(36, (Chain(tuple(range(36)), closed=True),))
BOX = np.array([(0, 0), (0, 60), (40, 60), (40, 0)], float)
BOXES = Topology(8, (Chain((0, 1, 2, 3), closed=True), Chain((4, 5, 6, 7), closed=True)))
COLUMN = np.vstack([BOX, BOX + np.array([52, 0])])


def arc(size, degrees):
    return size * np.column_stack([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])


CIRCLE = arc(100, np.arange(0, 360, 10))


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("start", [95, -35], ids=["midway", "across the first landmark"])
def test_the_landmarks_beside_a_stroke_move_onto_it_in_order_and_evenly(start, way):
    stretch = stroked(CIRCLE, RING, arc(108, np.linspace(start, start + 80, 50))[::way])
    assert stretch.indices.tolist() == (np.arange(start + 5, start + 80, 10) // 10 % 36).tolist()
    np.testing.assert_allclose(np.linalg.norm(stretch.points, axis=1), 108, atol=0.1)
    gap = 108 * np.radians(10)
    np.testing.assert_allclose(np.linalg.norm(np.diff(stretch.points, axis=0), axis=1), gap, rtol=0.15)
    np.testing.assert_allclose(stretch.points, 1.08 * CIRCLE[stretch.indices], atol=gap / 2)


def test_a_stroke_along_an_endplate_takes_both_its_corners_and_a_selected_one_settles_whose():
    stroke = np.linspace((45, 4), (44, 57), 10)
    stretch = stroked(COLUMN, BOXES, stroke)
    assert sorted(stretch.indices) == [2, 3]
    np.testing.assert_allclose(stretch.points, stroke[[-1, 0]], atol=4)
    assert sorted(stroked(COLUMN, BOXES, stroke, selected=4).indices) == [4, 5]


def test_a_far_stroke_and_a_mere_dot_take_nothing():
    assert stroked(CIRCLE, RING, arc(400, np.linspace(0, 20, 9))) is None
    assert stroked(CIRCLE, RING, np.tile(CIRCLE[0], (3, 1))) is None
    assert stroked(np.full_like(CIRCLE, np.nan), RING, CIRCLE[:5]) is None


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=2, max_size=8),
    st.sets(st.integers(0, 35)),
    st.booleans(),
)
def test_any_scribble_moves_only_placed_landmarks_and_only_onto_itself(scribble, unplaced, closed):
    shape, stroke = CIRCLE.copy(), 13.0 * np.array(scribble)
    shape[list(unplaced)] = np.nan
    if stretch := stroked(shape, Topology(36, (Chain(tuple(range(36)), closed),)), stroke):
        assert unplaced.isdisjoint(stretch.indices) and len(set(stretch.indices)) == len(stretch.points) > 0
        dense = np.linspace(stroke[:-1], stroke[1:], 400).reshape(-1, 2)
        assert np.linalg.norm(stretch.points[:, None] - dense, axis=2).min(axis=1).max() < 0.5
