"""Reading and writing the landmarks of one image, in any format."""

import warnings
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Spacing
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.landmarks.conventions import AS_THE_FORMAT_HAS_IT, Conventions
from napari_patchaam.formats.landmarks.coordinates import are_fractions
from napari_patchaam.formats.landmarks.records import LandmarkFile, Record
from napari_patchaam.formats.landmarks.registry import FORMATS, format_for, read_file
from napari_patchaam.formats.template import Template

from .folders import ImageIndex, images_near, namesakes
from .interpreting import Interpreter
from .matching import check_points, place, space_outlines
from .pairing import Pairing


def read_landmarks(
    path: str | Path,
    template: Template,
    *,
    image: str | Path | None = None,
    frame: int | None = None,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    image_height: int | None = None,
    spacing: Spacing | None = None,
) -> np.ndarray:
    """(N, 2) row, column in the template's order; NaN where there is none.

    `image` and `frame` pick from a file that holds many. The points are checked against `image`, or an image beside
    the file. Without either, files that count y up, or in mm, need `image_height` or `spacing`.
    """
    file = read_file(path, conventions)
    with blaming(path):
        whole = len(file.records) == 1
        file.records, file.problems = [_pick(file, image, frame, conventions)], []
        images = Path(image) if image and Path(image).is_file() else _images_for(file, conventions)
        read = Interpreter(images, spacing, image_height).interpret(file, conventions)
        if not read.records:
            raise file.problems[0]
        (record,) = read.records
        placed = place(record, template, conventions.match, file.ends_abruptly and whole)
        space_outlines([placed], template)
        if record.info:
            placed.notes += check_points(placed.points, template.landmarks, record.info.shape, template.topology.chains)
    for note in placed.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return placed.points


def _images_for(file: LandmarkFile, conventions: Conventions) -> ImageIndex:
    """Listing the folder for each of its files would be quadratic, so that is left for those that need their image."""
    (record,), used = file.records, conventions.over(file.conventions)
    needs_image = record.image or used.y_up or used.unit != "px" or are_fractions(record)
    return ImageIndex(namesakes(file.path) or (images_near(file.path, [record.image or ""]) if needs_image else []))


def _pick(file: LandmarkFile, image: str | Path | None, frame: int | None, conventions: Conventions) -> Record:
    records = file.records
    names = {record.image.replace("\\", "/"): record.image for record in records if record.image}
    if image is not None and (len(names) > 1 or (names and file.problems)):
        if Path(image).is_file() and all(name.isdecimal() for name in names):
            # Only the images around it can tell names from the numbers of the rows.
            pairing = Pairing(file, ImageIndex(images_near(Path(image).with_name(file.path.name))), conventions)
            if shift := pairing.shift():
                raise shift
            records = [record for record in records if pairing.image_of(record) == (Path(image), None)]
        else:
            listed = {file.path.parent / name: original for name, original in names.items()}
            wanted = ImageIndex(listed).named(str(image), file.path, conventions.pair == "name")
            records = [record for record in records if wanted and record.image == listed[wanted]]
    elif file.problems:
        raise file.problems[0]
    if frame is not None:
        records = [record for record in records if record.frame in (frame, None)]
    if not records:
        faulty = (problem for problem in file.problems if image and Path(image).stem in problem.part)
        raise next(faulty, InputError(f"it has no landmarks for {image or f'frame {frame}'}"))
    if len(records) > 1:
        raise InputError(f"it holds {len(records)} sets of landmarks; choose one by its image or frame")
    return records[0]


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
    found = Path(image) if image and Path(image).is_file() else None
    name = Path(image).name if image else Path(path).stem
    record = Record.of(points, template, image=name, image_path=found, info=found and image_info(found))
    with blaming(path):
        data = chosen.encode([record], image_height, predictions=True, folder=Path(path).parent)
    write_whole(path, data)
