"""The place under the pointer, enlarged. Qt paints it from a crop, so its cost does not grow with the image."""

from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_patchaam.ui.state.display_image import grey_image

from .overlay import OverlayData

POWER = 3
_SIDE, _CLEARANCE = 150, 44  # on screen: its size, and its distance from the pointer along each axis
_CROSS = (5, 13)  # on screen: the arms leave the middle free
_MOST_ZOOM = 8  # screen pixels to an image pixel, beyond which there is no more to see


class Spot(NamedTuple):
    point: np.ndarray
    zoom: np.ndarray
    """The canvas's, negative along an axis that is shown reversed."""
    layer: Any
    overlay: OverlayData


class Magnifier(QWidget):
    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._spot: Spot | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFixedSize(_SIDE, _SIDE)
        self.hide()

    def put_away(self) -> None:
        self._spot = None
        self.hide()

    def show_spot(self, spot: Spot, on_screen: np.ndarray) -> None:
        """Above and to the left, as names stand to the right; at the canvas's edge, on the other side."""
        self._spot = spot
        before = on_screen - _CLEARANCE - _SIDE
        top, left = np.where(before >= 0, before, on_screen + _CLEARANCE)
        self.move(round(left), round(top))
        self.setVisible(bool(np.abs(spot.zoom).min() < _MOST_ZOOM))
        self.update()

    def paintEvent(self, _: QPaintEvent | None) -> None:
        if self._spot is None:
            return
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            painter.setRenderHints(QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing)
            painter.translate(_SIDE / 2, _SIDE / 2)
            _paint_image(painter, self._spot)
            _paint_overlay(painter, self._spot)
            _paint_cross(painter)
            painter.setPen(QColor("silver"))
            painter.drawRect(QRectF(0.5 - _SIDE / 2, 0.5 - _SIDE / 2, _SIDE - 1, _SIDE - 1))


def _paint_image(painter: QPainter, spot: Spot) -> None:
    zoom, layer = POWER * spot.zoom, spot.layer
    step = max(1, int(1 / np.abs(zoom).max()))
    reach = _SIDE / 2 / np.abs(zoom) + step
    # On a fixed grid, or the picture would shimmer as the pointer moves.
    top, left = ((spot.point - reach) // step * step).clip(0).astype(int).tolist()
    bottom, right = (spot.point + reach + 1).clip(0).astype(int).tolist()
    crop = layer.data[top:bottom:step, left:right:step]
    if not crop.size:
        return
    dark, bright = layer.contrast_limits
    levels = ((crop.astype(np.float32) - dark) / (bright - dark)).clip(0, 1) ** layer.gamma
    row, column = np.subtract((top, left), spot.point) - step / 2
    painter.save()
    painter.scale(zoom[1], zoom[0])
    painter.drawImage(QRectF(column, row, crop.shape[1] * step, crop.shape[0] * step), grey_image(levels))
    painter.restore()


def _paint_overlay(painter: QPainter, spot: Spot) -> None:
    overlay, zoom = spot.overlay, POWER * spot.zoom
    segments = ((overlay.segments - spot.point) * zoom)[..., ::-1]
    near = ((segments.min(axis=1) < _SIDE / 2) & (segments.max(axis=1) > -_SIDE / 2)).all(axis=1)
    for (start, end), colour in zip(segments[near].tolist(), overlay.segment_colours[near].tolist(), strict=True):
        painter.setPen(QColor.fromRgbF(*colour))
        painter.drawLine(QLineF(*start, *end))
    dots = ((overlay.points - spot.point) * zoom)[:, ::-1]
    distances = np.abs(dots).max(axis=1)
    near = (distances > 1) & (distances < _SIDE / 2)  # The cross stands for the one that is held.
    for dot, colour in zip(dots[near].tolist(), overlay.colours[near].tolist(), strict=True):
        painter.setPen(QPen(QColor.fromRgbF(*colour), 4, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
        painter.drawPoint(QPointF(*dot))


def _paint_cross(painter: QPainter) -> None:
    inner, outer = _CROSS
    for colour, width in ("black", 3), ("yellow", 1):
        painter.setPen(QPen(QColor(colour), width))
        for x, y in (1, 0), (0, 1), (-1, 0), (0, -1):
            painter.drawLine(QLineF(inner * x, inner * y, outer * x, outer * y))
