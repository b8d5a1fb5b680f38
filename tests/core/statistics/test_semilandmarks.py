import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from napari_patchaam.core.statistics.morphometrics import analyse_shapes
from napari_patchaam.core.statistics.semilandmarks import Outlines, bending_energy_matrix
from napari_patchaam.formats.template import Contour, Template
from napari_patchaam.project.groups.members import runs_of

RUNS = tuple(tuple(np.arange(start, start + 7) % 24) for start in range(0, 24, 6))


def ellipses(count, widths=1.5):
    """24 landmarks, of which all but every sixth are spaced carelessly along the outline."""
    slips = np.random.default_rng(0).uniform(-0.4, 0.4, (count, 24)) * (np.arange(24) % 6 > 0)
    angles = (np.arange(24) + slips) * np.pi / 12
    return np.stack([np.sin(angles), np.reshape(widths, (-1, 1)) * np.cos(angles)], axis=-1)


def test_bending_energy_is_that_of_scipys_thin_plate_spline():
    reference, heights = np.random.default_rng(0).normal(size=(9, 2)), np.random.default_rng(1).normal(size=9)
    spline = RBFInterpolator(reference, heights, kernel="thin_plate_spline")
    weights = bending_energy_matrix(reference @ [1, 1j]) @ heights
    elsewhere = np.random.default_rng(2).normal(size=(20, 2))
    squares = np.sum((elsewhere[:, None] - reference) ** 2, axis=2)
    rest = spline(elsewhere) - squares * np.log(squares) @ weights
    plane = np.c_[np.ones(20), elsewhere]
    assert plane @ np.linalg.lstsq(plane, rest)[0] == pytest.approx(rest)


def test_sliding_removes_the_spacing_and_keeps_the_shape():
    widths = np.linspace(1.4, 1.6, 30)
    fixed, slid = (analyse_shapes(ellipses(30, widths), sliding=runs) for runs in ((), RUNS))
    assert fixed.shares[0] < 0.3 and slid.shares[0] > 0.9
    assert abs(np.corrcoef(slid.scores[:, 0], widths)[0, 1]) > 0.99


def test_key_points_stay_and_the_others_keep_to_the_marked_outline():
    marked = ellipses(5) @ [1, 1j]
    slid = Outlines(marked, RUNS).slide_towards(marked.mean(axis=0))
    assert np.array_equal(slid[:, ::6], marked[:, ::6]) and np.abs(slid - marked).max() > 0.05
    starts, ends = marked[:, None], np.roll(marked, -1, axis=1)[:, None]
    detours = np.abs(slid[..., None] - starts) + np.abs(slid[..., None] - ends) - np.abs(ends - starts)
    assert detours.min(axis=2).max() < 1e-9


@pytest.mark.parametrize(
    ("closed", "keys", "runs"),
    [
        (True, "", ()),
        (True, "c", ((2, 3, 4, 0, 1, 2),)),
        (True, "ab", ((1, 2, 3, 4, 0),)),
        (False, "c", ((0, 1, 2), (2, 3, 4))),
    ],
)
def test_landmarks_slide_between_key_points_and_ends(closed, keys, runs):
    contour = Contour(name="edge", landmarks=tuple("abcde"), closed=closed, keys=tuple(keys))
    assert runs_of(Template(landmarks=tuple("abcde"), contours=(contour,))) == runs
