"""LabelMe's JSON. Points, lines and polygons are landmarks; rectangles, circles and masks are not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import json_bytes, listed, number

from .conventions import UPRIGHT
from .identity import Identity
from .provenance import KEY, Declaration
from .records import DrawnShape, LandmarkFile, Record

CONVENTIONS = replace(UPRIGHT, origin=0.5)
GROUPS = f"{KEY}_groups"
"""For each group_id, its side and who placed its points. LabelMe keeps keys that it does not know."""
CLOSED_BY_TYPE = {"point": None, "points": None, "line": False, "linestrip": False, "polygon": True}


def claims(content: dict[str, Any]) -> bool:
    return isinstance(content.get("shapes"), list)


def parse(path: Path, content: dict[str, Any]) -> LandmarkFile:
    file = LandmarkFile(path, "LabelMe", CONVENTIONS, named_after_image=True)
    with file.sparing(""):
        groups: dict[object, list[DrawnShape]] = defaultdict(list)
        others = []
        for shape in content["shapes"]:
            kind = (shape.get("shape_type") or "polygon").strip().lower()
            if kind in CLOSED_BY_TYPE:
                xy = np.array([(number(x), number(y)) for x, y in shape["points"]]).reshape(-1, 2)
                groups[shape.get("group_id")].append(DrawnShape(str(shape["label"]).strip(), xy, CLOSED_BY_TYPE[kind]))
            else:
                others.append(kind)
        if others:
            file.notes.append(f"{path}: {len(others)} shapes are not landmarks: {listed(sorted(set(others)))}")
        if not groups:
            raise InputError("it has no points, lines or polygons")
        rows, columns = content.get("imageheight"), content.get("imagewidth")
        size = (int(number(rows)), int(number(columns))) if rows and columns else None
        status = "predicted" if (content.get("flags") or {}).get("predicted") is True else None
        objects = _objects(groups)
        for place, (group, shapes) in enumerate(objects.items(), 1):
            about = content.get(GROUPS, {}).get(str(group), content)
            identity = Identity.from_cells({"object": place if len(objects) > 1 else None, **about})
            declared = Declaration.from_fields(about.get(KEY), status)
            file.add(
                Record.of_shapes(
                    shapes, image=content.get("imagepath"), size=size, identity=identity, declared=declared
                )
            )
    return file


def _objects(groups: dict[object, list[DrawnShape]]) -> dict[object, list[DrawnShape]]:
    """Groups are objects if labels repeat between them. Otherwise they merely sort the parts of one."""
    labels = [label for shapes in groups.values() for label in {shape.name for shape in shapes}]
    if len(groups) == 1 or len(set(labels)) < len(labels):
        return groups
    return {None: [shape for shapes in groups.values() for shape in shapes]}


def write(records: Sequence[Record]) -> bytes:
    kinds = {None: "point", False: "linestrip", True: "polygon"}
    groups: dict[Any, Record] = {None: records[0]} if len(records) == 1 else dict(enumerate(records, 1))
    shapes = [
        {"label": name or "outline", "points": xy.tolist(), "group_id": group, "shape_type": kinds[closed], "flags": {}}
        for group, record in groups.items()
        for name, xy, closed in record.shapes()
    ]
    about = {str(group): record.identity.stated() | record.declaration() for group, record in groups.items()}
    rows, columns = records[0].size or (None, None)
    return json_bytes(
        {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": records[0].title,
            "imageData": None,
            "imageHeight": rows,
            "imageWidth": columns,
            **(about["None"] if None in groups else {GROUPS: about}),
        }
    )
