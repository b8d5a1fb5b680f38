"""A text table or a workbook, as sheets of rows; and its first rows, for the user to say which column is which."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import BLANKS, is_number, listed
from napari_patchaam.formats.files.workbooks import read_sheets
from napari_patchaam.formats.landmarks.conventions import Unsettled
from napari_patchaam.formats.landmarks.records import LandmarkFile, NotLandmarks

from . import reader
from .cells import with_pairs_spread
from .mapping import ROLES, ColumnMapping

ROWS_SHOWN = 8


@dataclass(frozen=True)
class TableSample:
    rows: list[TableRow]
    roles: dict[int, str]
    """By column: as the mapping has them, or else as they were recognised."""
    sheets: list[str]
    mapping: ColumnMapping

    @classmethod
    def of(cls, sheets: dict[str, list[TableRow]], mapping: ColumnMapping) -> TableSample:
        rows, roles = sheets.get(mapping.sheet or "") or next(iter(sheets.values())), {}
        with suppress(InputError):
            if mapping.entries:
                roles = mapping.roles(rows)
            else:
                columns, _ = reader.columns_of([TableRow(line, [*cells]) for line, cells in rows], mapping)
                roles = {column: role for role, column in columns.roles.items() if role in ROLES}
                roles |= {c: axis for pair in columns.pairs.values() for c, axis in zip(pair, "xy", strict=True)}
        return cls(rows[:ROWS_SHOWN], roles, list(sheets), mapping)

    @property
    def width(self) -> int:
        return max(len(row.cells) for row in self.rows)

    def run_from(self, start: int, order: str) -> dict[int, str]:
        """Roles for the columns from `start` for as long as they hold numbers, in the order "xy", "yx" or "xxyy"."""
        last = self.rows[-1].cells
        values = takewhile(lambda cell: is_number(cell) or cell.lower() in BLANKS, last[start:])
        half = len([*values]) // 2
        return dict(enumerate("x" * half + "y" * half if order == "xxyy" else order * half, start))


def sheets_of(path: Path) -> dict[str, list[TableRow]]:
    if not (sheets := read_sheets(path)):
        raise NotLandmarks("the workbook is empty")
    return {name: with_pairs_spread(rows) for name, rows in sheets.items()}


def parse_workbook(path: Path, mapping: ColumnMapping) -> LandmarkFile:
    """Its one sheet of landmarks, or a sheet for each image, which is named after it."""
    sheets, files, errors = sheets_of(path), {}, []
    if mapping.sheet is not None:
        if mapping.sheet not in sheets:
            raise InputError(f"there is no sheet {mapping.sheet!r}, only {listed(sheets)}")
        sheets = {mapping.sheet: sheets[mapping.sheet]}
    for name, rows in sheets.items():
        try:
            files[name] = reader.parse(path, rows, mapping)
        except InputError as error:
            errors.append(error.within(path, f"sheet {name}"))
    faults = [error for error in errors if not isinstance(error, NotLandmarks)]
    if not files:
        raise (faults or errors)[0]
    file, *others = files.values()
    if others:
        named = any(record.image for each in files.values() for record in each.records)
        if named or len({(each.conventions, each.open) for each in files.values()}) > 1:
            choices = tuple(str(ColumnMapping(sheet=name)) for name in files)
            raise Unsettled(f"{len(files)} of its sheets hold landmarks", "columns", choices)
        file.records = [replace(record, image=name) for name, each in files.items() for record in each.records]
        file.problems = [
            problem.within(path, f"sheet {name}") for name, each in files.items() for problem in each.problems
        ]
    file.format = file.format.replace("CSV", "Workbook")
    file.problems += faults
    return file
