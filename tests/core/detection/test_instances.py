import numpy as np
import pytest
from toy_cases import SHAPE, draw, draw_pair

from napari_patchaam.core.detection.instances import find_instances
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.metrics import point_errors


def from_left_to_right(fits):
    return sorted(fits, key=lambda fit: fit.points[:, 1].mean())


@pytest.mark.parametrize("seed", range(20, 24))
def test_both_sides_are_fitted_in_the_image_as_given(engine, seed):
    image, shapes = draw_pair(seed)
    fits = from_left_to_right(engine.find_all(Pyramid(image)))
    assert [fit.mirrored for fit in fits] == [False, True]
    for fit, true in zip(fits, shapes, strict=True):
        assert fit.found
        assert point_errors(fit.points, true).mean() < 1.5


def test_a_mirrored_fits_ellipses_are_mirrored_too(engine):
    image, _ = draw(20)
    (plain,) = engine.find_all(Pyramid(image))
    (mirrored,) = engine.find_all(Pyramid(np.fliplr(image)))
    assert mirrored.mirrored
    assert np.corrcoef(plain.covariances[:, 0, 1], mirrored.covariances[:, 0, 1])[0, 1] < -0.8


def test_many_objects_far_smaller_than_usual_are_each_found_once(engine):
    images, shapes = zip(*map(draw, range(20, 29)), strict=True)
    sheet = np.block([list(images[row : row + 3]) for row in (0, 3, 6)])
    instances = find_instances(engine.finder, Pyramid(sheet))
    assert len(instances) == len(shapes)
    for index, shape in enumerate(shapes):
        true = shape + np.multiply(divmod(index, 3), SHAPE)
        assert min(point_errors(each.points, true).mean() for each in instances) < 2


@pytest.mark.parametrize("pixels", [np.zeros(SHAPE), np.random.default_rng(0).random(SHAPE)], ids=["blank", "noise"])
def test_none_is_found_where_there_is_none(engine, pixels):
    assert list(engine.find_all(Pyramid(pixels))) == []
