"""Writing landmark tables, in each layout that `csv_landmarks` reads."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import InputError
from .records import Record
from .tables import table_bytes
from .text import digits


def write_one(record: Record) -> bytes:
    return table_bytes(("name", "x", "y"), zip(record.labels, *record.xy.T.tolist(), strict=True))


def write_long(records: Sequence[Record]) -> bytes:
    marked = any(record.predicted for record in records)
    rows = (
        (record.title, name, x, y, *[record.status] * marked)
        for record in records
        for name, (x, y) in zip(record.labels, record.xy.tolist(), strict=True)
    )
    return table_bytes(("image", "name", "x", "y", *["status"] * marked), rows)


def write_wide(records: Sequence[Record]) -> bytes:
    marked = any(record.predicted for record in records)
    names = list(dict.fromkeys(name for record in records for name in record.labels))
    rows = []
    for record in records:
        points = dict(zip(record.labels, record.xy.tolist(), strict=True))
        if len(points) < len(record.xy):
            raise InputError(f"{record.title}: two landmarks have the same name, so they cannot be columns")
        values = (value for name in names for value in points.get(name, (None, None)))
        rows.append((record.title, *[record.status] * marked, *values))
    return table_bytes(("image", *["status"] * marked, *(f"{name}_{axis}" for name in names for axis in "xy")), rows)


def write_bare(record: Record) -> bytes:
    return "".join(f"{digits(x)}\t{digits(y)}\n" for x, y in record.xy).encode()


def write_napari(record: Record) -> bytes:
    plane = [] if record.frame is None else [record.frame]
    points = [(name, x, y) for name, (x, y) in zip(record.labels, record.xy, strict=True) if not np.isnan(x)]
    rows = ((index, *plane, y, x, name) for index, (name, x, y) in enumerate(points))
    return table_bytes(("index", *(f"axis-{axis}" for axis in range(2 + len(plane))), "name"), rows)


def write_imagej(records: Sequence[Record]) -> bytes:
    points = ((f"{r.title}:{name}", *xy) for r in records for name, xy in zip(r.labels, r.xy, strict=True))
    return table_bytes((" ", "Label", "X", "Y"), ((place, *point) for place, point in enumerate(points, 1)))
