"""Images made ready to show. Make them in a worker."""

from dataclasses import dataclass

import numpy as np
from qtpy.QtGui import QImage

from napari_patchaam.core.image.enhancement import enhanced
from napari_patchaam.core.image.image import Calibration, Image

_CONTRAST_SAMPLES = 256  # along the longer side


@dataclass(eq=False)
class DisplayImage:
    """For napari's canvas."""

    pixels: np.ndarray
    calibration: Calibration
    extremes: tuple[float, float]
    contrast: tuple[float, float]
    enhanced: DisplayImage | None = None
    """The same with local contrast, once `enhance` has made it."""

    @property
    def scale(self) -> tuple[float, float]:
        return self.calibration.spacing or (self.calibration.aspect, 1.0)

    @property
    def unit(self) -> str:
        """As napari calls it."""
        return "mm" if self.calibration.spacing else "pixel"

    @classmethod
    def of(cls, image: Image) -> DisplayImage:
        pixels = image.pixels
        step = max(1, max(pixels.shape) // _CONTRAST_SAMPLES)
        sample = pixels[::step, ::step].astype(float)
        low, high = float(pixels.min()), float(pixels.max())
        # Collimator borders and burnt-in letters sit at the extremes, and would set the window.
        inner = sample[(sample > low) & (sample < high)]
        dark, bright = np.percentile(inner, [0.5, 99.8]) if inner.size else (low, high)
        contrast = (float(dark), float(bright)) if bright > dark else (low, high if high > low else low + 1)
        # The whole bit depth, which a folder's images share, so that napari's slider need not be set up for each.
        whole = pixels.dtype.kind == "u" and high > 0
        extremes = (0.0, 2.0 ** int(high).bit_length() - 1) if whole else (low, high)
        return cls(pixels, image.calibration, (extremes[0], max(extremes[1], contrast[1])), contrast)

    def enhance(self) -> None:
        self.enhanced = DisplayImage(
            enhanced(self.pixels, *self.contrast), self.calibration, (0.0, 255.0), (0.0, 255.0)
        )


@dataclass(frozen=True, eq=False)
class PreviewImage:
    """For a dock or a dialog."""

    image: QImage
    step: int
    """It has every `step`th pixel of the original."""
    aspect: float

    @classmethod
    def of(cls, image: Image, longest_side: int) -> PreviewImage:
        picture = DisplayImage.of(image)
        dark, bright = picture.contrast
        step = int(np.ceil(max(picture.pixels.shape) / longest_side))
        levels = (picture.pixels[::step, ::step].astype(np.float32) - dark) / (bright - dark)
        return cls(grey_image(levels), step, image.calibration.aspect)


def grey_image(levels: np.ndarray) -> QImage:
    """From values between 0 and 1. Unlike a pixmap, it may be made in a worker."""
    data = np.ascontiguousarray(np.nan_to_num(levels).clip(0, 1) * 255, np.uint8)
    rows, columns = data.shape
    return QImage(data.tobytes(), columns, rows, columns, QImage.Format.Format_Grayscale8).copy()
