"""DICOM, through pydicom. Nothing but the pixels and their spacing leaves this module."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from ..core.errors import InputError
from . import dicom_codecs
from .pixels import ImageInfo, inverted

SPACING_TAGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
SYNTAX_BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}

dicom_codecs.register()


def info(path: Path) -> ImageInfo:
    return _info(_header(path), 0)


def read(path: Path, frame: int, labels: bool) -> tuple[np.ndarray, ImageInfo]:
    tags = _header(path)
    _info(tags, 0).check_frame(frame)
    pixels = _stored(path, tags, frame)
    if not labels:
        pixels = _displayed(pixels, tags, frame)
    return pixels, _info(tags, frame)


def _header(path: Path) -> Dataset:
    tags = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    if not (tags.get("Rows") and tags.get("Columns")):
        raise InputError("this DICOM file holds no image, or is truncated")
    return tags


def _stored(path: Path, tags: Dataset, frame: int) -> np.ndarray:
    syntax = tags.file_meta.get("TransferSyntaxUID")
    seekable = syntax and tags.preamble is not None and syntax != uid.DeflatedExplicitVRLittleEndian
    if seekable and int(tags.get("NumberOfFrames") or 1) > 1:
        return pixel_array(path, index=frame)  # Reads this frame alone.
    whole = pydicom.dcmread(path, force=True)
    if not any(name in whole for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise InputError("the file is truncated: its pixels are absent or incomplete")
    whole.file_meta.TransferSyntaxUID = syntax or SYNTAX_BY_ENCODING[whole.original_encoding]  # type: ignore[index]
    return pixel_array(whole, index=frame)


def _displayed(pixels: np.ndarray, tags: Dataset, frame: int) -> np.ndarray:
    if tags.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, tags)
    bits = tags.get("BitsStored", 0)
    rescale = _group(tags, "PixelValueTransformationSequence", frame)
    slope, intercept = float(rescale.get("RescaleSlope") or 1), float(rescale.get("RescaleIntercept") or 0)
    if tags.get("ModalityLUTSequence"):
        pixels, bits = apply_modality_lut(pixels, tags), tags.ModalityLUTSequence[0].LUTDescriptor[2]
    elif (slope, intercept) != (1, 0):
        pixels = pixels.astype(np.float32) * slope + intercept
    return inverted(pixels, bits) if tags.PhotometricInterpretation == "MONOCHROME1" else pixels


def _group(tags: Dataset, name: str, frame: int) -> Dataset:
    """Where a frame's attributes are: enhanced multi-frame files keep them in functional groups."""
    own = list(tags.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in (*own, *(tags.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(name):
            return groups[name][0]
    return tags


def _info(tags: Dataset, frame: int) -> ImageInfo:
    shape, frames = (tags.Rows, tags.Columns), int(tags.get("NumberOfFrames") or 1)
    groups = (
        _group(tags, "PixelMeasuresSequence", frame),
        _group(tags, "FramePixelDataPropertiesSequence", frame),
        tags,
    )
    for name in SPACING_TAGS:
        for group in groups:
            if spacing := _spacing(group, name):
                return ImageInfo(shape, frames, spacing, name)
    return ImageInfo(shape, frames)


def _spacing(tags: Dataset, name: str) -> tuple[float, float] | None:
    """None where it is absent, empty, zero or not a pair of numbers: the image is of use all the same."""
    try:
        row, column = map(float, tags.get(name))
    except (TypeError, ValueError):
        return None
    return (row, column) if 0 < row < np.inf and 0 < column < np.inf else None
