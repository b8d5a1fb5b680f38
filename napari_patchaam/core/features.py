"""Oriented gradients: what a tile looks like, whatever its exposure and contrast."""

import numpy as np

from .compiled import kernel

CHANNELS = 8
MARGIN = 2
"""Samples that a grey tile loses on each side: one to the gradient, one to the blur."""
REACH = 3
"""Half the side of the box over which contrast is measured."""
FAINT = 0.1
"""Gradients below this share of the tiles' mean are not amplified to full strength."""
SIDE = 0.0


def oriented_gradients(tiles: np.ndarray) -> np.ndarray:
    """(n, h, w) grey tiles to (n, h - 4, w - 4, 8): gradient strength in eight signed directions.

    Channel k + 4 is the direction opposite to channel k.
    """
    count, rows, columns = tiles.shape
    out = np.empty((count, rows - 2 * MARGIN, columns - 2 * MARGIN, CHANNELS), np.float32)
    typical = np.abs(tiles[:, 2::3] - tiles[:, :-2:3]).mean()
    # The second term keeps rounding error in a blank image from passing for structure.
    floor = FAINT * typical + 1e-5 * np.abs(tiles[:, 0, 0]).max()
    _describe(tiles, np.float32(1 / floor if floor else 0), REACH, np.float32(SIDE), out)
    return out


@kernel
def _describe(tiles: np.ndarray, gain: float, reach: int, side: float, out: np.ndarray) -> None:
    rows, columns = tiles.shape[1] - 2, tiles.shape[2] - 2
    down, across = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    strength, contrast = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    binned = np.empty((rows, columns, CHANNELS), np.float32)
    zero, one, diagonal = np.float32(0), np.float32(1), np.float32(np.sqrt(2))
    for n in range(len(tiles)):
        tile = tiles[n]
        for r in range(rows):
            for c in range(columns):
                y = (
                    tile[r + 2, c + 1]
                    - tile[r, c + 1]
                    + side * (tile[r + 2, c] - tile[r, c] + tile[r + 2, c + 2] - tile[r, c + 2])
                ) * gain
                x = (
                    tile[r + 1, c + 2]
                    - tile[r + 1, c]
                    + side * (tile[r, c + 2] - tile[r, c] + tile[r + 2, c + 2] - tile[r + 2, c])
                ) * gain
                down[r, c], across[r, c], strength[r, c] = y, x, np.sqrt(y * y + x * x)
        _box_mean(strength, reach, contrast)
        for r in range(rows):
            for c in range(columns):
                scale = one / (contrast[r, c] + one)
                y, x = down[r, c] * scale, across[r, c] * scale
                # The gradient as a sum of the two nearest of the eight directions.
                binned[r, c, 0] = max(y - abs(x), zero)
                binned[r, c, 1] = max(min(y, x), zero) * diagonal
                binned[r, c, 2] = max(x - abs(y), zero)
                binned[r, c, 3] = max(min(-y, x), zero) * diagonal
                binned[r, c, 4] = max(-y - abs(x), zero)
                binned[r, c, 5] = max(min(-y, -x), zero) * diagonal
                binned[r, c, 6] = max(-x - abs(y), zero)
                binned[r, c, 7] = max(min(y, -x), zero) * diagonal
        _blur_and_root(binned.reshape(rows, -1), out[n].reshape(rows - 2, -1))


@kernel
def _box_mean(values: np.ndarray, reach: int, out: np.ndarray) -> None:
    rows, columns = values.shape
    line = np.empty(columns + 2 * reach, np.float32)
    inner = line[reach : reach + columns]
    share = np.float32(1 / (2 * reach + 1) ** 2)
    inner[:] = 0
    for r in range(-2 * reach, rows):
        entering, leaving = values[min(max(r + reach, 0), rows - 1)], values[max(r - reach - 1, 0)]
        full = np.float32(r > 0)
        for c in range(columns):
            inner[c] += entering[c] - full * leaving[c]
        if r >= 0:
            line[:reach], line[reach + columns :] = inner[0], inner[-1]
            total = np.float32(0)
            for c in range(2 * reach):
                total += line[c]
            ahead = line[2 * reach :]
            for c in range(columns):
                total += ahead[c]
                out[r, c] = abs(total) * share
                total -= line[c]


@kernel
def _blur_and_root(rows: np.ndarray, out: np.ndarray) -> None:
    line = np.empty(rows.shape[1], np.float32)
    two, share = np.float32(2), np.float32(1 / 16)
    for r in range(len(out)):
        for k in range(len(line)):
            line[k] = rows[r, k] + two * rows[r + 1, k] + rows[r + 2, k]
        for k in range(out.shape[1]):
            out[r, k] = np.sqrt((line[k] + two * line[k + CHANNELS] + line[k + 2 * CHANNELS]) * share)
