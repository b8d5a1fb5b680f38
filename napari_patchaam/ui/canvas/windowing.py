"""Window and level, kept relative to each image's own contrast, so that they carry over to other exposures."""

from typing import NamedTuple

import numpy as np

from napari_patchaam.ui.state.display_image import DisplayImage

_SWEEP = 500.0  # screen pixels of drag that move the level by a whole window, or change the width e² times
_WIDTHS = (0.01, 10.0)


class Window(NamedTuple):
    """The image's own contrast runs from 0 to 1."""

    level: float = 0.5
    width: float = 1.0

    @classmethod
    def of(cls, limits: tuple[float, float], display: DisplayImage) -> Window:
        dark, bright = display.contrast
        low, high = (np.array(limits, float) - dark) / (bright - dark)
        return cls((low + high) / 2, high - low)

    def limits(self, display: DisplayImage) -> tuple[float, float]:
        dark, bright = display.contrast
        low, high = dark + (bright - dark) * (self.level + np.array([-0.5, 0.5]) * self.width)
        return float(low), float(high)

    def dragged(self, down: float, right: float) -> Window:
        """As in most DICOM viewers: down is darker, and right is wider."""
        level = np.clip(self.level + down / _SWEEP, -0.5, 1.5)
        return Window(float(level), float(np.clip(self.width * np.exp(2 * right / _SWEEP), *_WIDTHS)))
