"""A column of like blocks, of which the template has only some, so that the image alone cannot say which."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_patchaam as pa
from napari_patchaam.core.shape.metrics import point_errors

PARTS, STEP = 7, 24
BLOCK = np.array([[-7, -14], [-7, 14], [7, 14], [7, -14]])
NAMES = np.array([f"{part}_{corner}" for part in range(PARTS) for corner in range(4)]).reshape(PARTS, 4).tolist()
TEMPLATE = pa.Template(
    landmarks=[name for part in NAMES for name in part],
    contours=[pa.Contour(name=f"block_{n}", landmarks=part, closed=True) for n, part in enumerate(NAMES)],
)
DOWN = np.array([STEP, 0])


def draw(seed, lower=0):
    random = np.random.default_rng(seed)
    pixels = random.normal(0, 0.05, (360, 160))
    centres = np.array([10 + lower, 80]) + random.integers(-3, 4, 2) + np.arange(14)[:, None] * DOWN
    for row, column in centres:
        pixels[row - 7 : row + 8, column - 14 : column + 15] += 1
    return gaussian_filter(pixels, 1), (centres[4 : 4 + PARTS, None] + BLOCK).reshape(-1, 2).astype(float)


IMAGE, TRUE = draw(9)


@pytest.fixture(scope="module")
def model():
    return pa.build_model(*zip(*map(draw, range(4)), strict=True), TEMPLATE)


def test_the_numbering_is_that_of_the_usual_place(model):
    assert point_errors(model.fit(IMAGE).points, TRUE).max() < 3


def test_halfway_between_two_numberings_both_are_offered_and_the_landmarks_are_doubtful(model):
    image, true = draw(9, lower=STEP // 2 + 2)  # This seed's own offset is -2.
    fit, usual = model.fit(image), model.fit(IMAGE)
    assert 1 <= len(fit.alternatives) <= 3
    for numbering in true, true - DOWN:
        assert min(point_errors(each.points, numbering).max() for each in (fit, *fit.alternatives)) < 3
    assert (fit.point_doubts > 1).all()
    assert fit.doubt > usual.doubt
    assert (fit.covariances[:, 0, 0] > 2 * usual.covariances[:, 0, 0]).all()


@pytest.mark.parametrize("pinned", [[13], [0, 27]], ids=["one", "both ends"])
def test_a_pin_carries_its_whole_row(model, pinned):
    meant = TRUE + DOWN
    fit = model.fit(IMAGE, TRUE, {index: meant[index] for index in pinned})
    assert point_errors(fit.points, meant).max() < 3
    for other in fit.alternatives:
        np.testing.assert_array_equal(other.points[pinned], meant[pinned])


def test_a_refit_keeps_the_numbering_that_it_is_given(model):
    meant = TRUE + DOWN
    assert point_errors(model.fit(IMAGE, meant, {0: meant[0] + 1}).points, meant).max() < 3
