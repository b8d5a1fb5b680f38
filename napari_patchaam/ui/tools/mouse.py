"""Turning napari's mouse events into clicks and drags for the tool in use."""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np

from napari_patchaam.ui.canvas.case_canvas import CaseCanvas
from napari_patchaam.ui.canvas.napari_internals import canvas_widget
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

from .base import Drag, MousePress
from .toolbox import Toolbox

_CLICK_SLOP = 3.0  # screen pixels that the pointer may move within a click


class MouseHandler:
    def __init__(self, state: ViewState, messages: Messages, canvas: CaseCanvas, tools: Toolbox) -> None:
        self._state, self._messages, self._canvas, self._tools = state, messages, canvas, tools
        self._viewer = canvas.viewer
        self._drag: Drag | None = None
        self._gesture: object | None = None
        self.panning = False
        """Space is held: every drag pans."""
        self._viewer.mouse_drag_callbacks.append(self._on_press)
        self._viewer.mouse_move_callbacks.append(self._on_move)
        # Ours goes in front of napari's zoom on double click, which would spoil a run of quick clicks.
        self._double_click_callbacks = list(self._viewer.mouse_double_click_callbacks)
        self._viewer.mouse_double_click_callbacks[:] = [self._on_double_click]
        tools.switched.connect(self._abandon)
        state.template_changed.connect(self._abandon)

    @property
    def _placing(self) -> bool:
        """Whether a click would put a point down."""
        return not self._tools.on_default or self._tools.current.target is not None

    def _abandon(self) -> None:
        """End the gesture under way with no effect."""
        self._drag = self._gesture = None
        self.panning = False  # in case Space was let go in another window
        if self._state.dragging:
            self._state.dragging = False
            self._viewer.mouse_over_canvas = canvas_widget(self._viewer).underMouse()
            self._state.set_preview(None)

    def _press(self, event: Any) -> MousePress | None:
        active = self._viewer.layers.selection.active
        if (
            self._state.image is None
            or self._state.case is None
            or not self._canvas.overlay_visible
            or self.panning
            or self._viewer.dims.ndisplay != 2
            or "Alt" in event.modifiers  # napari's zoom box
            or (active is not None and active.mode != "pan_zoom")  # the user is editing a layer of their own
        ):
            return None
        # On macOS vispy calls the Command key Meta.
        control = "Control" in event.modifiers or "Meta" in event.modifiers
        point = self._canvas.to_pixels(event.position)
        return MousePress(point, self._canvas.zoom, "Shift" in event.modifiers, control, event.button == 2)

    def _on_press(self, _: Any, event: Any) -> Iterator[None]:
        press = self._press(event)
        if press is None or event.button not in (1, 2):
            return
        self._abandon()
        gesture = self._gesture = object()
        tool, origin = self._tools.current, np.array(event.pos)
        moved = False
        start = None if press.right else tool.grab(press)
        event.handled = start is not None  # or else the camera pans
        while True:
            yield
            if self._gesture is not gesture:
                return
            moved = moved or bool(np.linalg.norm(event.pos - origin) > _CLICK_SLOP)
            # Moves are throttled, so the release may be the first to tell where the pointer went.
            if moved and start:
                with self._messages.reporting():
                    self._drag = self._drag or start()
                    self._state.dragging = True
                    # Pauses napari's readout of the pixel under the pointer, which slows each frame.
                    self._viewer.mouse_over_canvas = False
                    self._drag.move(self._canvas.to_pixels(event.position))
            if event.type != "mouse_move":
                break
        drag = self._drag
        self._abandon()
        with self._messages.reporting():
            if drag:
                drag.drop()
            elif not moved:
                tool.click(press)

    def _on_move(self, _: Any, event: Any) -> None:
        if not event.is_dragging and (press := self._press(event)):
            project, case = self._state.editing()
            index = press.nearest(case.points)
            name = "" if index is None else project.template.landmarks[index]
            self._viewer.help = escape(name) if "<" in name else name  # napari's label would take a tag for markup
            off_landmark = "cross" if self._placing else "standard"
            self._viewer.cursor.style = off_landmark if index is None else "pointing"

    def _on_double_click(self, viewer: Any, event: Any) -> None:
        if self._press(event) and self._placing:
            with self._messages.reporting():
                self._tools.current.double_click()
        else:
            for callback in self._double_click_callbacks:
                callback(viewer, event)
