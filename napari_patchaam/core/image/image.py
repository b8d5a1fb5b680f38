"""An image and what is known of its pixel size."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_ELONGATION

Spacing = tuple[float, float]
"""A pixel's height and width."""
LengthUnit = Literal["mm", "px", "units"]
""""px" is a pixel's width, and "units" a unit that the file does not name."""


class Plane(StrEnum):
    """Where a pixel size holds. A radiograph magnifies, so lengths at the detector exceed those in the patient."""

    DETECTOR = "at the detector"
    PATIENT = "in the patient"
    UNSTATED = "not stated"


@dataclass(frozen=True)
class Calibration:
    """The size of a pixel or, in the unit "px", only its shape."""

    pixel: Spacing = (1.0, 1.0)
    unit: LengthUnit = "px"
    source: str | None = None
    plane: Plane = Plane.UNSTATED
    magnification: float | None = None
    """From patient to detector, as the file estimates it. It is never applied."""

    def __post_init__(self) -> None:
        height, width = self.pixel
        if not (0 < height <= MAX_ELONGATION * width < np.inf and width <= MAX_ELONGATION * height):
            raise InputError(
                f"its {self.source or 'spacing'} of {height:g} by {width:g} cannot be right: "
                f"a pixel's sides must be above 0, and differ at most {MAX_ELONGATION}-fold"
            )

    @classmethod
    def of(cls, spacing: Spacing | Calibration | None) -> Calibration:
        """A bare pair is in mm."""
        if spacing is None or isinstance(spacing, Calibration):
            return spacing or cls()
        return cls((float(spacing[0]), float(spacing[1])), "mm")

    @property
    def spacing(self) -> Spacing | None:
        """In mm, if that is known."""
        return self.pixel if self.unit == "mm" else None

    @property
    def aspect(self) -> float:
        return self.pixel[0] / self.pixel[1]


class Image:
    """`pixels` are (rows, columns), of any real type; dense tissue is bright."""

    def __init__(self, pixels: np.ndarray, spacing: Spacing | Calibration | None = None) -> None:
        self.pixels, self.calibration = pixels, Calibration.of(spacing)

    @property
    def spacing(self) -> Spacing | None:
        """(row, column) in mm, if that is known."""
        return self.calibration.spacing
