"""Opening, rescanning and closing the project: each in a worker, which has the project to itself meanwhile."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.layers import Layer

from napari_patchaam.core.errors import InputError
from napari_patchaam.project.project import Project
from napari_patchaam.ui.canvas.stage import blank_layers

from .closing import save_or_give_up
from .jobs import Job, Progress

if TYPE_CHECKING:
    from .workspace import Workspace


class ProjectOpener:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._job: Job | None = None
        self._rescanned: Project | None = None
        self._closings: list[threading.Event] = []
        ws.viewer.layers.events.removed.connect(self._on_layer_removed)
        ws.stage.cleared.connect(self._on_cleared)

    @property
    def busy(self) -> bool:
        return self._job is not None and self._job.running

    def open(self, folder: Path) -> None:
        """If that fails, the present project stays open."""
        ws = self._ws
        if self.busy:
            ws.warn("Another folder is still being opened.")
            return
        if ws.project and ws.project.folder.resolve() == folder.resolve():
            self.rescan()
            return
        opened: list[Project] = []
        bare, closings = not ws.stage.layers, list(self._closings)

        def work(progress: Progress) -> Iterator[Layer]:
            for closed in closings:  # one of them may hold this very folder's lock
                closed.wait()
            opened.append(Project.open(folder, look_if_busy=True, progress=progress))
            if not opened[0].ids:
                raise InputError("no images (DICOM, PNG, TIFF, JPEG or BMP) in this folder", opened[0].folder)
            if bare:
                yield from blank_layers()  # one at a time, as napari takes a while over each

        def done(_: Any) -> None:
            self._release()
            ws.browser.arrange("All", "", False)
            ws.attach(opened.pop(), None)

        def ended() -> None:
            if opened:  # cancelled or refused
                self._close(opened[0])
            if ws.project is None:
                ws.stage.clear()
            ws.refresh()

        # A full collection of napari's own objects stops every thread for over 100 ms, and big jobs set it off.
        if ws.project is None:
            gc.freeze()
        self._job = ws.jobs.stream("Opening", work, ws.stage.add, done, ended=ended)
        ws.refresh()

    def rescan(self) -> None:
        """Take in files that were added, renamed or changed, and keep the undo history."""
        ws, project, shown = self._ws, self._ws.project, self._ws.case
        assert project is not None
        with ws.reporting():
            project.flush()
            self._rescanned, warning = ws.detach(), [""]

            def ended() -> None:
                if self._rescanned is not project:
                    self._close(project)
                    self._on_cleared()
                    return
                self._rescanned = None
                ws.attach(project, shown.id if shown else None)
                ws.say(f"Cases in the folder: {len(project.ids)}.")
                if warning[-1]:
                    ws.warn(warning[-1])

            self._job = ws.jobs.run("Looking for images", project.rescan, failed=warning.append, ended=ended)

    def close(self) -> None:
        self._release()
        self._ws.stage.clear()

    def _release(self) -> None:
        self._rescanned = None
        if project := self._ws.detach():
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
        self._ws.jobs.run(None, work, ended=lambda: self._closings.remove(closed))

    def _on_cleared(self) -> None:
        if self._ws.project is None and not self.busy:
            gc.unfreeze()  # not sooner, as napari collects whenever it removes a layer

    def _on_layer_removed(self, event: Any) -> None:
        if not self._ws.stage.owns(event.value):
            gc.unfreeze()  # or else its memory would not be freed
