"""Telling the totals at the foot of a table from specimens and landmarks with names such as Max."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import folded, is_number, number

TOTALS = frozenset({"total", "totals", "grand total", "sum"})
STATISTICS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("mean", "average", "avg"), np.mean),
    **dict.fromkeys(("sd", "stdev", "std"), lambda values: np.std(values, ddof=len(values) > 1)),
    **dict.fromkeys(("min", "minimum"), np.min),
    **dict.fromkeys(("max", "maximum"), np.max),
    "median": np.median,
}


def without_totals(rows: list[TableRow], coordinates: list[int]) -> list[TableRow]:
    """A row that is named like a statistic is one only if its numbers are that of the rows above."""
    first = len(rows)
    while first and (_word(rows[first - 1]) in TOTALS or _word(rows[first - 1]) in STATISTICS):
        first -= 1
    for end in range(max(first, 1), len(rows)):
        if all(_sums_up(row, rows[:end], coordinates) for row in rows[end:]):
            return rows[:end]
    return rows


def _word(row: TableRow) -> str:
    return next((folded(cell).rstrip(":") for cell in row.cells if cell and not is_number(cell)), "")


def _sums_up(row: TableRow, above: list[TableRow], coordinates: list[int]) -> bool:
    if _word(row) in TOTALS:
        return True
    for column in coordinates:
        stated, values = _numbers([row], column), _numbers(above, column)
        if stated and values:
            decimals = len(row.cells[column].replace(",", ".").partition(".")[2])
            if abs(STATISTICS[_word(row)](values) - stated[0]) > 0.6 * 10.0 ** -min(decimals, 3):
                return False
    return True


def _numbers(rows: list[TableRow], column: int) -> list[float]:
    return [number(row.cells[column]) for row in rows if column < len(row.cells) and is_number(row.cells[column])]
