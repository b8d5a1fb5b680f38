"""Copies of images for other programs: upright 8-bit PNG, with nothing in them but the pixels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_patchaam.core.shape.masks import filled

from .drawing import surround_of
from .reading import read_colours


def png_copy(path: Path, frame: int = 0, objects: Sequence[np.ndarray] | None = None) -> bytes:
    """Of the image's size, so that coordinates hold for both. Deeper images are scaled from lowest value to highest.

    With the (N, 2) points of `objects`, it is black beyond them and a margin, as names are often burnt in.
    """
    import imagecodecs

    pixels = read_colours(path, frame)
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        values -= values.min()
        pixels = (values * (255 / (values.max() or 1))).round().astype(np.uint8)
    if objects is not None:
        shown = np.zeros(shape := pixels.shape[:2], bool)
        for points in objects:
            shown |= filled(surround_of(points), shape)
        pixels = pixels * (shown if pixels.ndim == 2 else shown[..., None])
    return bytes(imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.SUB))
