"""Pictures of landmarks over their image, and contact sheets of these.

A picture has one channel, of indices into `PALETTE`: that is several times as quick to compress as three.
"""

import io
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor, ImageDraw, ImageFont

from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape.topology import Topology

# After Okabe and Ito's colours for colour-blind readers, without the dark ones.
CONTOUR_COLOURS = ("#56b4e9", "#e69f00", "#00c896", "#e58fbe", "#ff7033", "#9d9dff", "#b5e853", "#7fe7e0")
COLOURS = (*CONTOUR_COLOURS, "#f0e442")
WHITE = 255 - len(COLOURS)
*CONTOUR_INKS, LONE_INK = range(WHITE + 1, 256)
PALETTE = np.vstack([np.linspace((0, 0, 0), 255, WHITE + 1).round(), *map(ImageColor.getrgb, COLOURS)]).astype(np.uint8)
MARGIN = 0.06
"""What a picture shows around the object, as a share of its longer side."""
SIDE, TILE, SHEET_COLUMNS, LINE_HEIGHT = 1000, 300, 6, 22


def draw_overlay(
    image: Image | np.ndarray,
    topology: Topology,
    points: np.ndarray,
    truth: np.ndarray | None = None,
    caption: str = "",
    side: int = SIDE,
    whole_image: bool = False,
) -> Pillow.Image:
    """The object in its true proportions, `side` pixels along its longer side. `truth` is drawn thin and white."""
    image = image if isinstance(image, Image) else Image(image)
    pixel, size = np.array(image.calibration.pixel), np.array(image.pixels.shape)
    surround = None if whole_image else _surround((points if truth is None else truth) * pixel) / pixel
    low = np.zeros(2, int) if surround is None else surround.min(axis=0).clip(0, size - 1).astype(int)
    high = size if surround is None else np.ceil(surround.max(axis=0) + 1).clip(low + 1, size).astype(int)
    extent = (high - low) * pixel
    shape = np.maximum(np.round(extent * side / extent.max()), 1).astype(int)

    def in_picture(places: np.ndarray) -> np.ndarray:
        return ((places - low + 0.5) * shape / (high - low) - 0.5)[:, ::-1].clip(-side, 2 * side).round()

    picture = _background(image.pixels[low[0] : high[0], low[1] : high[1]], (int(shape[1]), int(shape[0])))
    if surround is not None:
        shown = Pillow.new("1", picture.size)
        ImageDraw.Draw(shown).polygon(in_picture(surround).ravel().tolist(), 1)
        picture = Pillow.composite(picture, Pillow.new("L", picture.size), shown)
    pen = ImageDraw.Draw(picture)
    for landmarks, fixed_colour in ((truth, WHITE), (points, None)):
        if landmarks is None:
            continue
        xy = in_picture(landmarks)
        width = 1 if fixed_colour else 2
        for k, chain in enumerate(topology.chains):
            colour = fixed_colour or CONTOUR_INKS[k % len(CONTOUR_INKS)]
            edges = xy[chain.edges].reshape(-1, 4)
            for edge in edges[np.isfinite(edges).all(axis=1)].tolist():
                pen.line(edge, colour, width)
            _dots(pen, xy[list(chain.indices)], colour, width * side / SIDE)
        _dots(pen, xy[topology.lone], fixed_colour or LONE_INK, 1 + 1.5 * width * side / SIDE)
    return captioned(picture, caption)


def captioned(picture: Pillow.Image, caption: str) -> Pillow.Image:
    """With a strip below it. A line that is too long loses its start."""
    lines = caption.splitlines()
    framed = Pillow.new("L", (picture.width, picture.height + LINE_HEIGHT * len(lines)))
    framed.paste(picture)
    for place, line in enumerate(lines):
        while len(line) > 2 and _font().getlength(line) > picture.width - 8:
            line = "…" + line[2:]
        ImageDraw.Draw(framed).text((4, picture.height + LINE_HEIGHT * place + 2), line, WHITE, _font())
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
    coloured.save(data, "PNG", compress_level=2)
    return data.getvalue()


def _surround(points: np.ndarray) -> np.ndarray:
    """A convex outline that runs a margin outside the points. A box would take in the image's corners."""
    points = points[np.isfinite(points[:, 0])]
    if not len(points):
        return np.zeros((3, 2))
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    normals = np.column_stack([np.sin(angles), np.cos(angles)])
    return points[(points @ normals.T).argmax(axis=0)] + MARGIN * np.ptp(points, axis=0).max() * normals


def _background(pixels: np.ndarray, size: tuple[int, int]) -> Pillow.Image:
    step = max(1, min(pixels.shape[1] // size[0], pixels.shape[0] // size[1]) // 2)
    sample = pixels[::step, ::step].astype(np.float32)
    finite = sample[np.isfinite(sample)]
    low, high = np.percentile(finite[:: 1 + len(finite) // 50_000], (0.5, 99.5)) if len(finite) else (0, 1)
    levels = np.nan_to_num((sample - low) * (WHITE / ((high - low) or 1))).clip(0, WHITE).astype(np.uint8)
    return Pillow.fromarray(levels).resize(size, Pillow.Resampling.BILINEAR)


def _dots(pen: ImageDraw.ImageDraw, xy: np.ndarray, colour: int, radius: float) -> None:
    for x, y in xy[np.isfinite(xy[:, 0])].tolist():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)


@cache
def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's has Greek and Cyrillic, which Pillow's own lacks."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 15)
