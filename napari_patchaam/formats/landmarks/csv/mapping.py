"""The user's word on which column of a table is which, as in "image=1,name=Punkt,x=3,y=4"."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Self
from urllib.parse import unquote

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import BLANKS, folded, is_number, listed
from napari_patchaam.formats.landmarks import provenance

from .columns import Columns, named_pairs, roles_by_title, unit_of
from .headerless import is_numeric_header

ROLES = ("image", "name", "x", "y", "contour", "frame", "object", "side", "observer", "round", "visible")
ALTERNATING = ("xy", "yx")
KEPT_ROLES = (*provenance.COLUMNS, provenance.KEY, "width", "height")
"""These go by their titles whatever the mapping says, lest predictions pass for hand work."""


@dataclass(frozen=True)
class ColumnMapping:
    entries: tuple[tuple[str, str], ...] = ()
    """Each role with its columns: a title, a number from 1, or a range such as 2-9 or 2-."""
    sheet: str | None = None
    first_line: int | None = None

    @classmethod
    def parse(cls, text: str | None) -> Self:
        entries, options = [], {}
        for entry in filter(str.strip, (text or "").split(",")):
            key, _, value = (part.strip() for part in entry.partition("="))
            if key.lower() not in (*ROLES, *ALTERNATING, "sheet", "from") or not value:
                known = ", ".join((*ROLES, *ALTERNATING, "sheet", "from"))
                raise InputError(f"{entry!r} in the columns is not ROLE=COLUMN; the roles are {known}")
            if key.lower() in ("sheet", "from"):
                options[key.lower()] = unquote(value)
            else:
                entries.append((key.lower(), unquote(value)))
        if not options.get("from", "1").isdecimal():
            raise InputError(f"from={options['from']} in the columns is not the number of a line")
        return cls(tuple(entries), options.get("sheet"), int(options["from"]) if "from" in options else None)

    @classmethod
    def of(cls, roles: Mapping[int, str], sheet: str | None = None, first_line: int | None = None) -> Self:
        """From each column's role, with runs of x and y as ranges."""
        entries, left = [], dict(sorted(roles.items()))
        while left:
            start, role = next(iter(left.items()))
            runs = {pattern: _run(left, start, pattern) for pattern in ("x", "y", *ALTERNATING)}
            pattern = max(runs, key=runs.__getitem__)
            length = runs[pattern] if runs[pattern] > 2 else 1
            entries.append((pattern, f"{start + 1}-{start + length}") if length > 1 else (role, str(start + 1)))
            left = {column: each for column, each in left.items() if column >= start + length}
        return cls(tuple(entries), sheet, first_line)

    def __str__(self) -> str:
        sheet = self.sheet and self.sheet.replace("%", "%25").replace(",", "%2C")
        entries = (("sheet", sheet), ("from", self.first_line), *self.entries)
        return ",".join(f"{key}={value}" for key, value in entries if value)

    def roles(self, rows: list[TableRow]) -> dict[int, str]:
        """By column, counted from 0, in the order in which they were given."""
        roles: dict[int, str] = {}
        for role, text in self.entries:
            for place, column in enumerate(_columns(text, rows)):
                if column in roles:
                    raise InputError(f"column {column + 1} is given two roles")
                roles[column] = role[place % 2] if role in ALTERNATING else role
        return roles

    def apply(self, rows: list[TableRow]) -> tuple[Columns, list[TableRow]]:
        """The columns, and the rows of data."""
        roles = self.roles(rows)
        by_role = {
            role: [*columns] for role, columns in groupby(sorted(roles, key=roles.__getitem__), roles.__getitem__)
        }
        xs, ys = by_role.pop("x", []), by_role.pop("y", [])
        if not xs or len(xs) != len(ys):
            raise InputError(f"each point needs a column for x and one for y, but there are {len(xs)} and {len(ys)}")
        if repeated := [role for role, columns in by_role.items() if len(columns) > 1]:
            raise InputError(f"more than one column is given for the {repeated[0]}")
        start = self._start(rows, xs + ys)
        width = max(len(row.cells) for row in rows[start:])
        header = rows[start - 1].cells if start else []
        header = header + [""] * (width - len(header))
        kept = {role: c for role, c in roles_by_title(header).items() if role in KEPT_ROLES and c not in roles}
        columns = Columns(kept | {role: each[0] for role, each in by_role.items()}, header=header, width=width)
        columns.unit = unit_of([header[column] for column in xs + ys if column < len(header)])
        if len(xs) == 1:
            columns.roles |= {"x": xs[0], "y": ys[0]}
        else:
            columns.pairs = _named(list(zip(xs, ys, strict=True)), header)
        return columns, rows[start:]

    def _start(self, rows: list[TableRow], coordinates: list[int]) -> int:
        """The place of the first row of data."""
        for place, row in enumerate(rows):
            if self.first_line:
                if row.line >= self.first_line:
                    return place
                continue
            numeric = sum(is_number(row.cells[c]) for c in coordinates if c < len(row.cells)) >= 2
            if numeric and not is_numeric_header(row, len(rows) - place - 1):
                return _with_missing_points_before(place, rows, coordinates)
        raise InputError("the columns that are given for x and y hold no numbers")


def _with_missing_points_before(place: int, rows: list[TableRow], coordinates: list[int]) -> int:
    """A first point that is missing must not pass for a header, or all others would move up."""
    while place and all(c < len(cells := rows[place - 1].cells) and cells[c].lower() in BLANKS for c in coordinates):
        if place == 1 and not any(rows[0].cells[1:]):
            break  # A title, which a spreadsheet has padded.
        place -= 1
    return place


def _run(roles: Mapping[int, str], start: int, pattern: str) -> int:
    """How many columns from `start` repeat the pattern whole."""
    length = 0
    while roles.get(start + length) == pattern[length % len(pattern)]:
        length += 1
    return length - length % len(pattern)


def _columns(text: str, rows: list[TableRow]) -> range:
    width = max(len(row.cells) for row in rows)
    if match := re.fullmatch(r"(\d+)(-(\d*))?", text):
        first, last = int(match[1]), int(match[3] or width) if match[2] else int(match[1])
        if not 1 <= first <= last <= width:
            raise InputError(f"there is no column {text}: they are 1 to {width}")
        return range(first - 1, last)
    for row in rows[:50]:
        if folded(text) in (titles := [*map(folded, row.cells)]):
            return range(column := titles.index(folded(text)), column + 1)
    raise InputError(f"there is no column {text!r}; its first row has {listed(rows[0].cells, 8)}")


def _named(pairs: list[tuple[int, int]], header: list[str]) -> dict[str, tuple[int, int]]:
    """By their titles if those are like sella_x and sella_y; otherwise by their places."""
    with suppress(InputError):
        names = {frozenset(pair): name for name, pair in named_pairs(header).items()}
        if all(frozenset(pair) in names for pair in pairs):
            return {names[frozenset(pair)]: pair for pair in pairs}
    return {str(place): pair for place, pair in enumerate(pairs, 1)}
