"""Landmark tables: one row per landmark or per image, two bare columns, napari's own, and ImageJ Results."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import folded, is_number, listed, number
from napari_patchaam.formats.landmarks import identity, provenance
from napari_patchaam.formats.landmarks.conventions import AXIS_CONVENTIONS, STORED, UPRIGHT
from napari_patchaam.formats.landmarks.imagej import AUTOMATIC_NAME
from napari_patchaam.formats.landmarks.provenance import Declaration
from napari_patchaam.formats.landmarks.records import LandmarkFile, Polyline, Record, without_placeholders

from .columns import Columns, is_count, is_file_name, with_header
from .headerless import without_header
from .mapping import ColumnMapping
from .totals import without_totals

NO = frozenset({"0", "0.0", "false", "no", "n", "f"})
YES = frozenset({"1", "1.0", "true", "yes", "y", "t"})
NAPARI_CSV = "napari CSV"
NAPARI_CLOSED = {"polygon": True, "path": False, "line": False}


def columns_of(rows: list[TableRow], mapping: ColumnMapping) -> tuple[Columns, list[TableRow]]:
    """What the columns mean, and the rows of data."""
    if mapping.entries:
        columns, rows = mapping.apply(rows)
        return columns, _data(rows, columns)
    columns, rows = with_header(rows) or without_header(rows)
    rows = _data([row for row in rows if row.line >= (mapping.first_line or 0)], columns)
    _settle_marking_roles(rows, columns)
    if rows and not columns.pairs:
        _settle_roles(rows, columns)
    elif rows and columns.header:
        _settle_image(rows, columns)
    return columns, rows


def parse(path: Path, rows: list[TableRow], mapping: ColumnMapping, semicolons: bool = False) -> LandmarkFile:
    columns, rows = columns_of(rows, mapping)
    _check_decimal_marks(rows, columns, semicolons)
    file = _kind(path, columns)
    if mapping.entries:
        file = LandmarkFile(path, "CSV, columns as given", open=AXIS_CONVENTIONS, may_be_mm=True)
    if columns.unit:
        file.conventions = replace(file.conventions, unit=columns.unit)  # type: ignore[arg-type]
        file.open, file.states_unit = file.open - {"unit"}, True
    if columns.pairs:
        for row in rows:
            with file.sparing(_cell(row, columns, "image")):
                file.add(_wide_record(row, columns))
        return file
    for image, group in _groups(rows, columns):
        with file.sparing(image):
            file.add(_record(group, columns, file))
    return file


def _kind(path: Path, columns: Columns) -> LandmarkFile:
    if columns.pairs:
        order = "" if columns.header else " of x, y, x, y…"
        return LandmarkFile(path, f"CSV, one row{order} per image", open=AXIS_CONVENTIONS, may_be_mm=True)
    if columns.axes:
        return LandmarkFile(path, NAPARI_CSV, STORED, may_be_mm=True)
    if columns.imagej:
        return LandmarkFile(path, "ImageJ Results", STORED, open=frozenset({"unit"}), may_be_mm=True)
    if columns.header and columns.roles.keys() & {"name", "contour"}:
        return LandmarkFile(path, "CSV", UPRIGHT)
    return LandmarkFile(path, "CSV, bare columns", open=AXIS_CONVENTIONS, may_be_mm=True)


def _cell(row: TableRow, columns: Columns, role: str) -> str:
    column = columns.roles.get(role)
    return row.cells[column] if column is not None and column < len(row.cells) else ""


def _column(rows: list[TableRow], column: int | None) -> list[str]:
    if column is None:
        return [""] * len(rows)
    return [cells[column] if column < len(cells) else "" for _, cells in rows]


def _coordinates(columns: Columns) -> list[int]:
    return [c for pair in columns.pairs.values() for c in pair] or [columns.roles["x"], columns.roles["y"]]


def _data(rows: list[TableRow], columns: Columns) -> list[TableRow]:
    """Without remarks, and without the totals at the foot."""
    coordinates = _coordinates(columns)

    def is_remark(row: TableRow) -> bool:
        for column in coordinates:
            if column < len(row.cells) and is_number(row.cells[column]):
                return False
        alone = sum(map(bool, row.cells)) == 1
        named = "name" in columns.roles and not columns.pairs and len(row.cells) > min(coordinates)
        return (row.cells[0].startswith("#") and not named) or (alone and not named)

    return without_totals([row for row in rows if not is_remark(row)], coordinates)


def _check_decimal_marks(rows: list[TableRow], columns: Columns, semicolons: bool) -> None:
    """A cell such as 1,469 is a thousand or so among 832.5s, and about one among 832,5s: the table must tell."""
    cells = [(row.line, row.cells[c]) for c in _coordinates(columns) for row in rows if c < len(row.cells)]
    commas = [(line, cell) for line, cell in cells if "," in cell and "." not in cell and is_number(cell)]
    if not (commas or (semicolons and any(re.fullmatch(r"\d{3}", cell) for _, cell in cells))):
        return
    dots = [(line, cell) for line, cell in cells if "." in cell and "," not in cell and is_number(cell)]
    doubtful = [(line, cell) for line, cell in dots + commas if re.fullmatch(r"-?[1-9]\d?[,.]\d{3}", cell)]
    if doubtful and ((dots and commas) or len(doubtful) == len(dots + commas)):
        line, cell = doubtful[0]
        raise InputError(f"line {line}: the mark in {cell!r} may part thousands or decimals; save it without thousands")


def _settle_roles(rows: list[TableRow], columns: Columns) -> None:
    """A column called "label" or "id", or by a word that we do not know, is judged by what it holds."""
    roles = columns.roles
    unknown = [c for c in range(len(columns.header)) if c not in (*roles.values(), *columns.axes)]
    for column in [roles["label"], *unknown] if "label" in roles else unknown:
        title, values = folded(columns.header[column]), _column(rows, column)
        labelled = column == roles.get("label")
        repeats = 2 * sum(a == b for a, b in pairwise(values)) >= len(values)
        words = all(value and not is_number(value) for value in values)
        if labelled and (columns.imagej or is_file_name(values[0].rpartition(":")[0])):
            _split_imagej_labels(rows, columns, values, repeats)
        elif is_file_name(values[0]) or (title == "id" and repeats):
            roles.setdefault("image", column)
        elif repeats and labelled and "name" not in roles:
            roles.setdefault("contour", column)
        elif labelled and words and not repeats and all(is_number(_cell(row, columns, "name")) for row in rows):
            roles["name"] = column  # The other column merely counts the points.
        elif not repeats and (labelled or (words and not columns.imagej and not columns.axes)):
            roles.setdefault("name", column)


def _settle_image(rows: list[TableRow], columns: Columns) -> None:
    """Of one row per image: the column of file names, or else one titled so, or the first that is more than a count."""
    roles, coordinates = columns.roles, set(_coordinates(columns))
    others = [column for column in range(columns.width) if column not in coordinates]
    titled = [roles[role] for role in ("image", "name", "label") if role in roles]
    files = [column for column in (*titled, *others) if is_file_name(_column(rows[:1], column)[0])]
    leading = [column for column in others[:2] if column < min(coordinates) and column not in roles.values()]
    if len(leading) == 2 and not columns.header[leading[0]] and is_count(_column(rows, leading[0])):
        del leading[0]
    if candidates := files + titled + leading:
        roles["image"] = candidates[0]


def _settle_marking_roles(rows: list[TableRow], columns: Columns) -> None:
    """A side that differs between the landmarks of one marking is theirs, as for the two orbits of a skull."""
    roles = columns.roles
    if "round" in roles and not all(is_number(cell) and number(cell) >= 1 for cell in _column(rows, roles["round"])):
        del roles["round"]
    if "side" in roles and "name" in roles and not columns.pairs:
        names = defaultdict(set)
        for side, name in zip(_column(rows, roles["side"]), _column(rows, roles["name"]), strict=True):
            names[identity.Side.named(side)].add(name)
        if len(names) > 1 and not set.intersection(*names.values()):
            del roles["side"]


def _split_imagej_labels(rows: list[TableRow], columns: Columns, values: list[str], repeats: bool) -> None:
    """ImageJ writes "image:selection", or the image alone. The selection gets a column of its own."""
    column = columns.roles["label"]
    for row, value in zip(rows, values, strict=True):
        image, _, rest = value.partition(":")
        name = "" if AUTOMATIC_NAME.fullmatch(name := rest.partition(":")[0]) else name
        if not (rest or repeats or is_file_name(image)):
            image, name = "", image
        row.cells.extend([""] * (columns.width - len(row.cells)))
        row.cells[column] = image
        row.cells.insert(columns.width, name)
    columns.roles |= {"image": column, "name": columns.width}
    columns.width, columns.imagej = columns.width + 1, True


def _groups(rows: list[TableRow], columns: Columns) -> list[tuple[str, list[TableRow]]]:
    """The rows of each marking."""
    groups: dict[tuple[str, ...], list[TableRow]] = defaultdict(list)
    image = ""
    plane_roles = [role for role in ("frame", "slice", "channel") if role in columns.roles]
    plane_columns = [*columns.axes[:-2], *(columns.roles[role] for role in plane_roles)]
    planes = [map(_plane, _column(rows, column)) for column in plane_columns]
    markings = [_column(rows, columns.roles[role]) for role in identity.COLUMNS if role in columns.roles]
    for row, named, *rest in zip(rows, _column(rows, columns.roles.get("image")), *planes, *markings, strict=True):
        image = named or image  # Merged cells name the image only once.
        groups[image, *rest].append(row)
    split = []
    for (image, *_), group in groups.items():
        names = _column(group, columns.roles.get("name"))
        times = names.count(names[0]) if names[0] else 1
        size = len(names) // times
        # The same list of names over again is a second marking of the image.
        size = size if size > 1 and names == names[:size] * times else len(names)
        split += [(image, group[start : start + size]) for start in range(0, len(group), size)]
    return split


def _plane(cell: str) -> str:
    return str(round(number(cell))) if is_number(cell) else cell


def _point(row: TableRow, columns: Columns, x: int, y: int) -> tuple[float, float]:
    try:
        if len(row.cells) > columns.width and any(map(is_number, row.cells[columns.width :])):
            raise InputError("it has more numbers than there are columns; is a decimal comma also the separator?")
        if len(row.cells) <= max(x, y):
            raise InputError("the row is cut short")
        return number(row.cells[x]), number(row.cells[y])
    except InputError as error:
        raise InputError(f"line {row.line}: {error}") from None


def _record(rows: list[TableRow], columns: Columns, file: LandmarkFile) -> Record:
    if len({*_column(rows, columns.roles.get("z"))} - {""}) > 1:
        raise InputError("its landmarks are three-dimensional: z varies")
    xy = without_placeholders([_point(row, columns, columns.roles["x"], columns.roles["y"]) for row in rows])
    for role, absent in ("visible", NO), ("missing", YES):
        if role in columns.roles:
            xy[[cell.lower() in absent for cell in _column(rows, columns.roles[role])]] = np.nan
    halves = np.flatnonzero(np.isnan(xy).sum(axis=1) == 1)
    if len(halves) and columns.imagej:  # Each of its rows is a measurement of its own.
        xy[halves] = np.nan
        file.notes.append(
            f"{file.path}: only one of X and Y, so missing, on line {listed(rows[i].line for i in halves)}"
        )
    parts = []
    role = "index" if "shape" in columns.roles else "contour"
    for key, run in groupby(range(len(rows)), _column(rows, columns.roles.get(role)).__getitem__):
        indices = tuple(run)
        kind = _cell(rows[indices[0]], columns, "shape")
        if kind and kind not in NAPARI_CLOSED:
            raise InputError(f"a napari {kind} has no landmarks; draw polygons, paths or lines")
        if key and len(indices) > 1:
            parts.append(Polyline(None if kind else key, indices, NAPARI_CLOSED.get(kind, False)))
    names = tuple(name or None for name in _column(rows, columns.roles.get("name")))
    if columns.imagej and len(set(names)) == 1:
        names = ()  # One multi-point selection, or one slice's label.
    cells = {title: _column(rows, columns.roles[title]) for title in provenance.COLUMNS if title in columns.roles}
    ordered, declared = not any(part.name for part in parts[1:]), Declaration.from_columns(cells)
    return Record(xy, names, tuple(parts), ordered=ordered, declared=declared, **_about_image(rows[0], columns, xy))


def _wide_record(row: TableRow, columns: Columns) -> Record:
    xy = without_placeholders([_point(row, columns, *pair) for pair in columns.pairs.values()])
    if columns.visibility:
        xy[[_column([row], columns.visibility.get(name))[0].lower() in NO for name in columns.pairs]] = np.nan
    declared = Declaration.from_text(_cell(row, columns, provenance.KEY), _cell(row, columns, "status"))
    return Record(xy, tuple(columns.pairs), declared=declared, **_about_image(row, columns, xy))


def _about_image(row: TableRow, columns: Columns, xy: np.ndarray) -> dict[str, Any]:
    about: dict[str, Any] = {"image": _cell(row, columns, "image") or None, "size": _stated_size(row, columns, xy)}
    about["identity"] = identity.Identity.from_cells({role: _cell(row, columns, role) for role in identity.COLUMNS})
    cells = [_cell(row, columns, role) for role in ("frame", "slice", "channel")]
    if columns.imagej and sum(map(bool, cells)) > 1:
        return about | {"position": tuple(round(number(cell)) - 1 if cell else 0 for cell in cells)}
    planes = [number(row.cells[column]) for column in columns.axes[:-2]]
    if any(planes[:-1]):
        raise InputError("its points have more than three axes")
    if cell := cells[1] or cells[0] or (columns.imagej and cells[2]):
        planes.append(number(cell) - columns.imagej)  # ImageJ counts slices from 1.
    return about | {"frame": round(planes[-1]) if planes else None}


def _stated_size(row: TableRow, columns: Columns, xy: np.ndarray) -> tuple[int, int] | None:
    width, height = (_cell(row, columns, role) for role in ("width", "height"))
    if not (is_number(width) and is_number(height)):
        return None
    size = np.array([number(width), number(height)])
    # A plain "width" may be the specimen's, or a selection's.
    plain = folded(columns.header[columns.roles["width"]]).startswith("width")
    if (size < 1).any() or (size != size.round()).any() or (plain and (columns.imagej or (xy > size).any())):
        return None
    return int(size[1]), int(size[0])
