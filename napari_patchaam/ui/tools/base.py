"""What every tool is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.ui.canvas.overlay import OverlayData
from napari_patchaam.ui.state.view_state import ViewState

REACH = 9.0
"""How near the pointer must be to take hold of something, in screen pixels."""
_OVERLAP = 4.0  # on screen: a handle hardly further from the pointer than the nearest may be the one that is meant


@dataclass(frozen=True, eq=False)
class MousePress:
    point: np.ndarray
    zoom: np.ndarray
    shift: bool = False
    control: bool = False
    right: bool = False

    def nearest(self, points: np.ndarray, reach: float = REACH, favourite: int | None = None) -> int | None:
        """Which of `points` is under the pointer. Among overlapping ones it is `favourite`, if that is one."""
        under = self.under(points, reach)
        return favourite if favourite in under else next(iter(under), None)

    def under(self, points: np.ndarray, reach: float = REACH) -> list[int]:
        """The nearest of `points`, and then those that overlap it."""
        distances = np.nan_to_num(np.linalg.norm((points - self.point) * self.zoom, axis=1), nan=np.inf)
        under = np.flatnonzero(distances <= min(reach, distances.min(initial=np.inf) + _OVERLAP))
        return under[np.argsort(distances[under], kind="stable")].tolist()


class Drag:
    focus: np.ndarray | None = None
    """What the magnifier shows."""

    def move(self, point: np.ndarray) -> None:
        raise NotImplementedError

    def drop(self) -> None:
        """The button was released."""

    def overlay(self) -> OverlayData:
        return OverlayData()


class Tool(QObject):
    """What the mouse, Enter, Escape and Backspace do for the time being."""

    ended = Signal()
    can_skip = False
    is_precise = True
    """Whether its clicks are worth the magnifier."""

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

    def hover(self, press: MousePress) -> None:
        pass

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
