"""CVAT's XML "for images": points, skeletons, polylines and polygons, and an ellipse as its centre."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.conventions import UPRIGHT
from napari_patchaam.formats.landmarks.provenance import Declaration, Status
from napari_patchaam.formats.landmarks.records import DrawnShape, LandmarkFile, stated_size

from .drawings import add_objects, drawn, finished

ROOT = "annotations"
CLOSED_BY_TAG = {"points": None, "polyline": False, "polygon": True}
LANDMARK_TAGS = frozenset({*CLOSED_BY_TAG, "ellipse", "skeleton"})


def parse(path: Path, root: Element) -> LandmarkFile:
    if root.find("track") is not None and root.find("image") is None:
        raise InputError("its tracks name no images; export the task as “CVAT for images”")
    file, left_out = LandmarkFile(path, "CVAT", UPRIGHT, states_unit=True), []
    for image in root.findall("image"):
        with file.sparing(image.get("name", "")):
            elements = [element for element in image if element.tag in LANDMARK_TAGS]
            left_out += [element.tag for element in image if element.tag not in (*LANDMARK_TAGS, "tag")]
            # A shape that a model drew becomes "semi-auto" once a person has moved it.
            untouched = all(element.get("source") == "auto" for element in elements)
            add_objects(
                file,
                _grouped(elements),
                image=image.attrib["name"],
                size=stated_size(image.get("height"), image.get("width")),
                declared=Declaration(Status.PREDICTED) if untouched else None,
            )
    return finished(file, left_out)


def _grouped(elements: list[Element]) -> Iterator[tuple[object, DrawnShape]]:
    labels = Counter((element.get("group_id"), element.get("label")) for element in elements)
    for element in elements:
        if element.tag == "skeleton":
            yield from ((element, _shape(point)) for point in element.findall("points"))
            continue
        shape, attributes = _shape(element), element.findall("attribute")
        # One label may serve for all landmarks, with an attribute that says which each is.
        if labels[element.get("group_id"), element.get("label")] > 1 and len(attributes) == 1 == len(shape.xy):
            shape = shape._replace(name=(attributes[0].text or "").strip() or shape.name)
        yield element.get("group_id", "0"), shape


def _shape(element: Element) -> DrawnShape:
    if element.tag == "ellipse":
        return drawn(element.get("label"), [(element.attrib["cx"], element.attrib["cy"])])
    points = [point.split(",") for point in element.attrib["points"].split(";")]
    shape = drawn(element.get("label"), points, CLOSED_BY_TAG[element.tag])
    # An occluded point was placed all the same. One that is "outside" was switched off.
    return shape._replace(xy=shape.xy * np.nan) if element.get("outside") == "1" else shape
