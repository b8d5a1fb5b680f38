"""Opening, rescanning and closing the project: each in a worker, which has the project to itself meanwhile."""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from napari.layers import Layer

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.landmarks.conventions import Unsettled
from napari_patchaam.project.project import Project
from napari_patchaam.ui.canvas.case_canvas import CaseCanvas, blank_layers
from napari_patchaam.ui.state.jobs import Job, Jobs, is_running
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

from .browser import CaseBrowser
from .closing import save_or_give_up


class ProjectOpener:
    def __init__(
        self, state: ViewState, messages: Messages, jobs: Jobs, canvas: CaseCanvas, browser: CaseBrowser
    ) -> None:
        self._state, self._messages, self._jobs = state, messages, jobs
        self._canvas, self._browser = canvas, browser
        self._job: Job | None = None
        self._rescanned: Project | None = None
        self._closings: list[threading.Event] = []

    @property
    def busy(self) -> bool:
        return is_running(self._job)

    def open(self, folder: str | Path) -> None:
        """If that fails, the present project stays open."""
        if self.busy:
            self._messages.warn("Another folder is still being opened.")
            return
        if self._state.project and self._state.project.folder.resolve() == Path(folder).resolve():
            self.rescan()
            return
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
            self._attach(opened.pop(), None)

        def ended() -> None:
            if opened:  # cancelled or refused
                self._close(opened[0])
            if self._state.project is None:
                self._canvas.clear()
            self._state.refresh()

        self._job = self._jobs.stream("Opening", work, self._canvas.add, done, ended=ended)
        self._state.refresh()

    def rescan(self) -> None:
        """Take in files that were added, renamed or changed, and keep the undo history."""
        project, shown = self._state.project, self._state.case
        assert project is not None
        with self._messages.reporting():
            project.flush()
            self._rescanned = self._detach()
            failures: list[str] = []

            def ended() -> None:
                if self._rescanned is not project:  # closed meanwhile
                    self._close(project)
                    return
                self._rescanned = None
                self._attach(project, shown.id if shown else None)
                self._messages.say(f"Cases in the folder: {len(project.ids)}.")
                self._messages.warn_of(failures)

            self._job = self._jobs.run("Looking for images", project.rescan, failed=failures.append, ended=ended)

    def close(self) -> None:
        self._release()
        self._canvas.clear()

    def _attach(self, project: Project, case_id: str | None) -> None:
        """Show `project`, at this case if it has it."""
        self._messages.warn("")
        self._messages.warn_of([_describe_fault(fault) for fault in project.faults])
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
        if project := self._detach():
            self._close(project)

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


def _describe_fault(fault: InputError) -> str:
    """An unsettled file's own text advises a flag of the command line."""
    return fault.advising("choose Project > Import landmarks") if isinstance(fault, Unsettled) else str(fault)
