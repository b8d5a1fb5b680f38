"""Keeping the overlay in step with the marking on show."""

from collections.abc import Callable

import numpy as np
from qtpy.QtCore import QObject

from napari_patchaam.ui.state.jobs import single_shot_timer
from napari_patchaam.ui.state.view_state import ViewState

from .case_canvas import CaseCanvas
from .overlay import OverlayData, case_overlay


class OverlayRenderer(QObject):
    def __init__(self, state: ViewState, canvas: CaseCanvas) -> None:
        super().__init__()
        self._state, self._canvas = state, canvas
        self.sources: dict[str, Callable[[np.ndarray], OverlayData]] = {}
        """Each adds to the overlay, given the points on screen."""
        self._timer = single_shot_timer(self, 0, self._draw)
        state.overlay_changed.connect(self._draw)
        # Not drawn at once: napari may be halfway through changing its layers.
        canvas.stale.connect(self._timer.start)

    def _draw(self) -> None:
        self._timer.stop()
        state, case = self._state, self._state.case
        overlay = OverlayData()
        if case is not None and state.image is not None:
            points = case.points if state.preview is None else state.preview
            overlay = case_overlay(case, points, state.topology, self._canvas.zoom, state.selected, state.show_ellipses)
            for source in self.sources.values():
                overlay += source(points)
        self._canvas.draw(overlay)
