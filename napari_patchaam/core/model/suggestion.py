"""Which images are best marked first: a typical one, then those that the marked ones resemble least well."""

from collections.abc import Iterable, Sequence

import numpy as np

from napari_patchaam.core.image.features import describe
from napari_patchaam.core.image.pyramid import Pyramid

from .sampling import evenly_spaced

DESCRIPTOR_SIDE = 24  # samples along each side of the image: enough for the layout of its anatomy
MOST_COMPARED = 256  # images that stand for all, so that time and memory grow only linearly


def case_descriptor(pyramid: Pyramid) -> np.ndarray:
    """The whole image's oriented gradients, as a half-precision vector of length 1; all zero for a blank image."""
    centre = (pyramid.extent - pyramid.aspect) / 2
    frame = np.diag(pyramid.extent / DESCRIPTOR_SIDE)
    features = describe(pyramid, centre[None], frame[None], (DESCRIPTOR_SIDE, DESCRIPTOR_SIDE)).ravel()
    features -= features.mean()
    return (features / max(float(np.linalg.norm(features)), 1e-6)).astype(np.float16)


def rank_descriptors(descriptors: Sequence[np.ndarray], count: int, marked: Iterable[int] = ()) -> list[int]:
    """Greedy facility location: each pick most raises the images' similarity to the nearest marked one."""
    if not len(descriptors):
        return []
    compared = evenly_spaced(len(descriptors), MOST_COMPARED)
    others = np.array([descriptors[index] for index in compared], np.float32)
    similarities = np.array([others @ descriptor.astype(np.float32) for descriptor in descriptors])
    # An image's likeness to itself must not count, or an outlier would be worth marking for its own sake.
    similarities[compared, np.arange(len(compared))] = 0
    waiting = np.ones(len(descriptors), bool)
    waiting[list(marked)] = False
    nearest = similarities[~waiting].max(axis=0, initial=0)
    picks = []
    for _ in range(min(count, waiting.sum())):
        gains = np.maximum(similarities - nearest, 0) @ waiting[compared]
        pick = int(np.where(waiting, gains, -1).argmax())
        picks.append(pick)
        waiting[pick] = False
        nearest = np.maximum(nearest, similarities[pick])
    return picks
