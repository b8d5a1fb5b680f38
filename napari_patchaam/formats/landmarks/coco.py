"""COCO: x, y and visibility for each keypoint, where visibility 0 is a missing point. Failing those, its polygons."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import json_bytes, number

from .identity import Identity
from .provenance import KEY, Declaration
from .records import DrawnShape, LandmarkFile, NotLandmarks, Record, stated_size, without_placeholders


def claims(content: Any) -> bool:
    return isinstance(content, dict) and all(isinstance(content.get(key), list) for key in ("annotations", "images"))


def parse(path: Path, content: dict[str, Any]) -> LandmarkFile:
    file = LandmarkFile(path, "COCO keypoints")
    images = {str(image.get("id")): image for image in content["images"]}
    names = {str(kind.get("id")): kind.get("keypoints") or () for kind in content.get("categories") or ()}
    titles = {str(kind.get("id")): str(kind.get("name", "")) for kind in content.get("categories") or ()}
    by_image: dict[str, list[Record]] = defaultdict(list)
    for place, annotation in enumerate(content["annotations"], 1):
        with file.sparing(f"annotation {place}"):
            if not annotation.get("keypoints"):
                continue
            if (image := images.get(str(annotation["image_id"]))) is None:
                raise InputError(f"no image has the id {annotation['image_id']}")
            category = str(annotation.get("category_id"))
            record = _record(annotation, image, names.get(category, ()), titles.get(category, ""))
            if not np.isnan(record.xy).all():
                by_image[record.title].append(record)
    for title, records in by_image.items():
        with file.sparing(title):
            for record in _objects(records):
                file.add(record)
    return file if file.records or file.problems else _segmentations(path, content, images, titles)


def _segmentations(path: Path, content: dict[str, Any], images: dict[str, Any], titles: dict[str, str]) -> LandmarkFile:
    """As a label mask is read: each category is a label, and an image's polygons of it are its pieces."""
    file, by_image = LandmarkFile(path, "COCO polygons", states_unit=True), defaultdict(list)
    for annotation in content["annotations"]:
        if annotation.get("segmentation") and not annotation.get("iscrowd"):
            by_image[str(annotation["image_id"])].append(annotation)
    if not by_image:
        raise NotLandmarks("this COCO file has no keypoints or polygons")
    for id, annotations in by_image.items():
        with file.sparing(images.get(id, {}).get("file_name", "")):
            if id not in images:
                raise InputError(f"no image has the id {id}")
            file.add(_outlines(annotations, images[id], titles))
    return file


def _outlines(annotations: list[dict[str, Any]], image: dict[str, Any], titles: dict[str, str]) -> Record:
    pieces: dict[int, list[np.ndarray]] = defaultdict(list)
    for annotation in annotations:
        if isinstance(annotation["segmentation"], dict):
            raise InputError("its segmentation is a run-length mask; export polygons, or masks as PNG")
        polygons = annotation["segmentation"]
        polygons = polygons if isinstance(polygons[0], list) else [polygons]
        pieces[int(annotation["category_id"])] += (np.array(polygon, float).reshape(-1, 2) for polygon in polygons)
    shapes, labels = [], []
    for label, outlines in sorted(pieces.items()):
        centres = np.array([outline.mean(axis=0) for outline in outlines])
        title = titles.get(str(label)) or f"label {label}"
        for place, index in enumerate(centres[:, np.ptp(centres, axis=0).argmax()].argsort(), 1):
            shapes.append(DrawnShape(f"{title} {place}" if len(outlines) > 1 else title, outlines[index], True))
            labels.append(label)
    size = stated_size(image.get("height"), image.get("width"))
    record = Record.of_shapes(shapes, traced=True, image=image["file_name"].strip(), size=size)
    parts = tuple(part._replace(label=label) for part, label in zip(record.parts, labels, strict=True))
    return replace(record, parts=parts)


def _objects(records: list[Record]) -> list[Record]:
    """Each annotation is an object, but categories with keypoints of their own, such as bones, are parts of one."""
    names = [name for record in records for name in record.names]
    if len(records) > 1 and all(record.names for record in records) and len(set(names)) == len(names):
        first, xy = records[0], np.concatenate([record.xy for record in records])
        declared = next(filter(None, (record.declared for record in records)), None)
        return [Record(xy, tuple(names), image=first.image, size=first.size, declared=declared)]
    if len(records) == 1 or any(record.identity.stated() for record in records):
        return records
    return [replace(record, identity=Identity(str(number))) for number, record in enumerate(records, 1)]


def _record(annotation: dict[str, Any], image: dict[str, Any], names: Sequence[str], category: str) -> Record:
    values = np.array([number(value) for value in annotation["keypoints"]])
    if len(values) % 3 or (names and len(values) != 3 * len(names)):
        raise InputError(
            f"{image['file_name']} has {len(values)} numbers, not three for each of {len(names)} keypoints"
        )
    triples = values.reshape(-1, 3)
    return Record(
        without_placeholders(np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)),
        tuple(str(name).strip() for name in names),
        image=image["file_name"].strip(),
        size=stated_size(image.get("height"), image.get("width")),
        identity=Identity.from_cells({"side": category, **annotation}),
        declared=Declaration.from_fields(annotation.get(KEY), annotation.get("status")),
    )


def write(records: Sequence[Record], **about_category: Any) -> bytes:
    images: dict[str, dict[str, Any]] = {}
    categories: dict[tuple[str, ...], dict[str, Any]] = {}
    annotations = []
    for place, record in enumerate(records, 1):
        size = dict(zip(("height", "width"), record.size or (), strict=False))
        image = images.setdefault(record.title, {"id": len(images) + 1, "file_name": record.title, **size})
        if (names := tuple(record.labels)) not in categories:
            edges = [edge for part in record.parts for edge in part.edges]
            skeleton = [[a + 1, b + 1] for a, b in edges]
            category = {"name": "object", "supercategory": "object", "keypoints": names, "skeleton": skeleton}
            categories[names] = {"id": len(categories) + 1, **category, **about_category}
        seen = ~np.isnan(record.xy[:, 0])
        placed = record.xy[seen] if seen.any() else np.zeros((1, 2))
        extent = np.ptp(placed, axis=0)
        triples = ([*xy, 2] if known else [0, 0, 0] for xy, known in zip(record.xy.tolist(), seen, strict=True))
        annotations.append(
            {
                "id": place,
                "image_id": image["id"],
                "category_id": categories[names]["id"],
                "keypoints": [value for triple in triples for value in triple],
                "num_keypoints": int(seen.sum()),
                "bbox": [*placed.min(axis=0).tolist(), *extent.tolist()],
                "area": float(extent.prod()),
                "iscrowd": 0,
                **record.identity.stated(),
                **record.declaration(),
            }
        )
    return json_bytes(
        {"info": {}, "images": [*images.values()], "categories": [*categories.values()], "annotations": annotations}
    )
