"""The drag that sets window and level."""

import numpy as np

from napari_patchaam.ui.canvas.case_canvas import CaseCanvas

from .base import Drag, MousePress


class WindowDrag(Drag):
    def __init__(self, canvas: CaseCanvas, press: MousePress) -> None:
        self._canvas, self._press, self._window = canvas, press, canvas.window

    def move(self, point: np.ndarray) -> None:
        down, right = (point - self._press.point) * self._press.zoom * self._canvas.directions
        self._canvas.set_window(self._window.dragged(down, right))
