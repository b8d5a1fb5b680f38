"""What the image readers share: the header, its limits, and the way to one upright grey plane."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Image, Spacing
from napari_patchaam.core.limits import MAX_FRAMES, MAX_PIXELS

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in JPEG
# What each EXIF or TIFF orientation does to the stored picture, in this order.
TRANSPOSED, COLUMNS_REVERSED, ROWS_REVERSED = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


class NotAnImage(InputError):
    """A sound file of an image format that holds something else, such as a DICOM report."""


@dataclass(frozen=True)
class ImageInfo:
    shape: tuple[int, int]
    """(rows, columns) of one upright frame."""
    frames: int = 1
    calibration: Calibration = field(default_factory=Calibration)
    """Of the frame that was asked for."""
    orientation: int = 1
    """EXIF's or TIFF's; 1 if the pixels are stored upright."""
    hyperstack: tuple[int, int, int] | None = None
    """ImageJ's numbers of time points, slices and channels. Frames run through the last of these first."""

    def __post_init__(self) -> None:
        rows, columns = self.shape
        if rows * columns > MAX_PIXELS:
            raise InputError(f"{columns} × {rows} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels")
        if self.frames > MAX_FRAMES:
            raise InputError(f"{self.frames:,} frames is over the limit of {MAX_FRAMES:,}")
        if min(rows, columns, self.frames) < 1:
            raise InputError("the image has no pixels")

    @property
    def spacing(self) -> Spacing | None:
        return self.calibration.spacing

    @property
    def stored_shape(self) -> tuple[int, int]:
        return turned(self.shape, self.orientation)

    def check_frame(self, frame: int) -> None:
        if not 0 <= frame < self.frames:
            raise InputError(f"there is no frame {frame}: its frames are 0 to {self.frames - 1}")

    def to_upright(self, xy: np.ndarray) -> np.ndarray:
        """(K, 2) x, y in the stored pixels, as they lie in the upright picture."""
        return self._reversed(xy[:, ::-1] if self.orientation in TRANSPOSED else xy)

    def to_stored(self, xy: np.ndarray) -> np.ndarray:
        xy = self._reversed(xy)
        return xy[:, ::-1] if self.orientation in TRANSPOSED else xy

    def _reversed(self, xy: np.ndarray) -> np.ndarray:
        reversed_axes = [self.orientation in COLUMNS_REVERSED, self.orientation in ROWS_REVERSED]
        return np.where(reversed_axes, np.subtract(self.shape[::-1], 1) - xy, xy)


def kept_while_unchanged[T](parse: Callable[[Path], T]) -> Callable[[Path], T]:
    """Keeps the last files' results. A stack is read frame by frame, and parsing it for each would be quadratic."""

    @lru_cache(maxsize=2)
    def parse_version(path: Path, *version: int) -> T:
        return parse(path)

    def parse_once(path: Path) -> T:
        status = path.stat()
        return parse_version(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    return parse_once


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


def negative(image: Image) -> Image:
    return Image(inverted(image.pixels, bits=8), image.calibration)


def turned[T](pair: tuple[T, T], orientation: int) -> tuple[T, T]:
    """A (row, column) pair of the stored picture, for the upright one."""
    return (pair[1], pair[0]) if orientation in TRANSPOSED else pair


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an EXIF or TIFF orientation, 1 to 8."""
    if orientation in TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in COLUMNS_REVERSED:
        pixels = pixels[:, ::-1]
    if orientation in ROWS_REVERSED:
        pixels = pixels[::-1]
    return pixels
