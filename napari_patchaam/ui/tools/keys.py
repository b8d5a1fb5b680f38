"""Binding the actions' keys while a project is open."""

from collections.abc import Callable, Iterator
from typing import Any

from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QLineEdit

from napari_patchaam.ui.canvas.case_canvas import CaseCanvas
from napari_patchaam.ui.canvas.napari_internals import main_window
from napari_patchaam.ui.state.view_state import ViewState

from .actions import ACTIONS, NUDGES, Action, ActionHandler
from .mouse import MouseHandler


class KeyBindings:
    def __init__(self, state: ViewState, canvas: CaseCanvas, actions: ActionHandler, mouse: MouseHandler) -> None:
        self._state, self._viewer, self._actions, self._mouse = state, canvas.viewer, actions, mouse
        self._displaced: dict[str, Any] = {}
        self._bindings: dict[str, Callable[[Any], Any]] = {}
        for action in (*ACTIONS.values(), *NUDGES):
            self._bindings |= dict.fromkeys(action.keys, self._binding(action))
        self._bindings["W"] = self._hold_to_window
        # The active layer's keys beat the viewer's, so our layers need them too.
        canvas.layer_made.connect(self._bind_to)
        canvas.layer_made.connect(lambda layer: layer.bind_key("Space", self._hold_to_pan))
        state.project_opened.connect(self._on_project)

    def _on_project(self) -> None:
        if self._state.project:
            self._displaced = self._displaced or self._bind_to(self._viewer)
        else:
            for key, function in self._displaced.items():
                self._viewer.bind_key(key, function, overwrite=True)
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
            typing = isinstance(main_window(self._viewer).focusWidget(), QLineEdit | QAbstractSpinBox | QComboBox)
            if not (typing and action is ACTIONS["accept"]):
                self._actions.trigger(action)

        return run if action.repeats else once

    def _hold_to_pan(self, _: Any) -> Iterator[None]:
        self._mouse.panning = True
        yield
        self._mouse.panning = False

    def _hold_to_window(self, _: Any) -> Iterator[None]:
        self._mouse.windowing = True
        yield
        self._mouse.windowing = False
