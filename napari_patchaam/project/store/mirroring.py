"""A case that shows the other side of the body is flipped left to right for the model."""

from typing import NamedTuple

import numpy as np

from napari_patchaam.core.image.image import Image


class Mirror(NamedTuple):
    """Each method is its own inverse, and changes nothing unless the mirror is `on`."""

    on: bool
    width: int = 1

    def image(self, image: Image) -> Image:
        return Image(image.pixels[:, ::-1], image.calibration) if self.on else image

    def points(self, points: np.ndarray) -> np.ndarray:
        return points * (1, -1) + (0, self.width - 1) if self.on else points

    def covariances(self, covariances: np.ndarray) -> np.ndarray:
        return covariances * ((1, -1), (-1, 1)) if self.on else covariances
