"""ImageJ's ROI files and RoiSet archives, through roifile."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_TEXT_BYTES
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.text import listed, read_bytes

from .conventions import STORED
from .provenance import KEY, Declaration
from .records import DrawnShape, LandmarkFile, NotLandmarks, Record

CLOSED_BY_TYPE = {
    ROI_TYPE.POINT: None,
    **dict.fromkeys([ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE], False),
    **dict.fromkeys([ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED], True),
}
CORNER = 0.5
"""Area selections count from the first pixel's corner; points and lines from its centre."""
Position = int | tuple[int, int, int]
"""A slice, counted from 1, or 0 for none; or else as `Record.position`."""
# The ROI Manager names a selection after its slice and place, unless the user renames it.
AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d+)+")


def read_roi(path: Path) -> LandmarkFile:
    # A single selection is named after its file, which says nothing about its landmarks.
    return _file(path, "ImageJ ROI", [(None, _decode(read_bytes(path)))])


def read_set(path: Path) -> LandmarkFile:
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if re.search(r"(^|/)[^./][^/]*\.roi$", entry.filename, re.I)]
        if not entries:
            raise NotLandmarks("not an ImageJ RoiSet: it holds no .roi files")
        if sum(entry.file_size for entry in entries) > MAX_TEXT_BYTES:
            raise InputError(f"its contents are over the limit of {MAX_TEXT_BYTES // 2**20} MiB")
        named = []
        for entry in entries:
            with blaming(entry.filename, "ROI"):
                roi = _decode(archive.read(entry))
            name = roi.name or Path(entry.filename).stem
            named.append((None if AUTOMATIC_NAME.fullmatch(name) else name, roi))
    return _file(path, "ImageJ RoiSet", named)


def _decode(data: bytes) -> ImagejRoi:
    if not data.startswith(b"Iout"):
        raise NotLandmarks("not an ImageJ ROI")
    return ImagejRoi.frombytes(data)


def _file(path: Path, title: str, rois: list[tuple[str | None, ImagejRoi]]) -> LandmarkFile:
    file = LandmarkFile(path, title, STORED, states_unit=True)
    shapes: dict[Position, list[DrawnShape]] = defaultdict(list)
    others = []
    for name, roi in rois:
        if roi.composite or roi.roitype in CLOSED_BY_TYPE:
            for position, xy in _by_position(roi):
                shapes[position].append(DrawnShape(name, xy, roi.composite or CLOSED_BY_TYPE[roi.roitype]))
        else:
            others.append(roi.roitype.name.lower())
    if composite := [name or "a selection" for name, roi in rois if roi.composite]:
        file.notes.append(f"{path}: only the longest outline of each composite selection is read: {listed(composite)}")
    if not shapes:
        raise InputError(f"it has no points, lines or polygons, only: {listed(sorted(set(others)))}")
    if others:
        file.notes.append(f"{path}: {len(others)} selections are not landmarks: {listed(sorted(set(others)))}")
    if len(shapes) == 2 and 0 in shapes:  # Position 0 shows on every slice, so there is just one image.
        shapes = {max(shapes, key=bool): [shape for group in shapes.values() for shape in group]}
    declared = _declared([roi for _, roi in rois])
    for position in sorted(shapes, key=lambda position: np.ravel(position).tolist()):
        with file.sparing(f"slice {position}" if position and isinstance(position, int) else ""):
            record = Record.of_shapes(shapes[position], declared=declared)
            if isinstance(position, tuple):
                file.add(replace(record, position=position))
            else:
                file.add(replace(record, frame=position - 1 if position else None))
    return file


def _declared(rois: list[ImagejRoi]) -> Declaration | None:
    """Each selection declares its own points, so that it may be removed or replaced."""
    each = [found for roi in rois if (found := Declaration.from_text(str(roi.properties.get(KEY, ""))))]
    places = [found.predicted for found in each if found.predicted is not None]
    return replace(each[0], predicted=np.concatenate(places)) if places else None


def _by_position(roi: ImagejRoi) -> Iterator[tuple[Position, np.ndarray]]:
    xy = np.asarray(roi.coordinates(), float).reshape(-1, 2)
    if roi.composite and np.array_equal(xy[0], xy[-1]):
        xy = xy[:-1]
    if roi.composite or CLOSED_BY_TYPE[roi.roitype]:
        xy = xy - CORNER
    if roi.counter_positions is not None and np.any(roi.counter_positions):
        for position in np.unique(roi.counter_positions):
            yield int(position), xy[roi.counter_positions == position]
    elif max(roi.t_position, roi.z_position, roi.c_position) > 0:
        yield (max(roi.t_position - 1, 0), max(roi.z_position - 1, 0), max(roi.c_position - 1, 0)), xy
    else:
        yield max(roi.position, 0), xy


def write_roi(record: Record) -> bytes:
    whole = len(record.parts) == 1 and record.parts[0].indices == tuple(range(len(record.xy)))
    return _encode(DrawnShape(None, record.xy, record.parts[0].closed if whole else None), record)


def write_set(record: Record) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        taken: set[str] = set()
        for place, shape in enumerate(record.shapes(), 1):
            name = shape.name or f"0000-{place:04}"
            entry = re.sub(r"[^\w -]", "_", name)
            entry += f"-{place}" * (entry in taken)
            taken.add(entry)
            archive.writestr(zipfile.ZipInfo(f"{entry}.roi"), _encode(shape._replace(name=name), record))
    return data.getvalue()


def _encode(shape: DrawnShape, record: Record) -> bytes:
    if np.isnan(shape.xy).any():
        raise InputError("a .roi file cannot mark a landmark as missing; write a RoiSet (.zip) instead")
    offset = CORNER if shape.closed else 0
    stored = (shape.xy + offset).astype(np.float32)
    roi = ImagejRoi.frompoints(stored)
    roi.roitype = {None: ROI_TYPE.POINT, False: ROI_TYPE.POLYLINE, True: ROI_TYPE.POLYGON}[shape.closed]
    roi.options |= ROI_OPTIONS.SUB_PIXEL_RESOLUTION
    roi.name = shape.name or ""
    if record.frame is not None and record.info and record.info.hyperstack:
        position = np.unravel_index(record.frame, record.info.hyperstack)
        roi.t_position, roi.z_position, roi.c_position = (int(index) + 1 for index in position)
    elif record.frame is not None:
        roi.position = record.frame + 1
    if not record.provenance.accepted:
        rows = (shape.xy[:, None] == record.xy).all(axis=2).argmax(axis=1)
        roi.properties = {KEY: record.provenance.picked(rows).text(stored.astype(float) - offset)}
    return roi.tobytes()
