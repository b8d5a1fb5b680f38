"""The tool for a proposal that is in the wrong place altogether."""

import numpy as np

from napari_patchaam.formats.landmarks.provenance import State
from napari_patchaam.ui.controllers.fitting import FitController
from napari_patchaam.ui.state.view_state import ViewState

from .base import MousePress, Tool


class ReseatTool(Tool):
    """Asks for a few landmarks that lie far apart, and searches afresh after each click."""

    CLICKS = 3
    can_skip = True

    def __init__(self, state: ViewState, fitting: FitController) -> None:
        super().__init__(state)
        self._fitting = fitting
        self._clicked: list[int] = []
        self._skipped: list[int] = []
        self._target = self._choose()

    @property
    def target(self) -> int | None:
        return self._target

    @property
    def prompt(self) -> str:
        return f"Re-seat: click it ({len(self._clicked) + 1} of at most {self.CLICKS}). Esc when the shape sits right."

    def click(self, press: MousePress) -> None:
        project, case = self.state.editing()
        if self._target is not None and not press.right and self.state.on_image(press.point):
            project.place(case.id, self._target, press.point)
            self._clicked.append(self._target)
            self._fitting.refit(afresh=True)
            self._advance()

    def skip(self) -> None:
        if self._target is not None:
            self._skipped.append(self._target)
            self._advance()

    def _advance(self) -> None:
        self._target = self._choose()
        if self._target is None or len(self._clicked) == self.CLICKS:
            self.finish()
        self.state.refresh()

    def _choose(self) -> int | None:
        """Far from those already asked for and easy to recognise: a key point, lone point, end or corner."""
        project, case = self.state.editing()
        assert project.model is not None
        shape, template, topology = project.model.mean_shape, project.template, self.state.topology
        salience = np.ones(topology.count)
        for chain in topology.chains:
            along = shape[list(chain.indices)] @ [1, 1j]  # as complex numbers
            outgoing, incoming = np.roll(along, -1) - along, along - np.roll(along, 1)
            turn = np.abs(np.angle(outgoing * np.conj(incoming)))
            salience[list(chain.indices)] = np.clip(turn, 0.05, 1)
            if not chain.closed:
                salience[[chain.indices[0], chain.indices[-1]]] = 1
        keys = {key for contour in template.contours for key in contour.keys}
        salience[[name in keys for name in template.landmarks]] = 2
        asked = shape[self._clicked + self._skipped] if self._clicked or self._skipped else np.zeros((1, 2))
        score = salience * np.linalg.norm(shape[:, None] - asked, axis=2).min(axis=1)
        score[case.held | (case.states == State.MISSING)] = 0
        return int(score.argmax()) if score.any() else None
