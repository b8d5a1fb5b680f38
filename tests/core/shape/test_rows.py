import numpy as np
import pytest

from napari_patchaam.core.shape.prior import learn_prior
from napari_patchaam.core.shape.procrustes import radius
from napari_patchaam.core.shape.rows import find_rows, with_rows
from napari_patchaam.core.shape.topology import Chain, Topology

PARTS = 8
BLOCK = np.array([[-3.0, -6], [-3, 6], [3, 6], [3, -6]])
STEP = np.array([10.0, 0])
COLUMN = np.concatenate([BLOCK + part * STEP for part in range(PARTS)])
MEAN = (COLUMN - COLUMN.mean(axis=0)) / radius(COLUMN)
INDICES = np.arange(len(COLUMN)).reshape(PARTS, 4)
OUTLINED = Topology(len(COLUMN), tuple(Chain(tuple(part), True) for part in INDICES))
[ROW] = find_rows(MEAN, OUTLINED)


def is_among(points, candidates):
    return any(np.allclose(points, each, atol=1e-6) for each in candidates)


@pytest.mark.parametrize("topology", [OUTLINED, Topology(len(COLUMN))], ids=["contours", "lone points"])
def test_a_row_is_found_with_or_without_contours(topology):
    [row] = find_rows(MEAN, topology)
    np.testing.assert_array_equal(row.parts, INDICES)


def test_left_and_right_may_take_turns():
    both = np.stack([COLUMN.reshape(PARTS, 4, 2) + np.array([0, side]) for side in (-40, 40)], axis=1).reshape(-1, 2)
    parts = np.arange(len(both)).reshape(-1, 4)
    rows = find_rows(both, Topology(len(both), tuple(Chain(tuple(part), True) for part in parts)))
    np.testing.assert_array_equal([row.parts for row in rows], [parts[::2], parts[1::2]])


def test_points_along_a_curve_and_scattered_points_are_no_row():
    angles = np.linspace(0, 5, 60)
    assert not find_rows(np.column_stack([np.sin(angles), np.cos(angles)]), Topology(60))
    assert not find_rows(np.random.default_rng(0).normal(size=(32, 2)), OUTLINED)


def test_the_other_numberings_are_a_part_up_and_a_part_down():
    candidates = list(ROW.renumberings(COLUMN, {}))
    assert all(is_among(COLUMN + shift * STEP, candidates) for shift in (-1, 0, 1))


def test_a_pin_takes_the_row_along():
    moved = COLUMN + 2 * STEP
    assert is_among(moved, ROW.renumberings(COLUMN, {13: moved[13]}))
    assert ROW.is_dragged(COLUMN, {13: moved[13]})
    assert not ROW.is_dragged(COLUMN, {13: COLUMN[13] + 1})


def test_between_pinned_ends_a_fold_is_smoothed_out():
    folded = COLUMN.copy()
    folded[INDICES[3:6]] -= 0.9 * STEP
    [even] = ROW.renumberings(folded, {0: COLUMN[0], 31: COLUMN[31]})
    np.testing.assert_allclose(even, COLUMN, atol=0.5)
    assert ROW.unevenness(even) < 0.01 < 1 < ROW.unevenness(folded)


def test_the_prior_lets_a_row_curve_more_and_fold_less():
    plain = learn_prior(MEAN[None], OUTLINED)
    rowed = with_rows(plain, OUTLINED)
    assert np.linalg.norm(rowed.modes[:, 1]) > np.linalg.norm(plain.modes[:, 1])
    assert np.linalg.norm(ROW.step_changes(rowed.modes)) < np.linalg.norm(ROW.step_changes(plain.modes)) / 2
