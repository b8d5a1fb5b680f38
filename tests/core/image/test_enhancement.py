import numpy as np
import pytest

from napari_patchaam.core.image import enhancement


def test_faint_bars_stand_out_on_bright_and_dark_ground(monkeypatch):
    bars = np.arange(400)[:, None] // 5 % 2
    pixels = (np.where(np.arange(600) < 300, 300, 3800) + 40 * bars).astype(np.uint16)
    levels = enhancement.enhanced(pixels, 0, 4095)
    for column in 100, 500:
        assert levels[205, column] - levels[200, column].astype(int) > 5 * 40 * 255 / 4095
    assert levels[:, 100].mean() < levels[:, 500].mean()

    monkeypatch.setattr(enhancement, "_STRIP_PIXELS", 600 * 37)
    assert np.abs(enhancement.enhanced(pixels, 0, 4095) - levels.astype(int)).max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2)])
def test_a_flat_image_of_any_shape_stays_flat(shape):
    levels = enhancement.enhanced(np.full(shape, -7.5, np.float32), -8, -7)
    assert levels.shape == shape and np.ptp(levels) <= 1
