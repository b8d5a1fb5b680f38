"""3D Slicer's markups: .mrk.json, .fcsv and the table of control points. Records hold them in LPS."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import json_bytes, number, read_text
from napari_patchaam.formats.landmarks.conventions import STORED
from napari_patchaam.formats.landmarks.csv.totals import without_totals
from napari_patchaam.formats.landmarks.provenance import KEY, Declaration
from napari_patchaam.formats.landmarks.records import DrawnShape, LandmarkFile, Record

from .drawings import finished

ENDING = ".mrk.json"
CONVENTIONS = replace(STORED, unit="slicer")
SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1), "1": (1, 1, 1), "0": (-1, -1, 1)}
"""Before version 4.11, .fcsv had numbers for the two."""
MM_PER_UNIT = {"mm": 1, "um": 0.001}
CLOSED_BY_TYPE = {"fiducial": None, "line": False, "angle": False, "curve": False, "closedcurve": True}
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
POSITION_STATUSES = ("defined", "undefined", "preview", "missing")
DEFINED = "2"
"""The position status in the first column after those, which the header does not list."""
AUTOMATIC_LABEL = re.compile(r"(.*)-(\d+)")
USUAL_LIST_NAME = re.compile(r"(F|P|MarkupsFiducial|PointList|Point list)(_\d+)?", re.IGNORECASE)
NOWHERE = (math.nan,) * 3


class _Markup(NamedTuple):
    name: str
    labels: list[str]
    lps: np.ndarray
    closed: bool | None = None


def claims(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("markups"), list)


def parse(path: Path, content: dict[str, Any]) -> LandmarkFile:
    markups, left_out = [], []
    for markup in content["markups"]:
        if (kind := markup.get("type", "Fiducial").lower()) not in CLOSED_BY_TYPE:
            left_out.append(kind)
            continue
        points, unit = markup.get("controlpoints") or [], markup.get("coordinateunits", "mm")
        if (mm := MM_PER_UNIT.get(unit[0] if isinstance(unit, list) else unit)) is None:
            raise InputError(f"its coordinates are in {unit}, not in mm or um")
        positions = [point["position"] if _is_defined(point) else NOWHERE for point in points]
        lps = _in_lps(positions, markup.get("coordinatesystem", "LPS")) * mm
        labels = [str(point.get("label", "")) for point in points]
        markups.append(_Markup(markup.get("name", ""), labels, lps, CLOSED_BY_TYPE[kind]))
    return finished(_file(path, markups, Declaration.from_fields(content.get(KEY))), left_out)


def _is_defined(point: dict[str, Any]) -> bool:
    status = point.get("positionstatus", "defined")
    if status not in POSITION_STATUSES:
        raise InputError(f"the positionStatus {status!r} is none of {', '.join(POSITION_STATUSES)}")
    return status == "defined"


def read_fcsv(path: Path) -> LandmarkFile:
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip(", \t")]
    settings = (re.match(r'"?#\s*(\w+)\s*=(.*)', line) for line in lines)
    header = {match[1].lower(): match[2].replace('"', "").strip(", ") for match in settings if match}
    titles = [title.strip().lower() for title in header.get("columns", FCSV_COLUMNS).split(",")]
    labels, positions = [], []
    for place, cells in enumerate(csv.reader(line for line in lines if not line.startswith(("#", '"#'))), 1):
        row, (status, *_) = dict(zip(titles, cells, strict=False)), [*cells[len(titles) :], ""]
        if not {"x", "y", "z", "label"} <= row.keys():
            raise InputError(f"point {place}: the row is cut short, or its cells are not parted by commas")
        labels.append(row["label"])
        positions.append([row[axis] for axis in "xyz"] if status.strip() in ("", DEFINED) else NOWHERE)
    return _file(path, [_Markup("", labels, _in_lps(positions, header.get("coordinatesystem", "RAS")))])


def claims_table(rows: list[TableRow]) -> bool:
    return _axes(rows) is not None


def parse_table(path: Path, rows: list[TableRow]) -> LandmarkFile:
    titles, axes = [cell.lower() for cell in rows[0].cells], _axes(rows) or ""
    data = without_totals(rows[1:], [titles.index(axis) for axis in axes[:2]])
    points = [dict(zip(titles, cells, strict=False)) for _, cells in data]
    if not all(point.keys() >= set(axes) for point in points):
        raise InputError("a row is cut short")
    positions = [NOWHERE if point.get("defined") == "0" else [point[axis] for axis in axes] for point in points]
    return _file(path, [_Markup("", [point.get("label", "") for point in points], _in_lps(positions, axes))])


def _axes(rows: list[TableRow]) -> str | None:
    titles = {cell.lower() for cell in rows[0].cells}
    return next((axes for axes in ("lps", "ras") if titles >= {"label", *axes}), None)


def _in_lps(positions: Iterable[Sequence[Any]], system: str) -> np.ndarray:
    if (signs := TO_LPS.get(system.strip().upper())) is None:
        raise InputError(f"its coordinate system is {system}, not LPS or RAS")
    return np.array([(number(x), number(y), number(z)) for x, y, z in positions]).reshape(-1, 3) * signs


def _file(path: Path, markups: list[_Markup], declared: Declaration | None = None) -> LandmarkFile:
    file = LandmarkFile(path, "3D Slicer", CONVENTIONS, states_unit=True)
    if markups := [markup for markup in markups if markup.labels]:
        shapes = [shape for markup in markups for shape in _shapes(markup, path, alone=len(markups) == 1)]
        z = np.concatenate([markup.lps[:, 2] for markup in markups])
        file.add(Record.of_shapes(shapes, z=z, declared=declared))
    return file


def _shapes(markup: _Markup, path: Path, alone: bool) -> list[DrawnShape]:
    """Slicer labels points with the name of their list and a number. That name may differ from case to case."""
    labels, xy = [label.strip() for label in markup.labels], markup.lps[:, :2]
    matches = [match for label in labels if (match := AUTOMATIC_LABEL.fullmatch(label))]
    if len(matches) == len(labels) and len({match[1] for match in matches}) == 1:
        name = matches[0][1]
        if markup.closed is not None:
            return [DrawnShape(markup.name or name, xy, markup.closed)]
        if alone and (USUAL_LIST_NAME.fullmatch(name) or name == markup.name or name in path.name):
            labels = [match[2] for match in matches]
    return [DrawnShape(label or None, xy[[index]], None) for index, label in enumerate(labels)]


def write(record: Record) -> bytes:
    points: list[dict[str, Any]] = []
    for place, (label, position) in enumerate(_control_points(record), 1):
        where = {"positionStatus": "defined", "position": position} if position else {"positionStatus": "undefined"}
        points.append({"id": str(place), "label": label, **where})
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    return json_bytes({"@schema": SCHEMA, "markups": [markup], **record.declaration()})


def _control_points(record: Record) -> Iterable[tuple[str, list[float] | None]]:
    assert record.z is not None
    for label, position in zip(record.labels, np.column_stack([record.xy, record.z]).tolist(), strict=True):
        yield label, None if math.isnan(position[0]) else position
