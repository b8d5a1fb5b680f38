import numpy as np
import pytest
from scipy.linalg import block_diag

from napari_patchaam.core.shape import prior as module
from napari_patchaam.core.shape.prior import Evidence, ShapePrior, complete, learn_prior, principal_modes
from napari_patchaam.core.shape.procrustes import Pose, align, rotation
from napari_patchaam.core.shape.topology import Chain, Topology

RANDOM = np.random.default_rng(0)
COUNT = 9
PRIOR = ShapePrior(
    RANDOM.normal(0, 10, (COUNT, 2)),
    RANDOM.normal(size=(COUNT, 2, 7)).astype(np.float32),
    RANDOM.uniform(0.1, 1, COUNT),
)
SEEN = PRIOR.mean + RANDOM.normal(0, 2, (COUNT, 2))

ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
CIRCLE = np.column_stack([np.sin(ANGLES), np.cos(ANGLES)])
RING = Topology(len(CIRCLE), (Chain(tuple(range(len(CIRCLE))), closed=True),))
OVAL = CIRCLE * (1, -1)
OVALS = CIRCLE + np.linspace(-0.2, 0.2, 15)[:, None, None] * OVAL


def dense(prior):
    flat = prior.modes.reshape(prior.mean.size, -1).astype(float)
    return flat @ flat.T + np.diag(np.repeat(prior.noise, 2))


def blocks(covariance):
    return np.einsum("ninj->nij", covariance.reshape(len(covariance) // 2, 2, -1, 2))


@pytest.mark.parametrize("pinned", [[], [4], [7, 0, 2], list(range(COUNT))], ids=len)
@pytest.mark.parametrize("rank", [0, 1, 2], ids=["no evidence", "edges", "corners"])
def test_the_step_is_gaussian_conditioning(pinned, rank):
    roots = np.random.default_rng(1).normal(size=(COUNT, 2, rank))
    precision = roots @ roots.mT
    information, pins = (precision @ SEEN[..., None])[..., 0], {index: SEEN[index] + 1 for index in pinned}

    covariance = np.linalg.inv(np.linalg.inv(dense(PRIOR)) + block_diag(*precision))
    mean = covariance @ (np.linalg.solve(dense(PRIOR), PRIOR.mean.ravel()) + information.ravel())
    held = [2 * index + axis for index in pinned for axis in (0, 1)]
    gain = covariance[:, held] @ np.linalg.inv(covariance[np.ix_(held, held)])
    mean, covariance = mean + gain @ (SEEN.ravel() + 1 - mean)[held], covariance - gain @ covariance[held]

    estimate = PRIOR.condition(Evidence(precision, information), pins) if rank else PRIOR.given(pins)
    np.testing.assert_allclose(estimate.points.ravel(), mean, atol=1e-3)
    np.testing.assert_allclose(estimate.covariances, blocks(covariance), atol=1e-3)
    np.testing.assert_array_equal(estimate.points[pinned], SEEN[pinned] + 1)


def test_posing_and_scaling_transform_the_covariance():
    pose = Pose(3 * rotation(0.7), np.array([5.0, -2.0]))
    matrix = np.kron(np.eye(COUNT), pose.matrix)
    np.testing.assert_allclose(dense(PRIOR.posed(pose)), matrix @ dense(PRIOR) @ matrix.T, atol=1e-3)
    np.testing.assert_allclose(PRIOR.posed(pose).mean, pose(PRIOR.mean))
    np.testing.assert_allclose(dense(PRIOR.scaled(2)), 4 * dense(PRIOR))


def test_truncating_keeps_each_landmarks_variance():
    coarse = PRIOR.truncated(3)
    assert coarse.modes.shape[-1] == 3
    np.testing.assert_allclose(*(np.linalg.trace(blocks(dense(prior))) for prior in (coarse, PRIOR)), rtol=1e-5)


def test_principal_modes_are_the_covariances_eigenvectors():
    factors = np.random.default_rng(2).normal(size=(5, COUNT * 2))
    values, vectors = np.linalg.eigh(factors.T @ factors)
    modes = principal_modes(factors.reshape(5, COUNT, 2), 3).reshape(3, -1)
    np.testing.assert_allclose(np.abs(modes @ vectors[:, :-4:-1]), np.diag(np.sqrt(values[:-4:-1])), atol=1e-9)


def test_the_learned_covariance_is_the_samples_tapered_by_distance_plus_smooth_deformation():
    cases, count = OVALS.shape[:2]
    apart = np.linalg.norm(CIRCLE[:, None] - CIRCLE, axis=-1) / 2
    taper, smooth = (
        sum(weight * np.exp(-(apart**2) / (2 * width**2)) for width, weight, _ in terms)
        for terms in (module.LOCALITY, module.SMOOTH)
    )
    sample = np.cov(OVALS.reshape(cases, -1).T)
    variance = np.average([module.INITIAL_SD**2, sample.diagonal().mean()], weights=[1, cases - 1])
    pose = np.array(
        [np.tile([1, 0], count), np.tile([0, 1], count), CIRCLE.ravel(), (CIRCLE @ rotation(np.pi / 2)).ravel()]
    )
    expected = (
        sample * taper.repeat(2, axis=0).repeat(2, axis=1)
        + np.kron(smooth, np.eye(2)) * module.SMOOTH_VARIANCE * variance / cases
        + pose.T @ pose * module.POSE_SD**2
        + np.eye(2 * count) * module.NOISE_SD**2
    )
    np.testing.assert_allclose(dense(learn_prior(OVALS, RING)), expected, atol=module.NOISE_SD**2 / 2)


def test_a_few_anchors_give_nearly_the_same_covariance(monkeypatch):
    full = dense(learn_prior(OVALS, RING))
    monkeypatch.setattr(module, "MOST_ANCHORS", 24)
    assert 0 < np.linalg.norm(dense(learn_prior(OVALS, RING)) - full) < 0.02 * np.linalg.norm(full)


def test_neighbours_on_one_contour_move_together_more_than_on_two():
    halves = Topology(40, (Chain(tuple(range(20)), closed=False), Chain(tuple(range(20, 40)), closed=False)))
    joined, split = (dense(learn_prior(OVALS, topology)) for topology in (RING, halves))
    assert split[2 * 19 + 1, 2 * 20 + 1] < joined[2 * 19 + 1, 2 * 20 + 1] - module.NOISE_SD**2
    assert split[2 * 18 + 1, 2 * 19 + 1] == pytest.approx(joined[2 * 18 + 1, 2 * 19 + 1], abs=module.NOISE_SD**2)


def test_missing_points_are_filled_in_from_the_other_cases():
    shapes = Pose(30 * rotation(0.4), np.array([100.0, 50.0]))(OVALS)
    true = shapes[0].copy()
    shapes[0, 8:13] = np.nan
    filled = complete(shapes, CIRCLE, RING)
    np.testing.assert_allclose(filled[1:], OVALS[1:], atol=1e-9)
    restored, guess = align(filled[0], shapes[0])(filled[0]), align(CIRCLE, shapes[0])(CIRCLE)
    np.testing.assert_allclose(restored[13:], true[13:])
    assert np.abs(restored - true).max() < np.abs(guess - true)[8:13].max() / 3
