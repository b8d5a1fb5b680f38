"""The typical grey patch around each landmark, which is shown to users. It must give away no one image."""

import numpy as np

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import Pose, placed

PORTRAIT = 15
PORTRAIT_SIDE = 0.3
"""Samples along the side of a patch, and that side in radii."""
FEWEST_FOR_PORTRAITS = 5


class Portraits:
    """A mean without each sample's highest and lowest value, which is where the letters in one image would be."""

    def __init__(self, landmarks: int) -> None:
        self._counts = np.zeros((landmarks, 1, 1), np.float32)
        self._total = np.zeros((landmarks, PORTRAIT, PORTRAIT), np.float32)
        self._highest, self._lowest = np.full_like(self._total, -np.inf), np.full_like(self._total, np.inf)

    def add(self, pyramid: Pyramid, shape: np.ndarray, pose: Pose) -> None:
        seen = placed(shape)
        patches = pyramid.sample(shape[seen], pose.matrix * PORTRAIT_SIDE / PORTRAIT, (PORTRAIT, PORTRAIT))
        patches -= patches.mean(axis=(1, 2), keepdims=True)
        patches /= patches.std(axis=(1, 2), keepdims=True) + np.float32(1e-30)
        self._counts[seen] += 1
        self._total[seen] += patches
        self._highest[seen] = np.maximum(self._highest[seen], patches)
        self._lowest[seen] = np.minimum(self._lowest[seen], patches)

    def means(self) -> np.ndarray:
        """(N, h, w), blank for a landmark that too few cases show."""
        means, enough = np.zeros_like(self._total), self._counts[:, 0, 0] >= FEWEST_FOR_PORTRAITS
        means[enough] = (self._total[enough] - self._highest[enough] - self._lowest[enough]) / (
            self._counts[enough] - 2
        )
        return means
