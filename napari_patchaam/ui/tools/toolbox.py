"""Which tool has the mouse."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.ui.canvas.overlay import YELLOW, OverlayData, handles, paths
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

from .base import MousePress, Tool
from .correcting import CorrectTool


class Toolbox(QObject):
    switched = Signal()

    def __init__(self, state: ViewState, messages: Messages, default: CorrectTool) -> None:
        super().__init__()
        self._state, self._messages = state, messages
        self.default = default
        self.current: Tool = default
        default.ended.connect(self.use_default)
        state.case_closing.connect(self._on_case_closing)

    @property
    def on_default(self) -> bool:
        return self.current is self.default

    @property
    def active_landmark(self) -> int | None:
        """The landmark that is asked for, or else the selected one."""
        return self._state.selected if self.current.target is None else self.current.target

    def use(self, tool: Tool) -> None:
        """Until it ends, or the case goes."""
        if tool is not self.default:
            tool.ended.connect(self.use_default)
        self.current = tool
        self.switched.emit()
        self._state.refresh()

    def use_default(self) -> None:
        self.use(self.default)

    def pick_points(self, prompt: str, callback: Callable[[np.ndarray], Any], clicks: int = 2) -> None:
        self.use(PickTool(self._state, self._messages, prompt, callback, clicks))
        self._messages.say(prompt)

    def _on_case_closing(self) -> None:
        with self._messages.reporting():
            self.current.leave()
        self.use_default()


class PickTool(Tool):
    """Collects a number of clicks and hands them to `callback`."""

    def __init__(
        self, state: ViewState, messages: Messages, prompt: str, callback: Callable[[np.ndarray], Any], clicks: int
    ) -> None:
        super().__init__(state)
        self._messages, self._prompt, self._callback, self._clicks = messages, prompt, callback, clicks
        self._points = np.empty((0, 2))

    @property
    def prompt(self) -> str:
        return self._prompt

    def click(self, press: MousePress) -> None:
        self._points = np.vstack([self._points, press.point])
        self.state.refresh()
        if len(self._points) == self._clicks:
            self.cancel()
            self._callback(self._points)

    def cancel(self) -> None:
        self._messages.say("")
        super().cancel()

    def overlay(self) -> OverlayData:
        return handles(self._points, "cross", 13, YELLOW) + paths(self._points[None], YELLOW)
