"""Binding the actions' keys while a project is open."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QLineEdit

from napari_patchaam.ui.canvas.napari_internals import main_window

from .actions import ACTIONS, NUDGES, Action

if TYPE_CHECKING:
    from napari_patchaam.ui.workspace.workspace import Workspace


class KeyBindings:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._displaced: dict[str, Any] = {}
        self._bindings: dict[str, Callable[[Any], Any]] = {}
        for action in (*ACTIONS.values(), *NUDGES):
            self._bindings |= dict.fromkeys(action.keys, self._binding(action))
        # The active layer's keys beat the viewer's, so our layers need them too.
        ws.stage.layer_made.connect(self._bind_to)
        ws.stage.layer_made.connect(lambda layer: layer.bind_key("Space", self._hold_to_pan))

    def bind(self) -> None:
        self._displaced = self._displaced or self._bind_to(self._ws.viewer)

    def unbind(self) -> None:
        for key, function in self._displaced.items():
            self._ws.viewer.bind_key(key, function, overwrite=True)
        self._displaced = {}

    def _bind_to(self, provider: Any) -> dict[str, Any]:
        return {key: provider.bind_key(key, function, overwrite=True) for key, function in self._bindings.items()}

    def _binding(self, action: Action) -> Callable[[Any], Any]:
        def once(_: Any) -> Iterator[None]:
            # napari does not repeat a generator while its key is held. A held Enter would accept unseen cases.
            run(_)
            yield

        def run(_: Any) -> None:
            # Fields pass Enter on after they have used it, and it was not meant to accept the case.
            if action is not ACTIONS["accept"] or not _typing(self._ws):
                action(self._ws)

        return run if action.repeats else once

    def _hold_to_pan(self, _: Any) -> Iterator[None]:
        self._ws.mouse.panning = True
        yield
        self._ws.mouse.panning = False


def _typing(ws: Workspace) -> bool:
    return isinstance(main_window(ws.viewer).focusWidget(), QLineEdit | QAbstractSpinBox | QComboBox)
