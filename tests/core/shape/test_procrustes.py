import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from skimage.transform import SimilarityTransform

from napari_patchaam.core.shape.procrustes import (
    align,
    mean_shape,
    radius,
    similarity_modes,
    spread_out,
)
from napari_patchaam.core.shape.topology import Chain, Topology

SHAPE = np.random.default_rng(0).normal(size=(12, 2)) * (3, 1)


def scattered(tilts, noise):
    random = np.random.default_rng(1)
    poses = [SimilarityTransform(scale=random.uniform(5, 50), rotation=t, translation=random.random(2)) for t in tilts]
    return np.array([pose(SHAPE + random.normal(0, noise, SHAPE.shape)) for pose in poses])


def unit(shape):
    centred = shape - shape.mean(axis=0)
    return centred * np.sqrt(len(shape)) / np.linalg.norm(centred)


@pytest.mark.parametrize("tilt", [0, 0.4, -2, 3])
def test_alignment_is_the_least_squares_similarity_of_the_points_in_both(tilt):
    source, target = SHAPE.copy(), scattered([tilt], 0.3)[0]
    source[0] = target[1, 0] = np.nan
    pose, expected = align(source, target), SimilarityTransform.from_estimate(source[2:], target[2:])
    np.testing.assert_allclose(pose(SHAPE), expected(SHAPE))
    np.testing.assert_allclose(pose.undo(SHAPE), expected.inverse(SHAPE))
    assert (pose.scale, pose.angle) == pytest.approx((expected.scale, expected.rotation))


def test_the_radius_is_the_rms_distance_of_the_placed_points():
    assert radius(np.array([[1, 1], [7, 9], [np.nan, 50]])) == pytest.approx(5)
    assert radius(np.full((3, 2), np.nan)) == 0


def test_the_mean_is_the_leading_eigenvector_of_the_complex_shapes():
    shapes = scattered(np.linspace(-1, 1, 9), 0.1)
    vectors = np.array([unit(shape) @ [1, 1j] for shape in shapes])
    leading = np.linalg.eigh(vectors.T @ vectors.conj())[1][:, -1]
    expected = unit(np.column_stack([leading.real, leading.imag]))
    np.testing.assert_allclose(pdist(mean_shape(shapes, Topology(12))), pdist(expected), atol=1e-3)


def test_the_mean_has_the_average_tilt_even_across_a_half_turn_and_with_gaps():
    shapes = scattered([np.pi - 0.3, np.pi, 0.3 - np.pi], 0)
    shapes[0, :4] = shapes[1, 4:7] = shapes[2, 7:] = np.nan
    np.testing.assert_allclose(mean_shape(shapes, Topology(12)), -unit(SHAPE), atol=1e-6)


def test_a_landmark_that_no_case_has_lies_between_its_neighbours():
    shapes = scattered([0, 0.1], 0.1)
    shapes[:, 0] = np.nan
    mean = mean_shape(shapes, Topology(12, (Chain((0, 1, 2, 3), closed=True),)))
    np.testing.assert_allclose(mean[0], (mean[1] + mean[3]) / 2)


def test_similarity_modes_are_the_derivatives_of_a_similarity():
    tiny = 1e-7
    nudges = {"translation": (tiny, 0)}, {"translation": (0, tiny)}, {"scale": 1 + tiny}, {"rotation": tiny}
    expected = [(SimilarityTransform(**nudge)(SHAPE) - SHAPE) / tiny for nudge in nudges]
    np.testing.assert_allclose(similarity_modes(SHAPE), np.stack(expected, axis=-1), atol=1e-5)


def test_spread_out_points_cover_the_rest_and_keep_apart():
    points = np.random.default_rng(0).random((200, 2))
    chosen = points[spread_out(points, 0.2, 200)]
    assert cdist(points, chosen).min(axis=1).max() <= 0.2 < pdist(chosen).min()
    assert len(set(spread_out(points, 0, 7))) == 7
