"""Copies of images for other programs: upright 8-bit PNG, with nothing in them but the pixels."""

from pathlib import Path

import numpy as np

from .reading import read_colours


def png_copy(path: Path, frame: int = 0) -> bytes:
    """Deeper images are scaled from their lowest value to their highest."""
    import imagecodecs

    pixels = read_colours(path, frame)
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        values -= values.min()
        pixels = (values * (255 / (values.max() or 1))).round().astype(np.uint8)
    return bytes(imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.SUB))
