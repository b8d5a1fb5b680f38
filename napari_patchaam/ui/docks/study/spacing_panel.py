"""The size of a pixel: where it comes from, typed, or from a ruler drawn on the image."""

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Plane
from napari_patchaam.ui.widgets.basics import Panel, button, fill, focus_image, row, text_label
from napari_patchaam.ui.widgets.forms import TextField, form, millimetres
from napari_patchaam.ui.workspace import Workspace

_SOURCES = {
    "ruler": "from the ruler",
    "project's ruler": "from the project's ruler",
    "typed": "set for the project",
    "typed for this image": "typed for this image",
}
_PLANES = {
    Plane.DETECTOR: " That is at the detector, so anatomy measures too large.",
    Plane.PATIENT: " That is in the patient.",
    Plane.UNSTATED: "",
}
_SHORTEST_RULER = 5  # pixels; anything less is a slip of the hand


class SpacingPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.source = text_label()
        self.across = TextField(lambda: focus_image(workspace), "width")
        self.down = TextField(lambda: focus_image(workspace), "same height")
        self.length = TextField(self._start_ruler, "its length")
        self.ruler = button("Draw", self._start_ruler, "Click both ends of something whose length you know")
        self.for_image = button("This image", self._set_for_image, "Use it here, whatever the file says")
        self.for_project = button("Project", self._set_for_project, "Use it for all images that have no spacing")
        self.clear = button("Clear", self._clear, "Forget the spacing that was typed or drawn")
        self._ruled: tuple[float, float] | None = None
        """What the last ruler gave, until the fields are typed in."""
        for field in (self.across, self.down):
            field.textEdited.connect(self._forget_ruler)
        fields = {"Ruler, mm": row(self.length, self.ruler), "Pixel, mm": row(self.across, self.down)}
        fill(self, self.source, form(fields | {"Use for": row(self.for_image, self.for_project, self.clear)}))

    def refresh(self) -> None:
        image, case, project = self.state.image, self.state.case, self.state.project
        self.setEnabled(image is not None)
        self.clear.setEnabled(bool((case and case.spacing) or (project and project.settings.spacing)))
        self.source.setText(_describe(image.calibration if image else Calibration()))

    def _forget_ruler(self) -> None:
        self._ruled = None

    def _entered(self) -> tuple[float, float]:
        across = millimetres(self.across, "the pixel's width")
        focus_image(self.workspace)
        if self._ruled:
            return self._ruled
        return millimetres(self.down, "the pixel's height") if self.down.text().strip() else across, across

    def _set_for_image(self) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            project.set_spacing(case.id, self._entered(), "ruler" if self._ruled else "typed for this image")

    def _set_for_project(self) -> None:
        with self.messages.reporting():
            source = "project's ruler" if self._ruled else "typed"
            self.state.editing()[0].configure(spacing=self._entered(), spacing_source=source)
            self.messages.say("It applies to every image that has no spacing of its own.")

    def _clear(self) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            if case.spacing:
                project.set_spacing(case.id, None)
            else:
                project.configure(spacing=None)

    def _start_ruler(self) -> None:
        with self.messages.reporting():
            length = millimetres(self.length, "the ruler's length")
            self.messages.warn("")
            prompt = f"Click both ends of the {length:g} mm."
            self.workspace.tools.pick_points(prompt, lambda ends: self._calibrate(ends, length))
            focus_image(self.workspace)

    def _calibrate(self, ends: np.ndarray, length: float) -> None:
        project, case = self.state.editing()
        if np.linalg.norm(ends[1] - ends[0]) < _SHORTEST_RULER:
            raise InputError("The two clicks are too close together to measure from.")
        # One ruler gives the pixel's size but not its shape, so that stays as it was.
        former = np.array(self.state.image.calibration.pixel if self.state.image else (1.0, 1.0))
        down, across = (former * length / np.linalg.norm((ends[1] - ends[0]) * former)).tolist()
        self._ruled = down, across
        project.set_spacing(case.id, self._ruled, "ruler")
        self.across.setText(f"{across:.6g}")
        self.down.setText("" if down == across else f"{down:.6g}")
        self.messages.say("The ruler applies to this image. Press Project to use it for the others too.")


def _describe(calibration: Calibration) -> str:
    down, across = calibration.pixel
    source = _SOURCES.get(calibration.source or "", f"from {calibration.source}")
    if calibration.unit == "px":
        shape = f" Pixels are {down:.4g} times as high as wide, {source}." if down != across else ""
        return f"Pixel size: not known, so results are in pixels.{shape}"
    size = f"{across:.4g}" if down == across else f"{across:.4g} wide × {down:.4g}"
    text = f"Pixel size: {size} {calibration.unit}, {source}.{_PLANES[calibration.plane]}"
    if calibration.magnification:
        text += f" The file estimates a magnification of {calibration.magnification:g}."
    return text
