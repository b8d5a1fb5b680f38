import numpy as np
import pytest
from scipy import linalg, optimize

from napari_patchaam.core.papers.local_search import TRAINING_SHIFT, learn_search, learn_templates
from napari_patchaam.core.papers.options import UnleashedOptions
from napari_patchaam.core.papers.subspace import Subspace
from napari_patchaam.core.papers.unleashed import clip_parameters, optimal_shape, shape_energy
from napari_patchaam.core.shape.prior import POSE_SD
from napari_patchaam.core.shape.procrustes import similarity_modes


@pytest.mark.parametrize("pinned", [[], [2, 5]])
def test_the_closed_form_is_the_numerical_minimum_of_the_energy(pinned):
    random, count, beta, rho = np.random.default_rng(0), 7, 0.3, 0.05
    mean, basis, variances = random.normal(size=(count, 2)), linalg.orth(random.normal(size=(14, 3))), [2, 1, 0.4]
    seen, sigmas = mean + random.normal(size=(3, count, 2)), random.uniform(0.1, 1, (3, count, 2))
    pins = {index: random.normal(size=2) for index in pinned}

    def shape_of(x):
        shape = x[4:].reshape(count, 2).copy()
        for index, pin in pins.items():
            shape[index] = pin
        return shape

    def energy(x):
        deviation = (shape_of(x) - mean - POSE_SD * similarity_modes(mean) @ x[:4]).ravel()
        b = deviation @ basis
        in_space, off_space = (b**2 / variances).sum() / 2, (deviation @ deviation - b @ b) / (2 * rho)
        return (
            x[:4] @ x[:4] / 2
            + in_space
            + off_space
            + beta / (1 - beta) * ((shape_of(x) - seen) ** 2 / sigmas).sum() / 2
        )

    prior = shape_energy(mean, Subspace(basis, np.array(variances)), rho)
    closed = optimal_shape(prior, np.eye(2) / sigmas[..., None], seen, beta, pins).points
    assert closed == pytest.approx(shape_of(optimize.minimize(energy, np.zeros(18)).x), abs=1e-4)


def test_box_and_ellipsoid_clip_only_what_lies_outside():
    variances, outside, inside = np.array([4.0, 1.0]), np.array([20.0, -1.0]), np.array([2.0, -1.0])
    box, ellipsoid = UnleashedOptions(constraint="box"), UnleashedOptions(constraint="ellipsoid")
    assert clip_parameters(outside, variances, box).tolist() == [6, -1]
    clipped = clip_parameters(outside, variances, ellipsoid)
    assert np.sqrt((clipped**2 / variances).mean()) == pytest.approx(1.7)
    assert clipped[0] / clipped[1] == pytest.approx(-20)
    for options in box, ellipsoid:
        assert clip_parameters(inside, variances, options) == pytest.approx(inside)


def blob(centre=(0, 0), shading=0.0, size=17):
    """A bright spot, and beside it another whose brightness varies between cases."""
    rows, columns = np.indices((size, size)) - size // 2 - np.reshape(centre, (2, 1, 1))
    return np.exp(-(rows**2 + columns**2) / 18) + shading * np.exp(-(rows**2 + (columns - 5) ** 2) / 8)


def test_the_search_solves_equation_10_for_move_and_appearance_together():
    random = np.random.default_rng(1)
    patches, gradients, new = (random.normal(size=shape) for shape in [(5, 1, 25), (5, 1, 2, 25), 25])
    mean = patches.mean(axis=0)
    system = np.vstack([-gradients.mean(axis=0)[0], patches[:, 0] - mean]).T
    moves, _ = learn_templates(patches, gradients, np.ones((5, 1), bool), 1.0).predict(new[None, None])
    assert moves[0, 0] == pytest.approx(np.linalg.lstsq(system, new - mean[0])[0][:2])


@pytest.fixture(scope="module")
def tiles():
    noise = np.random.default_rng(2).normal(0, 0.01, (8, 1, 17 + 2 * TRAINING_SHIFT, 17 + 2 * TRAINING_SHIFT))
    return (
        np.array([[blob(shading=shading, size=17 + 2 * TRAINING_SHIFT)] for shading in np.linspace(-0.6, 0.6, 8)])
        + noise
    )


def test_projecting_out_keeps_a_known_variation_from_passing_for_a_move(tiles):
    projected, plain = (learn_search(tiles, np.ones((8, 1), bool), kept) for kept in (0.98, 0))
    tile = blob((0.5, -0.5), shading=0.6)[None]
    errors = [np.linalg.norm(search.predict(tile)[0] - [0.5, -0.5]) for search in (projected, plain)]
    assert errors[0] < errors[1] / 2


def test_a_hidden_patch_has_next_to_no_say(tiles):
    search = learn_search(tiles, np.ones((8, 1), bool), 0.98)
    seen, blank, noise = blob(), np.full((17, 17), 3.0), np.random.default_rng(3).random((17, 17))
    variances = [search.predict(tile[None])[1].mean() for tile in (seen, blank, noise)]
    assert min(variances[1:]) > 100 * variances[0]


def test_an_edge_is_salient_only_across_itself():
    edge = np.tanh((np.arange(21) - 10) / 3)[:, None] + np.random.default_rng(4).normal(0, 0.02, (6, 1, 21, 21))
    across, along = learn_search(edge, np.ones((6, 1), bool), 0.98).salience[0]
    assert along > 5 * across
