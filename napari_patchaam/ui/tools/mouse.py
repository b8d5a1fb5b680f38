"""Turning napari's mouse events into clicks and drags for the tool in use."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject

from napari_patchaam.ui.canvas.case_canvas import CaseCanvas
from napari_patchaam.ui.canvas.napari_internals import canvas_widget
from napari_patchaam.ui.canvas.overlay import OverlayData
from napari_patchaam.ui.canvas.pointer_aids import PointerAids
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

from .base import Drag, MousePress
from .toolbox import Toolbox
from .window_drag import WindowDrag

_CLICK_SLOP = 3.0  # screen pixels that the pointer may move within a click
_LEFT, _RIGHT, _MIDDLE = 1, 2, 3


class MouseHandler(QObject):
    def __init__(self, state: ViewState, messages: Messages, canvas: CaseCanvas, tools: Toolbox) -> None:
        super().__init__(canvas)
        self._state, self._messages, self._canvas, self._tools = state, messages, canvas, tools
        self._viewer = canvas.viewer
        self._drag: Drag | None = None
        self._gesture: object | None = None
        self.panning = False
        """Space is held: every drag pans."""
        self.windowing = False
        """W is held: every drag sets window and level."""
        self.aids = PointerAids(state, canvas)
        canvas.overlay_sources["drag"] = lambda _: self._drag.overlay() if self._drag else OverlayData()
        state.changed.connect(self._update_aids)
        self._viewer.mouse_drag_callbacks.append(self._on_press)
        self._viewer.mouse_move_callbacks.append(self._on_move)
        # Ours goes in front of napari's zoom on double click, which would spoil a run of quick clicks.
        self._double_click_callbacks = list(self._viewer.mouse_double_click_callbacks)
        self._viewer.mouse_double_click_callbacks[:] = [self._on_double_click]
        tools.switched.connect(self._abandon)
        state.template_changed.connect(self._abandon)
        canvas_widget(self._viewer).installEventFilter(self)

    def eventFilter(self, _: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() in (QEvent.Type.WindowDeactivate, QEvent.Type.FocusOut):
            self.panning = self.windowing = False  # The key may be let go elsewhere.
        return False

    @property
    def _placing(self) -> bool:
        """Whether a click would put a point down."""
        return not self._tools.on_default or self._tools.current.target is not None

    def _abandon(self) -> None:
        """End the gesture under way with no effect."""
        self._drag = self._gesture = None
        self.aids.put_away()
        if self._state.dragging:
            self._state.dragging = False
            self._viewer.mouse_over_canvas = canvas_widget(self._viewer).underMouse()
            self._state.set_preview(None)

    @property
    def _has_mouse(self) -> bool:
        if self._state.image is None or self._state.case is None or self.panning:
            return False
        active = self._viewer.layers.selection.active
        editing_own_layer = active is not None and active.mode != "pan_zoom"
        return self._viewer.dims.ndisplay == 2 and not editing_own_layer

    def _press(self, event: Any) -> MousePress | None:
        if not self._has_mouse or "Alt" in event.modifiers:  # With Alt, napari draws its zoom box.
            return None
        # On macOS vispy calls the Command key Meta.
        control = "Control" in event.modifiers or "Meta" in event.modifiers
        point = self._canvas.to_pixels(event.position)
        return MousePress(point, self._canvas.zoom, "Shift" in event.modifiers, control, event.button == _RIGHT)

    def _on_press(self, _: Any, event: Any) -> Iterator[None]:
        press = self._press(event)
        windowing = self.windowing or event.button == _MIDDLE
        if press is None or not (windowing or (self._canvas.overlay_visible and event.button in (_LEFT, _RIGHT))):
            return
        self._abandon()
        gesture = self._gesture = object()
        tool, origin = self._tools.current, np.array(event.pos)
        moved = False
        start = partial(WindowDrag, self._canvas, press) if windowing else tool.grab(press)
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
                    self.aids.magnify(self._drag.focus)
            if event.type != "mouse_move":
                break
        drag = self._drag
        self._abandon()
        with self._messages.reporting():
            if drag:
                drag.drop()
            elif not (moved or windowing):
                tool.click(press)

    def _on_move(self, _: Any, event: Any) -> None:
        if not event.is_dragging:
            self._hover(self._press(event))

    def _hover(self, press: MousePress | None) -> None:
        if press is None or not self._canvas.overlay_visible:
            self.aids.put_away()
            return
        project, case = self._state.editing()
        self._tools.current.hover(press)
        index = press.nearest(case.points, favourite=self._state.selected)
        if index is None:
            self.aids.name("", None)
            self._viewer.cursor.style = "cross" if self._placing else "standard"
        else:
            others = len(press.under(case.points)) - 1
            self.aids.name(project.template.landmarks[index] + f"  (+{others})" * bool(others), case.points[index])
            self._viewer.cursor.style = "pointing"
        self.aids.magnify(press.point if self._placing and self._tools.current.is_precise else None)

    def _update_aids(self) -> None:
        """What lies under the resting pointer may have changed."""
        if self._gesture is None and (position := self.aids.pointer) is not None:
            press = MousePress(self._canvas.from_screen(position), self._canvas.zoom)
            self._hover(press if self._has_mouse else None)

    def _on_double_click(self, viewer: Any, event: Any) -> None:
        if self._press(event) and self._canvas.overlay_visible and self._placing:
            with self._messages.reporting():
                self._tools.current.double_click()
        else:
            for callback in self._double_click_callbacks:
                callback(viewer, event)
