"""Names the landmark that is asked for or selected, and shows where it lies in an accepted example."""

from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen, QTransform
from qtpy.QtWidgets import QSizePolicy, QWidget
from skimage.exposure import rescale_intensity

from ..core.topology import Topology
from ..project.case import Case, State
from ..project.snapshot import Snapshot
from .jobs import Job
from .marks import CONTOUR_COLOURS
from .stage import Picture
from .widgets import View, action_button, column, fill, row, text_label
from .workspace import Workspace

_SIDE = 124
_LONGEST_KEPT = 1200  # pixels; the crop shows about a third of the image
_CANDIDATES = 30


class Example(NamedTuple):
    case: Case
    grey: np.ndarray
    step: int
    scale: tuple[float, float]


def find_example(snapshot: Snapshot, index: int) -> Example | None:
    """The most complete of the first accepted cases that have the landmark. For a worker."""
    ids = [id for id in snapshot.ids if snapshot.summary(id).trains]
    cases = (case for case in map(snapshot.case, ids) if case.placed[index])
    best = None
    for _, case in zip(range(_CANDIDATES), cases, strict=False):
        if best is None or case.placed.sum() > best.placed.sum():
            best = case
        if best.placed.all():
            break
    if best is None:
        return None
    picture = Picture.of(snapshot.image(best))
    step = -(-max(picture.pixels.shape) // _LONGEST_KEPT)
    grey = rescale_intensity(picture.pixels[::step, ::step].astype(np.float32), picture.contrast, np.uint8)
    return Example(best, np.ascontiguousarray(grey), step, picture.scale)


class Crop(QWidget):
    def __init__(self) -> None:
        super().__init__(toolTip="Where this landmark lies in an accepted case")
        self.setFixedSize(_SIDE, _SIDE)
        self.example: Example | None = None
        self.index: int | None = None
        self.topology = Topology(0)
        self.flipped = False

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor("black"))
        if self.example is None:
            return
        case, grey, step, (aspect, _) = self.example
        points = case.points[case.placed]
        size = max((np.ptp(points, axis=0) * (aspect, 1)).max(), 32)
        centre = (points.min(axis=0) + points.max(axis=0)) / 2 if self.index is None else case.points[self.index]
        zoom = _SIDE / (size * (1.15 if self.index is None else 0.45))
        view = QTransform().translate(_SIDE / 2, _SIDE / 2).scale(-zoom if self.flipped else zoom, zoom * aspect)
        view.translate(-centre[1], -centre[0])
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.setTransform(view)
        rows, columns = grey.shape
        image = QImage(grey.data, columns, rows, columns, QImage.Format.Format_Grayscale8)
        painter.drawImage(QRectF(-step / 2, -step / 2, columns * step, rows * step), image)
        painter.resetTransform()

        def at(index: int) -> QPointF:
            return view.map(QPointF(case.points[index, 1], case.points[index, 0]))

        for number, chain in enumerate(self.topology.chains):
            painter.setPen(QPen(QColor(CONTOUR_COLOURS[number % len(CONTOUR_COLOURS)]), 1))
            for start, end in chain.edges[case.placed[chain.edges].all(axis=1)]:
                painter.drawLine(at(start), at(end))
        painter.setPen(QPen(QColor(CONTOUR_COLOURS[0]), 3))
        for index in self.topology.lone[case.placed[self.topology.lone]]:
            painter.drawPoint(at(index))
        if self.index is not None:
            painter.setPen(QPen(QColor("yellow"), 1.5))
            painter.drawEllipse(at(self.index), 6, 6)
            onward = [end for start, end in self.topology.edges if start == self.index and case.placed[end]]
            if onward:
                _draw_arrow(painter, QLineF(at(self.index), at(onward[0])))


def _draw_arrow(painter: QPainter, along: QLineF) -> None:
    """Which way the contour runs."""
    along.setLength(24)
    painter.drawLine(along.pointAt(0.25), along.p2())
    for turn in (150, -150):
        painter.drawLine(QLineF.fromPolar(7, along.angle() + turn).translated(along.p2()))


class Guide(View):
    def __init__(self, ws: Workspace) -> None:
        super().__init__(ws)
        self.crop = Crop()
        self.name, self.prompt = text_label(), text_label()
        self.name.setStyleSheet("font-weight: bold;")
        self.prompt.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.prompt.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.skip = action_button(ws, "skip", "Skip")
        self.missing = action_button(ws, "missing", "Missing")
        self.unpin = action_button(ws, "unpin", "Unpin")
        fill(self, row(self.crop, column(self.name, self.prompt, row(self.skip, self.unpin, self.missing))))
        self.setFixedHeight(_SIDE)
        self._example: Example | None = None
        self._search: Job | None = None
        self._searched_for: Any = None
        ws.project_opened.connect(self._forget)

    def refresh(self) -> None:
        ws, project, case = self.ws, self.ws.project, self.ws.case
        if project is None or case is None:
            return
        names, target = project.template.landmarks, ws.tool.target
        index = ws.in_hand
        if not names:
            self.name.setText("No landmarks yet")
            self.prompt.setText(
                "Draw them on this image with Add contour and Add points, in the Landmarks dock. "
                "Its Template button has ready-made ones."
            )
        else:
            self.name.setText("" if index is None else f"{names[index]} ({index + 1}/{len(names)})")
            self.prompt.setText(ws.tool.prompt)
        self.name.setVisible(bool(self.name.text()))
        everyday = ws.tool is ws.correcting and index is not None
        self.skip.setVisible(target is not None and ws.tool.can_skip)
        self.missing.setVisible(everyday)
        self.unpin.setVisible(everyday and target is None)
        self.unpin.setEnabled(index is not None and bool(case.states[index] == State.PINNED))

        example = self._usable_example(index) if names else None
        shown = (example, index, ws.topology, example is not None and example.case.mirrored != case.mirrored)
        before = (self.crop.example, self.crop.index, self.crop.topology, self.crop.flipped)
        if example is not before[0] or shown[1:] != before[1:]:
            self.crop.example, self.crop.index, self.crop.topology, self.crop.flipped = shown
            self.crop.update()
        self.crop.setVisible(example is not None)

    def _usable_example(self, index: int | None) -> Example | None:
        project, example = self.ws.project, self._example
        assert project is not None
        if example and project.is_stale(example.case):
            example = self._example = None
        if example and (index is None or example.case.placed[index]):
            return example
        wish = (project.template, index, len(project.accepted_ids()))
        if wish[-1] and wish != self._searched_for:
            self._searched_for = wish
            if self._search:
                self._search.cancel()
            snapshot = project.snapshot()
            self._search = self.ws.jobs.run(
                None, lambda _: find_example(snapshot, index or 0), self._found, failed=lambda _: None
            )
        return None

    def _found(self, example: Example | None) -> None:
        if example:
            self._example, self._searched_for = example, None
            self.refresh()

    def _forget(self) -> None:
        self._example = self._searched_for = None
