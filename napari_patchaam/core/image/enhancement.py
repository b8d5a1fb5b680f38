"""Local contrast enhancement, for the eye only."""

import numpy as np
from PIL import Image as Picture
from scipy.ndimage import gaussian_filter

_GRID = 256  # cells along the longer side, on which the local mean and spread are worked out
_NEIGHBOURHOOD = 1 / 56  # of the longer side: the s.d. of what counts as local
_LEAST_SPREAD = 0.02  # of the usual window: limits the gain, so that flat regions do not turn into noise
_DETAIL, _BACKGROUND = (
    0.42,
    0.8,
)  # weights of the local z-score, and of the local mean, which keeps air darker than bone
_STRIP_PIXELS = 2**20


def enhanced(pixels: np.ndarray, dark: float, bright: float) -> np.ndarray:
    """8-bit levels in which each neighbourhood has about the same contrast: Wallis's filter.

    `dark` and `bright` are the usual window. It works in strips, so a large image needs no copy in floats.
    """
    step = -(-max(pixels.shape) // _GRID)
    coarse = (pixels[step // 2 :: step, step // 2 :: step] if min(pixels.shape) > step else pixels).astype(np.float32)
    coarse = (coarse - dark) / (bright - dark)
    sd = _NEIGHBOURHOOD * max(coarse.shape)
    mean = gaussian_filter(coarse, sd)
    gain = _DETAIL / (gaussian_filter(np.abs(coarse - mean), sd) + _LEAST_SPREAD)
    offset = _BACKGROUND * (mean - 0.5) - gain * mean
    fields = [Picture.fromarray(field) for field in (gain, offset)]

    levels = np.empty(pixels.shape, np.uint8)
    rows, columns = pixels.shape
    height = max(1, _STRIP_PIXELS // columns)
    for top in range(0, rows, height):
        strip = (pixels[top : top + height].astype(np.float32) - dark) / (bright - dark)
        box = (0, top * len(coarse) / rows, coarse.shape[1], (top + len(strip)) * len(coarse) / rows)
        gains, offsets = (np.asarray(f.resize(strip.shape[::-1], Picture.Resampling.BILINEAR, box)) for f in fields)
        levels[top : top + height] = 128 + 127.4 * np.tanh(gains * strip + offsets)
    return levels
