"""The open project and the marking on show. Tools, controllers and docks all learn of them here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.project.jobs.fitting import PreparedImage
from napari_patchaam.project.model import Model
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case

from .display_image import DisplayImage
from .jobs import Job, cancel, single_shot_timer


@dataclass(eq=False)
class LoadedCase:
    """What is held in memory for a case that is on show, or next."""

    id: str
    image_key: tuple[Any, ...]
    """What the image depends on; when this changes it is read again."""
    load_job: Job | None = None
    fit_job: Job | None = None
    other_side_job: Job | None = None
    image: Image | None = None
    display: DisplayImage | None = None
    prepared: PreparedImage | None = None
    error: str = ""

    def cancel_jobs(self) -> None:
        cancel(self.load_job, self.fit_job, self.other_side_job)


class ViewState(QObject):
    project_opened = Signal()
    """Another project is open, or none."""
    case_closing = Signal()
    """The last chance to store work on the case on show."""
    case_opened = Signal()
    case_accepted = Signal(str)
    """The user is done with the marking of this id."""
    review_requested = Signal()
    changed = Signal()
    """Anything that the docks show may have changed. Changes made together are announced once."""
    overlay_changed = Signal()
    cases_changed = Signal(tuple)
    """Their ids."""
    listing_changed = Signal()
    """The project lists other markings, and ids that were listed may be gone."""
    template_changed = Signal()
    settings_changed = Signal()
    """Or the template."""
    model_changed = Signal()
    study_changed = Signal()
    """Covariates, notes, exclusions, or how groups are compared."""

    def __init__(self) -> None:
        super().__init__()
        self.project: Project | None = None
        self.topology = Topology(0)
        self.key_points: list[int] = []
        self.shown: LoadedCase | None = None
        self.prefetched: LoadedCase | None = None
        self.selected: int | None = None
        self.preview: np.ndarray | None = None
        """Where to draw the landmarks during a drag or a fit, before the case itself changes."""
        self.dragging = self.show_ellipses = self.show_names = self.enhanced = False
        self.magnifying = True
        self.paused = False
        """While many cases change, the docks wait for the end."""
        self.model_without_project: Model | None = None
        self._refresh_timer = single_shot_timer(self, 0, self.refresh_now)

    @property
    def case(self) -> Case | None:
        """None also from when the marking on show leaves the list until another takes its place."""
        if self.project and self.shown and self.project.is_listed(self.shown.id):
            return self.project.case(self.shown.id)
        return None

    @property
    def other_objects(self) -> list[Case]:
        """Those in the image on show that have landmarks."""
        project, case = self.project, self.case
        if project is None or case is None:
            return []
        others = (project.case(id) for id in project.objects(case.id) if id != case.id)
        return [other for other in others if other.placed.any()]

    @property
    def other_side(self) -> np.ndarray | None:
        """The points of the other side of the body."""
        project, case = self.project, self.case
        if project and case and (id := project.other_side(case.id)):
            return project.case(id).points
        return None

    @property
    def image(self) -> Image | None:
        return self.shown.image if self.shown else None

    @property
    def model(self) -> Model | None:
        return self.project.model if self.project else self.model_without_project

    def editing(self) -> tuple[Project, Case]:
        """The project and the case on show, for a command that needs to see its image."""
        case = self.case
        if self.project is None or case is None or self.image is None:
            raise InputError("No image is open.")
        return self.project, case

    def on_image(self, point: np.ndarray) -> bool:
        if self.image is None:
            return False
        return bool(np.all((point >= -0.5) & (point <= np.array(self.image.pixels.shape) - 0.5)))

    def set_project(self, project: Project | None) -> None:
        for event, slot in self._project_slots():
            event.disconnect(slot)
        self.project = project
        for event, slot in self._project_slots():
            event.connect(slot)
        if project:
            self.topology, self.key_points = project.template.topology, project.template.key_points
        self.project_opened.emit()
        self.announce_model()

    def set_shown(self, loaded: LoadedCase | None) -> None:
        self.shown = loaded
        self.prefetched = self.selected = self.preview = None

    def select(self, index: int | None) -> None:
        self.selected = index
        self.refresh()

    def set_preview(self, points: np.ndarray | None) -> None:
        self.preview = points
        if points is None:
            self.refresh()
        else:
            self.overlay_changed.emit()

    def refresh(self, *_: Any) -> None:
        if not self.paused:
            self._refresh_timer.start()

    def refresh_now(self) -> None:
        self.cancel_refresh()
        self.overlay_changed.emit()
        self.changed.emit()

    def cancel_refresh(self) -> None:
        self._refresh_timer.stop()

    def _project_slots(self) -> list[tuple[Any, Callable[..., None]]]:
        if self.project is None:
            return []
        events = self.project.events
        return [
            (events.cases, self._on_cases),
            (events.listing, self._on_listing),
            (events.model, self.announce_model),
            (events.template, self._on_template),
            (events.settings, self._on_settings),
            (events.study, self._on_study),
            (events.history, self.refresh),
            (events.save_failed, self.refresh),
        ]

    def _on_template(self) -> None:
        assert self.project is not None
        self.topology, self.key_points = self.project.template.topology, self.project.template.key_points
        self.selected = self.preview = None
        self.template_changed.emit()
        self._on_settings()

    def _on_cases(self, ids: tuple[str, ...]) -> None:
        self.cases_changed.emit(ids)
        self.refresh()

    def _on_listing(self) -> None:
        self.listing_changed.emit()
        self.refresh()

    def _on_settings(self) -> None:
        self.settings_changed.emit()
        self.refresh()

    def _on_study(self) -> None:
        self.study_changed.emit()
        self.refresh()

    def announce_model(self) -> None:
        self.model_changed.emit()
        self.refresh()
