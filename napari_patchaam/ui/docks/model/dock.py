"""The Model dock: build, save and load a model, look inside it, and work from layers."""

from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QFileDialog, QSizePolicy

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.model.presets import PRESETS, settle_options
from napari_patchaam.project.drawings import TrainingSet, training_set
from napari_patchaam.project.model import Model, build_model
from napari_patchaam.ui.controllers.training import wait_until_warm
from napari_patchaam.ui.layers.cases import show_frame
from napari_patchaam.ui.state.jobs import Job, cancel, single_shot_timer
from napari_patchaam.ui.widgets.basics import Panel, StatusPanel, button, fill, focus_image, row, show_text, text_label
from napari_patchaam.ui.widgets.forms import CollapsibleSection, scrolling
from napari_patchaam.ui.workspace import Workspace

from .curve_panel import CurvePanel
from .layers_panel import BuildLayersPanel, FitLayerPanel
from .method_form import MethodForm
from .modes_panel import ModesPanel
from .suspects_panel import SuspectsPanel
from .training_cases import TrainingCases

_ENDING = ".paam"
_FILTER = f"Models (*{_ENDING});;All files (*)"


class ModelDock(Panel):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workspace = Workspace.of(napari_viewer)
        super().__init__(workspace)
        self._method_shown: tuple[str, dict[str, Any]] | None = None
        self._from_layers: tuple[Model, TrainingCases] | None = None
        self._job: Job | None = None

        self.summary, self.pending = text_label(), text_label()
        self.method = MethodForm()
        self.method.changed.connect(self.refresh)
        self.build_button = button("Build", self._build, "Build afresh, with this method")
        self.save, self.load = button("Save…", self._save), button("Load…", self._load)
        self.modes = ModesPanel(workspace)
        self.curve = CurvePanel(
            workspace, self._training_cases, lambda: {"preset": self.method.preset, **self.method.options}
        )
        self.suspects = SuspectsPanel(workspace, self._training_cases)
        self.suspects.chosen.connect(self._show_case)
        self.from_layers, self.fit_layer = BuildLayersPanel(workspace), FitLayerPanel(workspace)
        self.from_layers.build_requested.connect(self._build)
        titles = {
            self.from_layers: "Build from layers",
            self.fit_layer: "Fit a layer",
            self.modes: "Shape modes",
            self.curve: "Have I marked enough?",
            self.suspects: "Suspect cases",
        }
        self.sections = {panel: CollapsibleSection(title, panel) for panel, title in titles.items()}
        for section in self.sections.values():
            section.heading.clicked.connect(lambda unfolded, section=section: self._unfold(section, unfolded))

        self.curve.measured.connect(lambda: self._unfold(self.sections[self.curve]))
        self.sections[self.modes].heading.setChecked(True)

        buttons = row(self.build_button, self.save, self.load)
        self.scroller = scrolling(self.summary, self.method, buttons, self.pending, *self.sections.values())
        self.status = StatusPanel(workspace)
        fill(self, self.scroller, self.status, margin=4)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._unfolded = self.method.advanced
        self._reveal_timer = single_shot_timer(self, 50, self._reveal)  # by then the section has its size
        workspace.state.project_opened.connect(self._on_project)

    def refresh(self) -> None:
        project, model = self.state.project, self.state.model
        source = project.settings if project else model
        if source and (method := (source.preset, dict(source.options))) != self._method_shown:
            self._method_shown = method
            with self.messages.reporting():
                self.method.show_method(*method)
        self.save.setEnabled(model is not None)
        self.build_button.setEnabled(project is None or bool(project.accepted_ids()))
        if model:
            cases = "1 case" if model.case_count == 1 else f"{model.case_count} cases"
            self.summary.setText(f"{PRESETS[model.preset].title}: {len(model.template.landmarks)} landmarks, {cases}.")
        elif project:
            self.summary.setText("No model yet. It learns from the cases that you accept.")
        else:
            self.summary.setText("No model yet. Open a folder in the Landmarks dock, build from layers, or load one.")
        show_text(self.pending, self._pending(model) if model else "")

    def _on_project(self) -> None:
        self._method_shown = None  # a choice that was never built is not this project's

    def _pending(self, model: Model) -> str:
        try:
            chosen = self.method.preset, settle_options(self.method.preset, self.method.options)
        except InputError as error:
            return str(error)
        built = model.preset, settle_options(model.preset, model.options)
        return "" if chosen == built else "Press Build to use this method."

    def _training_cases(self) -> TrainingCases | None:
        if self.state.project:
            return TrainingCases.of_project(self.state.project)
        return self._from_layers[1] if self._from_layers and self._from_layers[0] is self.state.model else None

    def _unfold(self, section: CollapsibleSection, unfolded: bool = True) -> None:
        section.heading.setChecked(unfolded)
        if unfolded:
            self._unfolded = section
            self._reveal_timer.start()

    def _reveal(self) -> None:
        self.scroller.ensureWidgetVisible(self._unfolded, 0, 0)

    def _build(self) -> None:
        focus_image(self.workspace)
        self.messages.warn("")
        with self.messages.reporting():
            if self.state.project:
                self.workspace.training.build(self.method.preset, **self.method.options)
            else:
                self._build_from_layers(self.method.preset, self.method.options)

    def _build_from_layers(self, preset: str, options: dict[str, Any]) -> None:
        pairs = self.from_layers.pairs()
        self._unfold(self.sections[self.from_layers])
        if not pairs:
            raise InputError("There is nothing to build from: open a folder, or images with layers that mark them.")
        templates = [each.template for each in (*pairs, self.state.model) if each and each.template]

        def work(progress: Progress) -> tuple[Model, TrainingSet]:
            training = training_set([drawing for pair in pairs for drawing in pair.drawings(progress)], templates)
            wait_until_warm(progress)
            images, template = training.images(), training.template
            model = build_model(images, training.shapes, template, preset, progress=progress, **options)
            return model, training

        def done(outcome: tuple[Model, TrainingSet]) -> None:
            model, training = outcome
            self._from_layers = model, TrainingCases.of_layers(training)
            self.workspace.training.use_model(model)
            self.messages.warn_of(training.notes)
            self.messages.say("The model is ready. Save it if you want to keep it.")
            self.while_open(self._unfold)(self.sections[self.fit_layer])

        cancel(self._job)
        self._job = self.jobs.run("Building", work, done)

    def _save(self) -> None:
        model, project = self.state.model, self.state.project
        assert model is not None
        suggestion = project.folder / f"{project.folder.name}{_ENDING}" if project else f"model{_ENDING}"
        name, _ = QFileDialog.getSaveFileName(self, "Save the model", str(suggestion), _FILTER)
        if not name:
            return
        path = Path(name if name.lower().endswith(_ENDING) else name + _ENDING)
        # The dialog asked about the name as it was typed, not about this one.
        if path != Path(name) and path.exists():
            self.messages.warn(f"{path} exists already. Choose it by its full name to replace it.")
            return
        self.jobs.run("Saving the model", lambda _: model.save(path), lambda _: self.messages.say(f"Saved {path}."))

    def _load(self) -> None:
        folder = str(self.state.project.folder) if self.state.project else ""
        name, _ = QFileDialog.getOpenFileName(self, "Load a model", folder, _FILTER)
        if name:
            self.workspace.training.load(Path(name))

    def _show_case(self, name: str, landmark: int | None) -> None:
        if self.state.project is None:
            show_frame(self.workspace.viewer, name)
        elif self.state.project.is_listed(name):
            self.workspace.browser.show(name, select=landmark)
        else:
            self.messages.say("That marking is of another observer or round, and only they can change it.")
