"""Building from the viewer's own layers, and fitting any Image layer."""

from html import escape

from napari.layers import Image as ImageLayer
from napari.layers import Layer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QWidget
from superqt import QElidingLabel

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.fit import Fit
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.project.jobs.fitting import find_objects
from napari_patchaam.ui.controllers.training import wait_until_warm
from napari_patchaam.ui.layers.cases import DRAWN, Frame, ImageStack, LayerPair, guess_pairs
from napari_patchaam.ui.layers.results import KINDS, kinds_for, placement, result_layer
from napari_patchaam.ui.widgets.basics import Panel, button, check_box, column, fill, row, text_label
from napari_patchaam.ui.widgets.forms import ComboBox, form
from napari_patchaam.ui.workspace import Workspace


class LayerPanel(Panel):
    """A view of the layers that are the user's, not the project's."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        events = workspace.viewer.layers.events
        for event in (events.inserted, events.removed, events.reordered, events.renamed):
            event.connect(workspace.state.refresh)

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self.workspace.viewer.layers if not self.workspace.canvas.owns(layer)]

    def check_axes(self) -> None:
        dims = self.workspace.viewer.dims
        if set(dims.order[-2:]) != {dims.ndim - 2, dims.ndim - 1}:
            raise InputError("Images must lie along the last two axes, and the viewer shows others.")


class BuildLayersPanel(LayerPanel):
    build_requested = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._listed: list[tuple[Layer, str]] = []
        self._picked: dict[ImageLayer, Layer | None] = {}
        self.choices: dict[ImageLayer, ComboBox] = {}
        self.hint, self._rows = text_label(), column()
        self.build = button("Build from layers", self.build_requested.emit)
        self.close_project = button("Close the project", workspace.opener.close, "Everything in it is saved already")
        fill(self, self.hint, self._rows, self.build, self.close_project)

    def refresh(self) -> None:
        layers, in_project = self.layers, self.state.project is not None
        if (listing := [(layer, layer.name) for layer in layers]) != self._listed:
            self._listed = listing
            self._list(layers)
        if in_project:
            self.hint.setText("A project builds from its accepted cases. Close it to build from layers instead.")
        elif self.choices:
            self.hint.setText("Choose the Points, Shapes or Labels layer that marks each image.")
        else:
            self.hint.setText("Open images, or a stack, and mark them in Points, Shapes or Labels layers.")
        self._rows.setVisible(not in_project)
        self.close_project.setVisible(in_project)
        self.build.setVisible(not in_project)
        self.build.setEnabled(any(choice.value is not None for choice in self.choices.values()))

    def pairs(self) -> list[LayerPair]:
        self.refresh()
        self.check_axes()
        return [LayerPair(image, choice.value) for image, choice in self.choices.items() if choice.value is not None]

    def _list(self, layers: list[Layer]) -> None:
        self._picked = {image: drawn for image, drawn in self._picked.items() if image in layers}
        pairs = guess_pairs(layers) | self._picked
        drawn = [("(not used)", None), *((layer.name, layer) for layer in layers if isinstance(layer, DRAWN))]
        images = [layer for layer in layers if isinstance(layer, ImageLayer)]
        for image in [image for image in self.choices if image not in images]:
            if line := self.choices.pop(image).parentWidget():
                line.hide()
                line.deleteLater()
        for image in images:
            choice = self.choices.get(image) or self._add_row(image)
            choice.offer(drawn)
            choice.value = None
            choice.value = pairs.get(image)
            if (line := choice.parentWidget()) and (label := line.findChild(QElidingLabel)):
                label.setText(image.name)
                label.setToolTip(f"<p>{escape(image.name)}</p>")

    def _add_row(self, image: ImageLayer) -> ComboBox:
        def remember() -> None:
            self._picked[image] = choice.value
            self.refresh()

        choice = self.choices[image] = ComboBox(remember)
        self._rows.layout().addWidget(row(_name_label(), choice))  # type: ignore[union-attr]
        return choice


def _name_label() -> QWidget:
    label = QElidingLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setFixedWidth(110)
    return label


class FitLayerPanel(LayerPanel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._newest: Layer | None = None
        self.image, self.kind = ComboBox(self.refresh), ComboBox()
        self.all_frames = check_box("All frames", lambda _: None, "Otherwise only the frame on show")
        self.fit = button("Fit the layer", self._fit)
        fill(self, form({"Image": self.image, "Result": self.kind}), row(self.all_frames, self.fit))

    def refresh(self) -> None:
        model = self.state.model
        images = [layer for layer in self.layers[::-1] if isinstance(layer, ImageLayer)]
        self.image.offer((layer.name, layer) for layer in images)
        if (newest := next(iter(images), None)) is not self._newest:
            self.image.value = self._newest = newest
        self.kind.offer((kind, kind) for kind in (kinds_for(model.template) if model else KINDS))
        self.all_frames.setVisible(self.image.value is not None and self.image.value.ndim > 2)
        self.fit.setEnabled(model is not None and self.image.value is not None)
        self.fit.setToolTip("The result is a new layer" if model else "Build or load a model first")

    def _fit(self) -> None:
        layer, kind, model = self.image.value, self.kind.value, self.state.model
        assert model is not None
        with self.messages.reporting():
            self.check_axes()
            stack, place = ImageStack.of(layer), placement(layer)
            frames = stack.frames
            if not self.all_frames.isChecked():
                shown = tuple(round(index) for index in layer.world_to_data(self.workspace.viewer.dims.point)[:-2])
                if shown not in frames:
                    raise InputError(f"{layer.name} has no frame where the slider is.")
                frames = [shown]

            def work(progress: Progress) -> tuple[Layer, list[str]]:
                wait_until_warm(progress)
                fits: dict[tuple[Frame, Identity], Fit] = {}
                problems = []
                for done, frame in enumerate(frames):
                    progress(done, len(frames))
                    try:
                        objects = find_objects(model, stack.image(frame))
                    except InputError as error:
                        problems.append(f"{stack.title(frame)}: {error}")
                        continue
                    fits |= {(frame, identity): fit for identity, fit in objects.items()}
                    (identity, fit), *others = objects.items()
                    if identity.side and fit.found and not others:
                        problems.append(f"{stack.title(frame)}: the {identity.side.opposite} side was not found.")
                if not fits:
                    raise InputError(problems[0])
                for reason in sorted({fit.problem for fit in fits.values() if not fit.found}):
                    lost = [stack.title(frame) for (frame, _), fit in fits.items() if fit.problem == reason]
                    problems.insert(0, f"{listed(lost)}: {reason}, so the result there is only a guess.")
                return result_layer(kind, model, stack, fits, place), problems

            self.jobs.run("Fitting", work, lambda outcome: self._add(*outcome))

    def _add(self, result: Layer, problems: list[str]) -> None:
        self.workspace.viewer.add_layer(result)
        self.messages.say(f"The fit is in the new layer “{result.name}”.")
        self.messages.warn("")
        self.messages.warn_of(problems)
