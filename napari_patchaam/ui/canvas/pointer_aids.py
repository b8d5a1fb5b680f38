"""What goes with the pointer: a landmark's name, and the magnifier. Neither makes napari draw its layers again."""

import numpy as np
from qtpy.QtCore import QEvent, QObject
from qtpy.QtGui import QMouseEvent

from napari_patchaam.ui.state.view_state import ViewState

from .case_canvas import CaseCanvas
from .labels import LabelSheet
from .magnifier import Magnifier, Spot
from .napari_internals import canvas_widget
from .overlay import YELLOW, Label


class PointerAids(QObject):
    def __init__(self, state: ViewState, canvas: CaseCanvas) -> None:
        super().__init__(canvas)
        self._state, self._canvas = state, canvas
        widget = canvas_widget(canvas.viewer)
        self.pointer: np.ndarray | None = None
        """Its row and column on the canvas, while it is there."""
        self.magnifier = Magnifier(widget)
        self.tag = LabelSheet(widget, canvas.to_screen)
        widget.installEventFilter(self)
        canvas.viewer.scene.camera.events.connect(self.put_away)
        state.project_opened.connect(self.put_away)

    def name(self, text: str, point: np.ndarray | None) -> None:
        self.tag.set_labels(() if point is None else (Label(text, point, YELLOW),))

    def magnify(self, point: np.ndarray | None) -> None:
        canvas = self._canvas
        if point is None or not (self._state.magnifying and self._state.on_image(point)):
            self.magnifier.put_away()
        else:
            spot = Spot(point, canvas.zoom * canvas.directions, canvas.image, canvas.marks)
            self.magnifier.show_spot(spot, canvas.to_screen(point))

    def put_away(self) -> None:
        self.tag.set_labels(())
        self.magnifier.put_away()

    def eventFilter(self, _: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QMouseEvent):
            self.pointer = np.array([event.position().y(), event.position().x()])
        elif event is not None and event.type() == QEvent.Type.Leave:
            self.pointer = None
            self.put_away()
        return False
