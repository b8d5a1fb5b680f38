"""Which images are best marked first: a typical one, then those that stand for what the marked ones do not."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from napari_patchaam.core.image.features import MARGIN, oriented_gradients
from napari_patchaam.core.image.pyramid import Pyramid

from .sampling import evenly_spaced

BLOCKS, BLOCK_SIDE = 4, 8  # along each side of the compared part, and samples along the side of each
MOST_SHIFT = 5  # samples by which two images, or two blocks, are moved to match
SIDE = 48  # samples across the image, of which the rim is not compared: it shows framing, and little anatomy
MOST_COMPARED = 64  # unmarked images, and as many marked ones, stand for all: time grows with their square


def thumbnail(pyramid: Pyramid) -> np.ndarray:
    """The whole image on a small square grid, standardised and in half precision."""
    centre = (pyramid.extent - pyramid.aspect) / 2
    frame = np.diag(pyramid.extent / SIDE)
    grey = pyramid.sample(centre[None], frame[None], (SIDE + 2 * MARGIN,) * 2)[0].astype(float)
    return ((grey - grey.mean()) / (grey.std() or 1)).astype(np.float16)


def rank_thumbnails(thumbnails: Sequence[np.ndarray], count: int, marked: Iterable[int] = ()) -> list[int]:
    """Greedy facility location: each pick most raises the images' similarity to the nearest marked one."""
    done = sorted(set(marked))
    waiting = np.setdiff1d(np.arange(len(thumbnails)), done)
    if not count or not len(waiting):
        return []
    candidates = waiting[evenly_spaced(len(waiting), MOST_COMPARED)].tolist()
    compared = candidates + [done[index] for index in evenly_spaced(len(done), MOST_COMPARED)]
    similarities = _similarities(np.array([thumbnails[index] for index in compared], np.float32))[:, : len(candidates)]
    similarities -= similarities.min()
    # An image's likeness to itself must not count, or an outlier would be worth marking for its own sake.
    np.fill_diagonal(similarities, 0)
    nearest = similarities[len(candidates) :].max(axis=0, initial=0)
    left, picks = np.ones(len(candidates), bool), []
    for _ in range(min(count, len(candidates))):
        gains = np.maximum(similarities[: len(candidates)] - nearest, 0) @ left
        pick = int(np.where(left, gains, -1).argmax())
        picks.append(candidates[pick])
        left[pick] = False
        nearest = np.maximum(nearest, similarities[pick])
    return (picks + np.setdiff1d(waiting, candidates).tolist())[:count]


def _similarities(thumbnails: np.ndarray) -> np.ndarray:
    """(n, n) the correlation at the best shift, less what moving each block on its own would add to that.

    So of two images that look alike, the one that needs less deformation is the more similar.
    """
    features = np.array([oriented_gradients(each[None])[0] for each in thumbnails])
    features -= features.mean(axis=(1, 2, 3), keepdims=True)
    still = _blocks(features, 0, 0)
    rigid = np.full((len(features),) * 2, -1, np.float32)
    deformed = np.tile(rigid, (BLOCKS**2, 1, 1))
    for down, across in product(range(-MOST_SHIFT, MOST_SHIFT + 1), repeat=2):
        correlations = _blocks(features, down, across) @ still.mT
        rigid = np.maximum(rigid, correlations.mean(axis=0))
        deformed = np.maximum(deformed, correlations)
    return rigid - (deformed.mean(axis=0) - rigid)


def _blocks(features: np.ndarray, down: int, across: int) -> np.ndarray:
    """(blocks, n, values) from the middle of each image, so far shifted; each is of length 1, or 0 if it is blank."""
    side = BLOCKS * BLOCK_SIDE
    top, left = (SIDE - side) // 2 + down, (SIDE - side) // 2 + across
    middle = features[:, top : top + side, left : left + side]
    blocks = middle.reshape(len(features), BLOCKS, BLOCK_SIDE, BLOCKS, -1).transpose(1, 3, 0, 2, 4)
    blocks = blocks.reshape(BLOCKS**2, len(features), -1)
    return blocks / (np.sqrt(np.vecdot(blocks, blocks))[..., None] + np.float32(1e-3))
