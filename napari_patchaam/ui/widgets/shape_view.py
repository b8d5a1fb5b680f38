"""A small picture of landmarks over an image, for docks and dialogs."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QPixmap, QResizeEvent, QTransform, QWheelEvent
from qtpy.QtWidgets import QGraphicsItem, QGraphicsPixmapItem, QGraphicsScene, QGraphicsView

from napari_patchaam.core.shape import splines
from napari_patchaam.core.shape.procrustes import placed
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.ui.canvas.overlay import contour_colour
from napari_patchaam.ui.state.display_image import PreviewImage

_ZOOM_PER_NOTCH = 1.4


class ShapeView(QGraphicsView):
    """Its coordinates are (row, column). If it is `zoomable`, the wheel zooms and a drag pans."""

    def __init__(self, zoomable: bool = False) -> None:
        super().__init__()
        self._scene = QGraphicsScene(self)
        self._zoomable, self._aspect = zoomable, 1.0
        self._lines: list[QGraphicsItem] = []
        self.pictures: list[QGraphicsPixmapItem] = []
        self.points = np.empty((0, 2))
        self.setScene(self._scene)
        self._scene.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.setBackgroundBrush(QColor("black"))
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        if zoomable:
            self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
            self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)

    def frame(self, corner: np.ndarray, size: np.ndarray, aspect: float = 1.0) -> None:
        """Show this region whole. `aspect` is the height of a unit over its width."""
        region = QRectF(corner[1], corner[0], size[1], size[0])
        if (region, aspect) != (self.sceneRect(), self._aspect):
            self.setSceneRect(region)
            self._aspect = aspect
            self._fit()

    def set_pictures(self, images: list[QImage], pixel_size: float) -> None:
        for picture in self.pictures:
            self._scene.removeItem(picture)
        self.pictures = [QGraphicsPixmapItem(QPixmap.fromImage(image)) for image in images]
        for picture, image in zip(self.pictures, images, strict=True):
            picture.setOffset(-image.width() / 2, -image.height() / 2)
            picture.setScale(pixel_size)
            picture.setZValue(-1)
            picture.setTransformationMode(Qt.TransformationMode.SmoothTransformation)
            self._scene.addItem(picture)

    def centre_pictures(self, centres: np.ndarray) -> None:
        for picture, (row, column) in zip(self.pictures, centres.tolist(), strict=False):
            picture.setPos(column, row)

    def set_backdrop(self, backdrop: PreviewImage) -> np.ndarray:
        """Lay an image under the landmarks, and return its size."""
        size = np.array([backdrop.image.height(), backdrop.image.width()]) * backdrop.step
        self.set_pictures([backdrop.image], backdrop.step)
        self.centre_pictures((size[None] - backdrop.step) / 2)
        return size

    def clear_shapes(self) -> None:
        for line in self._lines:
            self._scene.removeItem(line)
        self._lines = []

    def draw(self, points: np.ndarray, topology: Topology, dot_size: float = 5) -> None:
        self.points = points
        self.clear_shapes()
        self.add_shape(points, topology, dot_size)

    def add_shape(self, points: np.ndarray, topology: Topology, dot_size: float, colour: QColor | None = None) -> None:
        """In one colour, or else in those of its contours."""
        known = placed(points)
        spots = [QPointF(column, row) for row, column in points.tolist()]
        # A round cap on a line of almost no length is a dot whose size ignores the zoom.
        nudge = QPointF(self.sceneRect().width() * 1e-6, 0)
        pieces, edges = splines.segments(topology, points)
        for number, indices in enumerate([*(chain.indices for chain in topology.chains), topology.lone.tolist()]):
            own = pieces[topology.edge_contours[edges] == number, :, ::-1]
            segments = [(QPointF(*start), QPointF(*end)) for start, end in own.tolist()]
            dots = [(spots[index], spots[index] + nudge) for index in indices if known[index]]
            ink = QColor.fromRgbF(*contour_colour(number)) if colour is None else colour
            self._stroke(segments, ink, 1.3)
            self._stroke(dots, ink, dot_size)

    def add_ties(self, starts: np.ndarray, ends: np.ndarray, colour: QColor) -> None:
        """A thin line from each landmark to the same one in another shape."""
        ties = np.stack([starts, ends], axis=1)[placed(starts + ends)]
        self._stroke([(QPointF(*start), QPointF(*end)) for start, end in ties[..., ::-1].tolist()], colour, 1)

    def _stroke(self, segments: list[tuple[QPointF, QPointF]], colour: QColor, width: float) -> None:
        path, pen = QPainterPath(), QPen(colour, width)
        for start, end in segments:
            path.moveTo(start)
            path.lineTo(end)
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setCosmetic(True)
        if item := self._scene.addPath(path, pen):
            self._lines.append(item)

    def _whole_zoom(self) -> float:
        region, room = self.sceneRect(), self.maximumViewportSize()
        return min(room.width() / region.width(), room.height() / (region.height() * self._aspect))

    def _fit(self) -> None:
        if not self.sceneRect().isEmpty():
            self._set_zoom(self._whole_zoom())

    def _set_zoom(self, zoom: float) -> None:
        self.setTransform(QTransform.fromScale(zoom, zoom * self._aspect))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        assert event is not None
        if self._zoomable and not self.sceneRect().isEmpty():
            zoom = self.transform().m11() * _ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120)
            self._set_zoom(max(min(zoom, 40), self._whole_zoom()))
        else:
            event.ignore()
