"""Opening, rescanning and closing the project: each in a worker, which has the project to itself meanwhile."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.landmarks.conventions import Unsettled
from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.project.project import Project
from napari_patchaam.ui.canvas.case_canvas import CaseCanvas, blank_layers
from napari_patchaam.ui.state.jobs import Job, Jobs, is_running
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.preferences import user_account
from napari_patchaam.ui.state.view_state import ViewState

from .browser import CaseBrowser
from .closing import save_or_give_up


class ProjectOpener(QObject):
    waiting_changed = Signal()

    def __init__(
        self, state: ViewState, messages: Messages, jobs: Jobs, canvas: CaseCanvas, browser: CaseBrowser
    ) -> None:
        super().__init__()
        self.waiting: Project | None = None
        """Open, but withheld from the docks until `admit` is told who is at work."""
        self._state, self._messages, self._jobs = state, messages, jobs
        self._canvas, self._browser = canvas, browser
        self._job: Job | None = None
        self._rescanned: Project | None = None
        self._closings: list[threading.Event] = []

    @property
    def busy(self) -> bool:
        return is_running(self._job)

    def open(self, folder: str | Path, image: Path | None = None) -> None:
        """At `image`, if that is one of its own. If opening fails, the present project stays open."""
        if self.busy:
            self._messages.warn("Another folder is still being opened.")
            return
        if self._state.project and self._state.project.folder.resolve() == Path(folder).resolve():
            self.rescan()
            return
        self._turn_away()
        opened: list[Project] = []
        needs_layers = not self._canvas.layers
        closings = list(self._closings)

        def work(progress: Progress) -> Iterator[Layer]:
            for closed in closings:  # one of them may hold this very folder's lock
                closed.wait()
            opened.append(Project.open(folder, look_if_busy=True, progress=progress))
            if not opened[0].ids:
                raise InputError("no images (DICOM, PNG, TIFF, JPEG or BMP) in this folder", opened[0].folder)
            if needs_layers:
                yield from blank_layers()  # one at a time, as napari takes a while over each

        def done(_: Any) -> None:
            self._release()
            self._browser.arrange("All", "", False)
            project = opened.pop()
            if project.has_others_work(user_account()) or _has_round_to_do(project):
                self._set_waiting(project)
            else:
                self._attach(project, _first_marking(project, image) if image else None)

        def ended() -> None:
            if opened:  # cancelled or refused
                self._close(opened[0])
            if self._state.project is None:
                self._canvas.clear()
            self._state.refresh()

        self._job = self._jobs.stream("Opening", work, self._canvas.add, done, ended=ended)
        self._state.refresh()

    def admit(self, seat: Seat) -> None:
        """Show the project that is waiting."""
        project = self.waiting
        assert project is not None
        project.work_as(*seat)
        self._set_waiting(None)
        self._attach(project, None)

    def rescan(self) -> None:
        """Take in files that were added, renamed or changed, and keep the undo history."""

        def work(project: Project, progress: Progress) -> str:
            project.rescan(progress)
            return f"Cases in the folder: {len(project.case_ids)}."

        self._lend("Looking for images", work)

    def merge(self, copy: str | Path) -> None:
        def work(project: Project, progress: Progress) -> str:
            return f"Markings taken in from {Path(copy).name}: {project.merge(copy, progress)}."

        self._lend("Merging", work)

    def close(self) -> None:
        self._release()
        self._canvas.clear()

    def _lend(self, title: str, work: Callable[[Project, Progress], str]) -> None:
        """Hand the project to a worker, which returns what to tell the user."""
        project, shown = self._state.project, self._state.case
        assert project is not None
        with self._messages.reporting():
            project.flush()
            self._rescanned = self._detach()
            outcomes: list[str] = []
            failures: list[str] = []

            def ended() -> None:
                if self._rescanned is not project:  # closed meanwhile
                    self._close(project)
                    return
                self._rescanned = None
                self._attach(project, shown.id if shown else None)
                self._messages.say("".join(outcomes))
                self._messages.warn_of(failures)

            self._job = self._jobs.run(
                title, partial(work, project), outcomes.append, failed=failures.append, ended=ended
            )

    def _set_waiting(self, project: Project | None) -> None:
        self.waiting = project
        self._messages.say("")  # It was meant for whoever worked before.
        self.waiting_changed.emit()
        self._state.refresh()

    def _turn_away(self) -> None:
        if project := self.waiting:
            self._set_waiting(None)
            self._close(project)

    def _attach(self, project: Project, case_id: str | None) -> None:
        """Show `project`, at this case if it has it."""
        self._messages.warn("")
        self._messages.warn_of([_describe_fault(fault) for fault in project.faults])
        project.remember_account(user_account())
        self._state.set_project(project)
        self._browser.start(case_id)

    def _detach(self) -> Project | None:
        """Stop all work, and hand the project over."""
        project = self._state.project
        self._state.case_closing.emit()
        self._jobs.cancel_all()
        self._browser.reset()
        if project:
            self._state.set_project(None)
        return project

    def _release(self) -> None:
        self._rescanned = None
        self._turn_away()
        if project := self._detach():
            self._close(project)
            self._messages.say("")  # They were about that project.
            self._messages.warn("")

    def _close(self, project: Project) -> None:
        if not save_or_give_up(project):
            return
        if not threading.main_thread().is_alive():  # The program is ending, and may start no more threads.
            project.close()
            return
        closed = threading.Event()

        def work(_: Progress) -> None:
            try:
                project.close()
            finally:
                closed.set()

        self._closings.append(closed)
        self._jobs.run(None, work, ended=lambda: self._closings.remove(closed))


def _first_marking(project: Project, image: Path) -> str | None:
    name = image.relative_to(project.folder).as_posix() if image.is_relative_to(project.folder) else None
    return next((id for id in project.ids if project.summary(id).image == name), None)


def _has_round_to_do(project: Project) -> bool:
    """Opening on the first round would then show what the observer is about to repeat."""
    progress = (project.round_progress(Seat(round=number)) for number in project.repeat_rounds)
    return any(done < total for done, total in progress)


def _describe_fault(fault: InputError) -> str:
    """An unsettled file's own text advises a flag of the command line."""
    return fault.advising("choose Project > Import landmarks") if isinstance(fault, Unsettled) else str(fault)
