import numpy as np
import pytest

from napari_patchaam.core.clm.levels import Level
from napari_patchaam.core.clm.response_maps import OCCLUDED_SCORE, ResponseMaps
from napari_patchaam.core.fit import NotFound
from napari_patchaam.core.model.doubt import POOR_SCORE, TYPICAL_SCORE, assess, split_along_contours
from napari_patchaam.core.shape.prior import Estimate
from napari_patchaam.core.shape.procrustes import rotation
from napari_patchaam.core.shape.topology import Chain, Topology

COUNT = 8
ANGLES = np.arange(COUNT) * 2 * np.pi / COUNT
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
TANGENTS = np.column_stack([-np.sin(ANGLES), np.cos(ANGLES)])
RING, LONE = Topology(COUNT, (Chain(tuple(range(COUNT)), True),)), Topology(COUNT)
FIRST = np.arange(COUNT) == 0


def outer(vectors):
    return vectors[:, :, None] * vectors[:, None]


def assessed(scores=TYPICAL_SCORE, across=1.0, along=1.0, occlusion=0.0, size=100, **more):
    """A fit to a circle, on flat response maps. `across` and `along` are standard deviations in hundredths of it."""
    covariances = outer(CIRCLE * np.reshape(across, (-1, 1))) + outer(TANGENTS * np.reshape(along, (-1, 1)))
    estimate = Estimate(size * CIRCLE, covariances * (size / 100) ** 2, more.get("mahalanobis_sq", 0))
    scores, occlusion = (np.reshape(each, (-1, 1, 1)) * np.ones((COUNT, 4, 4)) for each in (scores, occlusion))
    level, frames = Level(CIRCLE, 0.01, np.arange(COUNT)), np.tile(np.eye(2), (COUNT, 1, 1))
    maps = ResponseMaps(level, estimate.points, frames, scores + OCCLUDED_SCORE * occlusion, occlusion)
    return assess(estimate, more.get("topology", RING), more.get("pins", {}), (maps, maps), more.get("problem"))


def doubtful(fit):
    return np.flatnonzero(fit.point_doubts > 1).tolist()


def test_the_split_gives_the_variances_of_samples_along_and_across_the_contour():
    root = rotation(0.4) @ np.diag([3.0, 1.0])
    samples = np.random.default_rng(0).normal(size=(100_000, 2)) @ root.T
    along, across = split_along_contours(CIRCLE, np.tile(root @ root.T, (COUNT, 1, 1)), RING)
    np.testing.assert_allclose(along, outer(TANGENTS * (samples @ TANGENTS.T).std(axis=0)[:, None]), atol=0.1)
    np.testing.assert_allclose(across, (samples @ CIRCLE.T).var(axis=0), rtol=0.02)


def test_ellipses_are_lengthened_along_a_contour_but_stay_round_at_lone_points():
    values, vectors = np.linalg.eigh(assessed().covariances)
    assert (values[:, 1] > 1.2 * values[:, 0]).all()
    np.testing.assert_allclose(np.abs((vectors[..., 1] * TANGENTS).sum(axis=1)), 1)
    np.testing.assert_allclose(np.linalg.eigvalsh(assessed(topology=LONE).covariances), values[:, [0, 0]])


def test_doubt_follows_the_spread_across_a_contour_and_ignores_that_along_it():
    assert assessed(across=3).doubt == pytest.approx(3 * assessed().doubt)
    assert assessed(along=3).doubt == pytest.approx(assessed().doubt)
    assert assessed(along=3, topology=LONE).doubt > 2 * assessed(topology=LONE).doubt


def test_the_size_of_a_pixel_makes_no_difference():
    small, large = assessed(size=10), assessed(size=1000)
    assert small.doubt == pytest.approx(large.doubt)
    np.testing.assert_allclose(small.point_doubts, large.point_doubts)
    np.testing.assert_allclose(small.covariances * 100**2, large.covariances, atol=1e-9)


def test_a_poor_match_and_an_unusual_shape_raise_the_doubt():
    assert min(assessed(scores=2).doubt, assessed(mahalanobis_sq=30).doubt) > 1.5 * assessed().doubt


def test_a_poor_match_widens_its_own_ellipse_most_and_the_others_a_little():
    ratios = np.linalg.trace(assessed(np.where(FIRST, 0, TYPICAL_SCORE)).covariances)
    ratios /= np.linalg.trace(assessed().covariances)
    assert ratios[0] > 2 * ratios[1:].max()
    assert ratios.min() > 1


def test_a_hopeless_match_stays_finite_and_still_ranks_before_what_is_not_found():
    hopeless, lost = assessed(scores=-50), assessed(problem=NotFound.ABSENT)
    assert np.linalg.trace(hopeless.covariances).max() < 100**2
    assert hopeless.doubt < lost.doubt
    assert (hopeless.found, hopeless.problem, lost.found, lost.problem) == (True, "", False, NotFound.ABSENT)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, []),
        ({"scores": np.where(FIRST, POOR_SCORE + 0.1, TYPICAL_SCORE)}, []),
        ({"scores": np.where(FIRST, POOR_SCORE - 0.1, TYPICAL_SCORE)}, [0]),
        ({"occlusion": 0.5 * FIRST}, [0]),
        ({"across": np.where(FIRST, 20, 1)}, [0]),
        ({"across": 20}, []),
    ],
    ids=["typical", "weak", "poor", "occluded", "vague", "vague all over"],
)
def test_which_landmarks_are_doubtful(arguments, expected):
    assert doubtful(assessed(**arguments)) == expected


def test_a_pin_is_beyond_doubt_whatever_the_image_shows():
    fit = assessed(scores=0, occlusion=1, pins={0: 100 * CIRCLE[0]})
    assert doubtful(fit) == list(range(1, COUNT))
    assert (fit.point_doubts[0], fit.covariances[0].any()) == (0, False)


def test_a_step_without_maps_keeps_its_covariances():
    estimate = Estimate(100 * CIRCLE, np.tile(np.diag([2.0, 3.0]), (COUNT, 1, 1)))
    np.testing.assert_array_equal(assess(estimate, RING, {}, (), None).covariances, estimate.covariances)
