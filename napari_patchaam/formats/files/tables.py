"""CSV tables that are safe to open in a spreadsheet, and readable after one has saved them."""

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .atomic import write_whole
from .text import digits

# Text that a spreadsheet would run. Apostrophes before it count too, so that adding one can be undone.
FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
SEPARATORS = ("\t", ";", ",", "|", " ")


class TableRow(NamedTuple):
    line: int
    cells: list[str]


def table_bytes(header: Sequence[str], rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    data = text.getvalue().encode(errors="replace")
    # Excel takes a file for UTF-8 only if it has the mark; plain ASCII is better off without.
    return data if data.isascii() else codecs.BOM_UTF8 + data


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    write_whole(path, table_bytes(header, rows))


def split_rows(text: str) -> list[TableRow]:
    """The rows that are not empty, with their cells stripped."""
    present = [separator for separator in SEPARATORS if separator in text] or [","]
    separator = present[0] if len(present) == 1 else max(present, key=lambda each: _regularity(text, each))
    return [row for row in _rows(text, separator) if not row.cells[0].lower().startswith("sep=")]


def _rows(text: str, separator: str) -> Iterable[TableRow]:
    lines: Iterable[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    guarded = "'" in text
    for cells in reader:
        if any(cells := list(map(str.strip, cells))):
            yield TableRow(reader.line_num, list(map(_text, cells)) if guarded else cells)


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How well a separator splits the first rows. `csv.Sniffer` is misled by titles and decimal commas."""
    rows = [row.cells for row in islice(_rows(text[:2_000_000], separator), 60)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    # Decimal commas split "1,5;2,5" evenly too, but leave cells such as "5;2".
    # Under a header of as many columns, such a cell is a name, as in "12 3".
    headers = {len(cells) for cells in rows if all(re.fullmatch(r"[^\W\d]\w*", cell) for cell in cells)}
    unheaded = (cells for cells in rows if len(cells) not in headers)
    torn = sum(any(re.fullmatch(r"\d+[\t; ]+-?\d+", cell) for cell in cells) for cells in unheaded)
    return widths.total() - 2 * torn - (len(rows) // 2 if separator == " " else 0), max(widths.values(), default=0)


def _cell(value: object) -> str:
    if isinstance(value, (float, np.floating)):
        return "" if math.isnan(value) else digits(float(value))
    if value is None or isinstance(value, (int, np.integer)):
        return "" if value is None else str(value)
    return f"'{value}" if FORMULA.match(str(value)) else str(value)


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
