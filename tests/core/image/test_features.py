import numpy as np
import pytest
from scipy import ndimage

from napari_patchaam.core.image.features import (
    CHANNELS,
    CONTRAST_FLOOR,
    CONTRAST_RADIUS,
    MARGIN,
    RIDGE_RADIUS,
    RIDGE_WEIGHT,
    oriented_gradients,
)

TILES = ndimage.gaussian_filter(np.random.default_rng(0).random((3, 21, 26), np.float32), (0, 1, 1))


def described(tile, floor):
    y, x = (ndimage.correlate1d(tile, [-1, 0, 1], axis)[1:-1, 1:-1] for axis in (0, 1))
    strength, angle = np.hypot(y, x), np.arctan2(x, y)
    contrast = ndimage.uniform_filter(strength, 2 * CONTRAST_RADIUS + 1, mode="nearest") + floor
    # By the law of sines, a gradient's share of each of the two directions that enclose it.
    away = np.abs(np.angle(np.exp(1j * (angle[..., None] - np.arange(8) * np.pi / 4))))
    shares = np.sin((np.pi / 4 - away).clip(0)) / np.sin(np.pi / 4)
    bright = RIDGE_WEIGHT * (tile - ndimage.uniform_filter(tile, 2 * RIDGE_RADIUS + 1, mode="nearest"))[1:-1, 1:-1]
    channels = np.dstack([strength[..., None] * shares, bright.clip(0), (-bright).clip(0)]) / contrast[..., None]
    return ndimage.correlate(channels, np.outer([1, 2, 1], [1, 2, 1])[..., None] / 16)[1:-1, 1:-1]


def test_features_are_the_roots_of_normalised_blurred_gradients():
    floor = CONTRAST_FLOOR * np.abs(TILES[:, 2:] - TILES[:, :-2])[:, ::5].mean()
    features = oriented_gradients(TILES)
    assert features.shape == (3, 21 - 2 * MARGIN, 26 - 2 * MARGIN, CHANNELS)
    np.testing.assert_allclose(features**2, [described(tile.astype(float), floor) for tile in TILES], atol=2e-3)


@pytest.mark.parametrize(("gain", "offset"), [(4000, -1000), (1e-9, 0), (1e12, 1e12)])
def test_exposure_and_contrast_make_no_difference(gain, offset):
    np.testing.assert_allclose(oriented_gradients(TILES * gain + offset), oriented_gradients(TILES), atol=0.01)


def test_inverting_swaps_opposite_directions_and_bright_with_dark():
    swapped = oriented_gradients(TILES)[..., [4, 5, 6, 7, 0, 1, 2, 3, 9, 8]]
    np.testing.assert_allclose(oriented_gradients(-TILES), swapped, atol=1e-3)


@pytest.mark.parametrize("grey", [0, 0.1, 4095])
def test_a_blank_tile_has_next_to_no_features(grey):
    assert oriented_gradients(np.full_like(TILES, grey)).max() < 0.25 * oriented_gradients(TILES).max()
