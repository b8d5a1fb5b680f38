"""What every tool is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.ui.canvas.overlay import OverlayData
from napari_patchaam.ui.state.view_state import ViewState

REACH = 9.0
"""How near the pointer must be to take hold of something, in screen pixels."""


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


class Drag:
    def move(self, point: np.ndarray) -> None:
        raise NotImplementedError

    def drop(self) -> None:
        """The button was released."""


class Tool(QObject):
    """What the mouse, Enter, Escape and Backspace do for the time being."""

    ended = Signal()
    can_skip = False

    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self.state = state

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
        self.ended.emit()

    def cancel(self) -> None:
        self.ended.emit()

    def back(self) -> None:
        pass

    def skip(self) -> None:
        pass

    def undo(self) -> bool:
        """Take back something that is not yet in the project, if there is any."""
        return False

    def leave(self) -> None:
        """The case on show is about to go."""
