"""PNG, JPEG and BMP, through Pillow."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from .pixels import ImageInfo, turned, upright

# `Image.open` would apply Pillow's process-wide pixel limit, which is below ours.
OPENERS: dict[bytes, Callable[[Path], ImageFile.ImageFile]] = {
    b"\x89P": PngImageFile,
    b"\xff\xd8": JpegImageFile,
    b"BM": BmpImageFile,
}


def info(path: Path) -> ImageInfo:
    with _open(path) as picture:
        return _info(picture)


def read(path: Path, frame: int, labels: bool) -> tuple[np.ndarray, ImageInfo]:
    with _open(path) as picture:
        header, orientation = _info(picture), _orientation(picture)
        header.check_frame(frame)
        if picture.format == "PNG" and picture.mode.startswith("RGB") and ";16" in str(picture.tile[0].args):
            import imagecodecs

            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow keeps 8 of a colour's 16 bits.
        elif picture.mode in ("CMYK", "YCbCr") or (picture.mode == "P" and not labels):
            pixels = np.array(picture.convert("RGBA"))
        else:
            pixels = np.array(picture)
    return upright(pixels, orientation), header


def _open(path: Path) -> ImageFile.ImageFile:
    with path.open("rb") as file:
        return OPENERS[file.read(2)](path)


def _orientation(picture: Image.Image) -> int:
    # The base method reads the header alone; PNG's own would decode the pixels.
    return Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)


def _info(picture: Image.Image) -> ImageInfo:
    return ImageInfo(turned((picture.height, picture.width), _orientation(picture)))
