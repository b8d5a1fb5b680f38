"""The cases' shape scores on two modes, by group. Painted directly, to be quick and to follow the theme."""

from collections.abc import Callable

import numpy as np
from qtpy.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_patchaam.project.groups.comparison import ShapeComparison
from napari_patchaam.project.groups.figures import mode_title, plotted_scores, score_series

_REACH = 10  # pixels
_MARGIN = 8


class ScorePlot(QWidget):
    chosen = Signal(int)
    """The index of a member."""

    def __init__(self, name_of: Callable[[int], str]) -> None:
        super().__init__()
        self._name_of = name_of
        self._scores = np.empty((0, 2))
        self._series: list[tuple[QColor, np.ndarray]] = []
        self._titles = ("", "")
        self._ringed: list[int] = []
        self.hovered: int | None = None
        self.setMouseTracking(True)

    def set_scores(self, comparison: ShapeComparison, modes: tuple[int, int]) -> None:
        self._scores = plotted_scores(comparison, modes)
        self._series = [(QColor(each.colour), each.members) for each in score_series(comparison)]
        self._titles = mode_title(comparison, modes[0]), mode_title(comparison, modes[1])
        self._ringed, self.hovered = [], None
        self.update()

    def ring(self, members: list[int]) -> None:
        if members != self._ringed:
            self._ringed = members
            self.update()

    def positions(self, scores: np.ndarray | None = None) -> np.ndarray:
        """(members, 2) x and y in the widget, at one scale on both axes."""
        area = self._area().adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        low, high = self._scores.min(axis=0, initial=0), self._scores.max(axis=0, initial=0)
        scale = np.min((area.width(), area.height()) / np.maximum(high - low, 1e-9))
        offsets = (self._scores if scores is None else scores) - (low + high) / 2
        return offsets * (scale, -scale) + (area.center().x(), area.center().y())

    def _area(self) -> QRectF:
        line = self.fontMetrics().height()
        return QRectF(self.rect()).adjusted(line + 2, 1, -1, -line - 2)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_axes(painter)
            self._paint_cases(painter)

    def _paint_axes(self, painter: QPainter) -> None:
        area, ink, align = self._area(), self.palette().windowText().color(), Qt.AlignmentFlag
        x, y = self.positions(np.zeros(2))
        painter.setPen(QColor(ink.red(), ink.green(), ink.blue(), 60))
        painter.drawRect(area)
        painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
        painter.drawLine(QLineF(area.left(), y, area.right(), y))
        painter.setPen(ink)
        painter.drawText(self.rect(), align.AlignHCenter | align.AlignBottom, self._titles[0])
        painter.rotate(-90)
        painter.drawText(QRectF(-area.bottom(), 0, area.height(), area.left()), align.AlignHCenter, self._titles[1])
        painter.rotate(90)

    def _paint_cases(self, painter: QPainter) -> None:
        positions, size = self.positions(), 7 if len(self._scores) < 500 else 3
        for colour, members in self._series:
            painter.setPen(QPen(colour, size, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            painter.drawPoints(QPolygonF([QPointF(x, y) for x, y in positions[members].tolist()]))
        painter.setPen(QPen(self.palette().windowText().color(), 1.5))
        for member in self._ringed:
            painter.drawEllipse(QPointF(*positions[member]), 7, 7)
        if self.hovered is not None:
            painter.drawEllipse(QPointF(*positions[self.hovered]), 4, 4)
            area = self._area().adjusted(4, 2, -4, 0)
            name = self.fontMetrics().elidedText(
                self._name_of(self.hovered), Qt.TextElideMode.ElideMiddle, int(area.width())
            )
            painter.drawText(area, Qt.AlignmentFlag.AlignLeft, name)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        self._hover(self._member_at(event))

    def leaveEvent(self, event: QEvent | None) -> None:
        self._hover(None)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if (member := self._member_at(event)) is not None:
            self.chosen.emit(member)

    def _hover(self, member: int | None) -> None:
        if member != self.hovered:
            self.hovered = member
            self.setCursor(Qt.CursorShape.ArrowCursor if member is None else Qt.CursorShape.PointingHandCursor)
            self.update()

    def _member_at(self, event: QMouseEvent | None) -> int | None:
        assert event is not None
        distances = np.linalg.norm(self.positions() - (event.position().x(), event.position().y()), axis=1)
        return int(distances.argmin()) if distances.min(initial=np.inf) <= _REACH else None
