"""Laying out a picture of an object: its image, contours, names, measurements and a scale bar.

This is the one routine behind overlays, figures, case sheets and reports. `overlay` turns its result into pixels
quickly, and `printing` into figures for print.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape.splines import outline
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.tracings import Tracing

from .label_placement import LabelPlacer

# After Okabe and Ito's colours for colour-blind readers, without the dark ones.
CONTOUR_COLOURS = ("#56b4e9", "#e69f00", "#00c896", "#e58fbe", "#ff7033", "#9d9dff", "#b5e853", "#7fe7e0")
LONE_COLOUR, MEASURED_COLOUR, WHITE = "#f0e442", "#ff4d6a", "#ffffff"
MARGIN = 0.06
"""What a picture shows around the object, as a share of its longer side."""
SIDE = 1000
"""The units of a drawing along the longer side of its image."""
INCHES = 6.5
"""That side in print: about the width of a journal's page."""
FORMATS = ("png", "svg", "pdf")
NAME_SIZE, VALUE_SIZE, _PADDING = 14, 17, 3
_LONGEST_TEXT = 60  # letters
_SCALE_STRIP, _LEADER_FROM = 44, 25


class Stroke(NamedTuple):
    xy: np.ndarray
    colour: str
    width: float
    dashed: bool = False


class Dots(NamedTuple):
    xy: np.ndarray
    colour: str
    radius: float


class Text(NamedTuple):
    text: str
    box: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    colour: str
    size: int


@dataclass(eq=False)
class Drawing:
    """On black, with x to the right and y down from the top left corner of the backdrop."""

    backdrop: np.ndarray
    """8-bit grey, of any resolution."""
    extent: tuple[float, float]
    """The backdrop's width and height."""
    shapes: list[Stroke | Dots] = field(default_factory=list)
    marks: list[Stroke] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    @property
    def bounds(self) -> np.ndarray:
        """(2, 2) the top left and the bottom right corner of all that there is to see."""
        around = [*(mark.xy for mark in self.marks), *(np.reshape(text.box, (2, 2)) for text in self.texts)]
        reach = np.vstack([np.zeros((0, 2)), *around]).clip(-SIDE / 2, np.add(self.extent, SIDE / 2))
        low, high = (reach - _PADDING).min(axis=0, initial=0), (reach + _PADDING).max(axis=0, initial=0)
        return np.array([np.floor(low), np.ceil(np.maximum(high, self.extent))])


def compose(
    image: Image,
    topology: Topology,
    points: np.ndarray,
    *,
    truth: np.ndarray | None = None,
    names: Sequence[tuple[str, np.ndarray]] = (),
    measured: Sequence[tuple[str, Tracing]] = (),
    pixels: int = SIDE,
    whole_image: bool = False,
) -> Drawing:
    """The object in its true proportions, over `pixels` of image along its longer side. `truth` is thin and white.

    All but the object and a margin is left out unless `whole_image` is asked for, as names are often burnt in.
    """
    pixel, size = np.array(image.calibration.pixel), np.array(image.pixels.shape)
    surround = None if whole_image else surround_of((points if truth is None else truth) * pixel) / pixel
    low = np.zeros(2, int) if surround is None else surround.min(axis=0).clip(0, size - 1).astype(int)
    high = size if surround is None else np.ceil(surround.max(axis=0) + 1).clip(low + 1, size).astype(int)
    zoom = SIDE / ((high - low) * pixel).max()
    height, width = (high - low) * pixel * zoom

    def to_xy(places: np.ndarray) -> np.ndarray:
        return ((places - low + 0.5) * pixel * zoom)[..., ::-1].clip(-SIDE, 2 * SIDE)

    shape = (max(round(width * pixels / SIDE), 1), max(round(height * pixels / SIDE), 1))
    shown = None if surround is None else to_xy(surround) * pixels / SIDE
    drawing = Drawing(_backdrop(image.pixels[low[0] : high[0], low[1] : high[1]], shape, shown), (width, height))
    if truth is not None:
        drawing.shapes += _shapes(topology, truth, to_xy, WHITE)
    drawing.shapes += _shapes(topology, points, to_xy)
    for _, tracing in measured:
        drawing.marks += [Stroke(to_xy(path), MEASURED_COLOUR, 1.2, dashed=True) for path in tracing.aids]
        drawing.marks += [Stroke(to_xy(path), MEASURED_COLOUR, 2) for path in tracing.lines]
    _write(drawing, [(name, to_xy(at)) for name, at in names], [(text, to_xy(t.anchor)) for text, t in measured])
    _add_scale_bar(drawing, zoom, image.calibration.unit)
    return drawing


def _shapes(
    topology: Topology, points: np.ndarray, to_xy: Callable[[np.ndarray], np.ndarray], colour: str = ""
) -> list[Stroke | Dots]:
    shapes: list[Stroke | Dots] = []
    width = 1 if colour else 2
    for number, chain in enumerate(topology.chains):
        ink, curve = colour or CONTOUR_COLOURS[number % len(CONTOUR_COLOURS)], to_xy(outline(chain, points))
        shapes.append(Stroke(np.vstack([curve, curve[:1]]) if chain.closed else curve, ink, width))
        shapes.append(Dots(to_xy(points[list(chain.indices)]), ink, width))
    return [*shapes, Dots(to_xy(points[topology.lone]), colour or LONE_COLOUR, 1 + 1.5 * width)]


def _write(drawing: Drawing, names: list[tuple[str, np.ndarray]], values: list[tuple[str, np.ndarray]]) -> None:
    """A text that has to go far gets a leader."""
    dots = np.vstack([np.zeros((0, 2)), *(each.xy for each in drawing.shapes if isinstance(each, Dots))])
    lines = np.vstack([np.zeros((0, 2)), *(mark.xy for mark in drawing.marks if not mark.dashed)])
    placer = LabelPlacer(dots, lines)
    for words, size in (names, NAME_SIZE), (values, VALUE_SIZE):
        for text, anchor in words:
            text = shortened(" ".join(text.split()), _LONGEST_TEXT)
            half = np.array([font(size).getlength(text), size]) / 2 + _PADDING
            centre = placer.place(anchor, half, keep_anchor_clear=size == VALUE_SIZE)
            (left, top), (right, bottom) = centre - half, centre + half
            drawing.texts.append(Text(text, (left, top, right, bottom), WHITE, size))
            nearest = anchor.clip(centre - half, centre + half)
            if np.linalg.norm(nearest - anchor) > _LEADER_FROM:
                drawing.marks.append(Stroke(np.array([anchor, nearest]), WHITE, 0.8))


def shortened(text: str, letters: int) -> str:
    """In the middle, as names differ at their start and values stand at the end."""
    head = letters * 2 // 5
    return text if len(text) <= letters else f"{text[:head]}…{text[head + 1 - letters :]}"


def _add_scale_bar(drawing: Drawing, zoom: float, unit: str) -> None:
    """Below the picture, of a round length near a fifth of it."""
    (left, _), (right, bottom) = drawing.bounds
    wanted = min(SIDE / 5, (right - left) / 2) / zoom
    power = 10 ** math.floor(math.log10(wanted))
    length = power * max(step for step in (1, 2, 5) if step * power <= wanted * (1 + 1e-9))
    start, level, text = left + 10, bottom + _SCALE_STRIP / 2, f"{length:g} {unit}"
    end, half = start + length * zoom, NAME_SIZE / 2 + _PADDING
    drawing.marks.append(Stroke(np.array([(start, level), (end, level)]), WHITE, 4))
    box = (end + 6, level - half, end + 6 + font(NAME_SIZE).getlength(text) + 2 * _PADDING, level + half)
    drawing.texts.append(Text(text, box, WHITE, NAME_SIZE))


def surround_of(points: np.ndarray) -> np.ndarray:
    """A convex outline that runs a margin outside the points. A box would take in the image's corners."""
    points = points[np.isfinite(points[:, 0])]
    if not len(points):
        return np.zeros((3, 2))
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    normals = np.column_stack([np.sin(angles), np.cos(angles)])
    return points[(points @ normals.T).argmax(axis=0)] + MARGIN * np.ptp(points, axis=0).max() * normals


def _backdrop(pixels: np.ndarray, size: tuple[int, int], shown: np.ndarray | None) -> np.ndarray:
    """Black outside the polygon `shown`."""
    step = max(1, min(pixels.shape[1] // size[0], pixels.shape[0] // size[1]) // 2)
    sample, sparse = pixels[::step, ::step], 1 + math.isqrt(pixels.size // 20_000)
    finite = (few := pixels[::sparse, ::sparse].astype(np.float32))[np.isfinite(few)]
    low, high = np.percentile(finite, (0.5, 99.5)) if len(finite) else (0, 1)

    def levels(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values.astype(np.float32) - low) * (255 / ((high - low) or 1))).clip(0, 255).astype("u1")

    def resized(greys: np.ndarray) -> Pillow.Image:
        return Pillow.fromarray(greys).resize(size, Pillow.Resampling.BILINEAR, reducing_gap=1)

    # Pillow maps the few pixels that are left far more quickly, but only those of 8 bits.
    picture = resized(sample).point(levels(np.arange(256))) if pixels.dtype == np.uint8 else resized(levels(sample))
    if shown is not None:
        outside = Pillow.new("1", size, 1)
        ImageDraw.Draw(outside).polygon(shown.ravel().tolist(), 0)
        picture.paste(0, mask=outside)
    return np.asarray(picture)


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has Greek and Cyrillic. It is found without the time that importing matplotlib takes."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    path = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
