"""The picture of one marking in the grid. Make it in a worker."""

from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape.procrustes import placed, radius
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.snapshot import Snapshot
from napari_patchaam.ui.canvas.overlay import BLACK, WHITE, YELLOW, contour_colour, doubtful
from napari_patchaam.ui.layers.results import landmark_colours
from napari_patchaam.ui.state.display_image import PreviewImage
from napari_patchaam.ui.state.messages import describe

_MARGIN = 1.2
_CLOSE_UP = 0.6  # of the shape's RMS radius
_FEWEST_PIXELS = 32
_RING_RADIUS = 9


@dataclass(frozen=True, eq=False)
class Crop:
    id: str
    case: Case | None = None
    """As it is drawn; None if it or its image cannot be read."""
    bare: QImage | None = None
    marked: QImage | None = None
    error: str = ""


@dataclass(frozen=True)
class Framing:
    landmark: int | None
    size: tuple[int, int]
    """Rows and columns on screen."""
    density: float = 1.0
    """The display's own pixels to each of those."""


def make_crop(snapshot: Snapshot, id: str, framing: Framing) -> Crop:
    try:
        case = snapshot.case(id)
        image = snapshot.image(case)
    except (InputError, OSError) as error:
        return Crop(id, error=describe(error))
    corner, zoom = _view(case.points, image, framing)
    bare = _draw_image(image, corner, zoom, framing)
    marked = bare.copy()
    spots = (case.points - corner) * zoom
    colours = np.where(doubtful(case)[:, None], YELLOW, landmark_colours(snapshot.template))
    _draw_marks(marked, spots, colours, snapshot.template.topology, framing.landmark)
    return Crop(id, case, bare, marked)


def _view(points: np.ndarray, image: Image, framing: Framing) -> tuple[np.ndarray, np.ndarray]:
    """The place in the image of the picture's top left corner, and screen pixels per image row and column."""
    stretch = np.array([image.calibration.aspect, 1.0])
    known = points[placed(points)]
    if len(known) < 2:
        span = np.array(image.pixels.shape)
        centre = (span - 1) / 2
    else:
        span = _MARGIN * np.ptp(known, axis=0)
        centre = (known.min(axis=0) + known.max(axis=0)) / 2
    if framing.landmark is not None and placed(points)[framing.landmark]:
        centre = points[framing.landmark]
        span = _CLOSE_UP * (radius(known * stretch) or min(span * stretch)) / stretch
    zoom = stretch * min(framing.size / (np.maximum(span, _FEWEST_PIXELS) * stretch))
    return centre - framing.size / zoom / 2, zoom


def _draw_image(image: Image, corner: np.ndarray, zoom: np.ndarray, framing: Framing) -> QImage:
    rows, columns = (round(side * framing.density) for side in framing.size)
    picture = QImage(columns, rows, QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(framing.density)
    picture.fill(QColor("black"))
    bounds = np.array([np.floor(corner), np.ceil(corner + framing.size / zoom) + 1])
    first, end = bounds.clip(0, image.pixels.shape).astype(int)
    pixels = image.pixels[first[0] : end[0], first[1] : end[1]]
    if pixels.size:
        preview = PreviewImage.of(Image(pixels), 2 * max(rows, columns))
        top, left = ((first - preview.step / 2 - corner) * zoom).tolist()
        down, across = (preview.step * zoom).tolist()
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            target = QRectF(left, top, across * preview.image.width(), down * preview.image.height())
            painter.drawImage(target, preview.image)
    return picture


def _draw_marks(
    picture: QImage, spots: np.ndarray, colours: np.ndarray, topology: Topology, landmark: int | None
) -> None:
    known = placed(spots)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for number, chain in enumerate(topology.chains):
            segments = spots[chain.edges[known[chain.edges].all(axis=1)]]
            painter.setPen(_pen(contour_colour(number), 1.2))
            for start, end in segments[..., ::-1].tolist():
                painter.drawLine(QLineF(*start, *end))
        # Dots would bury a whole contour at this size.
        dotted = topology.lone[known[topology.lone]] if landmark is None else np.flatnonzero(known)
        for index in dotted:
            for colour, size in (BLACK, 6.5), (colours[index], 4.5):
                painter.setPen(_pen(colour, size))
                painter.drawPoint(QPointF(*spots[index, ::-1].tolist()))
        if landmark is not None and known[landmark]:
            for colour, size in (BLACK, _RING_RADIUS + 1), (WHITE, _RING_RADIUS):
                painter.setPen(_pen(colour, 1.2))
                painter.drawEllipse(QPointF(*spots[landmark, ::-1].tolist()), size, size)


def _pen(colour: np.ndarray, width: float) -> QPen:
    return QPen(QColor.fromRgbF(*colour.tolist()), width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap)
