"""Measurements on the image: their lines, with name and value beside them. They follow a drag."""

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.image.image import Calibration
from napari_patchaam.formats.definitions import Measurement
from napari_patchaam.formats.measurements import Value, scene_of, values_of
from napari_patchaam.formats.scene import Scene
from napari_patchaam.formats.tracings import trace
from napari_patchaam.ui.canvas.overlay import WHITE, YELLOW, Label, OverlayData
from napari_patchaam.ui.workspace import Workspace

RED = np.array([1.0, 0.15, 0.3, 1.0])  # shows on bone and on air alike
_FAINT = np.array([1, 1, 1, 0.55])


class MeasurementOverlay(QObject):
    measured = Signal()

    @classmethod
    def of(cls, workspace: Workspace) -> MeasurementOverlay:
        """It belongs to the canvas, and so outlives a dock that is closed."""
        return workspace.canvas.findChild(cls) or cls(workspace)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.canvas)
        self._state = workspace.state
        self.values: list[Value] = []
        self.shown = True
        self.editing = False
        """Only the measurement that is being defined is drawn meanwhile."""
        self.highlighted: str | None = None
        workspace.canvas.overlay_sources["measurements"] = self._overlay
        workspace.state.changed.connect(self._on_change)
        workspace.state.refresh()

    def _overlay(self, points: np.ndarray) -> OverlayData:
        project, case = self._state.editing()
        template, image = project.template, self._state.image
        if not template.measurements or image is None:
            self._report([])
            return OverlayData()
        scene = scene_of(template, points, image.calibration, self._state.other_side)
        # While points move, the ellipses are those of where they were.
        self._report(
            values_of(scene, image.calibration, case.open_covariances if self._state.preview is None else None)
        )
        wanted = (
            (each, value, YELLOW if each.name == self.highlighted else RED)
            for each, value in zip(template.measurements, self.values, strict=True)
            if (self.shown and each.drawn) or each.name == self.highlighted
        )
        return traced(scene, image.calibration, [] if self.editing else list(wanted))

    def _on_change(self) -> None:
        if self._state.image is None or self._state.case is None:
            self._report([])

    def _report(self, values: list[Value]) -> None:
        self.values = values
        self.measured.emit()


def traced(scene: Scene, calibration: Calibration, wanted: list[tuple[Measurement, Value, np.ndarray]]) -> OverlayData:
    """Each in its colour."""
    strokes, labels = [], []
    for measurement, value, colour in wanted:
        if tracing := trace(scene, measurement, calibration.pixel):
            strokes += [(path, colour * _FAINT) for path in tracing.aids] + [(path, colour) for path in tracing.lines]
            labels.append(Label(value.label, tracing.anchor, WHITE if colour is RED else colour))
    if not strokes:
        return OverlayData(labels=tuple(labels))
    paths, colours = zip(*strokes, strict=True)
    starts, ends = np.concatenate([path[:-1] for path in paths]), np.concatenate([path[1:] for path in paths])
    segment_colours = np.repeat(colours, [len(path) - 1 for path in paths], axis=0)
    return OverlayData(segments=np.stack([starts, ends], axis=1), segment_colours=segment_colours, labels=tuple(labels))
