import numpy as np
import pytest
from scipy import linalg

from napari_patchaam.core.papers.appearance import centre_patches, learn_appearance, mask_factors
from napari_patchaam.core.papers.descriptors import grey_values, self_similarity
from napari_patchaam.core.papers.fast_sic import fast_sic_step
from napari_patchaam.core.papers.locality import locality_masks
from napari_patchaam.core.papers.shapes import through_pins
from napari_patchaam.core.shape.prior import ShapePrior

N, P = 10, 9


@pytest.fixture
def problem():
    """A structured step's inputs, and the dense Q, J and shape basis that they stand for."""
    random = np.random.default_rng(0)
    masks = locality_masks(np.abs(np.subtract.outer(np.arange(N), np.arange(N))), 3)
    patches = centre_patches(random.normal(size=(4, N, P)), np.ones((4, N), bool))
    model = learn_appearance(*patches, mask_factors(masks, 4, 100), 0.95)
    residual, jacobian, modes = (random.normal(size=shape) for shape in [(N, P), (N, 2, P), (N, 2, 6)])
    offset = modes @ random.normal(size=6)
    q = np.stack([model.deviation(c).ravel() for c in np.eye(len(model.variances))], axis=1)
    j = linalg.block_diag(*jacobian.transpose(0, 2, 1))
    return (model, residual, jacobian, offset, modes), (
        q,
        j,
        modes.reshape(2 * N, -1),
        residual.ravel(),
        offset.ravel(),
    )


def test_without_a_penalty_the_step_is_the_papers_dense_one(problem):
    inputs, (q, j, basis, residual, _) = problem
    j = j @ basis
    projected = j - q @ q.T @ j
    delta_b = np.linalg.solve(projected.T @ projected, projected.T @ residual)
    step = fast_sic_step(*inputs, penalty=1e-10)
    assert step.move.ravel() == pytest.approx(-basis @ delta_b, abs=1e-6)
    assert step.parameters == pytest.approx(q.T @ (residual - j @ delta_b), abs=1e-6)


def test_with_a_penalty_the_step_solves_the_joint_least_squares_problem(problem):
    inputs, (q, j, basis, residual, offset) = problem
    sigma = np.sqrt(30 * np.square(residual - q @ q.T @ residual).mean())
    system = np.block([[j @ basis / sigma, -q / sigma], [np.eye(6), np.zeros((6, q.shape[1]))]])
    solution = np.linalg.lstsq(system, np.concatenate([(j @ offset - residual) / sigma, np.zeros(6)]))[0]
    step = fast_sic_step(*inputs, penalty=30)
    spread = step.covariance_root.reshape(2 * N, -1)
    assert step.move.ravel() == pytest.approx(basis @ solution[:6] - offset)
    assert step.parameters == pytest.approx(solution[6:])
    assert spread @ spread.T == pytest.approx(basis @ np.linalg.inv(system.T @ system)[:6, :6] @ basis.T)


def test_a_subspace_passes_through_more_pins_than_it_has_modes_and_the_neighbours_follow():
    line = np.column_stack([np.zeros(30), np.arange(30.0)])
    bumps = np.exp(-np.square(np.subtract.outer(np.arange(30), np.arange(30))) / 18)
    smooth = ShapePrior(line, np.kron(bumps, np.eye(2)).reshape(30, 2, -1), np.full(30, 1e-4))
    pins = {3: line[3], 15: line[15] + [4, 0], 27: line[27]}
    mean, modes = through_pins(line, np.broadcast_to(np.eye(2), (30, 2, 2)), smooth, pins)
    assert all((mean[index] == pin).all() for index, pin in pins.items())
    assert not modes[list(pins)].any()
    assert 3.5 < mean[14, 0] < 4
    assert np.abs(np.diff(mean[:, 0], 2)).max() < 0.3


def test_pins_that_the_subspace_can_reach_condition_it_as_a_gaussian():
    random = np.random.default_rng(1)
    mean, modes, pin = random.normal(size=(N, 2)), random.normal(size=(N, 2, 5)), np.array([1.0, 2.0])
    moved, free = through_pins(mean, modes, ShapePrior(mean, modes * 0, np.full(N, 1e-12)), {0: pin})
    covariance = modes.reshape(2 * N, -1) @ modes.reshape(2 * N, -1).T
    gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2])
    assert moved.ravel() == pytest.approx(mean.ravel() + gain @ (pin - mean[0]))
    assert free.reshape(2 * N, -1) @ free.reshape(2 * N, -1).T == pytest.approx(covariance - gain @ covariance[:2])


def test_ssc_is_the_descriptor_computed_pixel_by_pixel():
    tile = np.random.default_rng(2).random((7, 8))
    steps = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
    window = np.exp(-np.add.outer([1, 0, 1], [1, 0, 1]) / (2 * 0.8**2))
    distances = np.zeros((3, 4, 6))
    for row, column, (channel, pair) in (
        (r, c, p) for r, c in np.ndindex(3, 4) for p in enumerate(np.transpose(np.triu_indices(4, 1)))
    ):
        first, second = (tile[y - 1 : y + 2, x - 1 : x + 2] for y, x in steps[pair] + (row + 2, column + 2))
        distances[row, column, channel] = np.average(np.square(first - second), weights=window)
    distances -= distances.min(axis=-1, keepdims=True)
    expected = np.exp(-distances / (distances.mean(axis=-1, keepdims=True) + 0.1 * distances.mean()))
    assert self_similarity(tile[None])[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("describe", [grey_values, self_similarity])
def test_descriptors_ignore_exposure_and_survive_a_blank_image(describe):
    tiles = np.random.default_rng(3).random((3, 9, 9), np.float32)
    assert describe(4000 * tiles + 500) == pytest.approx(describe(tiles), abs=1e-3)
    assert np.isfinite(describe(0 * tiles)).all()
