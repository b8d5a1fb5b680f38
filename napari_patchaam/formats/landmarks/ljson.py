"""menpo's LJSON, versions 1 to 3. Its points are y, x; null is a missing point."""

import math
from pathlib import Path
from typing import Any

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import json_bytes, number

from .provenance import KEY, Declaration
from .records import LandmarkFile, Polyline, Record, without_placeholders


def claims(content: Any) -> bool:
    versioned = isinstance(content, dict) and "version" in content
    return versioned and ("groups" in content or isinstance(content.get("landmarks"), dict))


def parse(path: Path, content: dict[str, Any]) -> LandmarkFile:
    file = LandmarkFile(path, "LJSON")
    with file.sparing(""):
        xy: list[tuple[float, float]] = []
        names: dict[int, str] = {}
        parts, subsets = [], []
        for group in _groups(content):
            start, points = len(xy), group["landmarks"]["points"]
            if any(point is not None and len(point) != 2 for point in points):
                raise InputError("its landmarks are not two-dimensional")
            xy += [(number(x), number(y)) for y, x in (point or (None, None) for point in points)]
            subsets.append(range(start, len(xy)))
            edges = {frozenset(map(int, edge)) for edge in group["landmarks"].get("connectivity") or ()}
            for label in group.get("labels") or ():
                mask = [int(index) for index in label["mask"]]
                indices = tuple(subsets[-1][index] for index in mask)
                if len(mask) == 1:
                    names[indices[0]] = str(label["label"])
                elif mask:
                    parts.append(Polyline(label["label"], indices, len(mask) > 2 and {mask[0], mask[-1]} in edges))
        in_order, declared = tuple(map(names.get, range(len(xy)))), Declaration.from_fields(content.get(KEY))
        file.add(Record(without_placeholders(xy), in_order, tuple(parts), tuple(subsets), declared=declared))
    return file


def _groups(content: dict[str, Any]) -> list[dict[str, Any]]:
    """As version 3 has them."""
    match number(content["version"]):
        case 1:
            points: list[Any] = []
            labels = []
            for group in content["groups"]:
                mask = range(len(points), len(points) + len(group["landmarks"]))
                labels.append({"label": group["label"], "mask": mask})
                points += [landmark["point"] for landmark in group["landmarks"]]
            return [{"landmarks": {"points": points}, "labels": labels}]
        case 2:
            return [content]
        case 3:
            return list(content["groups"].values())
    raise InputError(f"LJSON version {content['version']} is not known; 1 to 3 are")


def write(record: Record) -> bytes:
    points = [[None, None] if math.isnan(x) else [y, x] for x, y in record.xy.tolist()]
    edges = [edge for part in record.parts for edge in part.edges]
    # menpo wants every point under some label.
    labels = [{"label": name, "mask": [index]} for index, name in enumerate(record.labels)]
    labels += [{"label": part.name, "mask": list(part.indices)} for part in record.parts if part.name]
    group = {"labels": labels, "landmarks": {"points": points, "connectivity": edges}}
    return json_bytes({"version": 3, "groups": {"LJSON": group}, **record.declaration()})
