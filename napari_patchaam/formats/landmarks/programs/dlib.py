"""The XML of dlib's imglab, which ml-morph also writes. Each box is an object, and its parts are the landmarks."""

from pathlib import Path
from xml.etree.ElementTree import Element

from natsort import natsorted

from napari_patchaam.formats.files.text import number
from napari_patchaam.formats.landmarks.conventions import STORED
from napari_patchaam.formats.landmarks.records import LandmarkFile, Record, stated_size, without_placeholders

from .drawings import finished

ROOT = "dataset"


def parse(path: Path, root: Element) -> LandmarkFile:
    file, left_out = LandmarkFile(path, "dlib", STORED, states_unit=True), []
    for image in root.findall("images/image"):
        for box in image.findall("box"):
            with file.sparing(image.get("file", "")):
                if box.get("ignore") == "1" or box.find("part") is None:
                    left_out.append("box")
                else:
                    file.add(_record(image, box))
    return finished(file, left_out)


def _record(image: Element, box: Element) -> Record:
    parts = box.findall("part")
    if all(part.attrib["name"].isdecimal() for part in parts):  # dlib sorts them as text, so 10 comes before 2.
        parts = natsorted(parts, key=lambda part: part.attrib["name"])
    return Record(
        without_placeholders([(number(part.attrib["x"]), number(part.attrib["y"])) for part in parts]),
        tuple(part.attrib["name"].strip() for part in parts),
        image=image.attrib["file"],
        size=stated_size(image.get("height"), image.get("width")),
    )
