"""DeepLabCut's CSV: a row for each image, under header rows for scorer, individuals, bodyparts and coords."""

from itertools import takewhile
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.landmarks.provenance import Declaration, Status
from napari_patchaam.formats.landmarks.records import LandmarkFile

from .drawings import add_objects, drawn, finished

HEADINGS = ("scorer", "individuals", "bodyparts", "coords")


def claims_table(rows: list[TableRow]) -> bool:
    header = _header(rows)
    return "bodyparts" in header and "x" in map(str.lower, header.get("coords", ()))


def parse_table(path: Path, rows: list[TableRow]) -> LandmarkFile:
    header = _header(rows)
    axes = [cell.lower() for cell in header["coords"]]
    if "z" in axes:
        raise InputError("its landmarks are three-dimensional")
    individuals = header.get("individuals", [""] * len(axes))
    keys = list(zip(individuals, header["bodyparts"], axes, strict=True))
    column_of = {key: column for column, key in enumerate(keys)}
    points = [
        (who, name, column, column_of[who, name, "y"]) for (who, name, axis), column in column_of.items() if axis == "x"
    ]
    declared = Declaration(Status.PREDICTED) if "likelihood" in axes else None
    file = LandmarkFile(path, "DeepLabCut", states_unit=True)
    for line, cells in rows[len(header) :]:
        # Since version 2.2.0.4 an image's path takes three columns. The analysis of a video has frame numbers there.
        image = "/".join(filter(None, cells[: axes.index("x")]))
        with file.sparing(f"line {line} ({image})"):
            if len(cells) < len(axes):
                raise InputError("the row is cut short")
            shapes = [(who, drawn(name, [(cells[x], cells[y])])) for who, name, x, y in points]
            add_objects(file, shapes, image=f"#{image}" if declared and image.isdecimal() else image, declared=declared)
    return finished(file, [])


def _header(rows: list[TableRow]) -> dict[str, list[str]]:
    return {cells[0].lower(): cells for _, cells in takewhile(lambda row: row.cells[0].lower() in HEADINGS, rows)}
