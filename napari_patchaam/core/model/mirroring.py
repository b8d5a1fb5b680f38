"""Whether a training case's mirror image could be a case too."""

import numpy as np

from napari_patchaam.core.detection.detector import SPACING
from napari_patchaam.core.image.features import describe
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.procrustes import MIRROR, align

COMPARED_SIDE = 28  # samples: the object and its near surroundings
LEAST_LIKENESS = 0.4  # correlation of features; a round or oval object among lopsided surroundings has less


def looks_symmetric(pyramid: Pyramid, shape: np.ndarray, reference: np.ndarray, counterparts: np.ndarray) -> bool:
    """Whether the image around a symmetric shape is like its own reflection."""
    plain, reflected = align(reference, shape), align(reference[counterparts] @ MIRROR, shape)
    centres = np.array([plain.offset, reflected.offset])
    frames = np.array([plain.matrix, reflected.matrix @ MIRROR]) * SPACING
    first, second = describe(pyramid, centres, frames, (COMPARED_SIDE, COMPARED_SIDE))
    first, second = first - first.mean(), second - second.mean()
    return bool(np.vdot(first, second) > LEAST_LIKENESS * np.linalg.norm(first) * np.linalg.norm(second))
