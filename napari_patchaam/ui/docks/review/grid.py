"""One page of tiles. It only paints what it is given, and says which tile was clicked."""

import math
from typing import NamedTuple

from qtpy.QtCore import QPoint, QRect, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

_GAP = 6
_BLUE, _ORANGE, _GREY = QColor("#1f6fc4"), QColor("#a85000"), QColor("#3a3f47")
_Align = Qt.AlignmentFlag


class Tile(NamedTuple):
    title: str
    remark: str = ""
    picture: QImage | None = None
    ticked: bool | None = None
    """None if it cannot be."""
    warning: str = ""


class TileGrid(QWidget):
    opened = Signal(int)
    toggled = Signal(int)
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.tiles: list[Tile] = []
        self.note = ""
        """Shown while there are no tiles."""
        self._count, self._aspect = 1, 1.0
        self._columns = self._rows = 1
        self._pressed: int | None = None
        self.setMinimumSize(480, 320)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    @property
    def picture_size(self) -> tuple[int, int]:
        """Rows and columns."""
        return self._picture_size(self._rows, self._columns)

    def arrange(self, count: int, aspect: float) -> None:
        """Make room for `count` tiles, so that crops of this height over width are as large as can be."""

        def crop_width(columns: int) -> float:
            height, width = self._picture_size(math.ceil(count / columns), columns)
            return min(width, height / aspect)

        self._count, self._aspect = count, aspect
        self._columns = max(range(1, count + 1), key=crop_width)
        self._rows = math.ceil(count / self._columns)

    def show_tiles(self, tiles: list[Tile], note: str = "") -> None:
        before, self.tiles, self.note = self.tiles, tiles, note
        if len(before) != len(tiles) or not tiles:
            self.update()
        for place, (old, new) in enumerate(zip(before, tiles, strict=False)):
            if old.picture is not new.picture or old != new:
                self.update(self.picture_rect(place).united(self.caption_rect(place)))

    def picture_rect(self, place: int) -> QRect:
        row, column = divmod(place, self._columns)
        height, width = self.picture_size
        return QRect(column * (width + _GAP), row * (height + self._caption_height + _GAP), width, height)

    def caption_rect(self, place: int) -> QRect:
        picture = self.picture_rect(place)
        return QRect(picture.left(), picture.bottom() + 1, picture.width(), self._caption_height)

    @property
    def _caption_height(self) -> int:
        return 2 * self.fontMetrics().height() + 2

    def _picture_size(self, rows: int, columns: int) -> tuple[int, int]:
        height = (self.height() + _GAP) // rows - _GAP - self._caption_height
        return max(height, 1), max((self.width() + _GAP) // columns - _GAP, 1)

    def _place_at(self, position: QPoint) -> int | None:
        whole = (self.picture_rect(place).united(self.caption_rect(place)) for place in range(len(self.tiles)))
        return next((place for place, area in enumerate(whole) if area.contains(position)), None)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.arrange(self._count, self._aspect)
        self.resized.emit()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event is not None
        self._pressed = self._place_at(event.position().toPoint())

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        assert event is not None
        position = event.position().toPoint()
        if (place := self._place_at(position)) is not None and place == self._pressed:
            opens = event.button() == Qt.MouseButton.LeftButton and self.picture_rect(place).contains(position)
            (self.opened if opens else self.toggled).emit(place)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        assert event is not None
        with QPainter(self) as painter:
            if not self.tiles:
                painter.drawText(self.rect(), _Align.AlignCenter, self.note)
            for place, tile in enumerate(self.tiles):
                picture, caption = self.picture_rect(place), self.caption_rect(place)
                if event.rect().intersects(picture.united(caption)):
                    _paint_picture(painter, picture, tile)
                    _paint_caption(painter, caption, tile)


def _paint_picture(painter: QPainter, area: QRect, tile: Tile) -> None:
    if tile.picture is None:
        painter.fillRect(area, QColor("black"))
    else:
        painter.drawImage(area, tile.picture)
    if tile.warning:
        flags = _Align.AlignTop.value | Qt.TextFlag.TextWordWrap.value
        inner = area.adjusted(3, 1, -3, -1)
        needed = painter.boundingRect(inner, flags, tile.warning).height() + 3
        painter.fillRect(area.adjusted(0, 0, 0, min(needed - area.height(), 0)), _ORANGE)
        painter.setPen(QColor("white"))
        painter.drawText(inner, flags, tile.warning)


def _paint_caption(painter: QPainter, area: QRect, tile: Tile) -> None:
    painter.fillRect(area, _BLUE if tile.ticked else _ORANGE if tile.warning else _GREY)
    painter.setPen(QPen(QColor("white"), 1))
    metrics, text = painter.fontMetrics(), area.adjusted(4, 1, -2, -1)
    if tile.ticked is not None:
        side = metrics.ascent()
        box = QRect(text.left(), area.center().y() - side // 2, side, side)
        painter.drawRect(box)
        painter.drawText(box, _Align.AlignCenter, "✓" * tile.ticked)
        text.setLeft(box.right() + 6)
    lines = (metrics.elidedText(line, Qt.TextElideMode.ElideMiddle, text.width()) for line in (tile.title, tile.remark))
    painter.drawText(text, _Align.AlignLeft, "\n".join(lines))
