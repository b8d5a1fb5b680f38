import numpy as np
import pytest
from scipy import ndimage

from napari_patchaam.core.clm.augmentation import Augmentation
from napari_patchaam.core.clm.levels import Level
from napari_patchaam.core.clm.response_maps import OCCLUDED_SCORE, ResponseMaps, narrow_maps, wide_maps
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import Pose, rotation
from napari_patchaam.core.shape.topology import Topology

REFERENCE = np.array([[-1.0, 0.1], [0.4, -0.9], [0.6, 0.8]])
LEVEL, POSE = Level(REFERENCE, 1 / 40, np.arange(3)), Pose(100 * rotation(0.3), np.array([200.0, 210.0]))
PIXELS, TRUE = ndimage.gaussian_filter(np.random.default_rng(0).random((400, 400)), 3), POSE(REFERENCE)
FILTERS = LEVEL.filters(LEVEL.accumulate(Pyramid(PIXELS), TRUE, Topology(3), Augmentation(), None))


@pytest.mark.parametrize("compute", [narrow_maps, wide_maps])
def test_each_peak_lies_where_its_landmark_is(compute):
    maps = compute(Pyramid(PIXELS), LEVEL, FILTERS, 12, TRUE + np.array([[7.3, -4], [-2, 5.5], [3, 6]]), POSE)
    peaks = [np.unravel_index(each.argmax(), each.shape) for each in maps.scores]
    np.testing.assert_allclose(np.subtract(peaks, 5.5), maps.points_in_maps(TRUE), atol=0.7)
    assert maps.scores.std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("compute", [narrow_maps, wide_maps])
def test_an_occlusion_speaks_neither_for_a_place_nor_against_it(compute):
    pixels = PIXELS.copy()
    pixels[20:190, 90:290] = 0
    maps = compute(Pyramid(pixels), LEVEL, FILTERS, 12, TRUE, POSE)
    np.testing.assert_allclose(maps.scores[0], OCCLUDED_SCORE, atol=0.1)
    np.testing.assert_allclose(maps.occlusion_at(TRUE), [1, 0, 0], atol=0.02)
    assert (maps.visible_scores_at(TRUE) > 2).tolist() == [False, True, True]


def test_an_occlusion_leaves_the_scores_of_visible_nodes_as_they_were():
    pixels = PIXELS.copy()
    pixels[20:190, 90:290] = 0
    whole, partial = (narrow_maps(Pyramid(each), LEVEL, FILTERS, 4, TRUE, POSE) for each in (PIXELS, pixels))
    np.testing.assert_allclose(partial.scores_at(TRUE)[1:], whole.scores_at(TRUE)[1:], rtol=0.15)


def test_points_far_beyond_their_pose_do_not_make_a_vast_map():
    maps = wide_maps(Pyramid(PIXELS), LEVEL, FILTERS, 12, TRUE, Pose(POSE.matrix * 1e-4, POSE.offset))
    assert np.abs(maps.centres - POSE.offset).max() < 1


def test_scores_are_read_between_samples():
    centre, frame = np.array([40.0, 70.0]), rotation(0.6) @ np.diag([2.0, 3.0])
    ramp = (np.moveaxis(np.indices((16, 16)), 0, -1) - 7.5) @ [30, -10]
    maps = ResponseMaps(Level(np.zeros((1, 2)), 0.1, np.array([0])), centre[None], frame[None], ramp[None])
    assert maps.scores_at((centre + frame @ [2.2, -3.1])[None]) == pytest.approx([2.2 * 30 + 3.1 * 10])
