"""What the image readers share: the header, its limits, and the way to one upright grey plane."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..core.errors import InputError
from ..core.limits import MAX_PIXELS

T = TypeVar("T")
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in JPEG


@dataclass(frozen=True)
class ImageInfo:
    shape: tuple[int, int]
    """(rows, columns) of one upright frame."""
    frames: int = 1
    spacing: tuple[float, float] | None = None
    """(row, column) in mm."""
    spacing_source: str | None = None

    def __post_init__(self) -> None:
        rows, columns = self.shape
        if rows * columns > MAX_PIXELS:
            raise InputError(f"{columns} × {rows} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels")
        if min(rows, columns, self.frames) < 1:
            raise InputError("the image has no pixels")

    def check_frame(self, frame: int) -> None:
        if not 0 <= frame < self.frames:
            raise InputError(f"there is no frame {frame}: its frames are 0 to {self.frames - 1}")


def grey(pixels: np.ndarray) -> np.ndarray:
    """One plane from grey, grey and alpha, RGB or RGBA. Grey that is stored as colour keeps its values."""
    if pixels.ndim == 2:
        return pixels
    first = pixels[..., 0]
    if pixels.shape[2] < 3 or all(np.array_equal(first, pixels[..., channel]) for channel in (1, 2)):
        return first
    return sum(weight * pixels[..., channel].astype(np.float32) for channel, weight in enumerate(LUMA))  # type: ignore[return-value]


def inverted(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Black for white, within the range that `bits` allow if the pixels are unsigned."""
    if pixels.dtype.kind == "u":
        return max(2**bits - 1, int(pixels.max())) - pixels
    return -pixels if pixels.dtype.kind == "f" else ~pixels


def turned(pair: tuple[T, T], orientation: int) -> tuple[T, T]:
    """A (row, column) pair of the stored picture, for the upright one."""
    return (pair[1], pair[0]) if orientation in (5, 6, 7, 8) else pair


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an EXIF or TIFF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
