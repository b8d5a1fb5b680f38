"""`.pts`, as Cootes's tools, BoneFinder, iBUG and menpo write it. They differ in origin and unit."""

import re
from dataclasses import replace
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import digits, pair, read_text

from .conventions import PLAIN
from .records import LandmarkFile, NotLandmarks, Record, check_count, without_placeholders


def read(path: Path) -> LandmarkFile:
    head, opening, rest = read_text(path).partition("{")
    declared = re.search(r"n_points\s*:\s*(\d+)", head, re.IGNORECASE)
    if not declared:
        raise NotLandmarks("not a .pts landmark file: it has no n_points line")
    check_count(count := int(declared[1]))
    body, closing, _ = rest.partition("}")
    if not (opening and closing):
        raise InputError("the file is truncated: its points are not enclosed in { and }")
    xy = [pair(line) for line in body.splitlines() if line.strip()]
    if len(xy) != count:
        raise InputError(f"n_points is {count}, but {len(xy)} points follow")
    records = [Record(without_placeholders(xy))]
    if stated := re.search(r"// pixels from ([01])\b", head):
        return LandmarkFile(path, ".pts", replace(PLAIN, origin=int(stated[1])), records=records, states_unit=True)
    return LandmarkFile(path, ".pts", open=frozenset({"origin", "unit"}), may_be_mm=True, records=records)


def write(record: Record, origin: int) -> bytes:
    """The origin is stated on the first line, since many readers skip exactly three."""
    points = "".join(f"{digits(x)} {digits(y)}\n" for x, y in record.xy)
    return f"version: 1 // pixels from {origin}\nn_points: {len(record.xy)}\n{{\n{points}}}\n".encode()
