"""StereoMorph's shape files. They look like XML, but their attributes have no quotes and their rows are tabbed."""

import re
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.formats.files.text import is_number, number
from napari_patchaam.formats.images.tiff_calibration import mm_per
from napari_patchaam.formats.landmarks.records import DrawnShape, LandmarkFile, Record

from .drawings import drawn

SCALE_SOURCE = "StereoMorph scaling"


def claims_text(text: str) -> bool:
    return bool(re.match(r"\s*<shapes\b", text))


def parse_text(path: Path, text: str, curves: bool) -> LandmarkFile:
    """Its `curves` have a point for each pixel, so they serve only as free-hand outlines."""
    if "</shapes>" not in text:
        raise InputError("the file is truncated: it does not end in </shapes>")
    file = LandmarkFile(path, "StereoMorph", states_unit=True)
    shapes = [drawn(" ".join(row[:-2]), [row[-2:]]) for row in _rows(_element(text, "landmarks.pixel"))]
    traced = _curves(_element(text, "curves.pixel"))
    if curves:
        shapes += traced
    elif traced:
        file.notes.append(f"{path}: its {len(traced)} curves come in only if they are taken as free-hand outlines")
    if not shapes:
        raise InputError("it has no landmarks.pixel; it may hold three-dimensional shapes, or only curves")
    file.add(Record.of_shapes(shapes, calibration=_calibration(text)))
    return file


def _element(text: str, tag: str) -> str:
    match = re.search(rf"<{re.escape(tag)}(?:\s[^>]*)?>(.*?)</{re.escape(tag)}>", text, re.DOTALL)
    return match[1].strip() if match else ""


def _rows(text: str) -> list[list[str]]:
    return [line.split() for line in text.splitlines() if line.strip()]


def _curves(text: str) -> list[DrawnShape]:
    matrices = re.findall(r"<([^<>]+?) type=matrix[^>]*>([^<]*)", text)
    return [drawn(name, _rows(body), False) for name, body in matrices if body.strip()]


def _calibration(text: str) -> Calibration | None:
    scaling = _element(text, "scaling")
    if not is_number(scaling):
        return None
    mm = mm_per(_element(text, "scaling.units"))
    size = number(scaling) * (mm or 1)
    return Calibration((size, size), "mm" if mm else "units", SCALE_SOURCE)
