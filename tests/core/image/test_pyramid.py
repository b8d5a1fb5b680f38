import numpy as np
import pytest
from scipy import ndimage

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.image.pyramid import OVERVIEW_PIXELS, Pyramid
from napari_patchaam.core.limits import MAX_PIXELS
from napari_patchaam.core.shape.procrustes import rotation

PIXELS = np.random.default_rng(0).integers(0, 256, (61, 83)).astype(np.uint8)
TILE = (5, 8)


def places(centres, frames):
    """(2, n, *TILE): where each sample belongs."""
    steps = np.moveaxis(np.indices(TILE), 0, -1) - np.subtract(TILE, 1) / 2
    return np.einsum("nij,yxj->inyx", frames, steps) + centres.T[..., None, None]


@pytest.mark.parametrize(
    "centres",
    [[[30.2, 40.7], [25, 33]], [[0, 0], [60.5, 82.5]], [[-40, 20], [-30, 25]], [[200, 300], [58, 90]]],
    ids=["inside", "corners", "above", "beyond"],
)
@pytest.mark.parametrize("pixels", [PIXELS, PIXELS.astype(">i2"), PIXELS.T[::-1] / 2], ids=["bytes", "swapped", "view"])
def test_fine_tiles_are_bilinear_with_the_edge_repeated(pixels, centres):
    centres, frames = np.array(centres), np.array([rotation(0.5) * 1.2, [[0.7, 0.3], [0, -1]]])
    expected = ndimage.map_coordinates(pixels.astype(float), places(centres, frames), order=1, mode="nearest")
    np.testing.assert_allclose(Pyramid(pixels).sample(centres, frames, TILE), expected, atol=0.01)


@pytest.mark.parametrize("side", [701, int(4.1 * OVERVIEW_PIXELS**0.5)], ids=["small", "huge"])
def test_no_level_shifts_the_image(side):
    ramp = np.add.outer(np.arange(side, dtype=np.uint16) * 3, np.arange(side + 2, dtype=np.uint16))
    pyramid, centres = Pyramid(ramp), np.array([[340.3, 361.9]])
    for spacing in 45, 1, 3, 6, 11, 22:
        frames = rotation(0.3)[None] * spacing
        rows, columns = places(centres, frames)
        np.testing.assert_allclose(pyramid.sample(centres, frames, TILE), 3 * rows + columns, atol=0.02)


def test_coarse_tiles_average_fine_detail_away():
    checks = np.indices((200, 200)).sum(axis=0) % 2
    np.testing.assert_allclose(Pyramid(checks).sample(np.array([[100, 100]]), np.eye(2) * 8, TILE), 0.5, atol=1e-5)


def test_coordinates_are_square_whatever_the_pixels():
    pyramid = Pyramid(Image(PIXELS, (0.3, 0.2)))
    centres, frames = np.array([[45.0, 40.0]]), rotation(1)[None]
    rows, columns = places(centres, frames)
    expected = ndimage.map_coordinates(PIXELS.astype(float), [rows / 1.5, columns], order=1)
    np.testing.assert_allclose(pyramid.sample(centres, frames, TILE), expected, atol=0.01)
    np.testing.assert_allclose(pyramid.extent, (61 * 1.5, 83))


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.zeros((4, 4, 3)), "2D"),
        (np.zeros((1, 9)), "2D"),
        (np.zeros((4, 4), complex), "real"),
        (np.full((4, 4), np.inf), "infinite"),
        (np.broadcast_to(np.uint8(0), (2, MAX_PIXELS // 2 + 1)), "limit"),
    ],
)
def test_what_is_no_image_is_refused(pixels, cause):
    with pytest.raises(InputError, match=cause):
        Pyramid(pixels)


def test_reflected_points_show_the_same_in_the_mirrored_image():
    pyramid = Pyramid(Image(np.random.default_rng(0).random((40, 60)), (0.2, 0.3)))
    points, frame = np.array([[10.3, 20.6], [30.0, 71.2]]), np.eye(2)
    there = pyramid.mirrored().sample(pyramid.reflection(points), frame, (5, 5))
    np.testing.assert_allclose(there[..., ::-1], pyramid.sample(points, frame, (5, 5)), atol=1e-4)
