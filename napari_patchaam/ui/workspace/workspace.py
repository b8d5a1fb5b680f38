"""What the docks of one viewer share: the project, the case on show, and the parts that work on them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import napari
import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.project.model import Model
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case
from napari_patchaam.ui.canvas.mouse import MouseHandler, PickTool, Tool
from napari_patchaam.ui.canvas.overlay import OverlayData, case_overlay
from napari_patchaam.ui.canvas.stage import CaseCanvas
from napari_patchaam.ui.tools.correcting import CorrectTool
from napari_patchaam.ui.tools.keys import KeyBindings

from .browser import CaseBrowser
from .closing import CloseWatcher
from .fitting import FitController
from .jobs import Jobs, describe, single_shot_timer
from .learning import TrainingController
from .opening import ProjectOpener

_LISTED_PROBLEMS = 3


class Workspace(QObject):
    project_opened = Signal()
    """Another project is open, or none."""
    case_opened = Signal()
    changed = Signal()
    """Anything that the docks show may have changed. Changes made together are announced once."""
    cases_changed = Signal(tuple)
    """Their ids."""
    settings_changed = Signal()
    """Or the template."""
    model_changed = Signal()
    said = Signal()

    _all: ClassVar[dict[int, Workspace]] = {}

    @classmethod
    def of(cls, viewer: napari.Viewer) -> Workspace:
        viewer = getattr(viewer, "__wrapped__", viewer)  # napari gives each dock a proxy of its own
        if id(viewer) not in cls._all:
            cls._all[id(viewer)] = cls(viewer)
        return cls._all[id(viewer)]

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = viewer
        self.project: Project | None = None
        self.topology: Topology = Topology(0)
        self.selected: int | None = None
        self.ellipses = False
        self.overlay_sources: dict[str, Callable[[np.ndarray], OverlayData]] = {}
        """Each adds marks of its own for the points on screen."""
        self.paused = False
        """While many cases change, the docks wait for the end."""
        self.message = self.warning = ""
        self._loose_model: Model | None = None
        self._preview: np.ndarray | None = None
        self._refresh_timer = single_shot_timer(self, 0, self.refresh_now)
        self._draw_timer = single_shot_timer(self, 0, self.draw)

        self.jobs = Jobs()
        self.jobs.failed.connect(self.warn)
        self.stage: CaseCanvas = CaseCanvas(viewer)
        # Not drawn at once: napari may be halfway through changing its layers.
        self.stage.stale.connect(self._draw_timer.start)
        self.correcting: CorrectTool = CorrectTool(self)
        self.tool: Tool = self.correcting
        self.browser: CaseBrowser = CaseBrowser(self)
        self.learner = TrainingController(self)
        self.fitter: FitController = FitController(self)
        self.mouse = MouseHandler(self)
        self.keys = KeyBindings(self)
        self.opener: ProjectOpener = ProjectOpener(self)
        self._watcher = CloseWatcher(viewer, self._shut_down)

    @property
    def case(self) -> Case | None:
        sheet = self.browser.sheet
        return self.project.case(sheet.id) if self.project and sheet else None

    @property
    def image(self) -> Image | None:
        return self.browser.sheet.image if self.browser.sheet else None

    @property
    def model(self) -> Model | None:
        return self.project.model if self.project else self._loose_model

    @property
    def active_landmark(self) -> int | None:
        """The landmark that is asked for, or else the selected one."""
        return self.selected if self.tool.target is None else self.tool.target

    def editing(self) -> tuple[Project, Case]:
        """The project and the case on show, for a command that needs to see its image."""
        case = self.case
        if self.project is None or case is None or self.image is None:
            raise InputError("No image is open.")
        return self.project, case

    def open(self, folder: str | Path) -> None:
        self.opener.open(Path(folder))

    def close(self) -> None:
        self.opener.close()

    def attach(self, project: Project, case_id: str | None) -> None:
        """Show `project`, at this case if it has it."""
        self.project, self.topology = project, project.template.topology
        for event, slot in self._listeners(project):
            event.connect(slot)
        self.keys.bind()
        self.warn("")
        self.warn_of(project.problems)
        self._announce_project()
        self.browser.start(case_id)

    def detach(self) -> Project | None:
        """Stop all work, and hand the project over."""
        with self.reporting():
            self.tool.leave()
        self.jobs.cancel_all()
        self.mouse.abandon()
        self.browser.reset()
        self.tool, self.selected, self._preview = self.correcting, None, None
        project, self.project = self.project, None
        if project:
            for event, slot in self._listeners(project):
                event.disconnect(slot)
            self.keys.unbind()
            self._announce_project()
        return project

    def show_case(self, case_id: str) -> None:
        self.browser.show(case_id)

    def build(self, preset: str | None = None, **options: Any) -> None:
        self.learner.build(preset, options)

    def use_model(self, model: Model) -> None:
        if self.project:
            self.learner.adopt(model)
        else:
            self._loose_model = model
            self.model_changed.emit()

    def select(self, index: int | None) -> None:
        self.selected = index
        self.refresh()

    def use_tool(self, tool: Tool | None = None) -> None:
        """Give the mouse to `tool`, or back to placing and correcting."""
        self.mouse.abandon()
        self.tool = tool or self.correcting
        self.refresh()

    def pick_points(self, prompt: str, callback: Callable[[np.ndarray], Any], clicks: int = 2) -> None:
        self.use_tool(PickTool(self, prompt, callback, clicks))
        self.say(prompt)

    def preview(self, points: np.ndarray | None) -> None:
        """Show the landmarks at `points` without changing the case; None ends that."""
        self._preview = points
        if points is None:
            self.refresh()
        else:
            self.draw()

    def refresh(self, *_: Any) -> None:
        if not self.paused:
            self._refresh_timer.start()

    def refresh_now(self) -> None:
        self._refresh_timer.stop()
        self.draw()
        self.changed.emit()

    def draw(self) -> None:
        self._draw_timer.stop()
        case, overlay = self.case, OverlayData()
        if case is not None and self.image is not None:
            points = case.points if self._preview is None else self._preview
            overlay = case_overlay(case, points, self.topology, self.stage.zoom, self.selected, self.ellipses)
            overlay += self.tool.overlay()
            for decorate in self.overlay_sources.values():
                overlay += decorate(points)
        self.stage.draw(overlay)

    def say(self, text: str) -> None:
        self.message = text
        self.said.emit()

    def warn(self, text: str) -> None:
        """Unlike a message, a warning stays until it is dismissed or another takes its place."""
        self.warning = text
        self.said.emit()

    def warn_of(self, problems: list[str]) -> None:
        if problems:
            more = len(problems) - _LISTED_PROBLEMS
            self.warn("\n".join(problems[:_LISTED_PROBLEMS]) + (f"\n… and {more} more." if more > 0 else ""))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.warn(describe(error))

    def _listeners(self, project: Project) -> list[tuple[Any, Callable[..., None]]]:
        events = project.events
        return [
            (events.cases, self._on_cases),
            (events.model, self._on_model),
            (events.template, self._on_template),
            (events.settings, self._on_settings),
            (events.history, self.refresh),
            (events.save_failed, self.refresh),
        ]

    def _announce_project(self) -> None:
        self.project_opened.emit()
        self.model_changed.emit()
        self.refresh()

    def _on_template(self) -> None:
        assert self.project is not None
        self.mouse.abandon()
        self.topology = self.project.template.topology
        self.selected = self._preview = None
        self._on_settings()

    def _on_cases(self, ids: tuple[str, ...]) -> None:
        self.cases_changed.emit(ids)
        self.refresh()

    def _on_settings(self) -> None:
        self.settings_changed.emit()
        self.refresh()

    def _on_model(self) -> None:
        self.model_changed.emit()
        self.refresh()

    def _shut_down(self) -> None:
        self.stage.forget()
        self.opener.close()
        self._refresh_timer.stop()
        self._all.pop(id(self.viewer), None)
