import numpy as np

from napari_patchaam.core.matrices import apply, invert


def test_inverses_and_products_are_numpys_for_any_layout():
    random = np.random.default_rng(0)
    matrices, vectors = random.normal(size=(2, 2, 30)).T, random.normal(size=(2, 30)).astype(np.float32).T
    np.testing.assert_allclose(invert(matrices), np.linalg.inv(matrices))
    np.testing.assert_allclose(apply(matrices, vectors), np.matvec(matrices, vectors))
