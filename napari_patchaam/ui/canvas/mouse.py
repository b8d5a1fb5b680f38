"""Turning napari's mouse events into clicks and drags for the tool in use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from .napari_internals import canvas_widget
from .overlay import YELLOW, OverlayData, handles, paths

if TYPE_CHECKING:
    from napari_patchaam.ui.workspace.workspace import Workspace

REACH = 9.0
"""How near the pointer must be to take hold of something, in screen pixels."""
_CLICK_SLOP = 3.0


@dataclass(frozen=True, eq=False)
class MousePress:
    point: np.ndarray
    zoom: np.ndarray
    shift: bool = False
    control: bool = False
    right: bool = False

    def nearest(self, points: np.ndarray, reach: float = REACH) -> int | None:
        """Which of `points` is under the pointer."""
        distances = np.nan_to_num(np.linalg.norm((points - self.point) * self.zoom, axis=1), nan=np.inf)
        return int(distances.argmin()) if distances.size and distances.min() <= reach else None


def on_image(ws: Workspace, point: np.ndarray) -> bool:
    return ws.image is not None and bool(np.all((point >= -0.5) & (point <= np.array(ws.image.pixels.shape) - 0.5)))


class Drag:
    def move(self, point: np.ndarray) -> None:
        raise NotImplementedError

    def drop(self) -> None:
        """The button was released."""


class Tool:
    """What the mouse, Enter, Escape and Backspace do for the time being."""

    can_skip = False

    def __init__(self, ws: Workspace) -> None:
        self.ws = ws

    @property
    def prompt(self) -> str:
        return ""

    @property
    def target(self) -> int | None:
        """The landmark that the next click places."""
        return None

    def grab(self, press: MousePress) -> Callable[[], Drag] | None:
        """What starts a drag from here, should the pointer move; None leaves it to napari, which pans."""
        return None

    def click(self, press: MousePress) -> None:
        pass

    def double_click(self) -> None:
        pass

    def overlay(self) -> OverlayData:
        return OverlayData()

    def finish(self) -> None:
        self.ws.use_tool(None)

    def cancel(self) -> None:
        self.ws.use_tool(None)

    def back(self) -> None:
        pass

    def skip(self) -> None:
        pass

    def undo(self) -> bool:
        """Take back something that is not yet in the project, if there is any."""
        return False

    def leave(self) -> None:
        """The case on show is about to go."""


class PickTool(Tool):
    """Collects a number of clicks for someone else."""

    def __init__(self, ws: Workspace, prompt: str, callback: Callable[[np.ndarray], Any], clicks: int) -> None:
        super().__init__(ws)
        self._prompt, self._callback, self._clicks = prompt, callback, clicks
        self._points = np.empty((0, 2))

    @property
    def prompt(self) -> str:
        return self._prompt

    def click(self, press: MousePress) -> None:
        self._points = np.vstack([self._points, press.point])
        self.ws.refresh()
        if len(self._points) == self._clicks:
            self.cancel()
            self._callback(self._points)

    def cancel(self) -> None:
        self.ws.say("")
        super().cancel()

    def overlay(self) -> OverlayData:
        return handles(self._points, "cross", 13, YELLOW) + paths(self._points[None], YELLOW)


class MouseHandler:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._drag: Drag | None = None
        self._gesture: object | None = None
        self.panning = False
        """Space is held: every drag pans."""
        ws.viewer.mouse_drag_callbacks.append(self._on_press)
        ws.viewer.mouse_move_callbacks.append(self._on_move)
        # Ours goes in front of napari's zoom on double click, which would spoil a run of quick clicks.
        self._double_click_callbacks = list(ws.viewer.mouse_double_click_callbacks)
        ws.viewer.mouse_double_click_callbacks[:] = [self._on_double_click]

    @property
    def dragging(self) -> bool:
        return self._drag is not None

    def abandon(self) -> None:
        """End the gesture under way with no effect."""
        drag, self._drag, self._gesture = self._drag, None, None
        self.panning = False  # in case Space was let go in another window
        if drag:
            self._ws.viewer.mouse_over_canvas = canvas_widget(self._ws.viewer).underMouse()
            self._ws.preview(None)

    def _press(self, event: Any) -> MousePress | None:
        ws = self._ws
        active = ws.viewer.layers.selection.active
        if (
            ws.image is None
            or not ws.stage.overlay_visible
            or self.panning
            or ws.viewer.dims.ndisplay != 2
            or "Alt" in event.modifiers  # napari's zoom box
            or (active is not None and active.mode != "pan_zoom")  # the user is editing a layer of their own
        ):
            return None
        # On macOS vispy calls the Command key Meta.
        control = "Control" in event.modifiers or "Meta" in event.modifiers
        point = ws.stage.to_pixels(event.position)
        return MousePress(point, ws.stage.zoom, "Shift" in event.modifiers, control, event.button == 2)

    def _on_press(self, _: Any, event: Any) -> Iterator[None]:
        ws, press = self._ws, self._press(event)
        if press is None or event.button not in (1, 2):
            return
        self.abandon()
        gesture = self._gesture = object()
        tool, origin, moved = ws.tool, np.array(event.pos), False
        start = None if press.right else tool.grab(press)
        event.handled = start is not None  # or else the camera pans
        while True:
            yield
            if self._gesture is not gesture:
                return
            moved = moved or bool(np.linalg.norm(event.pos - origin) > _CLICK_SLOP)
            # Moves are throttled, so the release may be the first to tell where the pointer went.
            if moved and start:
                with ws.reporting():
                    self._drag = self._drag or start()
                    # Holds napari's readout of the pixel under the pointer still, as in a pan: it slows each frame.
                    ws.viewer.mouse_over_canvas = False
                    self._drag.move(ws.stage.to_pixels(event.position))
            if event.type != "mouse_move":
                break
        drag = self._drag
        self.abandon()
        with ws.reporting():
            if drag:
                drag.drop()
            elif not moved:
                tool.click(press)

    def _on_move(self, _: Any, event: Any) -> None:
        ws = self._ws
        if not event.is_dragging and (press := self._press(event)) and ws.project and (case := ws.case):
            index = press.nearest(case.points)
            name = "" if index is None else ws.project.template.landmarks[index]
            ws.viewer.help = escape(name) if "<" in name else name  # napari's label would take a tag for markup
            crosshair = ws.tool is not ws.correcting or ws.tool.target is not None
            ws.viewer.cursor.style = "pointing" if index is not None else "cross" if crosshair else "standard"

    def _on_double_click(self, viewer: Any, event: Any) -> None:
        ws = self._ws
        if self._press(event) and (ws.tool is not ws.correcting or ws.tool.target is not None):
            with ws.reporting():
                ws.tool.double_click()
        else:
            for callback in self._double_click_callbacks:
                callback(viewer, event)
