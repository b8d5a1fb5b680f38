"""Extra training patches for a model of few cases: slid along the contour, tilted and scaled.

One patient's ribs lie elsewhere in a slid patch while the contour stays put, so the filter learns the contour.
"""

from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.shape.procrustes import rotation
from napari_patchaam.core.shape.topology import Topology

ENOUGH_PATCHES = 36  # for each filter; cases are augmented only as far as this
CORNER_BEND = 1.0  # radians: at such a bend a landmark is too particular a place to slide far


@dataclass(frozen=True)
class Augmentation:
    slide: float = 0.0
    """In samples, and never past the next landmark."""
    tilt: float = 0.0
    log_scale: float = 0.0

    def __neg__(self) -> Augmentation:
        return Augmentation(-self.slide, -self.tilt, -self.log_scale)

    def transforms(self, shape: np.ndarray, topology: Topology, sample: float) -> tuple[np.ndarray, np.ndarray]:
        """(N, 2) shifts of the patches, and (N, 2, 2) maps of their axes. `sample` is the size of one, in pixels."""
        if self == Augmentation():
            return np.zeros_like(shape), np.tile(np.eye(2), (len(shape), 1, 1))
        tangents, bend = topology.tangents_and_bends(shape)
        heading = np.arctan2(tangents[:, 1], tangents[:, 0])
        towards = topology.neighbours[int(self.slide > 0)]
        steps = np.nan_to_num(shape[towards] - shape)
        lengths = np.linalg.norm(steps, axis=1)
        share = np.minimum(abs(self.slide) * sample / (lengths + 1e-9), lengths > 0)
        share *= np.exp(-0.5 * (np.maximum(bend, bend[towards]) / CORNER_BEND) ** 2)
        turn = share * np.angle(np.exp(1j * (heading[towards] - heading))) + self.tilt
        return steps * share[:, None], rotation(turn).transpose(2, 0, 1) * np.exp(self.log_scale)


# Each case starts at another of these, so that few cases still cover them all.
_PAIRS = (Augmentation(12, 0, 0.2), Augmentation(8, -0.12, -0.1), Augmentation(4, 0.12, -0.25))


def augmentations_for(case: int, cases: int) -> list[Augmentation]:
    """The patches to take from one of so many cases. They come in opposite pairs, so that none biases the filter."""
    pairs = min((ENOUGH_PATCHES // cases - 1) // 2, len(_PAIRS))
    chosen = [_PAIRS[(case + pair) % len(_PAIRS)] for pair in range(pairs)]
    return [Augmentation(), *chosen, *(-each for each in chosen)]
