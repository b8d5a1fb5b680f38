import numpy as np
import pytest
from scipy import ndimage

from napari_patchaam.core.image.features import NEUTRAL, describe, describe_within
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import rotation

MIDDLE, UPRIGHT = np.array([[199.5, 299.5]]), np.eye(2)[None]


def texture():
    return np.random.default_rng(0).uniform(50, 200, (400, 600))


def assert_occluded(pixels, expected):
    """All that is expected, and a narrow rim at most."""
    found = Pyramid(pixels).occluded_share(MIDDLE, UPRIGHT, pixels.shape)[0] > 0.1
    assert found[expected].all()
    assert not found[ndimage.maximum_filter(expected, 15) == 0].any()


@pytest.mark.parametrize("grey", [0, 120, 255])
@pytest.mark.parametrize("shift", range(4))
def test_a_flat_rectangle_is_an_occlusion_and_a_flat_disc_is_not(grey, shift):
    pixels, box = texture(), np.zeros((400, 600), bool)
    box[40 + shift : 160 + shift, 300 - shift : 500 - shift] = True
    rows, columns = np.indices(pixels.shape)
    pixels[box | (np.hypot(rows - 300, columns - 120) < 70)] = grey
    assert_occluded(pixels, box)


def test_rectangles_that_touch_are_occlusions_too():
    boxes = np.zeros((400, 600), bool)
    boxes[:90, :130] = boxes[70:250, 110:330] = True
    assert_occluded(texture() * ~boxes, boxes)


def test_an_occlusion_at_the_edge_goes_on_beyond_it():
    pixels = texture()
    pixels[:100, 450:] = 0
    share = Pyramid(pixels).occluded_share(np.array([[-50.0, 700], [-50, 300]]), np.eye(2), (1, 1), 3)
    np.testing.assert_allclose(share.ravel(), [1, 0], atol=1e-3)


def test_a_rectangle_in_a_drawing_is_not_an_occlusion():
    pixels = np.zeros((400, 600))
    pixels[40:160, 300:500] = 1
    assert Pyramid(pixels).occluded_share(MIDDLE, UPRIGHT, pixels.shape) is None


@pytest.mark.parametrize("spacing", [(1, 1), (1, 1.5)])
def test_the_shares_are_the_blurred_masks_at_each_sample(spacing):
    pixels, occluded = texture(), np.zeros((400, 600))
    pixels[60:160, 40:200], occluded[56:164, 36:204] = 0, 1
    pyramid, centre, frame = (
        Pyramid(Image(pixels, spacing)),
        np.array([[45.0, 190.0]]) * spacing,
        9 * rotation(0.5)[None],
    )
    places = (centre.T + frame[0] @ (np.indices((12, 16)).reshape(2, -1) - [[5.5], [7.5]])) / np.transpose([spacing])
    for share, mask, beyond in (pyramid.occluded_share, occluded, 0), (pyramid.outside_share, 0 * occluded, 1):
        blurred = ndimage.gaussian_filter(np.pad(mask, 200, constant_values=beyond), np.divide(18, spacing))
        expected = ndimage.map_coordinates(blurred, places + 200).reshape(1, 12, 16)
        np.testing.assert_allclose(share(centre, frame, (12, 16), 2), expected, atol=0.08)


def test_features_beside_an_occlusion_are_not_dimmed_by_its_edge():
    faint = 120 + ndimage.gaussian_filter(texture(), 3) / 10
    covered = faint.copy()
    covered[100:300, 320:560] = 0
    whole, partial = (describe(Pyramid(pixels), MIDDLE, 4 * UPRIGHT, (20, 20))[0] for pixels in (faint, covered))
    assert (partial[:, 15:] == np.float32(NEUTRAL)).all()
    assert partial[:, :13].mean() == pytest.approx(whole[:, :13].mean(), rel=0.1)


def test_features_beyond_the_image_are_neutral():
    features = describe_within(Pyramid(texture()), np.array([[399.5, 300]]), 2 * UPRIGHT, (10, 10))[0]
    assert (features == np.float32(NEUTRAL)).all(axis=(1, 2)).tolist() == [False] * 5 + [True] * 5
