"""Text on the image. Qt paints it over the canvas, as napari's own text triples the time of a frame."""

from bisect import bisect
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPoint, QRect, Qt
from qtpy.QtGui import QColor, QFontMetrics, QImage, QPainter, QPaintEvent, QRegion
from qtpy.QtWidgets import QApplication, QWidget

from .overlay import Label

_GAP, _PADDING = 7, 3  # on screen: from the point to its label, and around the text
_DOT = 3  # on screen: kept clear around each handle
_LONGEST = 260  # on screen
_BACKGROUND = QColor(0, 0, 0, 150)
_NO_POINTS = np.empty((0, 2))


class LabelSheet(QWidget):
    """A clear sheet that covers the canvas and lets the mouse through."""

    def __init__(self, canvas: QWidget, to_screen: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(canvas)
        self._to_screen = to_screen
        self.labels: Sequence[Label] = ()
        self._handles = _NO_POINTS
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self.resize(canvas.size())
        self.hide()
        canvas.installEventFilter(self)

    def set_labels(self, labels: Sequence[Label], handles: np.ndarray = _NO_POINTS) -> None:
        self.labels, self._handles = labels, handles
        self.setVisible(bool(labels))
        self.update()

    def arranged(self) -> list[tuple[Label, QRect]]:
        """The labels whose points are on screen, each beside its point where it covers least."""
        taken, arranged, in_view = QRegion(), [], self._in_view()
        handles = self._to_screen(self._handles)
        rows, columns = handles[handles[:, 0].argsort()].T.tolist()

        def covered(box: QRect) -> tuple[bool, int]:
            level = slice(bisect(rows, box.top() - _DOT), bisect(rows, box.bottom() + _DOT))
            left, right = box.left() - _DOT, box.right() + _DOT
            return taken.intersects(box), sum(left < column < right for column in columns[level])

        for label, (row, column) in in_view:
            size = self._picture(label).deviceIndependentSize().toSize()
            tops = (round(row) - _GAP // 2 - size.height(), round(row) + _GAP // 2)
            lefts = (round(column) + _GAP, round(column) - _GAP - size.width())
            boxes = [QRect(left, top, size.width(), size.height()) for left in lefts for top in tops]
            if label.side:
                boxes.insert(0, QRect(QPoint(lefts[label.side < 0], round(row) - size.height() // 2), size))
            inside = [box for box in boxes if self.rect().contains(box)] or boxes
            box = min(inside, key=covered)
            taken = taken.united(box)
            arranged.append((label, box))
        return arranged

    def _in_view(self) -> list[tuple[Label, list[float]]]:
        places = [label.point.reshape(-1, 2) for label in self.labels]
        positions = self._to_screen(np.concatenate([_NO_POINTS, *places]))
        owners = np.repeat(np.arange(len(places)), [len(each) for each in places])
        inside = ((positions >= 0) & (positions < (self.height(), self.width()))).all(axis=1)
        shown, firsts = np.unique(owners[inside], return_index=True)
        return list(zip([self.labels[index] for index in shown], positions[inside][firsts].tolist(), strict=True))

    def eventFilter(self, canvas: QObject | None, event: QEvent | None) -> bool:
        if isinstance(canvas, QWidget) and event is not None and event.type() == QEvent.Type.Resize:
            self.resize(canvas.size())
        return False

    def paintEvent(self, _: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            for label, box in self.arranged():
                painter.drawImage(box.topLeft(), self._picture(label))

    def _picture(self, label: Label) -> QImage:
        return _rendered(label.text, tuple(label.colour), self.devicePixelRatioF())


@lru_cache(maxsize=1024)
def _rendered(text: str, colour: tuple[float, ...], pixel_ratio: float) -> QImage:
    font = QApplication.font()
    metrics = QFontMetrics(font)
    text = metrics.elidedText(" ".join(text.split()), Qt.TextElideMode.ElideMiddle, _LONGEST)
    box = QRect(0, 0, metrics.horizontalAdvance(text) + 2 * _PADDING, metrics.height())
    picture = QImage(box.size() * pixel_ratio, QImage.Format.Format_ARGB32_Premultiplied)
    picture.setDevicePixelRatio(pixel_ratio)
    picture.fill(_BACKGROUND)
    with QPainter(picture) as painter:
        painter.setFont(font)
        painter.setPen(QColor.fromRgbF(*colour))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
    return picture
