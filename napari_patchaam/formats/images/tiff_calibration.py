"""The size of a TIFF's pixels. A plain resolution is a size for printing, so only ImageJ's and OME's count."""

import re
from xml.etree import ElementTree

from tifffile import TiffFile

from napari_patchaam.core.image.image import Calibration
from napari_patchaam.formats.files.text import folded

INCH = 25.4
MM_PER_UNIT = {
    "å|angstroms?": 1e-7,
    "nm|nanomet(er|re)s?": 1e-6,
    "[uμ]m|microns?|micromet(er|re)s?": 1e-3,
    "mm|millimet(er|re)s?": 1.0,
    "cm|centimet(er|re)s?": 10.0,
    "in|inch(es)?": INCH,
    "m|met(er|re)s?": 1000.0,
}
"""By the spellings of each unit, which ImageJ lets its users type."""
DEFAULT_DPI = (72, 96, 300)
"""What cameras and picture editors fill in. ImageJ and Bio-Formats pass these on as if they were measured."""


def calibrations(tiff: TiffFile) -> list[Calibration]:
    """One for each of `tiff.series`."""
    count = len(tiff.series)
    if tiff.ome_metadata:
        images = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")
        sizes = [_ome(image) for image in images]
        if len(sizes) == count:
            return sizes
        return (sizes[:1] if len(set(sizes)) == 1 else [Calibration()]) * count
    return [_imagej(tiff)] * count


def _imagej(tiff: TiffFile) -> Calibration:
    metadata = tiff.imagej_metadata or {}
    across, down = tiff.pages.first.resolution
    if not (across > 0 and down > 0):
        return Calibration()
    unit = metadata.get("unit", "")
    if mm_per(unit) == INCH and across == down == round(across) >= min(DEFAULT_DPI):
        return Calibration()  # ImageJ shows any picture's dots per inch so.
    return _measured(mm_per(metadata.get("yunit", unit)) / down, mm_per(unit) / across, "ImageJ")


def _ome(pixels: ElementTree.Element) -> Calibration:
    height, width = (
        float(pixels.get(f"PhysicalSize{axis}", 0)) * mm_per(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "YX"
    )
    return _measured(height, width, "OME")


def _measured(height: float, width: float, source: str) -> Calibration:
    is_default = any(abs(side * dpi / INCH - 1) < 0.002 for dpi in DEFAULT_DPI for side in (height, width))
    return Calibration((height, width), "mm", source) if height > 0 and width > 0 and not is_default else Calibration()


def mm_per(unit: object) -> float:
    """0 for a unit that is no length. ImageJ escapes letters beyond ASCII."""
    name = folded(re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), str(unit)))
    return next((size for spellings, size in MM_PER_UNIT.items() if re.fullmatch(spellings, name)), 0)
