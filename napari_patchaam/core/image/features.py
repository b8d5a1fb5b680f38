"""Oriented gradients: what a tile looks like, whatever its exposure and contrast."""

import numpy as np

from napari_patchaam.core.compiled import inlined, kernel

from .occlusion import inpaint
from .pyramid import Pyramid

CHANNELS = 10
NEUTRAL = 0.22  # about the mean of a channel over real images
MOST_OCCLUDED = 0.1  # a sample of which a larger share is occluded is not used
MARGIN = 2  # samples that a grey tile loses on each side: one to the gradient, one to the blur
CONTRAST_RADIUS = 4  # half the side of the box over which contrast is measured
CONTRAST_FLOOR = 0.5  # gradients below this share of the tiles' mean are not amplified to full strength
ROUNDING = 1e-5  # of a grey value: rounding error in a flat image, which must not pass for structure
RIDGE_RADIUS = 2  # half the side of the box against which a sample counts as bright or dark
RIDGE_WEIGHT = 1.4  # how much that counts beside a gradient


def describe(pyramid: Pyramid, centres: np.ndarray, frames: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(n, *shape, 10) features around `centres`, with (n, 2, 2) `frames`. Occluded ones are `NEUTRAL`."""
    grey_shape = (shape[0] + 2 * MARGIN, shape[1] + 2 * MARGIN)
    tiles = pyramid.sample(centres, frames, grey_shape)
    share = pyramid.occluded_share(centres, frames, grey_shape)
    if share is None:
        return oriented_gradients(tiles)
    occluded = share > MOST_OCCLUDED
    for index in np.flatnonzero(occluded.any(axis=(1, 2))):
        inpaint(tiles[index], occluded[index])
    features = oriented_gradients(tiles)
    _neutralise(features, occluded[:, MARGIN:-MARGIN, MARGIN:-MARGIN])
    return features


def describe_within(pyramid: Pyramid, centres: np.ndarray, frames: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The same, where those beyond the image's edge are `NEUTRAL` too."""
    features = describe(pyramid, centres, frames, shape)
    if (outside := pyramid.outside_share(centres, frames, shape)) is not None:
        _neutralise(features, outside > MOST_OCCLUDED)
    return features


def _neutralise(features: np.ndarray, occluded: np.ndarray) -> None:
    features.reshape(-1, CHANNELS)[np.flatnonzero(occluded)] = NEUTRAL


def oriented_gradients(tiles: np.ndarray) -> np.ndarray:
    """(n, h, w) grey tiles to (n, h - 4, w - 4, 10).

    Eight channels hold the gradient's strength in eight signed directions. The last two hold how much brighter, and
    how much darker, a sample is than its surroundings: the middle of a thin line has no gradient.
    """
    count, rows, columns = tiles.shape
    out = np.empty((count, rows - 2 * MARGIN, columns - 2 * MARGIN, CHANNELS), np.float32)
    typical = np.abs(tiles[:, 2::5] - tiles[:, :-2:5]).mean()  # every fifth row is enough
    floor = CONTRAST_FLOOR * typical + ROUNDING * np.abs(tiles[:, 0, 0]).max()
    _describe(tiles, np.float32(1 / floor if floor else 0), out)
    return out


@kernel
def _describe(tiles: np.ndarray, gain: np.float32, out: np.ndarray) -> None:
    # Tiles are handled as flat runs of samples, which vectorise well; what wraps around a row's end is dropped.
    rows, width = tiles.shape[1:]
    length = (rows - 2) * width - 2
    scratch = np.empty((3, rows, width), np.float32)
    strength, contrast, around = scratch[0], scratch[1], scratch[2]
    spare = np.empty((2, (rows + 2 * CONTRAST_RADIUS) * (width + 2 * CONTRAST_RADIUS)), np.float32)
    binned = np.zeros(((rows - 2) * width, CHANNELS), np.float32)
    zero, one, diagonal = np.float32(0), np.float32(1), np.float32(np.sqrt(2))
    for n in range(len(tiles)):
        flat = tiles[n].reshape(-1)
        up, down = flat[1:], flat[2 * width + 1 :]
        left, here, right = flat[width:], flat[width + 1 :], flat[width + 2 :]
        inner = strength.reshape(-1)[width + 1 :]
        for k in range(length):
            y, x = (down[k] - up[k]) * gain, (right[k] - left[k]) * gain
            inner[k] = np.sqrt(y * y + x * x)
        for r in range(rows):
            strength[r, 0], strength[r, -1] = strength[r, 1], strength[r, -2]
        for c in range(width):
            strength[0, c], strength[-1, c] = strength[1, c], strength[-2, c]
        _box_mean(strength, CONTRAST_RADIUS, spare, contrast)
        _box_mean(tiles[n], RIDGE_RADIUS, spare, around)
        local, level = contrast.reshape(-1)[width + 1 :], around.reshape(-1)[width + 1 :]
        for k in range(length):
            scale = gain / (local[k] + one)
            y, x = (down[k] - up[k]) * scale, (right[k] - left[k]) * scale
            bright = (here[k] - level[k]) * scale * np.float32(RIDGE_WEIGHT)
            # The gradient as a sum of the two nearest of the eight directions.
            binned[k, 0] = max(y - abs(x), zero)
            binned[k, 1] = max(min(y, x), zero) * diagonal
            binned[k, 2] = max(x - abs(y), zero)
            binned[k, 3] = max(min(-y, x), zero) * diagonal
            binned[k, 4] = max(-y - abs(x), zero)
            binned[k, 5] = max(min(-y, -x), zero) * diagonal
            binned[k, 6] = max(-x - abs(y), zero)
            binned[k, 7] = max(min(y, -x), zero) * diagonal
            binned[k, 8] = max(bright, zero)
            binned[k, 9] = max(-bright, zero)
        _blur_and_root(binned.reshape(rows - 2, -1), out[n].reshape(rows - 4, -1))


@inlined
def _box_mean(values: np.ndarray, reach: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """Means over squares of side 2 `reach` + 1, with the edges repeated. Unsigned indices are quicker."""
    rows, columns = values.shape
    width, padded, column_means = columns + 2 * reach, scratch[0], scratch[1]
    for r in range(rows + 2 * reach):
        source, start = np.uint64(min(max(r - reach, 0), rows - 1)), np.uint64(r * width)
        for c in range(np.uint64(reach)):
            padded[start + c] = values[source, 0]
            padded[start + np.uint64(reach + columns) + c] = values[source, np.uint64(columns - 1)]
        for c in range(np.uint64(columns)):
            padded[start + np.uint64(reach) + c] = values[source, c]
    _running_mean(padded, reach, width, rows * width, column_means)
    _running_mean(column_means, reach, 1, rows * width - 2 * reach, padded)
    for r in range(np.uint64(rows)):
        for c in range(np.uint64(columns)):
            out[r, c] = padded[r * np.uint64(width) + c]


@inlined
def _running_mean(values: np.ndarray, reach: int, stride: int, length: int, out: np.ndarray) -> None:
    for k in range(np.uint64(length)):
        total = np.float32(0)
        for shift in range(2 * reach + 1):
            total += values[k + np.uint64(shift * stride)]
        out[k] = total * np.float32(1 / (2 * reach + 1))


@kernel
def _blur_and_root(rows: np.ndarray, out: np.ndarray) -> None:
    line = np.empty(rows.shape[1], np.float32)
    two, share = np.float32(2), np.float32(1 / 16)
    for r in range(len(out)):
        for k in range(len(line)):
            line[k] = rows[r, k] + two * rows[r + 1, k] + rows[r + 2, k]
        for k in range(out.shape[1]):
            out[r, k] = np.sqrt((line[k] + two * line[k + CHANNELS] + line[k + 2 * CHANNELS]) * share)
