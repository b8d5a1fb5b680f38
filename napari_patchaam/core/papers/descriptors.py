"""What the papers' methods see of grey tiles: grey values, SSC, or the default preset's oriented gradients."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.image.features import MARGIN, ROUNDING, oriented_gradients
from napari_patchaam.core.image.pyramid import Pyramid

_COARSEST = 1 / 12  # radii between samples: a patch then reaches well beyond the start's error
_SSC_SD = 0.8  # samples: the window under which SSC compares neighbours
_CONTRAST_FLOOR = 0.1  # contrast below this share of the tiles' mean is not amplified to full strength


def spacings(resolutions: int) -> np.ndarray:
    """The distance between samples at each resolution, in radii."""
    return _COARSEST / 2 ** np.arange(resolutions)


def grey_values(tiles: np.ndarray) -> np.ndarray:
    """(n, h, w, 1) tiles, each without its own brightness and contrast."""
    centred = tiles - tiles.mean(axis=(1, 2), keepdims=True)
    contrast = np.sqrt(np.square(centred).mean(axis=(1, 2), keepdims=True))
    return (centred / (contrast + _CONTRAST_FLOOR * contrast.mean() + _rounding(tiles)))[..., None]


def self_similarity(tiles: np.ndarray) -> np.ndarray:
    """Heinrich's SSC, (n, h - 4, w - 4, 6): how alike the patches about each pair of a sample's four neighbours are."""
    neighbours = tiles[:, :-2, 1:-1], tiles[:, 2:, 1:-1], tiles[:, 1:-1, :-2], tiles[:, 1:-1, 2:]
    squares = np.stack([np.square(first - second) for first, second in combinations(neighbours, 2)])
    distances = _blur(squares.shape[2]) @ np.tensordot(squares, _blur(squares.shape[3]), (3, 1))
    distances -= distances.min(axis=0)
    noise = distances.mean(axis=0)
    noise = noise + _CONTRAST_FLOOR * noise.mean() + _rounding(tiles) ** 2
    return np.moveaxis(np.exp(-distances / noise), 0, -1)


class Descriptor(NamedTuple):
    describe: Callable[[np.ndarray], np.ndarray]
    margin: int
    """Samples that a tile loses on each side."""

    def patches(self, pyramid: Pyramid, points: np.ndarray, frame: np.ndarray, size: int) -> np.ndarray:
        """Wilms's φ: (N, size, size, C) about `points`, along the axes of `frame`."""
        return self.describe(pyramid.sample(points, frame, (size + 2 * self.margin,) * 2))


DESCRIPTORS = {
    "gray": Descriptor(grey_values, 0),
    "ssc": Descriptor(self_similarity, 2),
    "gradients": Descriptor(oriented_gradients, MARGIN),
}


def inner(patches: np.ndarray) -> np.ndarray:
    """(n, P): patches (n, h, w, C) without their outermost samples, which serve `slopes` alone."""
    return patches[:, 1:-1, 1:-1].reshape(len(patches), -1)


def slopes(patches: np.ndarray) -> np.ndarray:
    """(n, 2, P): how `inner(patches)` changes with a step of one sample along each axis."""
    down, across = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1], patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    return np.stack([down, across], axis=1).reshape(len(patches), 2, -1) / 2


@cache
def _blur(length: int) -> np.ndarray:
    """(length - 2, length) a three-tap Gaussian as a matrix, which on small tiles is far quicker than a filter."""
    taps = np.exp(-0.5 * (np.arange(-1, 2) / _SSC_SD) ** 2)
    return (np.tensordot(taps / taps.sum(), [np.eye(length - 2, length, k) for k in range(3)], 1)).astype(np.float32)


def _rounding(tiles: np.ndarray) -> float:
    """A floor that keeps rounding error in a flat image from passing for structure."""
    return ROUNDING * float(np.abs(tiles[:, 0, 0]).max()) + 1e-18
