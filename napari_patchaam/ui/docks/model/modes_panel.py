"""Sliders for the ways in which the model's shape varies, drawn live over its mean patches."""

from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QSlider, QWidget

from napari_patchaam.core.shape.procrustes import spread_out
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.project.model import Model
from napari_patchaam.ui.state.display_image import grey_image
from napari_patchaam.ui.state.jobs import Job, cancel
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, column, fill, row, show_text, text_label
from napari_patchaam.ui.widgets.forms import ComboBox
from napari_patchaam.ui.widgets.shape_view import ShapeView
from napari_patchaam.ui.workspace import Workspace

_MODES = 4
_REACH = 3  # standard deviations either way
_TICKS = 10  # in each standard deviation
_MOST_PATCHES = 300
_BRIGHTEST = 0.6  # so that the contours stand out


@dataclass(frozen=True, eq=False)
class ShapeModes:
    """What is drawn of a model. Made in a worker."""

    topology: Topology
    mean: np.ndarray
    modes: dict[bool, np.ndarray]
    """By whether they are local."""
    patches: list[QImage]
    patch_landmarks: np.ndarray
    patch_side: float

    @classmethod
    def of(cls, model: Model) -> ShapeModes:
        patches, side = model.mean_patches()
        dark, bright = np.percentile(patches, [1, 99])
        shown = spread_out(model.mean_shape, side / 4, _MOST_PATCHES)
        images = [grey_image(_BRIGHTEST * (patch - dark) / ((bright - dark) or 1)) for patch in patches[shown]]
        modes = {local: model.modes(_MODES, local) for local in (False, True)}
        return cls(model.template.topology, model.mean_shape, modes, images, shown, side)


class ModesPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._model: Model | None = None
        self._shape_modes: ShapeModes | None = None
        self._job: Job | None = None
        self.view, self.hint = ShapeView(), text_label()
        self.view.setFixedHeight(230)
        self.kind = ComboBox(self._reset, [("Global", False), ("Local", True)])
        self.kind.setToolTip("Global: how the training shapes differ. Local: what the model adds, part by part")
        self.patches = check_box("Patches", lambda _: self._draw(), "The mean image around each landmark")
        self.patches.setChecked(True)
        self.reset = button("Mean", self._reset, "Put all sliders back")
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in range(_MODES)]
        self._values = [text_label() for _ in self.sliders]
        self._rows: list[QWidget] = []
        for number, (slider, value) in enumerate(zip(self.sliders, self._values, strict=True), 1):
            self._rows.append(row(text_label(str(number)), slider, value))
            slider.setRange(-_REACH * _TICKS, _REACH * _TICKS)
            slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            slider.valueChanged.connect(self._draw)
            value.setWordWrap(False)
            value.setFixedWidth(76)
        self._body = column(self.view, row(self.kind, self.patches, self.reset), *self._rows)
        fill(self, self._body, self.hint)
        self._show(None)

    def refresh(self) -> None:
        if (model := self.state.model) is self._model and not (self._job and self._job.cancelled):
            return
        self._model = model
        cancel(self._job)
        self._job = self.jobs.run(None, lambda _: ShapeModes.of(model), self.while_open(self._show)) if model else None
        if model is None:
            self._show(None)

    def _show(self, shape_modes: ShapeModes | None) -> None:
        self._shape_modes = shape_modes
        self._body.setVisible(shape_modes is not None)
        show_text(self.hint, "" if shape_modes else "Build or load a model first.")
        if shape_modes:
            widest = np.abs(np.concatenate(list(shape_modes.modes.values()))).max(axis=0, initial=0)
            reach = np.maximum(_REACH * widest, shape_modes.patch_side / 2) + 0.03
            corner = (shape_modes.mean - reach).min(axis=0)
            self.view.frame(corner, (shape_modes.mean + reach).max(axis=0) - corner)
            self.view.set_pictures(shape_modes.patches, shape_modes.patch_side / shape_modes.patches[0].width())
            self._draw()

    def _reset(self) -> None:
        for slider in self.sliders:
            slider.setValue(0)
        self._draw()

    def _draw(self) -> None:
        if (shape_modes := self._shape_modes) is None:
            return
        modes = shape_modes.modes[self.kind.value]
        amounts = [slider.value() / _TICKS for slider in self.sliders]
        for number, (line, label, amount) in enumerate(zip(self._rows, self._values, amounts, strict=True)):
            line.setVisible(number < len(modes))
            label.setText(f"{amount:+.1f} s.d.")
        self.hint.setText("One case shows no variation. Local shows what the model allows all the same.")
        self.hint.setVisible(not len(modes))
        points = shape_modes.mean + np.tensordot(amounts[: len(modes)], modes, 1)
        self.view.centre_pictures(points[shape_modes.patch_landmarks])
        for picture in self.view.pictures:
            picture.setVisible(self.patches.isChecked())
        self.view.draw(points, shape_modes.topology, dot_size=3 if shape_modes.topology.chains else 6)
