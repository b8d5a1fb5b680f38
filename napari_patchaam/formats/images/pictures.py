"""PNG, JPEG, BMP, WebP and Netpbm, through Pillow and imagecodecs."""

import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import ChunkStream, PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from .pixels import ImageInfo, turned, upright

# By a file's first two bytes. `Image.open` would apply Pillow's process-wide pixel limit, which is below ours.
OPENERS: dict[bytes, Callable[[Path], ImageFile.ImageFile]] = {
    b"\x89P": PngImageFile,
    b"\xff\xd8": JpegImageFile,
    b"BM": BmpImageFile,
    b"RI": WebPImageFile,
    **dict.fromkeys((b"P1", b"P2", b"P3", b"P4", b"P5", b"P6"), PpmImageFile),
}
PNG_SIGNATURE_BYTES, PNG_CHECKSUM_BYTES = 8, 4
JPEG_END = b"\xff\xd9"


def info(path: Path, frame: int) -> ImageInfo:
    with _open(path) as picture:
        return _info(picture, path)


def read(path: Path, frame: int, labels: bool) -> tuple[np.ndarray, ImageInfo]:
    with _open(path) as picture:
        header = _info(picture, path)
        header.check_frame(frame)
        if not labels:
            picture.draft("L", None)  # A JPEG stores its grey plane apart, and its colours take most of the time.
        if picture.format == "PNG" and picture.mode.startswith("RGB") and ";16" in str(picture.tile[0].args):
            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow keeps 8 of a colour's 16 bits.
        elif picture.format == "JPEG" and picture.mode == "L" and (data := path.read_bytes()).endswith(JPEG_END):
            # Twice as quick, but only for whole files: it would fill a truncated one with grey, where Pillow refuses.
            pixels = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE")
        elif picture.mode in ("CMYK", "YCbCr") or (picture.mode == "P" and not labels):
            pixels = np.array(picture.convert("RGBA"))
        else:
            pixels = np.array(picture)
    return upright(pixels, header.orientation), header


def has_late_orientation(path: Path) -> bool:
    """Whether a PNG is turned by an eXIf chunk that follows its pixels."""
    with _open(path) as picture:
        return "exif" not in picture.info and picture.format == "PNG" and _orientation(_png_exif(path)) != 1


def _open(path: Path) -> ImageFile.ImageFile:
    with path.open("rb") as file:
        return OPENERS[file.read(2)](path)


def _info(picture: Image.Image, path: Path) -> ImageInfo:
    # The base method reads the header alone; PNG's own would decode the pixels to get to a late chunk.
    late = _png_exif(path) if picture.format == "PNG" and "exif" not in picture.info else None
    orientation = _orientation(late or Image.Image.getexif(picture))
    return ImageInfo(turned((picture.height, picture.width), orientation), orientation=orientation)


def _orientation(exif: Image.Exif) -> int:
    orientation = exif.get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def _png_exif(path: Path) -> Image.Exif:
    exif = Image.Exif()
    with path.open("rb") as file, suppress(struct.error, SyntaxError):  # Damage is for the decoder to report.
        file.seek(PNG_SIGNATURE_BYTES)
        chunks = ChunkStream(file)
        while (chunk := chunks.read())[0] not in (b"eXIf", b"IEND"):
            file.seek(chunk[2] + PNG_CHECKSUM_BYTES, 1)
        exif.load(file.read(chunk[2]))
    return exif
