"""Fits, all in workers: proposals, the refit after a drag, the animated fit, and the whole folder."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.jobs.fitting import FitJob, FitResult, PreparedImage
from napari_patchaam.project.store.case import Trouble
from napari_patchaam.ui.state.jobs import Job, Jobs, cancel, is_active
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import LoadedCase, ViewState

from .training import TrainingController, wait_until_warm

# A whole fit takes about one frame, so its first steps are held long enough to be seen.
_HELD_STEPS = 12
_STEP_SECONDS = 0.03
_ACCEPTED = "This case is accepted, so no fit moves it. Drag a landmark to change it."


class FitController(QObject):
    all_fitted = Signal()

    def __init__(self, state: ViewState, messages: Messages, jobs: Jobs, training: TrainingController) -> None:
        super().__init__()
        self._state, self._messages, self._jobs, self._training = state, messages, jobs, training
        self._animation: Job | None = None
        self._batch: Job | None = None
        self._awaited: LoadedCase | None = None
        """Fit was pressed on this case before there was a model."""
        state.model_changed.connect(self._on_model)
        state.settings_changed.connect(self._on_model)

    @property
    def animating(self) -> bool:
        """Whether the points on screen are a step of a fit, and not yet the case's own."""
        return is_active(self._animation)

    def stop(self) -> None:
        """Drop the fit that is under way for the case on show."""
        self._awaited = None
        self._messages.withdraw(self)
        if shown := self._state.shown:
            cancel(shown.fit_job)

    def stop_all(self) -> None:
        cancel(self._batch)

    def propose(self, loaded: LoadedCase) -> None:
        """Fit a case that has no hand work, unless the present model already has."""
        project = self._state.project
        if project is None or project.model is None or loaded.image is None or not project.can_fit:
            return
        self._propose_other_side(loaded)
        case = project.case(loaded.id)
        current = case.proposed_by == project.model.id and case.problem != Trouble.REPLACED
        if case.has_hand_work or (case.status == Status.PREDICTED and current):
            return
        on_show = loaded is self._state.shown
        if not (on_show and is_active(loaded.fit_job)):
            self._run(loaded, project.fit_job(loaded.id))

    def refit(self, afresh: bool = False, before_drag: np.ndarray | None = None) -> None:
        """Fit around the pins: quickly from where the points are, or by a new search."""
        project, loaded = self._state.project, self._state.shown
        if project and loaded and loaded.image is not None and project.is_listed(loaded.id):
            self._run(loaded, project.fit_job(loaded.id, refit=not afresh, before_drag=before_drag))

    def fit(self) -> None:
        state, loaded = self._state, self._state.shown
        project, case = state.editing()
        assert loaded is not None
        if case.status == Status.ACCEPTED:
            self._messages.say(_ACCEPTED)
            return
        if not project.can_fit and project.proposals_allowed and project.repeatable_cases:
            self._awaited = loaded
            self._training.learn_soon()
            return
        self.require_model()
        job = project.fit_job(case.id)
        if job is None:
            return
        self.stop()
        last: FitResult | None = None

        def steps(progress: Progress) -> Iterator[FitResult]:
            wait_until_warm(progress)
            for count, step in enumerate(job.iterate(_prepared(loaded, job))):
                yield step
                if count < _HELD_STEPS:
                    time.sleep(_STEP_SECONDS)

        def show(step: FitResult) -> None:
            nonlocal last
            last = step
            if not project.is_stale(case):
                state.set_preview(step.case.points)
            else:
                animation.cancel()

        def done(_: Any) -> None:
            if last is not None:
                project.apply_fit(last, undoable=True)

        def ended() -> None:
            if self._animation is animation:
                self._animation = None
                if not state.dragging:
                    state.set_preview(None)

        animation = self._jobs.stream("Fitting", steps, show, done, ended=ended)
        self._animation = loaded.fit_job = animation

    def next_reading(self) -> None:
        """Such as the same row of vertebrae, numbered from one further down."""
        project, case = self._state.editing()
        loaded = self._state.shown
        assert loaded is not None
        self.require_model()
        job = project.fit_job(case.id)
        if job is None:
            self._messages.say(_ACCEPTED)
            return
        self.stop()

        def work(progress: Progress) -> tuple[FitResult, int, int]:
            wait_until_warm(progress)
            return job.next_reading(_prepared(loaded, job))

        def show(result: FitResult, number: int, count: int) -> None:
            if count == 1:
                self._messages.say("The model sees no other reading. Drag a landmark, or press R.", owner=self)
            elif project.apply_fit(result, undoable=True):
                self._messages.say(f"Reading {number} of {count}.", owner=self)

        loaded.fit_job = self._jobs.run(None, work, lambda outcome: show(*outcome))

    def fit_all(self) -> None:
        project = self._state.project
        if project is None or is_active(self._batch):
            return
        self.require_model()
        job = project.fit_all_job()
        if not job:
            self._messages.say("Nothing to fit: every case has hand work.")
            return
        found: list[bool] = []

        def results(progress: Progress) -> Iterator[FitResult]:
            wait_until_warm(progress)
            progress(0, len(job))
            for count, result in enumerate(job.run(), 1):
                yield result
                progress(count + len(job.skipped), len(job))

        def apply(result: FitResult) -> None:
            if project.apply_fit(result):
                found.append(result.fit.found)

        def ended() -> None:
            if self._state.project is project:
                lost = f" Not found in {found.count(False)}." if not all(found) else ""
                unit = "sides" if project.template.objects_per_image == "pair" else "cases"
                self._messages.say(f"Fitted {len(found)} of {len(job)} {unit}.{lost}")
                self._messages.warn_of(job.skipped)

        self._batch = self._jobs.stream("Fitting all", results, apply, lambda _: self.all_fitted.emit(), ended=ended)

    def require_model(self) -> None:
        project = self._state.project
        assert project is not None
        if project.blind and not project.proposals_allowed:
            raise InputError("This round allows no proposals.")
        if not project.proposals_allowed:
            raise InputError("Proposals are switched off, under Options in the Fit dock.")
        if not project.can_fit:
            raise InputError("There is no model yet. Mark one image and accept it, and the model learns from that.")

    def _run(self, loaded: LoadedCase, job: FitJob | None) -> None:
        project = self._state.project
        if job is None or project is None:
            return
        cancel(loaded.fit_job)

        def work(progress: Progress) -> FitResult:
            wait_until_warm(progress)
            return job.run(_prepared(loaded, job))

        # What goes wrong with the next case is reported when its turn comes.
        quiet = None if loaded is self._state.shown else lambda _: None
        loaded.fit_job = self._jobs.run(None, work, project.apply_fit, failed=quiet)

    def _propose_other_side(self, loaded: LoadedCase) -> None:
        """So that both are on show. What goes wrong with it is reported when its turn comes."""
        project = self._state.project
        assert project is not None
        id = project.other_side(loaded.id)
        if id is None or project.summary(id).status is not Status.NEW or (job := project.fit_job(id)) is None:
            return
        cancel(loaded.other_side_job)

        def work(progress: Progress) -> FitResult:
            wait_until_warm(progress)
            return job.run(job.prepare(loaded.image))

        loaded.other_side_job = self._jobs.run(None, work, project.apply_fit, failed=lambda _: None)

    def _on_model(self) -> None:
        state = self._state
        loaded, case = state.shown, state.case
        if loaded is None or case is None or state.project is None or not state.project.can_fit:
            return
        awaited, self._awaited = self._awaited, None
        if awaited is loaded:
            self.fit()
        elif case.status == Status.NEW:
            # A proposal that is already on screen stays: the user may be about to accept what they see.
            self.propose(loaded)
        elif loaded.image is not None:
            self._propose_other_side(loaded)
        if state.prefetched:
            self.propose(state.prefetched)


def _prepared(loaded: LoadedCase, job: FitJob) -> PreparedImage:
    if loaded.prepared is None or not job.can_use(loaded.prepared):
        loaded.prepared = job.prepare(loaded.image)
    return loaded.prepared
