import numpy as np
import pytest
from scipy import ndimage

from napari_patchaam.core.alignment import rotation
from napari_patchaam.core.blanks import Blanks
from napari_patchaam.core.pyramid import Pyramid


def texture():
    return np.random.default_rng(0).uniform(50, 200, (400, 600))


@pytest.mark.parametrize("grey", [0, 120, 255])
def test_a_flat_rectangle_is_a_blank_and_a_flat_disc_is_not(grey):
    pixels = texture()
    pixels[40:160, 300:500] = grey
    rows, columns = np.indices(pixels.shape)
    pixels[np.hypot(rows - 300, columns - 120) < 70] = grey
    np.testing.assert_allclose(Pyramid(pixels).blanks.corners, [[[40, 300], [160, 500]]], atol=4)


def test_a_blank_at_the_edge_goes_on_beyond_it():
    pixels = texture()
    pixels[:100, 450:] = 0
    cover = Pyramid(pixels).blanks.cover(np.array([[-50.0, 700], [-50, 300]]), np.stack([np.eye(2)] * 2), (1, 1), 3)
    np.testing.assert_allclose(cover.ravel(), [1, 0], atol=1e-3)


def test_a_rectangle_in_a_drawing_is_not_a_blank():
    pixels = np.zeros((400, 600))
    pixels[40:160, 300:500] = 1
    assert not Pyramid(pixels).blanks


def test_cover_is_the_blurred_mask_at_each_sample():
    mask, centre, frame = np.zeros((200, 200)), np.array([75.0, 110.0]), 3 * rotation(0.5)
    mask[60:120, 40:100] = 1
    places = centre[:, None] + frame @ (np.indices((8, 12)).reshape(2, -1) - [[3.5], [5.5]])
    expected = ndimage.map_coordinates(ndimage.gaussian_filter(mask, 6), places).reshape(1, 8, 12)
    cover = Blanks(np.array([[[59.5, 39.5], [119.5, 99.5]]])).cover(centre[None], frame[None], (8, 12), 2)
    np.testing.assert_allclose(cover, expected, atol=0.01)
