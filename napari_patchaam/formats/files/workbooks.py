"""Excel and OpenDocument workbooks, as the rows that their CSV would have."""

import re
import zipfile
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_TEXT_BYTES

from .tables import TableRow
from .text import digits

WORKBOOK_ENDINGS = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
MOST_CELLS = 20_000_000


def read_sheets(path: Path) -> dict[str, list[TableRow]]:
    """The sheets that are not empty. A formula gives its last result."""
    from python_calamine import CalamineWorkbook

    _check_size(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        sheets = {}
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            values = sheet.to_python(skip_empty_area=False)
            rows = (TableRow(line, [*map(_text, cells)]) for line, cells in enumerate(values, 1))
            sheets[name] = [row for row in rows if any(row.cells)]
    return {name: rows for name, rows in sheets.items() if rows}


def _text(value: object) -> str:
    return digits(value) if isinstance(value, float) else str(value).strip()


def _check_size(path: Path) -> None:
    """A sheet is read as one block, however few of its cells are filled."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
            raise InputError(f"unpacked, it is over the limit of {MAX_TEXT_BYTES // 2**20} MiB")
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner and _column_number(corner[1]) * int(corner[2]) > MOST_CELLS:
                last = (corner[1] + corner[2]).decode()
                raise InputError(f"a sheet reaches to {last}, which is over the limit of {MOST_CELLS:,} cells")


def _column_number(letters: bytes) -> int:
    return sum(26**power * (letter - ord("A") + 1) for power, letter in enumerate(reversed(letters)))
