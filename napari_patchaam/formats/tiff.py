"""TIFF, through tifffile. Every page of the first page's size is a frame."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from ..core.errors import InputError
from .pixels import ImageInfo, inverted, turned, upright

MM_PER_UNIT = {"nm": 1e-6, "µm": 1e-3, "um": 1e-3, "micron": 1e-3, "\\u00B5m": 1e-3, "mm": 1.0, "cm": 10.0}


def info(path: Path) -> ImageInfo:
    with TiffFile(path) as tiff:
        return _info(tiff)


def read(path: Path, frame: int, labels: bool) -> tuple[np.ndarray, ImageInfo]:
    with TiffFile(path) as tiff:
        header = _info(tiff)
        header.check_frame(frame)
        for series in _stacks(tiff):
            if frame < _length(series):
                break
            frame -= _length(series)
        page = series.keyframe
        if series.is_truncated:  # ImageJ describes only the first page of a very large stack.
            pixels = series.asarray(out="memmap").reshape(-1, *page.shape)[frame].copy()
        else:
            stored = series[frame]
            if stored is None or max(np.add(stored.dataoffsets, stored.databytecounts)) > tiff.filehandle.size:
                raise InputError("the file is truncated")
            pixels = stored.asarray()
        if "S" in page.axes:
            pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        if page.photometric == PHOTOMETRIC.PALETTE:
            pixels = pixels if labels or page.colormap is None else page.colormap.T[pixels]
        elif page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
            pixels = pixels[..., 0] if "S" in page.axes else pixels
            if page.photometric == PHOTOMETRIC.MINISWHITE and not labels:
                pixels = inverted(pixels, page.bitspersample)
        elif page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
            raise InputError(f"its colours are {PHOTOMETRIC(page.photometric).name}; save it as grey or RGB")
        return upright(pixels, _orientation(tiff)), header


def _stacks(tiff: TiffFile) -> list[TiffPageSeries]:
    return [series for series in tiff.series if series.keyframe.shape == tiff.series[0].keyframe.shape]


def _length(series: TiffPageSeries) -> int:
    return series.size // series.keyframe.size


def _orientation(tiff: TiffFile) -> int:
    return int(tiff.pages.first.tags.valueof("Orientation", 1))


def _info(tiff: TiffFile) -> ImageInfo:
    if not tiff.series:
        raise InputError("the file is truncated: it has no pages")
    page, orientation = tiff.series[0].keyframe, _orientation(tiff)
    spacing, source = _calibration(tiff)
    return ImageInfo(
        turned((page.imagelength, page.imagewidth), orientation),
        sum(map(_length, _stacks(tiff))),
        spacing and turned(spacing, orientation),
        source,
    )


def _calibration(tiff: TiffFile) -> tuple[tuple[float, float] | None, str | None]:
    """A plain resolution is a size for printing, not the size of the object, so only these two count."""
    if unit := MM_PER_UNIT.get((tiff.imagej_metadata or {}).get("unit", "")):
        across, down = tiff.pages.first.resolution
        if across > 0 and down > 0:
            return (unit / down, unit / across), "ImageJ"
    if tiff.ome_metadata and (sizes := ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")) is not None:
        down, across = (
            float(sizes.get(f"PhysicalSize{axis}", 0)) * MM_PER_UNIT.get(sizes.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "YX"
        )
        if across > 0 and down > 0:
            return (down, across), "OME"
    return None, None
