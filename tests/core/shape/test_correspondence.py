import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.shape.correspondence import (
    Part,
    correspond,
    landmark_counts,
    mask_outlines,
    match_order,
    resample,
    shared_parts,
)
from napari_patchaam.core.statistics.geometry import area, as_complex, length

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)


def circle(centre, radius):
    return np.column_stack([np.sin(ANGLES), np.cos(ANGLES)]) * np.reshape(radius, (-1, 1)) + centre


def disc(centre, radius):
    rows, columns = np.indices((120, 160))
    return np.hypot(rows - centre[0], columns - centre[1]) <= radius


def posed(points, degrees, scale=1.0):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ np.array([[cos, sin], [-sin, cos]]) * scale + (40, -15)


def radii(outline, centre):
    return np.linalg.norm(outline - centre, axis=1)


def test_a_disc_gives_its_circle():
    (outline,) = mask_outlines(disc((50, 90), 30.3) * 2**31).values()
    assert radii(outline, (50, 90)) == pytest.approx(30.3, abs=0.4)


def test_a_ring_has_two_borders_unless_another_label_fills_it():
    ring = 2 * (disc((60, 80), 40) & ~disc((60, 80), 30))
    outlines = mask_outlines(ring)
    assert radii(outlines[Part(2)], (60, 80)) == pytest.approx(40, abs=0.5)
    assert radii(outlines[Part(2, hole=True)], (60, 80)) == pytest.approx(30, abs=0.5)
    assert set(mask_outlines(ring + 3 * disc((60, 80), 30))) == {Part(2), Part(3)}


def test_pieces_count_from_the_left_and_specks_and_pinholes_are_dropped():
    mask = (disc((70, 30), 18) | disc((50, 120), 28) | disc((5, 80), 2)) & ~disc((50, 120), 2)
    outlines = mask_outlines(mask)
    assert list(outlines) == [Part(1, 0), Part(1, 1)]
    assert outlines[Part(1, 0)].mean(axis=0) == pytest.approx((70, 30), abs=0.1)


def test_a_mask_cut_by_the_border_is_closed_along_it():
    assert area(as_complex(mask_outlines(np.ones((30, 50), int))[Part(1)])) == pytest.approx(1500, rel=0.01)


def test_a_label_in_an_unusual_number_of_pieces_is_absent():
    left, right, other = disc((60, 30), 20), disc((60, 120), 20), 2 * disc((15, 80), 10)
    masks = [(left | right) + other, (left | right) + other, right + other]
    parts, cases = shared_parts([mask_outlines(mask) for mask in masks])
    assert parts == [Part(1, 0), Part(1, 1), Part(2)]
    assert np.isnan(correspond(cases, [5, 5, 5])[2][:, 0]).tolist() == [True] * 10 + [False] * 5


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 199), st.booleans(), st.floats(-180, 180), st.floats(0.2, 5))
def test_landmarks_do_not_depend_on_start_direction_or_pose(start, backwards, degrees, scale):
    """Two of the outlines are circles, which only their neighbour can orient."""
    case = [circle((0, 0), 20), circle((0, 0), 28), circle((5, -50), 18 + 5 * np.cos(3 * ANGLES))]
    redrawn = [np.roll(posed(outline, degrees, scale), start, axis=0)[:: -1 if backwards else 1] for outline in case]
    first, second = correspond([case, redrawn])
    assert np.abs(posed(first, degrees, scale) - second).max() < 1.5 * scale


def test_a_lone_circle_starts_at_the_top_and_runs_clockwise():
    for points in correspond([[circle((0, 0), 10)], [np.roll(circle((0, 0), 10), 70, axis=0)[::-1]]], [4]):
        assert points == pytest.approx(np.array([(-10, 0), (0, 10), (10, 0), (0, -10)]), abs=0.2)


def test_an_open_outline_drawn_backwards_is_turned_round():
    line = np.array([(0.0, 0), (0, 10), (0, 40)])
    first, second = correspond([[line], [line[::-1] + 3]], [5], [False])
    assert first[:, 1] == pytest.approx([0, 10, 20, 30, 40])
    assert second == pytest.approx(first + 3)


def test_a_reference_lends_its_start_direction_and_spacing():
    outline = circle((0, 0), 30 + 6 * np.cos(3 * ANGLES) + 14 * np.sin(2 * ANGLES))
    reference = outline[[*range(120, 0, -4), *range(199, 120, -10)]]
    (points,) = correspond([[posed(outline, 20, 2)]], [len(reference)], reference=reference)
    # The reference's chords are a little shorter than their arcs, so its spacing is not quite the outline's.
    perimeter = length(as_complex(posed(outline, 20, 2)), closed=True)
    assert np.abs(points - posed(reference, 20, 2)).max() < 0.01 * perimeter


def test_counts_follow_length_and_ignore_size():
    case = [circle((0, 0), 20), circle((0, 0), 40)]
    inner, outer = landmark_counts([case])
    assert outer == pytest.approx(2 * inner, abs=1)
    assert landmark_counts([[outline * 9 for outline in case]]) == [inner, outer]


def test_unnamed_outlines_are_matched_by_place_and_size():
    case = [circle((0, 0), 20), circle((0, 0), 28), circle((0, 60), 20)]
    assert match_order([case, [posed(case[k], 10, 3) for k in (2, 0, 1)]])[1].tolist() == [1, 2, 0]


def test_resampling_a_square():
    square = np.array([(0.0, 0), (0, 2), (2, 2), (2, 0)])
    assert resample(square, 8, closed=True)[[1, 7]].tolist() == [[0, 1], [1, 0]]
    assert resample(square, 4, closed=False) == pytest.approx(square)


@pytest.mark.parametrize(
    ("cases", "cause"),
    [([], "no outlines"), ([[np.ones((3, 2))]], "no length"), ([[circle((0, 0), 1)], []], "case 2 has 0 outlines")],
)
def test_unusable_outlines_are_refused(cases, cause):
    with pytest.raises(InputError, match=cause):
        correspond(cases)
