"""Reading images. A file's first bytes say what it is, whatever its ending."""

from pathlib import Path
from types import ModuleType

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.formats.files.blame import blaming

from . import pictures
from .colour_labels import colour_labels, is_coloured
from .pixels import ImageInfo, grey

DICOM_ENDINGS = frozenset({".dcm", ".dicom", ".dic", ".ima"})
IMAGE_ENDINGS = DICOM_ENDINGS | {
    *(".png", ".tif", ".tiff", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".dib"),
    *(".webp", ".pgm", ".ppm", ".pbm", ".pnm"),
}
UNREAD_ENDINGS = frozenset(
    {".gif", ".heic", ".heif", ".avif", ".jp2", ".j2k", ".jxl", ".tga", ".psd", ".pcx", ".exr", ".raw", ".img"}
    | {".dng", ".cr2", ".cr3", ".nef", ".arw", ".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".czi", ".nd2", ".lif"}
)
"""Of images that cannot be read here. They are reported, lest a study silently lack them."""
FIRST_DICOM_TAGS = frozenset(bytes([group, 0, element, 0]) for group in (2, 8) for element in (0, 1, 5, 8, 0x16))
"""Old files have no preamble, and begin with one of these."""


def read_image(path: str | Path, frame: int | None = None) -> Image:
    """One frame, by default the first, as a grey plane: upright, rescaled, and with dense tissue bright."""
    pixels, header = _read(Path(path), frame or 0, labels=False)
    return Image(_plain(grey(pixels)), header.calibration)


def read_labels(path: str | Path, frame: int | None = None) -> np.ndarray:
    """One frame of a label mask, as the whole numbers that it stores; 0 is the background."""
    pixels, _ = _read(Path(path), frame or 0, labels=True)
    if is_coloured(pixels):
        with blaming(path):
            return colour_labels(pixels)
    labels = _plain(grey(pixels))
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.round(labels)):
        raise InputError("not a label mask: save it as grey or with a palette, one whole number for each part", path)
    return labels.astype(np.int32) if labels.dtype.kind == "f" else labels


def read_colours(path: str | Path, frame: int = 0) -> np.ndarray:
    """As `read_image`'s pixels, but a picture in colour stays RGB."""
    pixels, _ = _read(Path(path), frame, labels=False)
    return _plain(pixels[..., :3] if is_coloured(pixels) else grey(pixels))


def image_format(path: Path) -> str:
    """Whether it is "dicom", "tiff" or one of the "pictures"."""
    return _reader(path).__name__.rpartition(".")[2]


def image_info(path: str | Path, frame: int | None = None) -> ImageInfo:
    """Size, frames and a frame's pixel size, from the header alone."""
    with blaming(path, "image"):
        return _reader(Path(path)).info(Path(path), frame or 0)


def frame_count(path: str | Path) -> int:
    with blaming(path, "image"):
        reader = _reader(Path(path))
        return 1 if reader is pictures else reader.info(Path(path), 0).frames


def is_image(path: str | Path) -> bool:
    """Whether the file is meant as an image: by its ending or, for DICOM without one, by its first bytes."""
    path = Path(path)
    if path.name.startswith(".") or path.name.upper() == "DICOMDIR":
        return False
    try:
        return path.is_file() and (path.suffix.lower() in IMAGE_ENDINGS or _is_dicom(_start(path)))
    except OSError:
        return False


def _read(path: Path, frame: int, labels: bool) -> tuple[np.ndarray, ImageInfo]:
    with blaming(path, "image"):
        pixels, header = _reader(path).read(path, frame, labels)
        if pixels.dtype.kind not in "buif" or pixels.shape[:2] != header.shape or pixels.ndim > 3:
            raise InputError(f"not a flat image of real numbers: its pixels are {pixels.dtype}, {pixels.shape}")
        return pixels, header


def _plain(pixels: np.ndarray) -> np.ndarray:
    """Contiguous and of a type that compiled code and OpenGL take."""
    kinds: dict[str, np.dtype] = {"b1": np.dtype(np.uint8), "f2": np.dtype(np.float32)}
    if pixels.dtype == bool:
        pixels = pixels.view(np.uint8) > 0  # Pillow stores True as 255.
    return np.ascontiguousarray(pixels, kinds.get(pixels.dtype.str[1:], pixels.dtype.newbyteorder("=")))


def _start(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(132)


def _is_dicom(start: bytes) -> bool:
    return start[128:] == b"DICM" or (start[:4] in FIRST_DICOM_TAGS and len(start) == 132)


def _reader(path: Path) -> ModuleType:
    """pydicom and tifffile are imported on demand, since that takes longer than a fit."""
    start = _start(path)
    if not start:
        raise InputError("the file is empty")
    if _is_dicom(start) or start.startswith(b"\x00\x08\x00"):
        from . import dicom

        return dicom
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from . import tiff

        return tiff
    if start[:2] in pictures.OPENERS:
        return pictures
    raise InputError("not a DICOM, PNG, TIFF, JPEG, BMP, WebP or Netpbm image")
