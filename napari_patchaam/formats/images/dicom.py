"""DICOM, through pydicom. Nothing but the pixels and their size leaves this module."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import parse_fragments
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array
from pydicom.pixels.utils import get_expected_length

from napari_patchaam.core.errors import InputError

from . import dicom_codecs
from .dicom_calibration import calibration, frame_group
from .pixels import ImageInfo, NotAnImage, inverted, kept_while_unchanged

PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
SYNTAX_BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
PIXEL_TAG_BYTES = 12

dicom_codecs.register()


def info(path: Path, frame: int) -> ImageInfo:
    tags = _header(path)
    return ImageInfo((tags.Rows, tags.Columns), _frames(tags), calibration(tags, frame))


def read(path: Path, frame: int, labels: bool) -> tuple[np.ndarray, ImageInfo]:
    tags, header = _header(path), info(path, frame)
    header.check_frame(frame)
    if "PixelData" in tags:
        pixels = pixel_array(tags, index=frame)
    elif header.frames > 1 and _is_seekable(tags):
        pixels = pixel_array(path, index=frame)  # Reads this frame alone.
    else:
        pixels = pixel_array(_whole(path), index=frame)
    return pixels if labels else _displayed(pixels, tags, frame), header


@kept_while_unchanged
def _header(path: Path) -> Dataset:
    """With the pixels too, for a stack whose frames cannot be read one at a time."""
    with path.open("rb") as file:
        tags: Dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        _check_is_image(tags)
        frames = ImageInfo((tags.Rows, tags.Columns), _frames(tags)).frames
        if frames == 1:
            return tags
        if not _is_seekable(tags):
            tags = _whole(path)
            room = sum(len(tags.get(name, b"")) for name in PIXEL_TAGS)
            complete = tags.file_meta.TransferSyntaxUID.is_encapsulated or room >= get_expected_length(tags)
        elif tags.file_meta.TransferSyntaxUID.is_encapsulated:
            file.seek(PIXEL_TAG_BYTES, 1)
            complete = parse_fragments(file)[0] > frames  # The first is the table of offsets.
        else:
            complete = path.stat().st_size - file.tell() >= get_expected_length(tags)
    if not complete:
        raise InputError(f"the file is truncated: it claims {frames:,} frames, but holds fewer")
    return tags


def _check_is_image(tags: Dataset) -> None:
    kind = tags.get("SOPClassUID") or tags.file_meta.get("MediaStorageSOPClassUID")
    if tags.get("Rows") and tags.get("Columns"):
        return
    if kind and kind.type == "SOP Class" and "Image Storage" not in kind.name:
        raise NotAnImage(f"no image, but DICOM of the kind {kind.name}")
    raise InputError("this DICOM file holds no image, or is truncated")


def _frames(tags: Dataset) -> int:
    return int(tags.get("NumberOfFrames") or 1)


def _is_seekable(tags: Dataset) -> bool:
    syntax = tags.file_meta.get("TransferSyntaxUID")
    return bool(syntax) and tags.preamble is not None and syntax != uid.DeflatedExplicitVRLittleEndian


def _whole(path: Path) -> Dataset:
    tags = pydicom.dcmread(path, force=True)
    if not any(name in tags for name in PIXEL_TAGS):
        raise InputError("the file is truncated: its pixels are absent or incomplete")
    if not tags.file_meta.get("TransferSyntaxUID"):
        tags.file_meta.TransferSyntaxUID = SYNTAX_BY_ENCODING[tags.original_encoding]  # type: ignore[index]
    return tags


def _displayed(pixels: np.ndarray, tags: Dataset, frame: int) -> np.ndarray:
    if tags.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, tags)
    bits = tags.get("BitsStored", 0)
    rescale = frame_group(tags, "PixelValueTransformationSequence", frame)
    slope, intercept = float(rescale.get("RescaleSlope") or 1), float(rescale.get("RescaleIntercept") or 0)
    if tags.get("ModalityLUTSequence"):
        pixels, bits = apply_modality_lut(pixels, tags), tags.ModalityLUTSequence[0].LUTDescriptor[2]
    elif (slope, intercept) != (1, 0):
        pixels = pixels.astype(np.float32) * slope + intercept
    return inverted(pixels, bits) if tags.PhotometricInterpretation == "MONOCHROME1" else pixels
