"""What drawing programs share: shapes with labels, which groups sort into objects."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from napari_patchaam.formats.files.text import listed, number
from napari_patchaam.formats.landmarks.records import DrawnShape, LandmarkFile, NotLandmarks, Record

Groups = dict[object, list[DrawnShape]]


def drawn(label: object, points: Iterable[Iterable[Any]], closed: bool | None = None) -> DrawnShape:
    xy = np.array([(number(x), number(y)) for x, y in points]).reshape(-1, 2)
    return DrawnShape(None if label is None else str(label).strip() or None, xy, closed)


def objects_among(shapes: Iterable[tuple[object, DrawnShape]]) -> Groups:
    """From (group, shape). Groups are objects if labels repeat between them; otherwise they sort the parts of one."""
    groups: Groups = defaultdict(list)
    for group, shape in shapes:
        if len(shape.xy):
            groups[group].append(shape)
    labels = [label for members in groups.values() for label in {shape.name for shape in members}]
    if len(groups) <= 1 or len(set(labels)) < len(labels):
        return groups
    return {None: [shape for members in groups.values() for shape in members]}


def add_objects(file: LandmarkFile, shapes: Iterable[tuple[object, DrawnShape]], **fields: Any) -> None:
    """A record for each object of one image that has a point."""
    for members in objects_among(shapes).values():
        record = Record.of_shapes(members, **fields)
        if not np.isnan(record.xy).all():
            file.add(record)


def finished(file: LandmarkFile, left_out: list[str]) -> LandmarkFile:
    """`left_out` has the kind of each shape that is no landmark. A file of nothing else is meant for other work."""
    kinds = listed(sorted(set(left_out)))
    if not (file.records or file.problems):
        raise NotLandmarks(
            f"this {file.format} file has no points, lines or polygons" + f", only {kinds}" * bool(kinds)
        )
    if left_out:
        file.notes.append(f"{file.path}: {len(left_out)} shapes are not landmarks: {kinds}")
    return file
