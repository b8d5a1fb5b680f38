"""The tool that copies a contour, mirrored, to the other side."""

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.shape.splines import stretches
from napari_patchaam.project.template_edits import add_mirror_of
from napari_patchaam.ui.canvas.overlay import OverlayData, contour_colour, paths
from napari_patchaam.ui.state.view_state import ViewState

from .base import MousePress, Tool


class MirrorTool(Tool):
    """The copy starts across the image's middle, and follows the pointer until it is put down."""

    is_precise = False

    def __init__(self, state: ViewState, index: int) -> None:
        super().__init__(state)
        project, case = state.editing()
        assert state.image is not None
        self._contour, self._chain = project.template.contours[index], state.topology.chains[index]
        self._indices = list(self._chain.indices)
        if not case.placed[self._indices].all():
            raise InputError(f"Place all the landmarks of {self._contour.name} first.")
        self._shape = case.points * (1, -1) + (0, state.image.pixels.shape[1] - 1)

    @property
    def prompt(self) -> str:
        return "Move the copy over the other side and click; then correct it. Esc cancels."

    def hover(self, press: MousePress) -> None:
        self._shape = self._shape + (press.point - self._shape[self._indices].mean(axis=0))
        self.state.overlay_changed.emit()

    def click(self, press: MousePress) -> None:
        self.hover(press)
        self.finish()

    def overlay(self) -> OverlayData:
        return paths(stretches(self._chain, self._shape), contour_colour(len(self.state.topology.chains)))

    def finish(self) -> None:
        """Its landmarks are not pinned, as they are only a guess."""
        project, case = self.state.editing()
        template = add_mirror_of(project.template, self._contour)
        with project.step("Mirror contour"):
            project.set_template(template)
            project.move(case.id, np.vstack([np.full_like(case.points, np.nan), self._shape[self._indices]]))
        super().finish()
