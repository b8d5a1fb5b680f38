"""Writing landmark tables, in each layout that `csv_landmarks` reads."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, repeat

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import table_bytes
from napari_patchaam.formats.files.text import digits
from napari_patchaam.formats.landmarks import identity
from napari_patchaam.formats.landmarks.provenance import COLUMNS, KEY
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.formats.landmarks.signature import signed

MORPHOJ_MISSING = 9999


def write_one(records: Sequence[Record]) -> bytes:
    return _table(("name", "x", "y"), records, lambda record, name, x, y: (name, x, y))


def write_long(records: Sequence[Record], declare: bool = False) -> bytes:
    return _table(("image", "name", "x", "y"), records, lambda record, *point: (record.title, *point), declare)


def write_wide(records: Sequence[Record]) -> bytes:
    declare = not all(record.provenance.accepted for record in records)
    names = list(dict.fromkeys(name for record in records for name in record.labels))
    rows, stated = [], _identity_columns(records)
    for record in records:
        points = dict(zip(record.labels, record.xy.tolist(), strict=True))
        if len(points) < len(record.xy):
            raise InputError("two landmarks have the same name, so they cannot be columns", record.title)
        values = (value for name in names for value in points.get(name, (None, None)))
        rows.append((record.title, *values, *_identity(record, stated), *[record.provenance.text()] * declare))
    return table_bytes(
        ("image", *(f"{name}_{axis}" for name in names for axis in "xy"), *stated, *[KEY] * declare), rows
    )


def write_morphoj(records: Sequence[Record]) -> bytes:
    """MorphoJ knows no scale, so the pixel size is applied if all records have it in one unit."""
    if len({len(record.xy) for record in records}) > 1:
        raise InputError("MorphoJ needs the same landmarks in every specimen: give a --template")
    unit, rows = common_unit(records), []
    for record in records:
        size = record.pixel_size
        xy = record.xy * (size.pixel[::-1] if size.unit == unit else (1, size.aspect))
        xy = np.where(record.provenance.predicted[:, None], signed(xy), xy)
        # It parts its columns at each of these, quoted or not.
        name = re.sub(r'[\t,;"\r\n]', "_", _specimen_name(record))
        rows.append((name, *np.nan_to_num(xy, nan=MORPHOJ_MISSING).ravel().tolist()))
    if unit == "px" and any(record.pixel_size.aspect != 1 for record in records):
        unit = "units"  # Pixel widths, which must not be read back as pixels.
    titles = (f"{axis}{place} ({unit})" for place in range(1, len(records[0].xy) + 1) for axis in "xy")
    return table_bytes(("ID", *titles), rows, separator="\t")


def _specimen_name(record: Record) -> str:
    """A TPS file's IDs may be a mere count."""
    id = record.remarks.get("ID", "")
    return record.title if not id or (id.isdecimal() and id not in record.title) else id


def common_unit(records: Sequence[Record]) -> str:
    units = {record.pixel_size.unit for record in records}
    return units.pop() if len(units) == 1 else "px"


def write_bare(record: Record) -> bytes:
    return "".join(f"{digits(x)}\t{digits(y)}\n" for x, y in record.xy).encode()


def write_napari(record: Record) -> bytes:
    plane, index = [] if record.frame is None else [record.frame], count()
    header = ("index", *(f"axis-{axis}" for axis in range(2 + len(plane))), "name")
    return _table(header, [record], lambda _, name, x, y: () if math.isnan(x) else (next(index), *plane, y, x, name))


def write_imagej(records: Sequence[Record]) -> bytes:
    place = count(1)
    return _table(
        (" ", "Label", "X", "Y"), records, lambda record, name, x, y: (next(place), f"{record.title}:{name}", x, y)
    )


def _table(
    header: Sequence[str], records: Sequence[Record], cells: Callable[..., tuple], declare: bool = False
) -> bytes:
    """A row of `cells(record, name, x, y)` for each point, if there are any, and of who placed it if that is needed."""
    declare = declare or not all(record.provenance.accepted for record in records)
    stated = _identity_columns(records)

    def rows() -> Iterator[tuple]:
        for record in records:
            whose = _identity(record, stated)
            declarations = record.provenance.rows(record.xy) if declare else repeat(())
            for name, (x, y), declaration in zip(record.labels, record.xy.tolist(), declarations, strict=False):
                if row := cells(record, name, x, y):
                    yield row + declaration + whose

    return table_bytes((*header, *COLUMNS * declare, *stated), rows())


def _identity_columns(records: Sequence[Record]) -> list[str]:
    stated = {key for record in records for key in record.identity.stated()}
    return [key for key in identity.COLUMNS if key in stated]


def _identity(record: Record, columns: list[str]) -> tuple:
    return tuple(getattr(record.identity, key) for key in columns)
