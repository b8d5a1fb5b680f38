"""TIFF, through tifffile. Every page of the first page's size is a frame."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from napari_patchaam.core.errors import InputError

from .pixels import ImageInfo, inverted, kept_while_unchanged, turned, upright
from .tiff_calibration import calibrations

DECODED_TO_RGB = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
"""tifffile leaves other YCbCr pixels as they are."""


class _Page(NamedTuple):
    info: ImageInfo
    offset: int | None
    """Of its page in the file; None if it has no page of its own."""
    series: int
    position: int


def info(path: Path, frame: int) -> ImageInfo:
    return _frame(path, frame).info


def read(path: Path, frame: int, labels: bool) -> tuple[np.ndarray, ImageInfo]:
    header, offset, series, position = _frame(path, frame)
    with TiffFile(path) as tiff:
        if offset is None:
            page, pixels = _from_series(tiff.series[series], position)
        else:
            tiff.filehandle.seek(offset)
            page = TiffPage(tiff, index=0)
            if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
                raise InputError("the file is truncated")
            pixels = page.asarray()
        return upright(_displayed(pixels, page, labels), header.orientation), header


def _frame(path: Path, frame: int) -> _Page:
    frames = _frames(path)
    frames[0].info.check_frame(frame)
    return frames[frame]


@kept_while_unchanged
def _frames(path: Path) -> list[_Page]:
    with TiffFile(path) as tiff:
        if not tiff.series:
            raise InputError("the file is truncated: it has no pages")
        first, orientation = tiff.series[0].keyframe, int(tiff.pages.first.tags.valueof("Orientation", 1))
        lengths = {k: _length(series) for k, series in enumerate(tiff.series) if series.keyframe.shape == first.shape}
        shape, count = turned((first.imagelength, first.imagewidth), orientation), sum(lengths.values())
        common = ImageInfo(shape, count, orientation=orientation, hyperstack=_hyperstack(tiff, count))
        frames, sizes = [], calibrations(tiff)
        for k, length in lengths.items():
            header = replace(common, calibration=replace(sizes[k], pixel=turned(sizes[k].pixel, orientation)))
            frames += [_Page(header, _offset(tiff.series[k], position), k, position) for position in range(length)]
        return frames


def _length(series: TiffPageSeries) -> int:
    return series.size // series.keyframe.size


def _offset(series: TiffPageSeries, position: int) -> int | None:
    page = None if series.is_truncated else series[position]
    return page.offset if page is not None and page.offset and page.parent is series.parent else None


def _from_series(series: TiffPageSeries, position: int) -> tuple[TiffPage, np.ndarray]:
    page = series.keyframe
    if series.is_truncated:  # ImageJ describes only the first page of a very large stack.
        return page, series.asarray(out="memmap").reshape(-1, *page.shape)[position].copy()
    if (stored := series[position]) is None:
        raise InputError("the file is truncated")
    return page, stored.asarray()


def _hyperstack(tiff: TiffFile, frames: int) -> tuple[int, int, int] | None:
    times, slices, channels = ((tiff.imagej_metadata or {}).get(name, 1) for name in ("frames", "slices", "channels"))
    return (times, slices, channels) if times * slices * channels == frames > max(times, slices, channels) else None


def _displayed(pixels: np.ndarray, page: TiffPage, labels: bool) -> np.ndarray:
    if "S" in page.axes:
        pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
    colours = page.photometric
    if colours == PHOTOMETRIC.PALETTE:
        return pixels if labels or page.colormap is None else page.colormap.T[pixels]
    if colours == PHOTOMETRIC.RGB or (colours == PHOTOMETRIC.YCBCR and page.compression in DECODED_TO_RGB):
        return pixels
    if colours not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.YCBCR):
        raise InputError(f"its colours are {PHOTOMETRIC(colours).name}; save it as grey or RGB")
    brightness = pixels[..., 0] if "S" in page.axes else pixels
    return inverted(brightness, page.bitspersample) if colours == PHOTOMETRIC.MINISWHITE and not labels else brightness
