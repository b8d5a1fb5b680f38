import numpy as np
import pytest

from napari_patchaam.core.clm.expectation_propagation import DAMPING, PEAK_SD, SHARPNESS, GaussianSites
from napari_patchaam.core.clm.levels import Level
from napari_patchaam.core.clm.response_maps import ResponseMaps
from napari_patchaam.core.shape.prior import Estimate
from napari_patchaam.core.shape.procrustes import rotation

SIDE = 16
LEVEL = Level(np.zeros((1, 2)), 0.1, np.array([0]))
CENTRE, FRAME = np.array([40.0, 70.0]), rotation(0.6) @ np.diag([2.0, 3.0])
GRID = np.moveaxis(np.indices((SIDE, SIDE)), 0, -1) - (SIDE - 1) / 2
# Where the other landmarks expect this one, in the image.
MEAN, COVARIANCE = CENTRE + FRAME @ [0.5, -0.3], FRAME @ [[4, 1], [1, 3]] @ FRAME.T


def bump(place, widths=(1, 1)):
    return np.exp(-0.5 * np.square((GRID - place) / widths).sum(axis=-1))


def sites_of(response):
    scores = response / (response.std() or 1)
    return GaussianSites(ResponseMaps(LEVEL, CENTRE[None], FRAME[None], scores[None].astype(np.float32)))


def converged(sites, rounds=20):
    """The landmark's mean and the map's precision, once updates have converged."""
    mean, covariance = MEAN, COVARIANCE
    for _ in range(rounds):
        (precision,), (information,) = sites.update(Estimate(mean[None], covariance[None]))
        covariance = np.linalg.inv(np.linalg.inv(COVARIANCE) + precision)
        mean = covariance @ (np.linalg.solve(COVARIANCE, MEAN) + information)
    return mean, precision


def density(offsets, covariance):
    distance = np.einsum("...i,ij,...j", offsets, np.linalg.inv(covariance), offsets)
    return np.exp(-distance / 2) / (2 * np.pi * np.sqrt(np.linalg.det(covariance)))


def integrated(response):
    """The landmark's posterior mean, summed over a fine grid of places in the tile."""
    step = 0.25
    places = np.mgrid[-12:12:step, -12:12:step].reshape(2, -1).T
    odds = np.exp(SHARPNESS * response / response.std())
    likelihood = 1 + density(places[:, None] - GRID.reshape(-1, 2), PEAK_SD**2 * np.eye(2)) @ odds.ravel()
    in_image = CENTRE + places @ FRAME.T
    weights = likelihood * density(in_image - MEAN, COVARIANCE) * np.linalg.det(FRAME) * step**2
    return np.average(in_image, axis=0, weights=weights)


MAPS = {
    "peak": bump((2, -1), (2.5, 2.5)),
    "ridge": bump((2, 0), (1.5, 100)),
    "two peaks": bump((3, 2), (2, 2)) + bump((-3, -2), (2, 2)),
    "noise": np.random.default_rng(0).normal(size=(SIDE, SIDE)),
}


@pytest.mark.parametrize("name", MAPS)
def test_the_gaussian_moves_the_landmark_as_the_whole_map_would(name):
    mean, precision = converged(sites_of(MAPS[name]))
    np.testing.assert_allclose(mean, integrated(MAPS[name]), atol=0.02)
    assert np.linalg.eigvalsh(precision).min() > 0


def test_a_ridge_holds_a_landmark_across_it_and_lets_it_slide_along():
    (across, _), (_, along) = FRAME.T @ converged(sites_of(MAPS["ridge"]))[1] @ FRAME
    assert across > 8 * along


def test_of_two_equal_peaks_the_expected_one_wins():
    mean, _ = converged(sites_of(bump((1.5, 0.5)) + bump((-6.5, 5.5))))
    np.testing.assert_allclose(np.linalg.solve(FRAME, mean - CENTRE), (1.5, 0.5), atol=0.3)


def test_a_blank_map_moves_nothing():
    np.testing.assert_allclose(converged(sites_of(np.zeros((SIDE, SIDE))))[0], MEAN, atol=0.02)


def test_the_first_update_is_damped():
    first, final = (converged(sites_of(MAPS["peak"]), rounds)[1] for rounds in (1, 20))
    np.testing.assert_allclose(first, DAMPING * final, rtol=1e-3)
