"""An example of the template on an image, and the crop of it that shows where a landmark lies."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF, QTransform
from qtpy.QtWidgets import QWidget

from napari_patchaam.core.shape.splines import segments, smooth_curve
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.images.overlay import CONTOUR_COLOURS
from napari_patchaam.formats.images.reading import read_image
from napari_patchaam.formats.importing.single_file import read_landmarks
from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.formats.template import Template, described
from napari_patchaam.project.samples import sample_folder
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.snapshot import Snapshot
from napari_patchaam.ui.state.display_image import PreviewImage

_SIDE = 124
_LONGEST_KEPT = 1200  # pixels; the crop shows about a third of the image
_CANDIDATES = 30


class GuideExample(NamedTuple):
    points: np.ndarray
    backdrop: PreviewImage | list[np.ndarray]
    """An image, or the curves of a schematic."""
    case: Case | None


def find_example(snapshot: Snapshot, index: int, seat: Seat, withheld: Collection[str]) -> GuideExample | None:
    """The most complete of the first accepted cases that have the landmark. For a worker.

    The seat's own come first, and nobody else's marking of a `withheld` case is used.
    """
    accepted = {id: summary for id, summary in snapshot.summaries.items() if summary.trains}
    own = [id for id, summary in accepted.items() if summary.seat == seat]
    others = [id for id, summary in accepted.items() if summary.seat != seat and summary.case not in withheld]
    for ids in own, others:
        cases = islice((case for case in map(snapshot.case, ids) if case.placed[index]), _CANDIDATES)
        if best := max(cases, key=lambda case: case.placed.sum(), default=None):
            return GuideExample(best.points, PreviewImage.of(snapshot.image(best), _LONGEST_KEPT), best)
    if any(summary.case in withheld for summary in accepted.values()):  # It may be the very image below.
        return schematic_of(snapshot.template)
    # The ready-made chest template is that of the sample images, so its first case need not be marked blind.
    if snapshot.template.landmarks == Template.load(sample_folder() / "template.json").landmarks:
        table = min(sample_folder().glob("*.csv"))
        backdrop = PreviewImage.of(read_image(table.with_suffix(".png")), _LONGEST_KEPT)
        return GuideExample(read_landmarks(table, snapshot.template), backdrop, None)
    return schematic_of(snapshot.template)


def schematic_of(template: Template) -> GuideExample | None:
    source = described(template)
    places = {note.landmark: note.at[::-1] for note in source.landmark_notes if note.at}
    if not places:
        return None
    curves = [smooth_curve(np.array(stroke)[:, ::-1]) for stroke in source.schematic_strokes if stroke]
    return GuideExample(np.array([places.get(name, (np.nan, np.nan)) for name in template.landmarks]), curves, None)


class ExampleCrop(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Where this landmark lies in an example")
        self.setFixedSize(_SIDE, _SIDE)
        self.example: GuideExample | None = None
        self.index: int | None = None
        self.topology = Topology(0)
        self.flipped = False

    def show_example(self, example: GuideExample | None, index: int | None, topology: Topology, mirrored: bool) -> None:
        flipped = mirrored != bool(example and example.case and example.case.mirrored)
        if example is not self.example or (index, topology, flipped) != (self.index, self.topology, self.flipped):
            self.example, self.index, self.topology, self.flipped = example, index, topology, flipped
            self.update()
        self.setVisible(example is not None)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self.example:
            with QPainter(self) as painter:
                self._paint(painter, self.example.points, self.example.backdrop)

    def _paint(self, painter: QPainter, landmarks: np.ndarray, backdrop: PreviewImage | list[np.ndarray]) -> None:
        painter.fillRect(self.rect(), QColor("black"))
        aspect = backdrop.aspect if isinstance(backdrop, PreviewImage) else 1
        placed = np.isfinite(landmarks[:, 0])
        points = landmarks[placed]
        size = max((np.ptp(points, axis=0) * (aspect, 1)).max(), 32)
        centre = (points.min(axis=0) + points.max(axis=0)) / 2 if self.index is None else landmarks[self.index]
        zoom = _SIDE / (size * (1.15 if self.index is None else 0.45 if isinstance(backdrop, PreviewImage) else 0.7))
        view = QTransform().translate(_SIDE / 2, _SIDE / 2).scale(-zoom if self.flipped else zoom, zoom * aspect)
        view.translate(-centre[1], -centre[0])
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.setTransform(view)
        if isinstance(backdrop, PreviewImage):
            image, step = backdrop.image, backdrop.step
            painter.drawImage(QRectF(-step / 2, -step / 2, image.width() * step, image.height() * step), image)
        else:
            painter.setPen(QPen(QColor("silver"), 0))
            for curve in backdrop:
                painter.drawPolyline(QPolygonF([QPointF(column, row) for row, column in curve.tolist()]))
        painter.resetTransform()
        at = [view.map(QPointF(column, row)) for row, column in landmarks.tolist()]
        pieces, edges = segments(self.topology, landmarks)
        for number in range(len(self.topology.chains)):
            painter.setPen(QPen(QColor(CONTOUR_COLOURS[number % len(CONTOUR_COLOURS)]), 1))
            for start, end in pieces[self.topology.edge_contours[edges] == number, :, ::-1].tolist():
                painter.drawLine(view.map(QLineF(*start, *end)))
        painter.setPen(QPen(QColor(CONTOUR_COLOURS[0]), 3))
        for index in self.topology.lone[placed[self.topology.lone]]:
            painter.drawPoint(at[index])
        if self.index is not None:
            painter.setPen(QPen(QColor("yellow"), 1.5))
            painter.drawEllipse(at[self.index], 6, 6)
            onward = [end for start, end in self.topology.edges.tolist() if start == self.index and placed[end]]
            if onward:
                _draw_arrow(painter, QLineF(at[self.index], at[onward[0]]))


def _draw_arrow(painter: QPainter, along: QLineF) -> None:
    """Which way the contour runs."""
    along.setLength(24)
    painter.drawLine(along.pointAt(0.25), along.p2())
    for turn in (150, -150):
        painter.drawLine(QLineF.fromPolar(7, along.angle() + turn).translated(along.p2()))
