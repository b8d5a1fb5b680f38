"""An image at every resolution, from which tiles of any size, tilt and spacing are sampled."""

import math
from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_patchaam.core.compiled import kernel
from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_PIXELS

from .image import Image
from .occlusion import find_occlusions

OVERVIEW_PIXELS = 1_500_000  # levels down to this size are made straight from the image, so none is made in vain
MOST_ROWS_AVERAGED = 4
OCCLUSION_PIXELS = 10_000  # occlusions are large, so a level of about this size shows them
LEAST_OVERSAMPLING = 1.25  # a level somewhat finer than the samples: blur costs more accuracy than slight aliasing
BLUR_RADIUS, RAMP_LENGTH = 2.5, 3.0  # in standard deviations: where a Gaussian is cut off, and a ramp like its edge
PROBES = 5  # along each side of a tile, to see whether an occlusion is near
BAND_ROWS = 32  # a band stays in the processor's cache


class Pyramid:
    """Its coordinates are square: a pixel's (row, column) times `aspect`. Levels are made when first needed."""

    def __init__(self, image: Image | np.ndarray) -> None:
        image = image if isinstance(image, Image) else Image(np.asarray(image))
        pixels, pixel = image.pixels, image.calibration.pixel
        _check(pixels)
        self.aspect = np.divide(pixel, min(pixel))
        self.shape = pixels.shape
        self.extent = self.aspect * pixels.shape
        self._levels = {0: pixels}
        self._top = int(np.log2(min(pixels.shape)))
        self._occlusion_level = int(np.clip(np.log2(pixels.size / OCCLUSION_PIXELS) / 2, 0, self._top))
        self._overview = max(0, int(np.ceil(np.log2(pixels.size / OVERVIEW_PIXELS) / 2)))

    def sample(self, centres: np.ndarray, frames: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """(n, *shape) grey tiles around (n, 2) `centres`; the image's edge is repeated beyond it.

        The columns of each (2, 2) frame are the steps from one row, and from one column, of the tile to the next.
        """
        frames = frames / self.aspect[:, None] * np.ones((len(centres), 1, 1))
        spacing = math.sqrt(np.vdot(frames, frames) / (2 * len(frames)))
        level = int(min(math.log2(max(1, spacing / LEAST_OVERSAMPLING)), self._top))
        pixels, frames = self._level(level), frames / 2**level
        centres = (centres / self.aspect + 0.5) / 2**level - 0.5
        if not level:
            # Only the part in reach is converted, so a small object in a huge image stays cheap.
            reach = np.abs(frames) @ shape / 2 + 1
            last = np.subtract(pixels.shape, 1)
            low = np.clip((centres - reach).min(axis=0), 0, last).astype(int)
            high = np.clip((centres + reach).max(axis=0), 0, last).astype(int) + 1
            pixels = pixels[low[0] : high[0], low[1] : high[1]].astype(np.float32, order="C")
            centres = centres - low
        tiles = np.empty((len(centres), *shape), np.float32)
        _interpolate(pixels, np.ascontiguousarray(centres, np.float32), np.ascontiguousarray(frames, np.float32), tiles)
        return tiles

    def mirrored(self) -> Pyramid:
        return Pyramid(Image(self._levels[0][:, ::-1], (self.aspect[0], self.aspect[1])))

    def reflection(self, points: np.ndarray) -> np.ndarray:
        """Points of this image in the `mirrored` one, or the reverse."""
        return points * [1, -1] + [0, self.extent[1] - self.aspect[1]]

    def occluded_share(
        self, centres: np.ndarray, frames: np.ndarray, shape: tuple[int, int], blur: float = 0
    ) -> np.ndarray | None:
        """For each sample of such tiles, the occluded share of a Gaussian of s.d. `blur`; None if all are 0."""
        if self._occlusions is None:
            return None
        rim, factor = round(BLUR_RADIUS * blur), 2**self._occlusion_level
        rows, columns = shape[0] + 2 * rim, shape[1] + 2 * rim
        centres = (centres + self.aspect / 2) / factor - self.aspect / 2
        frames = np.broadcast_to(frames, (len(centres), 2, 2)) / factor
        # Probing spares the many tiles that are far from any occlusion.
        probes = self._occlusions.sample(centres, frames * max(rows, columns) / (PROBES - 1), (PROBES, PROBES))
        near = probes.any(axis=(1, 2))
        if not near.any():
            return None
        tiles = self._occlusions.sample(centres[near], frames[near], (rows, columns))
        blurred = ndimage.gaussian_filter(tiles, blur, radius=rim, axes=(1, 2))
        share = np.zeros((len(centres), *shape), np.float32)
        share[near] = blurred[:, rim : rows - rim, rim : columns - rim]
        return share

    def outside_share(
        self, centres: np.ndarray, frames: np.ndarray, shape: tuple[int, int], blur: float = 0
    ) -> np.ndarray | None:
        """The same for what lies beyond the image's edge."""
        share = np.zeros((len(centres), *shape), np.float32)
        middles = centres - (self.extent - self.aspect) / 2
        ramp = max(RAMP_LENGTH * blur, 1e-3)
        _fade_outside(middles, np.ascontiguousarray(frames, float), self.extent / 2, ramp, share)
        return share if share.any() else None

    @cached_property
    def _occlusions(self) -> Pyramid | None:
        mask = find_occlusions(self._level(self._occlusion_level))
        return Pyramid(Image(mask.astype(np.float32), (self.aspect[0], self.aspect[1]))) if mask.any() else None

    def _level(self, level: int) -> np.ndarray:
        if level not in self._levels:
            source = level - 1 if level > self._overview else 0
            self._levels[level] = _shrink(self._level(source), 2 ** (level - source))
        return self._levels[level]


def _check(pixels: np.ndarray) -> None:
    if pixels.ndim != 2 or min(pixels.shape) < 2 or pixels.dtype.kind not in "buif":
        raise InputError(f"an image must be a 2D array of real numbers, not {pixels.shape} of {pixels.dtype}")
    if pixels.size > MAX_PIXELS:
        raise InputError(f"the image has {pixels.size:,} pixels; the limit is {MAX_PIXELS:,}")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("the image has NaN or infinite pixels")


def _shrink(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Block means. Of a tall block only the middle rows are read, so that a huge image costs little more."""
    rows, taken = len(pixels) // factor, min(factor, MOST_ROWS_AVERAGED)
    first = (factor - taken) // 2
    blocks = pixels[: rows * factor].reshape(rows, factor, -1)[:, first : first + taken]
    shrunk = np.zeros((rows, pixels.shape[1] // factor), np.float32)
    for top in range(0, rows, BAND_ROWS):
        band = slice(top, top + BAND_ROWS)
        _average_blocks(blocks[band].astype(np.float32, order="C"), factor, shrunk[band])
    return shrunk


@kernel
def _fade_outside(centres: np.ndarray, frames: np.ndarray, half: np.ndarray, ramp: float, out: np.ndarray) -> None:
    """`centres` are from the middle of the image. A straight `ramp`, so many samples long, stands in for the blur."""
    count, rows, columns = out.shape
    for n in range(count):
        down_y, across_y, down_x, across_x = frames[n, 0, 0], frames[n, 0, 1], frames[n, 1, 0], frames[n, 1, 1]
        room_y, room_x = half[0] - abs(centres[n, 0]), half[1] - abs(centres[n, 1])
        reach = (max(rows, columns) + ramp) / 2
        if room_y > reach * (abs(down_y) + abs(across_y)) and room_x > reach * (abs(down_x) + abs(across_x)):
            continue
        steep_y, steep_x = 1 / (ramp * np.hypot(down_y, across_y)), 1 / (ramp * np.hypot(down_x, across_x))
        for row in range(rows):
            down = row - (rows - 1) / 2
            for column in range(columns):
                across = column - (columns - 1) / 2
                y = (half[0] - abs(centres[n, 0] + down * down_y + across * across_y)) * steep_y
                x = (half[1] - abs(centres[n, 1] + down * down_x + across * across_x)) * steep_x
                out[n, row, column] = 1 - min(max(y + 0.5, 0), 1) * min(max(x + 0.5, 0), 1)


@kernel
def _average_blocks(blocks: np.ndarray, factor: int, out: np.ndarray) -> None:
    share = np.float32(1 / (factor * blocks.shape[1]))
    for row in range(len(blocks)):
        total = blocks[row, 0]
        for other in range(1, blocks.shape[1]):
            for column in range(len(total)):
                total[column] += blocks[row, other, column]
        for step in range(factor):
            for column in range(out.shape[1]):
                out[row, column] += share * total[np.uint64(column * factor + step)]


@kernel
def _interpolate(pixels: np.ndarray, centres: np.ndarray, frames: np.ndarray, out: np.ndarray) -> None:
    # Finding the pixels vectorises and reading them does not, so each has a loop of its own.
    (height, width), (count, rows, columns) = pixels.shape, out.shape
    scratch, corners = np.empty((4, rows * columns), np.float32), np.empty(rows * columns, np.uint32)
    down, across, lower_share, right_share = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(rows):
        for column in range(columns):
            at = np.uint64(row * columns + column)
            down[at], across[at] = row - (rows - 1) / 2, column - (columns - 1) / 2
    zero, last_y, last_x = np.float32(0), np.float32(height - 1), np.float32(width - 1)
    last_top, last_left = np.float32(max(height - 2, 0)), np.float32(max(width - 2, 0))
    flat, right, below = pixels.reshape(-1), np.uint64(width > 1), np.uint64(width * (height > 1))
    last_corner = len(flat) - 1 - np.int64(below + right)  # A NaN place must not read beyond the image.
    for n in range(count):
        down_y, across_y, down_x, across_x = frames[n, 0, 0], frames[n, 0, 1], frames[n, 1, 0], frames[n, 1, 1]
        centre_y, centre_x, tile = centres[n, 0], centres[n, 1], out[n].reshape(-1)
        for k in range(len(tile)):
            y = min(max(centre_y + down[k] * down_y + across[k] * across_y, zero), last_y)
            x = min(max(centre_x + down[k] * down_x + across[k] * across_x, zero), last_x)
            top, left = min(np.floor(y), last_top), min(np.floor(x), last_left)
            lower_share[k], right_share[k], corners[k] = y - top, x - left, np.int32(top) * width + np.int32(left)
        for k in range(len(tile)):
            at = np.uint64(min(corners[k], last_corner))
            upper = flat[at] + right_share[k] * (flat[at + right] - flat[at])
            lower = flat[at + below] + right_share[k] * (flat[at + below + right] - flat[at + below])
            tile[k] = upper + lower_share[k] * (lower - upper)
