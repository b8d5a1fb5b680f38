"""makesense.ai's points: rows of label, x, y, image, width and height, with no header."""

from collections import defaultdict
from pathlib import Path

from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import is_number
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS
from napari_patchaam.formats.landmarks.conventions import UPRIGHT
from napari_patchaam.formats.landmarks.csv.totals import without_totals
from napari_patchaam.formats.landmarks.records import LandmarkFile, stated_size

from .drawings import add_objects, drawn


def claims_table(rows: list[TableRow]) -> bool:
    cells = rows[0].cells
    named = len(cells) >= 6 and not any(cells[6:]) and cells[3].lower().endswith(tuple(IMAGE_ENDINGS))
    return named and all(map(is_number, cells[1:3] + cells[4:6]))


def parse_table(path: Path, rows: list[TableRow]) -> LandmarkFile:
    file, by_image = LandmarkFile(path, "makesense", UPRIGHT, states_unit=True), defaultdict(list)
    for _, cells in without_totals(rows, [1, 2]):
        by_image["".join(cells[3:4])].append(cells[:6])
    for image, group in by_image.items():
        with file.sparing(image):
            shapes = [(None, drawn(label, [(x, y)])) for label, x, y, _, _, _ in group]
            add_objects(file, shapes, image=image, size=stated_size(group[0][5], group[0][4]))
    return file
