"""Finding the object: one coarse filter for all of it, tried at every position, and many sizes and tilts."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from .alignment import MIRROR, Pose, rotation
from .features import MARGIN, oriented_gradients
from .filters import Examples
from .pyramid import Pyramid

SEARCH_SPACING = 1 / 7
SEARCH_PATCH = 28
SIZE_STEP = 0.16
TILT_STEP = np.radians(15)
LARGEST_MAP = 320
"""Samples along the image's longer side, which sets the smallest object that can be found."""
LEAST_SPREAD = np.array([0.04, 0.04, 0.08, 0.06])
"""How much framing is taken to vary, however alike the training images are."""
HABIT = 0.1


@dataclass(frozen=True, eq=False)
class Locator:
    filter: np.ndarray
    """(P, P, C)"""
    framings: np.ndarray
    """(cases, 4): see `framing`."""

    def nearby(self, pyramid: Pyramid, count: int) -> list[Pose]:
        """The likeliest poses with about the size and tilt that training saw, and the likeliest mirrored one."""
        sizes, tilts = self._sizes(pyramid, -4, 2), self._tilts()
        return self._best(pyramid, sizes, tilts, False, count) + self._best(pyramid, sizes, tilts, True, 1)

    def anywhere(self, pyramid: Pyramid, count: int) -> list[Pose]:
        """The likeliest poses of any size, and of any tilt. Much slower than `nearby`."""
        turns = self._tilts()[0] + np.arange(0, 2 * np.pi - 1e-6, TILT_STEP)
        return [
            pose
            for sizes, tilts in ((self._sizes(pyramid, -30, 30), self._tilts()), (self._sizes(pyramid, -3, 2), turns))
            for mirrored in (False, True)
            for pose in self._best(pyramid, sizes, tilts, mirrored, count)
        ]

    def familiarity(self, pyramid: Pyramid, pose: Pose) -> float:
        """Near 1 where the object sits in the image as it did in training, falling to 0 elsewhere."""
        spread = np.hypot(self.framings.std(axis=0), LEAST_SPREAD)
        return float(np.exp(-np.square((framing(pyramid, pose) - self.framings.mean(axis=0)) / spread).sum() / 8))

    def _sizes(self, pyramid: Pyramid, low: int, high: int) -> np.ndarray:
        usual = np.exp(self.framings[:, 2].mean()) * np.sqrt(pyramid.extent.prod())
        sizes = usual * np.exp(SIZE_STEP * np.arange(low, high + 1))
        smallest = pyramid.extent.max() / LARGEST_MAP / SEARCH_SPACING
        return np.unique(np.clip(sizes, smallest, max(smallest, usual, 0.6 * pyramid.extent.max())))

    def _tilts(self) -> np.ndarray:
        steps = min(1 + int(2 * self.framings[:, 3].std() / TILT_STEP), 11)
        return self.framings[:, 3].mean() + TILT_STEP * np.arange(-steps, steps + 1)

    def _best(self, pyramid: Pyramid, sizes: np.ndarray, tilts: np.ndarray, mirrored: bool, count: int) -> list[Pose]:
        turns = np.array([(MIRROR if mirrored else np.eye(2)) @ rotation(tilt) for tilt in tilts])
        peaks = [peak for size in sizes for peak in self._peaks(pyramid, turns * size, count)]
        peaks.sort(key=lambda peak: -peak[0] - HABIT * self.familiarity(pyramid, peak[1]))
        chosen: list[Pose] = []
        for _, pose in peaks:
            if len(chosen) < count and all(_differ(pose, other) for other in chosen):
                chosen.append(pose)
        return chosen

    def _peaks(self, pyramid: Pyramid, matrices: np.ndarray, count: int) -> list[tuple[float, Pose]]:
        """The strongest responses under (n, 2, 2) pose matrices of one size."""
        frames, size = matrices * SEARCH_SPACING, len(self.filter)
        span = (np.abs(np.linalg.inv(frames)) @ pyramid.extent).max(axis=0)
        # The filter's outer quarter may hang over the edge of the map.
        rows, columns = (fft.next_fast_len(int(max(side + size / 2, size + 2)), real=True) for side in span)
        centre = (pyramid.extent - 1) / 2
        tiles = pyramid.sample(np.tile(centre, (len(frames), 1)), frames, (rows + 2 * MARGIN, columns + 2 * MARGIN))
        spectra = fft.rfft2(oriented_gradients(tiles), axes=(1, 2))
        product = np.einsum("nyxc,yxc->nyx", spectra, fft.rfft2(self.filter, (rows, columns), axes=(0, 1)).conj())
        response = fft.irfft2(product, (rows, columns))[:, : rows - size + 1, : columns - size + 1]
        summits = np.flatnonzero(response == ndimage.maximum_filter(response, 3, mode="nearest"))
        summits = summits[np.argsort(-response.flat[summits])[:count]]
        middle = (np.array(response.shape[1:]) - 1) / 2
        return [
            (float(response[n, row, column]), Pose(matrices[n], centre + frames[n] @ ([row, column] - middle)))
            for n, row, column in zip(*np.unravel_index(summits, response.shape), strict=True)
        ]


def framing(pyramid: Pyramid, pose: Pose) -> np.ndarray:
    """The object's centre as a share of each side of the image, the log of its relative size, and its tilt."""
    return np.array([*pose.offset / pyramid.extent, np.log(pose.scale / np.sqrt(pyramid.extent.prod())), pose.angle])


def whole_object(pyramid: Pyramid, pose: Pose) -> Examples:
    tile = pyramid.sample(pose.offset[None], pose.matrix * SEARCH_SPACING, (SEARCH_PATCH + 2 * MARGIN,) * 2)
    return Examples.of(oriented_gradients(tile), np.ones(1, bool))


def _differ(first: Pose, second: Pose) -> bool:
    apart = np.square(first.offset - second.offset).sum() + np.square(first.matrix - second.matrix).sum() / 2
    return apart > (0.22 * first.scale) ** 2
