"""Measurements on the image: their lines, and their values in its corner. Both follow a drag."""

import numpy as np
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QLabel, QLayout, QVBoxLayout

from napari_patchaam.core.image.image import Plane
from napari_patchaam.formats.measurements import Value, measure
from napari_patchaam.ui.canvas.napari_internals import canvas_widget
from napari_patchaam.ui.canvas.overlay import OverlayData, handles, paths
from napari_patchaam.ui.workspace import Workspace

_MOST_LINES = 20
_RED = np.array([1.0, 0.15, 0.3, 1.0])  # shows on bone and on air alike


class MeasurementOverlay(QObject):
    measured = Signal()

    @classmethod
    def of(cls, workspace: Workspace) -> "MeasurementOverlay":
        """It belongs to the canvas, and so outlives a dock that is closed."""
        return workspace.canvas.findChild(cls) or cls(workspace)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.canvas)
        self._state, self._canvas = workspace.state, workspace.canvas
        self.values: list[Value] = []
        self.shown = True
        self.highlighted: str | None = None
        self.readout = _corner_label(workspace)
        workspace.canvas.overlay_sources["measurements"] = self._overlay
        workspace.state.changed.connect(self._on_change)

    def _overlay(self, points: np.ndarray) -> OverlayData:
        project, image = self._state.project, self._state.image
        assert project is not None and image is not None
        self._report(measure(project.template, points, image.calibration, self._state.other_side))
        overlay = OverlayData()
        for value in self.values if self.shown else []:
            overlay += paths(value.lines, _RED)
            if value.name == self.highlighted:
                overlay += handles(value.lines.reshape(-1, 2), "x", 14, _RED)
        return overlay

    def _on_change(self) -> None:
        if self._state.image is None or self._state.case is None:
            self._report([])

    def _report(self, values: list[Value]) -> None:
        self.values = values
        lines = [f"{value.name}  {value.text}" for value in values if np.isfinite(value.value)]
        lines = lines[:_MOST_LINES]
        if lines and any(value.plane is Plane.DETECTOR for value in values):
            lines.append(f"Lengths are {Plane.DETECTOR}")
        visible = bool(lines) and self.shown and self._canvas.overlay_visible
        self.readout.setText("\n".join(lines))
        self.readout.setVisible(visible)
        self.measured.emit()


def _corner_label(workspace: Workspace) -> QLabel:
    """A label that lies on the canvas. napari's text overlay stalls on each new letter, and slows every frame."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setMinimumWidth(1)  # or a long name would widen the window
    label.setAlignment(Qt.AlignmentFlag.AlignRight)
    label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
    label.setStyleSheet("QLabel { background: rgba(0, 0, 0, 150); color: white; padding: 3px; }")
    layout = QVBoxLayout(canvas_widget(workspace.viewer))
    layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
    layout.addWidget(label, alignment=Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight)
    label.hide()
    return label
