"""Keeping the model in step with the accepted cases, in the background."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache
from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.jobs.training import Built
from napari_patchaam.project.model import Model, load_model
from napari_patchaam.project.warming import warm_up
from napari_patchaam.ui.state.jobs import Job, Jobs, cancel, is_active, single_shot_timer
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

_PAUSE_MS = 150  # lets the next case appear first, and gathers a run of changes into one


@cache
def _warming() -> Future[None]:
    """Starts compiling the fitter's kernels, once for all viewers."""
    future: Future[None] = Future()

    def work() -> None:
        try:
            warm_up()
        finally:
            future.set_result(None)

    # It only waits for a child process, which must not keep a closed viewer's process alive.
    threading.Thread(target=work, name="patchaam: warm-up", daemon=True).start()
    return future


def wait_until_warm(progress: Progress) -> None:
    """For a worker that is about to build or fit: compiling in this process instead would stall the viewer."""
    while not wait([_warming()], timeout=0.1).done:
        progress(0, 0)


class TrainingController(QObject):
    def __init__(self, state: ViewState, messages: Messages, jobs: Jobs) -> None:
        super().__init__()
        self._state, self._messages, self._jobs = state, messages, jobs
        self._job: Job | None = None
        self._self_training: Job | None = None
        self._again = False
        self._loaded: Model | None = None
        self._accepted: set[str] = set()
        self._timer = single_shot_timer(self, _PAUSE_MS, self._learn)
        state.project_opened.connect(self._on_project)
        state.cases_changed.connect(self._on_cases)
        state.settings_changed.connect(self.learn_soon)
        _warming()

    def build(self, preset: str | None = None, **options: Any) -> None:
        """Build afresh, on request."""
        with self._messages.reporting():
            project = self._state.project
            if project is None or not project.accepted_ids():
                raise InputError("Accept at least one case first: only accepted cases train the model.")
            if preset or options:
                project.configure(preset=preset or project.settings.preset, options=options)
            if job := project.build_job(rebuild=True, unmarked=False):
                self._run("Building", job.run)

    def use_model(self, model: Model) -> None:
        if project := self._state.project:
            self._run("Loading the model", project.adopt_job(model).run)
        else:
            self._state.model_without_project = model
            self._state.announce_model()

    def load(self, path: Path) -> None:
        """With no project open, the model also serves the next one, if that has nothing to learn from."""

        def done(model: Model) -> None:
            self.use_model(model)
            if self._state.project is None:
                self._loaded = model
                self._messages.say(f"Loaded {path.name}. Open a folder of images to use it on, or fit a layer.")

        self._messages.warn("")
        self._jobs.run("Loading the model", lambda _: load_model(path), done)

    def learn_soon(self) -> None:
        self._timer.start()

    def _on_project(self) -> None:
        if project := self._state.project:
            self._accepted = set(project.accepted_ids())
            loaded, self._loaded = self._loaded, None
            if loaded and loaded is self._state.model_without_project and not (project.model or self._accepted):
                self.use_model(loaded)
            else:
                self.learn_soon()

    def _on_cases(self, ids: tuple[str, ...]) -> None:
        # Only accepted cases count, so a build that was cancelled or failed does not restart at every drag.
        if project := self._state.project:
            accepted = {id for id in ids if project.summary(id).status == Status.ACCEPTED}
            if accepted or not self._accepted.isdisjoint(ids):
                self._accepted.difference_update(ids)
                self._accepted |= accepted
                self.learn_soon()

    def _learn(self) -> None:
        project = self._state.project
        if is_active(self._job):
            self._again = True
        elif project and project.proposals_allowed:
            with self._messages.reporting():
                if job := project.build_job(unmarked=False):
                    self._run("Learning", job.run, announce=False)
                elif not is_active(self._self_training) and (job := project.build_job()):
                    self._run("Learning from unmarked images", job.run, announce=False)
                    # It gives way to a newly accepted case, so that no proposal waits for it.
                    self._self_training, self._job = self._job, None

    def _run(self, title: str, work: Callable[[Progress], Built], announce: bool = True) -> None:
        project = self._state.project
        assert project is not None
        cancel(self._job, self._self_training)
        self._timer.stop()
        self._again = False

        def run(progress: Progress) -> Built:
            wait_until_warm(progress)
            return work(progress)

        def done(built: Built) -> None:
            project.set_model(built)
            self._messages.warn_of(built.skipped)
            if announce and project.model:
                self._messages.say(f"The model is ready. Cases learned: {project.model.case_count}.")
            if project.model_is_current:
                self.learn_soon()  # from the unmarked images

        def ended() -> None:
            if self._job is job:
                self._job = None
                if self._again and not job.cancelled:
                    self.learn_soon()

        job = self._job = self._jobs.run(title, run, done, ended=ended)
