"""An image and what is known of its pixel size."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Image:
    pixels: np.ndarray
    """(rows, columns), of any real type; dense tissue is bright."""
    spacing: tuple[float, float] | None = None
    """(row, column) in mm."""
    spacing_source: str | None = None
