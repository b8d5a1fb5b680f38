"""From a file's coordinates to pixels of the upright image, and back. What has two meanings is not guessed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_patchaam.core.image.image import Calibration, Spacing
from napari_patchaam.formats.images.pixels import turned

from .conventions import CORNER, Conventions, Unit, Unsettled
from .records import LandmarkFile, Record, is_placeholder
from .signature import signed
from .slicer_space import from_slicer, to_slicer

MARGIN = 0.05
"""A structure may be cut off by the edge of the film; further out, the file or its conventions are wrong."""
ALIKE = 1.5
"""The factor within which shapes of one study share the size that they have in their images."""
SCALE_SOURCE = "TPS SCALE"
MM_PER_SCALE_UNIT = {"mm": 1, "cm": 10}


def to_pixels(
    record: Record, file: LandmarkFile, chosen: Conventions, spacing: Spacing | None, height: int | None = None
) -> Record:
    """The record counted from 0, with y down. `spacing` and `height` serve where its image does not give them."""
    used, xy, info = chosen.over(file.conventions), record.xy, record.info
    stored = _is_in_stored_pixels(record, used)
    shape = (info.stored_shape if stored else info.shape) if info else record.size
    unit = chosen.unit or ("fraction" if are_fractions(record) and not file.states_unit else used.unit)
    if record.z is not None or unit == "slicer":
        xy = from_slicer(record, chosen.unit, _stored_spacing(record, spacing))
    elif unit != "px":
        xy = xy * _pixels_per(unit, record, shape, (info and info.spacing) or spacing)
    elif shape and record.size and record.size != shape:
        xy = _resized(record, shape, used)
    xy = xy - (used.origin or 0)
    if used.y_up:
        xy = _flipped(xy, record, shape[0] if shape else height)
    if stored and info:
        xy = info.to_upright(xy)
    xy = record.xy if np.array_equal(xy, record.xy, equal_nan=True) else xy.round(8)
    return replace(
        record, xy=xy, z=None, size=record.image_shape, calibration=record.calibration or _scale(record, used)
    )


def from_pixels(record: Record, conventions: Conventions, height: int | None = None) -> Record:
    """The record as a format with these conventions has it."""
    xy, shape = record.xy, record.image_shape
    if record.info and conventions.orientation == "stored":
        xy, shape = record.info.to_stored(xy), record.info.stored_shape
    if conventions.y_up:
        xy = _flipped(xy, record, shape[0] if shape else height)
    xy, z = xy + (conventions.origin or 0), None
    if conventions.unit == "slicer":
        xy, z = to_slicer(xy, record)
    xy = xy + 1e-6 * is_placeholder(xy)[:, None]  # or a point at the origin would come back as missing
    return replace(record, xy=np.where(record.provenance.predicted[:, None], signed(xy), xy), z=z, size=shape)


def are_fractions(record: Record) -> bool:
    values = record.xy[np.isfinite(record.xy)]
    return bool((values != values.round()).any() and values.min() >= -MARGIN and values.max() <= 1 + MARGIN)


def doubt_of_unit(record: Record, file: LandmarkFile, spacing: Spacing | None) -> Unsettled | None:
    """Why a record that is taken to be in pixels may not be."""
    xy = record.xy[np.isfinite(record.xy[:, 0])]
    in_whole_pixels = (xy == xy.round()).all()
    if file.states_unit or record.declared or not record.info or in_whole_pixels or are_fractions(record):
        return None
    sides, spacing = np.array(record.info.shape[::-1]), record.info.spacing or spacing
    fits_as_mm = spacing is not None and (xy / spacing[::-1] <= sides * (1 + MARGIN)).all()
    if file.may_be_mm and fits_as_mm and spacing != (1, 1):
        return Unsettled("its points lie in the image both as pixels and as mm", "unit", ("px", "mm"))
    if (xy < CORNER * sides).all():
        cause = f"as pixels, all its points lie in one corner of the {sides[0]} × {sides[1]} image"
        return Unsettled(cause, "unit", ("px", "mm", "percent"))
    return None


def like_the_others(doubted: Sequence[Record], undoubted: Sequence[Record]) -> np.ndarray:
    """Which of the doubted records are in pixels after all, since they are as large as those beyond doubt."""
    sizes = [size for record in undoubted if (size := _relative_size(record))] if doubted else []
    if not sizes:
        return np.zeros(len(doubted), bool)
    ratios = np.array([_relative_size(record) for record in doubted]) / np.median(sizes)
    return (ratios > 1 / ALIKE) & (ratios < ALIKE)


def _relative_size(record: Record) -> float:
    xy = record.xy[np.isfinite(record.xy[:, 0])]
    return float(np.hypot(*np.ptp(xy, axis=0)) / np.hypot(*record.info.shape)) if record.info and len(xy) else 0.0


def _is_in_stored_pixels(record: Record, used: Conventions) -> bool:
    info = record.info
    if info is None or info.orientation == 1:
        return False
    if info.shape != info.stored_shape and record.size in (info.shape, info.stored_shape):
        return record.size == info.stored_shape
    if used.orientation is None:
        cause = f"{_its_image(record)} is stored turned or flipped, which some programs undo and others do not"
        raise Unsettled(cause, "orientation", ("upright", "stored"))
    return used.orientation == "stored"


def _stored_spacing(record: Record, typed: Spacing | None) -> Spacing | None:
    info = record.info
    spacing = (info and info.spacing) or typed
    return turned(spacing, info.orientation) if spacing and info else spacing


def _pixels_per(
    unit: Unit | None, record: Record, shape: tuple[int, int] | None, spacing: Spacing | None
) -> np.ndarray:
    """Along x and y."""
    if unit == "mm":
        if spacing is None:
            raise Unsettled(f"its points are in mm, but the spacing of {_its_image(record)} is not known", "spacing")
        return 1 / np.array(spacing[::-1])
    if shape is None:
        cause = f"its points are shares of the image's sides, so {_its_image(record)} must be beside it"
        raise Unsettled(cause, "unit", ("px",), "to take them as they are")
    return np.array(shape[::-1]) / (100 if unit == "percent" else 1)


def _resized(record: Record, shape: tuple[int, int], used: Conventions) -> np.ndarray:
    assert record.size is not None
    if used.stated_size is None:
        stated, actual = (f"{columns} × {rows}" for rows, columns in (record.size, shape))
        cause = f"it was made for an image of {stated}, but {_its_image(record)} is {actual}"
        raise Unsettled(cause, "stated_size", ("scale", "ignore"))
    if used.stated_size == "ignore":
        return record.xy
    corner = 0.5 * record.traced  # A mask's outline runs between its pixels.
    return (record.xy + corner) * np.divide(shape, record.size)[::-1] - corner


def _flipped(xy: np.ndarray, record: Record, height: int | None) -> np.ndarray:
    if height is None:
        cause = f"y counts up from the bottom, so {_its_image(record)} must be beside it"
        raise Unsettled(cause, "image_height", condition="or else")
    return xy * (1, -1) + (0, height - 1)


def _scale(record: Record, used: Conventions) -> Calibration | None:
    """tpsUtil fills in 1 for specimens that have no scale."""
    if record.scale is None or (record.scale == 1 and used.scale_unit is None):
        return None
    if used.scale_unit:
        return Calibration((record.scale * MM_PER_SCALE_UNIT[used.scale_unit],) * 2, "mm", SCALE_SOURCE)
    spacing = record.info and record.info.spacing
    if spacing and any(np.allclose(spacing, record.scale * mm, rtol=1e-3, atol=0) for mm in MM_PER_SCALE_UNIT.values()):
        return None  # The image says the same, and names the unit.
    return Calibration((record.scale,) * 2, "units", SCALE_SOURCE)


def _its_image(record: Record) -> str:
    return record.image_path.name if record.image_path else f"its image {record.image or ''}".strip()
