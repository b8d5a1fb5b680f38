"""LabelMe's JSON. Points, lines, polygons and the centres of circles are landmarks; rectangles and masks are not."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import json_bytes
from napari_patchaam.formats.images.copies import png_copy
from napari_patchaam.formats.images.reading import image_format
from napari_patchaam.formats.landmarks.conventions import UPRIGHT
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import KEY, Declaration
from napari_patchaam.formats.landmarks.records import LandmarkFile, Record, stated_size

from .drawings import drawn, finished, objects_among

CONVENTIONS = replace(UPRIGHT, origin=0.5)
GROUPS = f"{KEY}_groups"
"""For each group_id, its side and who placed its points. LabelMe keeps keys that it does not know."""
CLOSED_BY_TYPE = {"point": None, "points": None, "circle": None, "line": False, "linestrip": False, "polygon": True}


def claims(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def parse(path: Path, content: dict[str, Any]) -> LandmarkFile:
    file, left_out = LandmarkFile(path, "LabelMe", CONVENTIONS, named_after_image=True), []
    with file.sparing(""):
        grouped = []
        for shape in content["shapes"]:
            kind = (shape.get("shape_type") or "polygon").strip().lower()
            if kind in CLOSED_BY_TYPE:
                points = shape["points"][:1] if kind == "circle" else shape["points"]  # The other is on its rim.
                grouped.append((shape.get("group_id"), drawn(shape["label"], points, CLOSED_BY_TYPE[kind])))
            else:
                left_out.append(kind)
        if not grouped:
            raise InputError("it has no points, lines or polygons")
        size = stated_size(content.get("imageheight"), content.get("imagewidth"))
        status = "predicted" if (content.get("flags") or {}).get("predicted") is True else None
        objects = objects_among(grouped)
        for place, (group, shapes) in enumerate(objects.items(), 1):
            about = content.get(GROUPS, {}).get(str(group), content)
            identity = Identity.from_cells({"object": place if len(objects) > 1 else None, **about})
            declared = Declaration.from_fields(about.get(KEY), status)
            file.add(
                Record.of_shapes(
                    shapes, image=content.get("imagepath"), size=size, identity=identity, declared=declared
                )
            )
    return finished(file, left_out)


def _embedded_image(records: Sequence[Record]) -> str | None:
    """LabelMe cannot open DICOM, nor a frame of a stack."""
    path, info = records[0].image_path, records[0].info
    if path is None or info is None or (info.frames == 1 and image_format(path) != "dicom"):
        return None
    objects = [record.xy[:, ::-1] for record in records]
    return base64.b64encode(png_copy(path, records[0].frame or 0, objects)).decode()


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
            "imageData": _embedded_image(records),
            "imageHeight": rows,
            "imageWidth": columns,
            **(about["None"] if None in groups else {GROUPS: about}),
        }
    )
