"""From a table's text to rows with one number in a cell and a title over each column."""

import re
from itertools import dropwhile

from napari_patchaam.formats.files.tables import TableRow, split_rows
from napari_patchaam.formats.files.text import is_number

from .columns import is_count, named_pairs

NUMBER = r"(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|nan|None)"
PAIR = re.compile(rf"[(\[] *({NUMBER})(?: *[,;] *| +)({NUMBER}) *[)\]]")
NUMPY_SCALAR = re.compile(rf"np\.(?:float|u?int)\d+\(({NUMBER})\)")
"""As NumPy 2 prints the numbers in a tuple."""
HIDDEN = str.maketrans(",; ", "\ue000\ue001\ue002")
SHOWN = {hidden: mark for mark, hidden in HIDDEN.items()}


def rows_of(text: str) -> list[TableRow]:
    """A pair such as (30, 20) is one cell, whether it is quoted or not."""
    guarded, pairs = PAIR.subn(lambda match: match[0].translate(HIDDEN), NUMPY_SCALAR.sub(r"\1", text))
    rows = split_rows(guarded)
    if pairs:
        rows = [TableRow(line, [cell.translate(SHOWN) for cell in cells]) for line, cells in rows]
    if len(rows) > 1 and rows[0].cells[0] == "#" and len(rows[0].cells) > len(rows[1].cells):
        del rows[0].cells[0]  # NumPy's header
    below_count = len(rows) > 2 and rows[0].cells == [str(len(rows) - 2)]
    if _has_row_names(rows[below_count:], text.lstrip().partition("\n")[0]):
        rows[below_count].cells.insert(0, "")
    return with_pairs_spread(rows) if pairs else rows


def below_titles(rows: list[TableRow]) -> list[TableRow]:
    """For a program's table of three or more columns, to which someone has added lines at the top."""
    return [*dropwhile(lambda row: sum(map(bool, row.cells)) < 3, rows)]


def padded(rows: list[TableRow]) -> list[TableRow]:
    """For outlines of differing lengths, a row for each."""
    width = max((len(cells) for _, cells in rows), default=0)
    return [TableRow(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _has_row_names(rows: list[TableRow], first_line: str) -> bool:
    """R's write.table gives them no title. Decimal commas would also make more cells than titles."""
    if len(rows) < 2 or any(map(is_number, rows[0].cells)) or not all(rows[0].cells):
        return False
    header, data = rows[0].cells, [row.cells for row in rows[1:]]
    if any(len(cells) != len(header) + 1 for cells in data) or not any(cells[-1] for cells in data):
        return False
    names = [cells[0] for cells in data]
    if len(header) < 2 or len(set(names)) < len(names):
        return False
    if is_count(names) or first_line.startswith('"'):
        return True
    begins_with_coordinate = header[0].lower() == "x" or any(0 in pair for pair in named_pairs(header).values())
    return not any(map(is_number, names)) and ("," not in first_line or begins_with_coordinate)


def with_pairs_spread(rows: list[TableRow]) -> list[TableRow]:
    """Each cell that holds only pairs becomes a column for each of their numbers."""
    numbers = [[_numbers(cell) for cell in row.cells] for row in rows]
    widths: dict[int, int] = {}
    for found in numbers:
        widths |= {column: len(each) for column, each in enumerate(found) if len(each) > widths.get(column, 0)}
    if not widths:
        return rows
    first = next(place for place, found in enumerate(numbers) if any(found))
    spread = []
    for place, (line, cells) in enumerate(rows):
        parts = []
        for column, cell in enumerate(cells):
            width = widths.get(column, 1)
            is_title = column in widths and place < first and cell
            values = _titles(cell, width, sum(widths.values())) if is_title else numbers[place][column] or [cell]
            parts += values + [""] * (width - len(values))
        spread.append(TableRow(line, parts))
    return spread


def _numbers(cell: str) -> list[str]:
    if not cell.startswith(("(", "[")) or PAIR.sub("", cell).strip("()[],; \r\n"):
        return []
    return [value for pair in PAIR.findall(cell) for value in pair]


def _titles(title: str, width: int, total: int) -> list[str]:
    if total == 2:
        return ["x", "y"]
    names = [title] if width == 2 else [f"{title} {place}" for place in range(1, width // 2 + 1)]
    return [f"{name}_{axis}" for name in names for axis in "xy"]
