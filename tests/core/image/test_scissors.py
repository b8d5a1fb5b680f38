import numpy as np
import pytest

from napari_patchaam.core.image.scissors import clung

ANGLES = np.linspace(0, 3, 38)
DIRECTIONS = np.column_stack([np.sin(ANGLES), np.cos(ANGLES)])
HAND = 150 + (100 + 5 * np.sin(4 * ANGLES))[:, None] * DIRECTIONS


@pytest.mark.parametrize("zoom", [(1.0, 1.0), (2.0, 0.5)])
@pytest.mark.parametrize("contrast", [40, -40])
def test_a_shaky_trace_clings_to_a_noisy_edge(zoom, contrast):
    rows, columns = np.ogrid[: 300 / zoom[0], : 300 / zoom[1]]
    disc = np.hypot(rows * zoom[0] - 150, columns * zoom[1] - 150) < 100
    pixels = np.random.default_rng(0).normal(120 + contrast * disc, 10).astype(np.uint8)
    line = clung(pixels, 255, HAND / zoom, np.array(zoom)) * zoom
    assert np.abs(np.linalg.norm(line - 150, axis=1) - 100).mean() < 1  # the hand: 3.1


def test_with_no_edge_in_reach_the_line_is_the_hands():
    np.testing.assert_allclose(clung(np.full((200, 200), 9, np.uint16), 1, HAND, np.ones(2)), HAND)
