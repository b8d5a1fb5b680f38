"""Every landmark format: how its files are recognised, read and written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.text import lower_keys, read_json
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS

from . import coco, imagej, label_masks, labelme, ljson, pts, tps
from .conventions import PLAIN, STORED, Conventions, Unsettled
from .coordinates import from_pixels
from .csv import reader as csv_landmarks
from .csv import writers as csv_writers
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

    def encode(self, records: Sequence[Record], image_height: int | None = None, predictions: bool = False) -> bytes:
        """From records in upright pixels. A format that cannot declare `predictions` gets them only on request."""
        if not (self.declares or predictions or all(record.provenance.accepted for record in records)):
            cause = f"no one has accepted these points, and the format “{self.title}” cannot say so"
            raise Unsettled(cause, "predictions", condition="to write them all the same")
        records = [from_pixels(record, self.conventions, image_height) for record in records]
        return self.writer(records if self.many or self.several else records[0])


# Where formats share an ending, the first is the one that the ending picks.
FORMATS = {
    "csv": Format("CSV: image, name, x, y", (".csv",), csv_writers.write_long, many=True),
    "csv-single": Format("CSV: name, x, y", (".csv",), csv_writers.write_one, several=True),
    "csv-wide": Format("CSV, one row per image", (".csv",), csv_writers.write_wide, many=True),
    "csv-napari": Format("napari CSV", (".csv",), csv_writers.write_napari, conventions=STORED),
    "csv-imagej": Format("ImageJ Results", (".csv",), csv_writers.write_imagej, many=True, conventions=STORED),
    "bare": Format("Two bare columns", (".txt", ".tsv"), csv_writers.write_bare, named=False, declares=False),
    "pts": Format(".pts", (".pts",), pts.write, named=False, declares=False),
    "tps": Format("TPS", (".tps",), tps.write, many=True, named=False, conventions=tps.CONVENTIONS),
    "ljson": Format("LJSON", (".ljson",), ljson.write),
    "roi": Format("ImageJ ROI", (".roi",), imagej.write_roi, named=False, conventions=STORED),
    "roiset": Format("ImageJ RoiSet", (".zip",), imagej.write_set, conventions=STORED),
    "coco": Format("COCO keypoints", (".json",), coco.write, many=True),
    "labelme": Format("LabelMe", (".json",), labelme.write, several=True, conventions=labelme.CONVENTIONS),
    "mask": Format("Label mask", (".png",), label_masks.write, declares=False),
}


def _read_json(path: Path) -> LandmarkFile:
    content = lower_keys(read_json(path))
    for module in (labelme, coco, ljson):
        if isinstance(content, dict) and module.claims(content):
            return module.parse(path, content)
    raise NotLandmarks("not a LabelMe, COCO keypoints or LJSON file")


READERS: dict[str, Callable[[Path], LandmarkFile]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), csv_landmarks.read),
    **dict.fromkeys((".json", ".ljson"), _read_json),
    ".pts": pts.read,
    ".tps": tps.read,
    ".roi": imagej.read_roi,
    ".zip": imagej.read_set,
}
LANDMARK_ENDINGS = frozenset(READERS)
WORKBOOK_ENDINGS = frozenset({".xlsx", ".xls", ".ods"})


def read_file(path: str | Path) -> LandmarkFile:
    """Every record that can be read, as the file has it. Raises `InputError` if there is none."""
    path = Path(path)
    ending = path.suffix.lower()
    with blaming(path):
        path.stat()
        if ending in WORKBOOK_ENDINGS:
            raise NotLandmarks("workbooks are not read; if it holds landmarks, save it as CSV")
        if not (reader := label_masks.read if ending in IMAGE_ENDINGS else READERS.get(ending)):
            raise NotLandmarks(f"not a landmark file; those end in {', '.join(READERS)}, or are label masks")
        file = reader(path)
        if not file.records:
            raise file.problems[0] if file.problems else InputError("it has no landmarks")
    return file


def format_for(path: str | Path, key: str | None = None) -> Format:
    """The format that `key` names, or else the one that the path's ending picks."""
    if key is not None:
        if key not in FORMATS:
            raise InputError(f"unknown format {key!r}; choose from {', '.join(FORMATS)}", path)
        return FORMATS[key]
    for candidate in FORMATS.values():
        if Path(path).suffix.lower() in candidate.endings:
            return candidate
    endings = dict.fromkeys(ending for candidate in FORMATS.values() for ending in candidate.endings)
    raise InputError(f"its ending names no landmark format; choose from {', '.join(endings)}", path)
