"""Drawings as pixels, quickly, and contact sheets of them.

A picture has one channel, of indices into `PALETTE`: that is several times as quick to compress as three.
"""

import io
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor, ImageDraw

from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape.topology import Topology

from .drawing import CONTOUR_COLOURS, LONE_COLOUR, MEASURED_COLOUR, SIDE, Dots, Drawing, Stroke, compose, font

COLOURS = (*CONTOUR_COLOURS, LONE_COLOUR, MEASURED_COLOUR)
WHITE = 255 - len(COLOURS)
PALETTE = np.vstack([np.linspace((0, 0, 0), 255, WHITE + 1).round(), *map(ImageColor.getrgb, COLOURS)]).astype(np.uint8)
TILE, SHEET_COLUMNS, LINE_HEIGHT, CAPTION_SIZE = 300, 6, 22, 15
_INKS = {colour: WHITE + 1 + number for number, colour in enumerate(COLOURS)}
_DIMMED = np.array([index // 3 if index <= WHITE else 0 for index in range(256)], np.uint8)


def draw_overlay(
    image: Image | np.ndarray,
    topology: Topology,
    points: np.ndarray,
    truth: np.ndarray | None = None,
    caption: str = "",
    whole_image: bool = False,
) -> Pillow.Image:
    image = image if isinstance(image, Image) else Image(image)
    return captioned(painted(compose(image, topology, points, truth=truth, whole_image=whole_image)), caption)


def painted(drawing: Drawing) -> Pillow.Image:
    """A pixel for each of the drawing's units."""
    corner, far_corner = drawing.bounds
    (left, top), (width, height) = (-corner).astype(int), (far_corner - corner).astype(int)
    indices, (rows, columns) = np.zeros((height, width), np.uint8), drawing.backdrop.shape
    indices[top : top + rows, left : left + columns] = _as_indices(drawing.backdrop)
    picture = Pillow.fromarray(indices)
    _paint(picture, [*drawing.shapes, *drawing.marks], corner, 1)
    for text in drawing.texts:
        box = (np.reshape(text.box, (2, 2)) - corner).round().astype(int)
        behind = _DIMMED[np.asarray(picture.crop(box.ravel().tolist()))]
        picture.paste(Pillow.fromarray(behind), box[0].tolist())
        letters = _letters(text.text, text.size)
        picture.paste(WHITE, (box.mean(axis=0) - np.divide(letters.size, 2)).astype(int).tolist(), letters)
    return picture


@lru_cache(maxsize=256)
def _letters(text: str, size: int) -> Pillow.Image:
    """As a mask. The same names stand on every picture."""
    mask = Pillow.new("L", (math.ceil(font(size).getlength(text)), 2 * size))
    ImageDraw.Draw(mask).text((0, size), text, 255, font(size), "lm")
    return mask


def _as_indices(greys: np.ndarray) -> np.ndarray:
    return (greys.astype(np.uint16) * (WHITE + 1) >> 8).astype(np.uint8)


def tile(drawing: Drawing) -> Pillow.Image:
    """Image and contours alone, `TILE` pixels along the longer side."""
    width, height = (max(round(side * TILE / SIDE), 1) for side in drawing.extent)
    small = Pillow.fromarray(drawing.backdrop).resize((width, height), Pillow.Resampling.BOX)
    picture = Pillow.fromarray(_as_indices(np.asarray(small)))
    _paint(picture, drawing.shapes, np.zeros(2), TILE / SIDE)
    return picture


def _paint(picture: Pillow.Image, shapes: Sequence[Stroke | Dots], corner: np.ndarray, zoom: float) -> None:
    pen = ImageDraw.Draw(picture)
    for shape in shapes:
        xy, ink = ((shape.xy - corner) * zoom - 0.5).round(), _INKS.get(shape.colour, WHITE)
        known = np.isfinite(xy[:, 0])
        if isinstance(shape, Dots):
            for centre in xy[known].tolist():
                pen.circle(centre, max(shape.radius * zoom, 1), ink)
        else:
            for start, end in np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2):
                pen.line(xy[start:end].ravel().tolist(), ink, max(round(shape.width * zoom), 1))


def captioned(picture: Pillow.Image, caption: str) -> Pillow.Image:
    """With a strip below it. A line that is too long loses its start."""
    lines = caption.splitlines()
    framed = Pillow.new("L", (picture.width, picture.height + LINE_HEIGHT * len(lines)))
    framed.paste(picture)
    for place, line in enumerate(lines):
        while len(line) > 2 and font(CAPTION_SIZE).getlength(line) > picture.width - 8:
            line = "…" + line[2:]
        ImageDraw.Draw(framed).text((4, picture.height + LINE_HEIGHT * place + 2), line, WHITE, font(CAPTION_SIZE))
    return framed


def contact_sheet(tiles: Sequence[tuple[Pillow.Image, str]]) -> Pillow.Image:
    """From pictures no larger than `TILE`, and their captions of up to two lines."""
    across, down = TILE + 8, TILE + 2 * LINE_HEIGHT + 8
    columns = min(len(tiles), SHEET_COLUMNS)
    sheet = Pillow.new("L", (across * columns, down * math.ceil(len(tiles) / columns)))
    for place, (picture, caption) in enumerate(tiles):
        square = Pillow.new("L", (TILE, TILE))
        square.paste(picture, ((TILE - picture.width) // 2, TILE - picture.height))
        sheet.paste(captioned(square, caption), (across * (place % columns) + 4, down * (place // columns) + 4))
    return sheet


def picture_bytes(picture: Pillow.Image) -> bytes:
    data, coloured = io.BytesIO(), picture.copy()
    coloured.putpalette(PALETTE.tobytes())
    coloured.save(data, "PNG", compress_level=1)
    return data.getvalue()
