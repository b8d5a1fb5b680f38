"""A table with a row for each image: its covariates, and perhaps its patient, a note and a reason to exclude it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_COVARIATES
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.tables import TableRow, split_rows
from napari_patchaam.formats.files.text import folded, is_number, listed, read_text
from napari_patchaam.formats.files.workbooks import WORKBOOK_ENDINGS, read_sheets

from .folders import ImageIndex

ROLES = {
    "image": ("image", "image name", "image file", "file", "file name", "filename"),
    "frame": ("frame",),
    "patient": ("patient", "patient id", "patientid", "subject", "subject id"),
    "note": ("note", "notes"),
    "exclusion": ("exclusion", "exclusion reason", "excluded", "exclude"),
}
"""The titles of the columns that are no covariates."""
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan"})
"""Fewer than for numbers: "none" may be a treatment, and "-" a test's result."""
NOT_EXCLUDED = frozenset({"no", "n", "false", "0", "none", "-"})
MOST_ROWS_ABOVE = 30

Cases = Mapping[str, tuple[Path, int]]
"""The image and frame of each case."""


@dataclass
class CovariateTable:
    """All by case. An empty cell says nothing, and is in none of these."""

    covariates: dict[str, dict[str, str]] = field(default_factory=dict)
    """By the column's title first."""
    patients: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    exclusions: dict[str, str] = field(default_factory=dict)
    """Empty where the table says that the case is not excluded."""
    cases: set[str] = field(default_factory=set)
    """Those that have a row."""
    problems: list[str] = field(default_factory=list)
    """About rows that were passed over."""


def role_of(title: str) -> str | None:
    return next((role for role, titles in ROLES.items() if folded(title) in titles), None)


def read_covariates(path: str | Path, cases: Cases, folder: Path) -> CovariateTable:
    """`folder` is the one that the cases' images lie in."""
    path = Path(path)
    with blaming(path, "table"):
        finder = _CaseFinder(cases, folder, path)
        header, rows = _header_and_rows(_lines_of(path, finder), finder)
        key = _image_column(header, rows, finder)
        roles = _roles(header, key)
        table, by_case = CovariateTable(), defaultdict(list)
        unknown = []
        for row in rows:
            try:
                found = finder.cases(row.cells[key], row.cells[roles["frame"]] if "frame" in roles else "")
            except InputError as error:
                table.problems.append(f"{path}: line {row.line}: {error.cause}")
                continue
            if not found:
                unknown.append(f"{row.cells[key]!r} (line {row.line})")
            for case in found:
                by_case[case].append(row)
        if unknown:
            table.problems.append(f"{path}: these rows name no image of the project: {listed(unknown)}")
        if not by_case:
            raise InputError(f"no row names an image of the project; the first has {rows[0].cells[key]!r}")
        _fill(table, header, roles, by_case)
    return table


def _lines_of(path: Path, finder: _CaseFinder) -> list[TableRow]:
    """Of a workbook, those of the one sheet that names images; the others may be a key or a summary."""
    if path.suffix.lower() not in WORKBOOK_ENDINGS:
        return split_rows(read_text(path))
    sheets = read_sheets(path)
    naming = [name for name, rows in sheets.items() if any(map(finder.names_an_image, rows))]
    if len(naming) > 1:
        raise InputError(f"the sheets {listed(naming)} all name images; save each that you want as a file of its own")
    return sheets[naming[0]] if naming else next(iter(sheets.values()), [])


def _header_and_rows(lines: list[TableRow], finder: _CaseFinder) -> tuple[list[str], list[TableRow]]:
    """Short rows are filled up."""
    if len(lines) < 2 or all(len(row.cells) < 2 for row in lines):
        raise InputError("it needs a header row, a column of image names, and one for each covariate")
    start = lines.index(_header_row(lines[:-1][:MOST_ROWS_ABOVE], finder))
    header, rows = [" ".join(title.split()) for title in lines[start].cells], lines[start + 1 :]
    if len(header) > MAX_COVARIATES:
        raise InputError(f"{len(header)} columns is over the limit of {MAX_COVARIATES}")
    if long := next((row for row in rows if any(row.cells[len(header) :])), None):
        raise InputError(f"line {long.line} has more cells than the header; is there a comma in a value?")
    return header, [TableRow(row.line, row.cells + [""] * (len(header) - len(row.cells))) for row in rows]


def _header_row(lines: list[TableRow], finder: _CaseFinder) -> TableRow:
    """Above it may be a title or headings for several columns, and below it units: all have fewer words."""

    def words(row: TableRow) -> int:
        # R and pandas give the first column no title.
        return sum(bool(cell) and not is_number(cell) for cell in row.cells[1:])

    titled = [row for row in lines if "image" in map(role_of, row.cells) and not finder.names_an_image(row)]
    above_the_data = takewhile(lambda row: not finder.names_an_image(row), lines)
    return max(titled or above_the_data, key=words, default=lines[0])


def _image_column(header: list[str], rows: list[TableRow], finder: _CaseFinder) -> int:
    """By its title, or else by its cells. Numbered images could be named by any column of numbers, such as ages."""
    titled = [column for column, title in enumerate(header) if role_of(title) == "image"]
    if len(titled) == 1:
        return titled[0]
    naming = [column for column in titled or range(len(header)) if any(finder.knows(row.cells[column]) for row in rows)]
    if not naming:
        raise InputError(f"no column holds names of the project's images, such as {finder.example}")
    if len(naming) > 1:
        titles = listed(repr(header[column]) for column in naming)
        raise InputError(f"the images could be named in any of {titles}; call the right column, and only that, “image”")
    if finder.knows(header[naming[0]]):
        raise InputError("its first row must be a header, with the covariates' names")
    return naming[0]


def _roles(header: list[str], key: int) -> dict[str, int]:
    """The column of each role. A covariate's role is its title."""
    roles = {column: role_of(title) or title for column, title in enumerate(header) if title and column != key}
    roles = {column: role for column, role in roles.items() if role != "image"}
    counts = Counter(map(folded, roles.values()))
    if repeated := [header[column] for column, role in roles.items() if counts[folded(role)] > 1]:
        raise InputError(f"these columns mean the same, so rename or remove one: {listed(repeated)}")
    return {role: column for column, role in roles.items()}


def _fill(table: CovariateTable, header: list[str], roles: dict[str, int], by_case: dict[str, list[TableRow]]) -> None:
    table.cases = set(by_case)
    for role, column in roles.items():
        values = {case: value for case, rows in by_case.items() if (value := _value(rows, column, header, case))}
        if role == "patient":
            table.patients = values
        elif role == "note":
            table.notes = values
        elif role == "exclusion":
            table.exclusions = {case: "" if folded(why) in NOT_EXCLUDED else why for case, why in values.items()}
        elif role != "frame":
            table.covariates[role] = values


def _value(rows: list[TableRow], column: int, header: list[str], case: str) -> str:
    lines = {row.cells[column]: row.line for row in rows if row.cells[column].lower() not in NO_VALUE}
    if len(lines) > 1:
        first, second, *_ = lines.values()
        raise InputError(f"lines {first} and {second} give {case} different values of {header[column]}")
    return next(iter(lines), "")


class _CaseFinder:
    def __init__(self, cases: Cases, folder: Path, table: Path) -> None:
        self._ids, self._table = cases, table
        self._frames: dict[Path, dict[int, str]] = defaultdict(dict)
        for case, (image, frame) in cases.items():
            self._frames[image][frame] = case
        self._index = ImageIndex(self._frames, folder)
        self.example = next(iter(cases), "none")

    def knows(self, name: str) -> bool:
        return name in self._ids or (bool(name) and self._index.knows(name.replace("\\", "/").rpartition("/")[2]))

    def names_an_image(self, row: TableRow) -> bool:
        return any(map(self.knows, row.cells))

    def cases(self, name: str, frame: str) -> list[str]:
        """All frames of a stack, unless one is given."""
        frame = "" if frame.lower() in NO_VALUE else frame
        if name in self._ids and not frame:
            return [name]
        if not name.strip("./\\") or (image := self._index.named(name, self._table)) is None:
            return []
        frames = self._frames[image]
        if not frame:
            return list(frames.values())
        if not frame.isdecimal() or int(frame) not in frames:
            raise InputError(f"{name} has no frame {frame}; frames count from 0")
        return [frames[int(frame)]]
