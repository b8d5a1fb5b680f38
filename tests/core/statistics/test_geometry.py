import numpy as np
import pytest
from scipy.spatial import procrustes
from skimage.draw import polygon2mask

from napari_patchaam.core.shape.masks import filled
from napari_patchaam.core.shape.procrustes import rotation
from napari_patchaam.core.statistics.morphometrics import analyse_shapes


@pytest.mark.parametrize("seed", range(8))
def test_masks_agree_with_scikit_image_even_beyond_the_edge(seed):
    polygon = np.random.default_rng(seed).uniform(-15, 75, (9, 2))
    assert np.array_equal(filled(polygon, (40, 60)), polygon2mask((40, 60), polygon))


def test_shape_analysis_ignores_pose_and_finds_the_one_mode():
    random = np.random.default_rng(0)
    base, mode, weights = random.normal(size=(12, 2)), random.normal(size=(12, 2)), random.normal(0, 0.03, 15)
    shapes = np.array(
        [(base + w * mode) @ rotation(random.uniform(-1, 1)) * (k + 1) + 9 * k for k, w in enumerate(weights)]
    )
    analysis = analyse_shapes(shapes)
    assert analysis.sizes == pytest.approx([np.sqrt(((s - s.mean(axis=0)) ** 2).sum()) for s in shapes])
    assert analysis.shares[0] > 0.99
    assert abs(np.corrcoef(analysis.scores[:, 0], weights)[0, 1]) > 0.999
    squared_distance = ((analysis.coordinates[0] - analysis.coordinates[1]) ** 2).sum()
    assert squared_distance == pytest.approx(procrustes(shapes[0], shapes[1])[2], rel=0.01)
