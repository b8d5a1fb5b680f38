"""What the columns of a table mean if no header says so. What is in doubt is left to the user's mapping."""

import re

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import BLANKS, is_number, number
from napari_patchaam.formats.landmarks.records import NotLandmarks, UnknownColumns

from .columns import Columns, is_count, is_file_name

NUMBERED_TITLE = re.compile(r"(|v|x|var|col|column|(raw ?)?coord|unnamed:)[ _.]?\d+(\.0+)?", re.IGNORECASE)
"""As pandas, R, MATLAB, Excel and MorphoJ title columns that have no names."""
FEWEST_IN_A_ROW = 3
"""Points. Four numbers after a name are as likely to be a box."""
ALONG_THE_DIAGONAL = 0.9
"""The correlation of x and y that comes of reading x, x, … y, y, … as pairs."""


def without_header(rows: list[TableRow]) -> tuple[Columns, list[TableRow]]:
    """The columns, and the rows of data."""
    rows = _without_classes(rows)
    numeric = [place for place, row in enumerate(rows) if sum(map(_is_value, row.cells)) >= 2]
    if not numeric or 2 * len(numeric) < len(rows) - numeric[0]:
        raise UnknownColumns("no landmarks found: a table needs columns named x and y, or x1, y1, x2, y2 and so on")
    above, rows = rows[: numeric[0]], rows[numeric[0] :]
    if len(rows) > 1 and is_numeric_header(rows[0], len(rows) - 1):
        above, rows = rows[:1], rows[1:]
    used = [c for c in range(len(rows[0].cells)) if any(row.cells[c : c + 1] not in ([], [""]) for row in rows)]
    titles = above[-1].cells if above else []
    if any(title.lower().startswith("proccoord") for title in titles):
        raise NotLandmarks("this is a table of aligned shapes, not of landmarks on images")
    numbered = [c for c, title in enumerate(titles) if NUMBERED_TITLE.fullmatch(title)]
    counts = above and all(cell.isdecimal() for cell in titles if cell)
    has_header = sum(map(bool, titles)) == len(used) or (len(used) > 2 and len(titles) > used[-1] and all(titles[1:]))
    if has_header and len(numbered) < 2 and not counts:
        named = ", ".join(filter(None, titles))[:80]
        raise UnknownColumns(f"no landmarks found: none of its columns ({named}) is named x or y")
    cells = {column: [row.cells[column] if column < len(row.cells) else "" for row in rows] for column in used}
    indexed = len(used) > 3 and used[0] not in numbered and is_count(cells[used[0]])
    odd_one = len(numbered) > 2 and len(numbered) % 2 == 1
    if indexed and (odd_one or not all(map(_is_value, filter(None, cells[used[1]])))):
        del cells[used[0]]  # pandas' index and R's row numbers, before the table's own names
    columns = _point_in_a_row(cells) or _image_in_a_row(cells, numbered)
    if columns is None:
        raise UnknownColumns(f"it has {len(used)} columns and no header that names x and y")
    columns.width = len(rows[0].cells)
    return columns, rows


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in ("na", "nan")


def _without_classes(rows: list[TableRow]) -> list[TableRow]:
    """The ISBI 2015 challenge's files end in the classes of the face, a digit to a line."""
    end = len(rows)
    while end and re.fullmatch(r"\d", "".join(rows[end - 1].cells)):
        end -= 1
    return rows[:end] if len(rows) - end > 1 else rows  # One such line may be a point that was cut short.


def _point_in_a_row(cells: dict[int, list[str]]) -> Columns | None:
    first = next(iter(cells.values()))
    if len(cells) == 2:
        return Columns(dict(zip("xy", cells, strict=True)))
    if len(cells) == 3 and (is_count(first) or not is_number(first[0])):
        return Columns(dict(zip(("name", "x", "y"), cells, strict=True)))
    if len(cells) == 4 and not is_number(first[0]) and len(set(first)) < len(first):
        return Columns(dict(zip(("image", "name", "x", "y"), cells, strict=True)))
    return None


def _image_in_a_row(cells: dict[int, list[str]], numbered: list[int]) -> Columns | None:
    """Names, and then x, y, x, y and so on."""
    is_numeric = {
        c: 2 * sum(is_number(v) or v.lower() in BLANKS for v in each) > len(each) for c, each in cells.items()
    }
    values = [column for column in cells if is_numeric[column] and column >= min(numbered, default=0)]
    names = [column for column in cells if column not in values]
    if not values or any(values[0] < column < values[-1] for column in names):
        return None
    names = [column for column in names if column < values[0] or is_file_name(cells[column][0])]
    if len(values) % 2 and not names and all(cell.isdecimal() for cell in cells[values[0]]):
        names, values = values[:1], values[1:]
    two_bare_rows = not names and len(cells[values[0]]) == 2  # They may be all the x, and all the y.
    if len(values) % 2 or len(values) < 2 * FEWEST_IN_A_ROW or two_bare_rows:
        return None
    _check_alternating(np.array([[number(v) if is_number(v) else np.nan for v in cells[c][:50]] for c in values]))
    image = next((column for column in names if is_file_name(cells[column][0])), names[0] if names else None)
    pairs = {str(place): pair for place, pair in enumerate(zip(values[::2], values[1::2], strict=True), 1)}
    return Columns({} if image is None else {"image": image}, pairs)


def _check_alternating(values: np.ndarray) -> None:
    """From (numbers in a row, rows)."""
    half = len(values) // 2
    if abs(_correlation(values[:half], values[half:])) < ALONG_THE_DIAGONAL < _correlation(values[::2], values[1::2]):
        raise UnknownColumns("its rows may hold x, y, x, y and so on, or all the x before all the y")


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    known = np.isfinite(x + y)
    x, y = x[known], y[known]
    return float(np.corrcoef(x, y)[0, 1]) if len(x) and np.ptp(x) and np.ptp(y) else 0.0


def is_numeric_header(row: TableRow, following: int) -> bool:
    """The numbers of the columns, as pandas writes them, or the numbers of points and of axes."""
    cells = [cell for cell in row.cells if cell]
    if cells and is_count(cells) and number(cells[0]) == 0:
        return True
    if len(cells) > 2 * FEWEST_IN_A_ROW and is_count(cells[1:]):  # The first column has a title of its own.
        return True
    if len(cells) != 2 or not all(cell.isdecimal() for cell in cells):
        return False
    first, second = map(int, cells)
    if (first, second) in ((following, 2), (2, following)):
        return True
    if second == 2 and following / 2 < first < following * 2 and following > 2:
        raise InputError(
            f"line {row.line}: it announces {first} points, but {following} follow; if it is a point, add a header"
        )
    return False
