"""The typical grey patch around each landmark, which is shown to users. It must give away no one image."""

import numpy as np

from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import Pose, placed

MEAN_PATCH_SIZE = 15  # samples along a side
MEAN_PATCH_SIDE = 0.3  # radii
FEWEST_FOR_MEAN_PATCH = 5  # the mean of fewer cases would be a legible piece of their images


class MeanPatches:
    """A trimmed mean: without each sample's highest and lowest value, where one image's letters would be."""

    def __init__(self, landmarks: int) -> None:
        self._counts = np.zeros((landmarks, 1, 1), np.float32)
        self._total = np.zeros((landmarks, MEAN_PATCH_SIZE, MEAN_PATCH_SIZE), np.float32)
        self._highest, self._lowest = np.full_like(self._total, -np.inf), np.full_like(self._total, np.inf)

    def add(self, pyramid: Pyramid, shape: np.ndarray, pose: Pose) -> None:
        seen = placed(shape)
        frame = pose.matrix * MEAN_PATCH_SIDE / MEAN_PATCH_SIZE
        patches = pyramid.sample(shape[seen], frame, self._total.shape[1:])
        patches -= patches.mean(axis=(1, 2), keepdims=True)
        patches /= patches.std(axis=(1, 2), keepdims=True) + np.float32(1e-30)
        self._counts[seen] += 1
        self._total[seen] += patches
        self._highest[seen] = np.maximum(self._highest[seen], patches)
        self._lowest[seen] = np.minimum(self._lowest[seen], patches)

    def means(self) -> np.ndarray:
        """(N, h, w), blank for a landmark that too few cases show."""
        means, enough = np.zeros_like(self._total), self._counts[:, 0, 0] >= FEWEST_FOR_MEAN_PATCH
        trimmed = self._total[enough] - self._highest[enough] - self._lowest[enough]
        means[enough] = trimmed / (self._counts[enough] - 2)
        return means
