"""`.pts`, as Cootes's tools, BoneFinder, iBUG and menpo write it. They differ in origin and unit."""

import re
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import digits, pair, read_text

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
    return LandmarkFile(
        path, ".pts", open=frozenset({"origin", "unit"}), may_be_mm=True, records=[Record(without_placeholders(xy))]
    )


def write(record: Record) -> bytes:
    points = "".join(f"{digits(x)} {digits(y)}\n" for x, y in record.xy)
    return f"version: 1\nn_points: {len(record.xy)}\n{{\n{points}}}\n".encode()
