"""The VGG Image Annotator: the JSON of versions 1 to 3, and the CSV of 1 and 2. Circles count as their centres."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import lower_keys
from napari_patchaam.formats.landmarks.conventions import UPRIGHT
from napari_patchaam.formats.landmarks.records import DrawnShape, LandmarkFile

from .drawings import add_objects, drawn, finished

Json = dict[str, Any]
Regions = dict[str, list[tuple[Json, Json]]]
"""For each image, the geometry and the attributes of its regions."""
CENTRED = ("point", "circle", "ellipse")
CLOSED_BY_KIND = {"polyline": False, "polygon": True}
KINDS_IN_VERSION_3 = {1: "point", 2: "rect", 3: "circle", 4: "ellipse", 5: "polyline", 6: "polyline", 7: "polygon"}
NAMING_ATTRIBUTES = ("name", "label", "landmark", "keypoint")
TABLE_COLUMNS = ("filename", "region_shape_attributes", "region_attributes")


def claims(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    return _is_version_3(content) or any(isinstance(each, dict) and "regions" in each for each in _entries(content))


def parse(path: Path, content: Json) -> LandmarkFile:
    file = LandmarkFile(path, "VIA", UPRIGHT, states_unit=True)
    if _is_version_3(content):
        return _with_records(file, _regions_of_version_3(content))
    regions: Regions = defaultdict(list)
    for place, entry in enumerate(_entries(content), 1):
        with file.sparing(f"image {place}"):
            listed = entry["regions"].values() if isinstance(entry["regions"], dict) else entry["regions"]
            regions[entry["filename"]] += [(r["shape_attributes"], r.get("region_attributes") or {}) for r in listed]
    return _with_records(file, regions)


def claims_table(rows: list[TableRow]) -> bool:
    return set(TABLE_COLUMNS) <= set(_titles(rows))


def parse_table(path: Path, rows: list[TableRow]) -> LandmarkFile:
    file, columns = LandmarkFile(path, "VIA", UPRIGHT, states_unit=True), [*map(_titles(rows).index, TABLE_COLUMNS)]
    regions: Regions = defaultdict(list)
    for line, cells in rows[1:]:
        with file.sparing(f"line {line}"):
            image, *texts = (cells[column] for column in columns)
            geometry, attributes = (lower_keys(json.loads(text or "{}")) for text in texts)
            if geometry:  # An image without regions has a row too.
                regions[image].append((geometry, attributes))
    return _with_records(file, regions)


def _titles(rows: list[TableRow]) -> list[str]:
    return [cell.lstrip("#").lower() for cell in rows[0].cells]


def _entries(content: Json) -> list[Any]:
    """A saved project wraps what an export holds."""
    return list(content.get("_via_img_metadata", content).values())


def _is_version_3(content: Json) -> bool:
    return {"project", "file", "view", "metadata"} <= content.keys()


def _regions_of_version_3(content: Json) -> Regions:
    regions: Regions = defaultdict(list)
    for entry in content["metadata"].values():
        if not entry.get("xy"):
            continue
        code, *values = entry["xy"]
        geometry = {"name": KINDS_IN_VERSION_3.get(code, "other"), "cx": values[0], "cy": values[1]}
        geometry |= {"all_points_x": values[::2], "all_points_y": values[1::2]}
        attributes = {}
        for key, value in entry.get("av", {}).items():
            attribute = content["attribute"][key]
            attributes[attribute["aname"].lower()] = (attribute.get("options") or {}).get(str(value).lower(), value)
        file_id = content["view"][str(entry["vid"])]["fid_list"][0]
        regions[content["file"][str(file_id)]["fname"]].append((geometry, attributes))
    return regions


def _with_records(file: LandmarkFile, regions: Regions) -> LandmarkFile:
    key, left_out = _naming_attribute(regions), []
    for image, each in regions.items():
        with file.sparing(image):
            shapes = [(geometry["name"], _shape(geometry, _text(attributes.get(key)))) for geometry, attributes in each]
            left_out += [kind for kind, shape in shapes if shape is None]
            add_objects(file, ((None, shape) for _, shape in shapes if shape is not None), image=image)
    return finished(file, left_out)


def _naming_attribute(regions: Regions) -> str:
    """Users define the attributes. The one that tells most regions of an image apart holds their names."""
    told_apart = Counter[str]()
    for each in regions.values():
        values = {(key, text) for _, attributes in each for key in attributes if (text := _text(attributes[key]))}
        told_apart.update(key for key, _ in values)
    return max(told_apart, key=lambda key: (told_apart[key], key in NAMING_ATTRIBUTES), default="")


def _text(value: Any) -> str | None:
    """Check boxes are stored as those options that are ticked."""
    if isinstance(value, dict):
        return " ".join(option for option, ticked in value.items() if ticked)
    return None if value is None else str(value).strip()


def _shape(geometry: Json, label: str | None) -> DrawnShape | None:
    if geometry["name"] in CENTRED:
        return drawn(label, [(geometry["cx"], geometry["cy"])])
    if geometry["name"] not in CLOSED_BY_KIND:
        return None
    closed, points = (
        CLOSED_BY_KIND[geometry["name"]],
        [*zip(geometry["all_points_x"], geometry["all_points_y"], strict=True)],
    )
    repeats_start = closed and points[0] == points[-1]  # as version 1 does
    return drawn(label, points[:-1] if repeats_start else points, closed)
