"""Every landmark format: how its files are recognised, read and written."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.etree import ElementTree

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import lower_keys, read_json, read_text
from napari_patchaam.formats.files.workbooks import WORKBOOK_ENDINGS
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS

from . import coco, imagej, label_masks, ljson, pts, tps
from .conventions import AS_THE_FORMAT_HAS_IT, PLAIN, STORED, Conventions, Unsettled
from .coordinates import from_pixels
from .csv import reader as csv_landmarks
from .csv import writers as csv_writers
from .csv.cells import below_titles, padded, rows_of
from .csv.mapping import ColumnMapping
from .csv.sheets import TableSample, parse_workbook, sheets_of
from .programs import cvat, deeplabcut, dlib, label_studio, labelme, makesense, matlab, slicer, stereomorph, via, yolo
from .records import LandmarkFile, NotLandmarks, Record


@dataclass(frozen=True)
class Format:
    title: str
    endings: tuple[str, ...]
    writer: Callable[[Any], bytes]
    many: bool = False
    """Whether a file holds many images."""
    several: bool = False
    """Whether it holds several markings of one image. In either case its writer takes a list of records."""
    named: bool = True
    """Whether it stores the landmarks' names, or only their order."""
    conventions: Conventions = PLAIN
    declares: bool = True
    """Whether it can say that points are predictions."""
    links_image: bool = False
    """Whether its program opens the image by the path from the file's folder."""

    def encode(
        self,
        records: Sequence[Record],
        image_height: int | None = None,
        predictions: bool = False,
        folder: Path | None = None,
    ) -> bytes:
        """From records in upright pixels. A format that cannot declare `predictions` gets them only on request."""
        if not (self.declares or predictions or all(record.provenance.accepted for record in records)):
            cause = f"no one has accepted these points, and the format “{self.title}” cannot say so"
            raise Unsettled(cause, "predictions", condition="to write them all the same")
        records = [from_pixels(record, self.conventions, image_height) for record in records]
        if self.links_image and folder:
            records = [_linked(record, folder) for record in records]
        return self.writer(records if self.many or self.several else records[0])


def _linked(record: Record, folder: Path) -> Record:
    if record.image_path is None:
        return record
    image = record.image_path.parent.resolve() / record.image_path.name
    link = os.path.relpath(image, folder.resolve()) if image.drive == folder.resolve().drive else image
    return replace(record, image=Path(link).as_posix())


def _pts(origin: int) -> Format:
    writer, conventions = partial(pts.write, origin=origin), replace(PLAIN, origin=origin)
    return Format(f".pts from {origin}", (".pts",), writer, named=False, conventions=conventions, declares=False)


# Where formats share an ending, the first is the one that the ending picks.
FORMATS = {
    "csv": Format("CSV: image, name, x, y", (".csv",), csv_writers.write_long, many=True),
    "csv-single": Format("CSV: name, x, y", (".csv",), csv_writers.write_one, several=True),
    "csv-wide": Format("CSV, one row per image", (".csv",), csv_writers.write_wide, many=True),
    "csv-napari": Format("napari CSV", (".csv",), csv_writers.write_napari, conventions=STORED),
    "csv-imagej": Format("ImageJ Results", (".csv",), csv_writers.write_imagej, many=True, conventions=STORED),
    "bare": Format("Two bare columns", (".txt", ".tsv"), csv_writers.write_bare, named=False, declares=False),
    "morphoj": Format("MorphoJ", (".txt",), csv_writers.write_morphoj, many=True, named=False, declares=False),
    "pts": _pts(origin=1),
    "pts-0": _pts(origin=0),
    "tps": Format("TPS", (".tps",), tps.write, many=True, named=False, conventions=tps.CONVENTIONS),
    "ljson": Format("LJSON", (".ljson",), ljson.write),
    "roi": Format("ImageJ ROI", (".roi",), imagej.write_roi, named=False, conventions=STORED),
    "roiset": Format("ImageJ RoiSet", (".zip",), imagej.write_set, conventions=STORED),
    "coco": Format("COCO keypoints", (".json",), coco.write, many=True),
    "labelme": Format(
        "LabelMe", (".json",), labelme.write, several=True, conventions=labelme.CONVENTIONS, links_image=True
    ),
    "slicer": Format("3D Slicer", (slicer.ENDING,), slicer.write, conventions=slicer.CONVENTIONS),
    "yolo": Format(
        "YOLO pose", (".txt",), yolo.write, several=True, named=False, conventions=yolo.CONVENTIONS, declares=False
    ),
    "mask": Format("Label mask", (".png",), label_masks.write, declares=False),
}


def format_for(path: str | Path, key: str | None = None) -> Format:
    """The format that `key` names, or else the one that the path's ending picks."""
    if key is not None:
        if key not in FORMATS:
            raise InputError(f"unknown format {key!r}; choose from {', '.join(FORMATS)}", path)
        return FORMATS[key]
    for candidate in FORMATS.values():
        if ending_of(path).lower() in candidate.endings:
            return candidate
    endings = dict.fromkeys(ending for candidate in FORMATS.values() for ending in candidate.endings)
    raise InputError(f"its ending names no landmark format; choose from {', '.join(endings)}", path)


def ending_of(path: str | Path) -> str:
    """Slicer's has two parts."""
    name = Path(path).name
    return name[-len(slicer.ENDING) :] if name.lower().endswith(slicer.ENDING) else Path(path).suffix


def _read_json(path: Path) -> LandmarkFile:
    content = lower_keys(read_json(path))
    for module in (labelme, coco, ljson, slicer, via, label_studio):
        if module.claims(content):
            return module.parse(path, content)
    raise NotLandmarks("not a LabelMe, COCO, LJSON, 3D Slicer, VIA or Label Studio file")


def _read_xml(path: Path) -> LandmarkFile:
    text = read_text(path).strip()
    for module in (cvat, dlib):
        if (
            re.search(rf"<{module.ROOT}[\s>]", text[:2000])
            and (root := ElementTree.fromstring(text)).tag == module.ROOT
        ):
            return module.parse(path, root)
    raise NotLandmarks("not a CVAT or dlib file")


def _program_of(rows: list[TableRow]) -> ModuleType | None:
    """The module for a table that is in the layout of some program."""
    rows = below_titles(rows)
    return next((each for each in (slicer, via, deeplabcut, makesense, yolo) if rows and each.claims_table(rows)), None)


def _read_table(path: Path, chosen: Conventions) -> LandmarkFile:
    mapping = ColumnMapping.parse(chosen.columns)
    if path.suffix.lower() in WORKBOOK_ENDINGS:
        return parse_workbook(path, mapping)
    text = read_text(path)
    if stereomorph.claims_text(text):
        return stereomorph.parse_text(path, text, curves=chosen.match == "outlines")
    rows = rows_of(text)
    if not mapping.entries and (program := _program_of(rows)):
        return program.parse_table(path, below_titles(rows))
    if chosen.match == "outlines":
        rows = padded(rows)
    file = csv_landmarks.parse(path, rows, mapping, semicolons=";" in text)
    file.ends_abruptly = not text.endswith(("\n", "\r"))
    return file


READERS: dict[str, Callable[[Path], LandmarkFile]] = {
    **dict.fromkeys((".json", ".ljson"), _read_json),
    ".xml": _read_xml,
    ".pts": pts.read,
    ".tps": tps.read,
    ".fcsv": slicer.read_fcsv,
    ".mat": matlab.read,
    ".roi": imagej.read_roi,
    ".zip": imagej.read_set,
}
TABLE_ENDINGS = WORKBOOK_ENDINGS | {".csv", ".tsv", ".txt"}
LANDMARK_ENDINGS = TABLE_ENDINGS.union(READERS)


def read_file(path: str | Path, chosen: Conventions = AS_THE_FORMAT_HAS_IT) -> LandmarkFile:
    """Every record that can be read, as the file has it. Raises `InputError` if there is none.

    Of the conventions, only `columns` and `match` count here: they say what in the file is a landmark.
    """
    path = Path(path)
    ending = path.suffix.lower()
    with blaming(path):
        path.stat()
        if ending in TABLE_ENDINGS:
            file = _read_table(path, chosen)
        elif reader := label_masks.read if ending in IMAGE_ENDINGS else READERS.get(ending):
            file = reader(path)
        else:
            endings = ", ".join(sorted(LANDMARK_ENDINGS))
            raise NotLandmarks(f"not a landmark file; those end in {endings}, or are label masks")
        if not file.records:
            raise file.problems[0] if file.problems else InputError("it has no landmarks")
    return file


def sample_table(path: Path, columns: str | None = None) -> TableSample | None:
    """None unless it is a table whose columns are open to the user's word."""
    if path.suffix.lower() not in TABLE_ENDINGS:
        return None
    with blaming(path):
        if path.suffix.lower() in WORKBOOK_ENDINGS:
            return TableSample.of(sheets_of(path), ColumnMapping.parse(columns))
        text = read_text(path)
        if stereomorph.claims_text(text) or not (rows := rows_of(text)) or _program_of(rows):
            return None
        return TableSample.of({"": rows}, ColumnMapping.parse(columns))
