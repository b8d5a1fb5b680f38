"""Zooming in on a landmark, and going back to the view from before."""

import numpy as np

from napari_patchaam.core.shape.procrustes import radius
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

from .case_canvas import CaseCanvas

_SPAN = 1.5  # radii of the shape, across the view: enough around a landmark to tell which it is


class CloseUp:
    def __init__(self, state: ViewState, messages: Messages, canvas: CaseCanvas) -> None:
        self._messages, self._canvas = messages, canvas
        self._before: tuple[tuple[float, ...], float] | None = None
        # Before the next case is framed, so that it is not judged by a close-up.
        state.case_closing.connect(self.go_back)

    def show(self, shape: np.ndarray, index: int) -> None:
        """It never zooms out."""
        viewer, scale = self._canvas.viewer, self._canvas.image.scale
        camera = viewer.scene.camera
        self._before = self._before or (camera.center, camera.zoom)
        self._messages.say("Z zooms back out.", owner=self)
        camera.center = tuple(shape[index] * scale)
        if (span := _SPAN * radius(shape * scale)) > 0:
            camera.zoom = max(camera.zoom, min(viewer.canvas.size) / span)

    def go_back(self) -> bool:
        """False if there was no close-up."""
        before, self._before = self._before, None
        self._messages.withdraw(self)
        if before:
            camera = self._canvas.viewer.scene.camera
            camera.center, camera.zoom = before
        return before is not None

    def show_whole(self) -> None:
        self.go_back()
        self._canvas.show_whole()
