"""TPS, as tpsDig writes it: many specimens, y up from the bottom row, and "-1 -1" for a missing point."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import digits, number, pair, read_text

from .conventions import STORED
from .provenance import KEY, Declaration
from .records import LandmarkFile, NotLandmarks, Polyline, Record, check_count, without_placeholders

CONVENTIONS = replace(STORED, y_up=True)
STRUCTURE = ("CURVES", "OUTLINES", "SCALE")


def read(path: Path) -> LandmarkFile:
    text = re.sub(r"\r\n?", "\n", read_text(path).rstrip("\x1a"))  # DOS ended files with this character.
    specimens = re.split(r"^(?=[ \t]*LM3?[ \t]*=)", text, flags=re.IGNORECASE | re.MULTILINE)[1:]
    if not specimens:
        raise NotLandmarks("not a TPS file: it has no LM= line")
    file = LandmarkFile(path, "TPS", CONVENTIONS)
    for place, specimen in enumerate(specimens, 1):
        image = re.search(r"^\s*IMAGE\s*=(.*)", specimen, re.IGNORECASE | re.MULTILINE)
        with file.sparing(f"specimen {place}" + (f" ({image[1].strip()})" if image else "")):
            if place > 1 and not specimen.endswith("\n") and specimen.count("=") < specimens[place - 2].count("="):
                raise InputError("the file is truncated: it stops short of this specimen's last lines")
            file.add(_specimen(specimen))
    return file


def _specimen(text: str) -> Record:
    values: dict[str, str] = {}
    runs: list[tuple[str, int, list[tuple[float, float]]]] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        key, equals, value = (piece.strip() for piece in line.partition("="))
        key = key.upper()
        if key == "LM3":
            raise InputError("its landmarks are three-dimensional (LM3=)")
        if key in ("LM", "POINTS") and equals:
            check_count(count := int(value))
            runs.append((key, count, []))
        elif equals:
            values[key] = value
        else:
            runs[-1][2].append(pair(line))
    for key, count, points in runs:
        if len(points) != count:
            raise InputError(f"{key}={count}, but {len(points)} points follow")
    curves = int(values.get("CURVES", 0))
    if len(runs) - 1 != curves + int(values.get("OUTLINES", 0)):
        raise InputError(f"CURVES={curves}, but {len(runs) - 1} curves follow")
    xy = without_placeholders([point for _, _, points in runs for point in points])
    if not len(xy):
        raise InputError("it has no landmarks")
    ends = np.cumsum([count for _, count, _ in runs])
    parts = tuple(Polyline(None, tuple(range(ends[i], ends[i + 1])), i >= curves) for i in range(len(runs) - 1))
    scale = number(values.get("SCALE"))
    comment, _, declaration = values.get("COMMENT", "").partition(f"{KEY}:")
    declared = Declaration.from_text(declaration, comment)
    remarks = {key: value for key, value in values.items() if key not in STRUCTURE}
    remarks["COMMENT"] = "" if declared and not declaration else comment.strip()
    return Record(
        xy,
        parts=tuple(part for part in parts if part.indices),
        subsets=(range(ends[0]),),
        image=values.get("IMAGE") or values.get("ID"),
        scale=scale if scale > 0 else None,
        remarks=remarks,
        declared=declared,
    )


def write(records: Sequence[Record]) -> bytes:
    lines = []
    for place, record in enumerate(records):
        points = ["-1 -1" if math.isnan(x) else f"{digits(x)} {digits(y)}" for x, y in record.xy]
        fixed = len(points) - sum(len(part.indices) for part in record.parts)
        # Morpho passes over curves, and so does geomorph unless it is asked, so only a TPS file's own stay curves.
        curves = record.parts if record.remarks and record.subsets and fixed > 0 else ()
        fixed = fixed if curves else len(points)
        lines += [f"LM={fixed}", *points[:fixed]] + [f"CURVES={len(curves)}"] * bool(curves)
        for curve in curves:
            lines += [f"POINTS={len(curve.indices)}", *(points[i] for i in curve.indices)]
        lines += [f"{key}={value}" for key, value in _values(record, place).items() if value]
    return "".join(f"{line}\r\n" for line in lines).encode()


def _values(record: Record, place: int) -> dict[str, str]:
    values = {"IMAGE": "", "ID": str(place), **record.remarks}
    if record.title != record.remarks.get("ID") or values["IMAGE"]:
        values["IMAGE"] = " ".join(record.title.splitlines())
    if not record.provenance.accepted:
        values["COMMENT"] = f"{values.get('COMMENT', '')} {KEY}:{record.provenance.text()}".strip()
    calibration = record.pixel_size
    known = calibration.pixel[0] if calibration.unit != "px" and calibration.aspect == 1 else None
    scale = record.scale or known
    return values | {"SCALE": digits(scale) if scale else ""}
