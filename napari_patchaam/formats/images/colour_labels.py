"""Masks that are painted in colours. Each colour is a label, whose value is 0xRRGGBB."""

import numpy as np

from napari_patchaam.core.errors import InputError

from .pixels import grey

WEIGHTS = np.array([1 << 16, 1 << 8, 1], np.int32)
MOST_COLOURS = 100


def is_coloured(pixels: np.ndarray) -> bool:
    return pixels.ndim == 3 and pixels.dtype == np.uint8 and grey(pixels).dtype != np.uint8


def colour_labels(pixels: np.ndarray) -> np.ndarray:
    """From RGB or RGBA. The background, 0, is what is transparent or black or, failing that, the border's colour."""
    labels = pixels[..., :3] @ WEIGHTS
    if pixels.shape[2] == 4:
        labels[pixels[..., 3] < 128] = 0
    solid = _amid_its_like(labels)
    colours = np.unique(labels[solid])
    if solid.mean() < 0.5 or len(colours) > MOST_COLOURS:
        raise InputError("not a label mask: it does not consist of areas of plain colour")
    # A soft brush blends the colours along their edges.
    blended = ~np.isin(labels, colours)
    blends, which = np.unique(labels[blended], return_inverse=True)
    distances = np.array([np.square(channels(blends) - colour).sum(axis=1) for colour in channels(colours)])
    labels[blended] = colours[distances.argmin(axis=0)][which]
    if colours[0] != 0:
        border, counts = np.unique(np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]], return_counts=True)
        labels[labels == border[counts.argmax()]] = 0
    return labels


def channels(labels: np.ndarray) -> np.ndarray:
    """The red, green and blue of each, along a last axis."""
    return labels[..., None] // WEIGHTS % 256


def _amid_its_like(labels: np.ndarray) -> np.ndarray:
    padded = np.pad(labels, 1, mode="edge")
    neighbours = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.logical_and.reduce([labels == each for each in neighbours])
