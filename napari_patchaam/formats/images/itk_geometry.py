"""Where ITK, and so 3D Slicer, puts an image. Its size of a pixel may be one for printing, or simply 1 mm."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.blame import blaming

from .reading import image_format, image_info

MM_PER_JFIF_UNIT, MM_PER_TIFF_UNIT = {1: 25.4, 2: 10}, {2: 25.4, 3: 10}
PROJECTIONS = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(1|12)(\.|$)")
"""The DICOM classes of radiographs, for which ITK reads ImagerPixelSpacing and never PixelSpacing."""
SECONDARY_CAPTURES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.7(\.|$)")


@dataclass(frozen=True, eq=False)
class Geometry:
    steps: tuple[float, float] = (1.0, 1.0)
    """A pixel's width and height."""
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """The first pixel's centre, in LPS."""
    axes: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Its rows are the directions of x, of y, and of the normal."""


def itk_geometry(path: Path, frame: int = 0) -> Geometry:
    with blaming(path, "image"):
        kind = image_format(path)
        if kind == "dicom":
            return _of_dicom(path, frame)
        return _of_tiff(path, frame) if kind == "tiff" else _of_picture(path)


def _of_picture(path: Path) -> Geometry:
    with path.open("rb") as file:
        start = file.read(2**16)
    if start[6:11] == b"JFIF\0":
        unit, densities = start[13], np.frombuffer(start[14:18], ">u2")
        if unit in MM_PER_JFIF_UNIT and densities.all():
            width, height = MM_PER_JFIF_UNIT[unit] / densities
            return Geometry((width, height))
    # Of a PNG, ITK heeds only the chunk that it writes itself, not the dots per inch.
    if start.startswith(b"\x89PNG") and (at := start.partition(b"IDAT")[0].find(b"sCAL")) > 0:
        length = int.from_bytes(start[at - 4 : at])
        width, height = map(float, start[at + 5 : at + 4 + length].split(b"\0"))
        return Geometry((width, height))
    return Geometry()


def _of_tiff(path: Path, frame: int) -> Geometry:
    from tifffile import TiffFile

    if image_info(path).orientation != 1:
        raise InputError("it is stored turned or flipped, which Slicer heeds only in part; save it upright")
    with TiffFile(path) as tiff:
        page = tiff.pages.first
        (across, down), mm = page.resolution, MM_PER_TIFF_UNIT.get(page.resolutionunit)
        stated = mm and "XResolution" in page.tags and across > 0 and down > 0
    return Geometry((mm / across, mm / down) if mm and stated else (1.0, 1.0), np.array([0.0, 0, frame]))


def _of_dicom(path: Path, frame: int) -> Geometry:
    import pydicom

    from .dicom_calibration import frame_group

    tags = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    measures = frame_group(tags, "PixelMeasuresSequence", frame)
    name = "ImagerPixelSpacing" if PROJECTIONS.match(tags.get("SOPClassUID", "")) else "PixelSpacing"
    scanned = tags.get("NominalScannedPixelSpacing") if SECONDARY_CAPTURES.match(tags.get("SOPClassUID", "")) else None
    height, width = (float(size) or 1.0 for size in measures.get(name) or scanned or (1, 1))
    cosines = frame_group(tags, "PlaneOrientationSequence", frame).get("ImageOrientationPatient") or (1, 0, 0, 0, 1, 0)
    across, down = np.array(cosines, float).reshape(2, 3)
    axes = np.array([across, down, np.cross(across, down)])
    position = frame_group(tags, "PlanePositionSequence", frame)
    origin = np.array(position.get("ImagePositionPatient") or (0, 0, 0), float)
    if position is tags:  # The frames have no positions of their own.
        origin += frame * float(tags.get("SpacingBetweenSlices") or 1) * axes[2]
    return Geometry((width, height), origin, axes)
