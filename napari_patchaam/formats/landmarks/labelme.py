"""LabelMe's JSON. Points, lines and polygons are landmarks; rectangles, circles and masks are not."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import json_bytes, listed, number

from .conventions import UPRIGHT
from .provenance import KEY, Declaration
from .records import DrawnShape, LandmarkFile, Record

CONVENTIONS = replace(UPRIGHT, origin=0.5)
CLOSED_BY_TYPE = {"point": None, "points": None, "line": False, "linestrip": False, "polygon": True}


def claims(content: dict[str, Any]) -> bool:
    return isinstance(content.get("shapes"), list)


def parse(path: Path, content: dict[str, Any]) -> LandmarkFile:
    file = LandmarkFile(path, "LabelMe", CONVENTIONS, named_after_image=True)
    with file.sparing(""):
        shapes, others = [], []
        for shape in content["shapes"]:
            kind = (shape.get("shape_type") or "polygon").strip().lower()
            if kind in CLOSED_BY_TYPE:
                xy = np.array([(number(x), number(y)) for x, y in shape["points"]]).reshape(-1, 2)
                shapes.append(DrawnShape(str(shape["label"]).strip(), xy, CLOSED_BY_TYPE[kind]))
            else:
                others.append(kind)
        if others:
            file.notes.append(f"{path}: {len(others)} shapes are not landmarks: {listed(sorted(set(others)))}")
        if not shapes:
            raise InputError("it has no points, lines or polygons")
        rows, columns = content.get("imageheight"), content.get("imagewidth")
        size = (int(number(rows)), int(number(columns))) if rows and columns else None
        status = "predicted" if (content.get("flags") or {}).get("predicted") is True else None
        declared = Declaration.from_fields(content.get(KEY), status)
        file.add(Record.of_shapes(shapes, image=content.get("imagepath"), size=size, declared=declared))
    return file


def write(record: Record) -> bytes:
    kinds = {None: "point", False: "linestrip", True: "polygon"}
    shapes = [
        {"label": name or "outline", "points": xy.tolist(), "group_id": None, "shape_type": kinds[closed], "flags": {}}
        for name, xy, closed in record.shapes()
    ]
    rows, columns = record.size or (None, None)
    return json_bytes(
        {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": record.title,
            "imageData": None,
            "imageHeight": rows,
            "imageWidth": columns,
            **record.declaration(),
        }
    )
