"""Reading and writing the landmarks of one image, in any format."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from . import csv_writers
from .atomic import write_whole
from .folders import ImageIndex, images_near
from .images import image_info
from .matching import check_points, place, space_outlines
from .reading import blaming
from .records import AS_THE_FORMAT_HAS_IT, Conventions, LandmarkFile, Record
from .registry import FORMATS, format_for, read_file
from .template import Template


def read_landmarks(
    path: str | Path,
    template: Template,
    *,
    image: str | Path | None = None,
    frame: int | None = None,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    image_height: int | None = None,
    spacing: tuple[float, float] | None = None,
) -> np.ndarray:
    """(N, 2) row, column in the template's order; NaN where there is none.

    `image` and `frame` pick from a file that holds many. Files that count y up, or in mm, need the image's height
    or spacing: from the arguments, from `image`, or from an image beside the file.
    """
    file = read_file(path)
    with blaming(path):
        record = _pick(file, image, frame)
        used = conventions.over(file.conventions)
        source = Path(image) if image and Path(image).is_file() else None
        if source is None and ((used.y_up and image_height is None) or (used.unit == "mm" and spacing is None)):
            source = image_of(record, file.path, ImageIndex(images_near(file.path, [record.image or ""])))
        info = image_info(source) if source else None
        shape = info.shape if info else record.size
        record = record.in_pixels(
            used, image_height or (shape and shape[0]), spacing or (info and info.spacing) or None
        )
        placed = place(record, template, used.match, file.ends_abruptly and len(file.records) == 1)
        space_outlines([placed], template)
        if info:
            placed.notes += check_points(placed.points, template.landmarks, info.shape, template.topology.chains)
    for note in placed.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return placed.points


def image_of(record: Record, file: Path, index: ImageIndex) -> Path | None:
    if record.image:
        return index.named(record.image, file)
    return (index.beside(file) or (None, None))[0]


def _pick(file: LandmarkFile, image: str | Path | None, frame: int | None) -> Record:
    records = file.records
    names = {record.image.replace("\\", "/"): record.image for record in records if record.image}
    if image is not None and (len(names) > 1 or (names and file.problems)):
        listed = {file.path.parent / name: original for name, original in names.items()}
        wanted = ImageIndex(listed).named(str(image), file.path)
        records = [record for record in records if wanted and record.image == listed[wanted]]
    elif file.problems:
        raise InputError(file.problems[0])
    if frame is not None:
        records = [record for record in records if record.frame in (frame, None)]
    if not records:
        odd = [problem for problem in file.problems if image and Path(image).stem in problem]
        raise InputError(odd[0] if odd else f"it has no landmarks for {image or f'frame {frame}'}")
    if len(records) > 1:
        raise InputError(f"it holds {len(records)} sets of landmarks; choose one by its image or frame")
    return records[0]


def landmark_csv(points: np.ndarray, template: Template) -> bytes:
    """A name,x,y table."""
    return csv_writers.write_one(Record.of(points, template))


def write_landmarks(
    path: str | Path,
    points: np.ndarray,
    template: Template,
    *,
    image: str | Path | None = None,
    image_height: int | None = None,
    format: str | None = None,
) -> None:
    """The path's ending picks the format, unless `format` names one. TPS needs `image` or `image_height`."""
    chosen = format_for(path, format)
    if format is None and chosen is FORMATS["csv"]:
        chosen = FORMATS["csv-single"]
    record = replace(Record.of(points, template), image=Path(image).name if image else Path(path).stem)
    if image and Path(image).is_file():
        record = replace(record, size=image_info(image).shape)
    with blaming(path):
        data = chosen.encode([record], image_height)
    write_whole(path, data)
