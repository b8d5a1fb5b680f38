"""Fits, all in workers: proposals, the refit after a drag, the fit that is watched, and the whole folder."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.jobs.fitting import FitJob, FitResult, PreparedImage
from napari_patchaam.project.store.case import Trouble

from .browser import LoadedCase
from .jobs import Job, Progress
from .learning import wait_until_warm

if TYPE_CHECKING:
    from .workspace import Workspace

# A whole fit takes about one frame, so its first steps are held long enough to be seen.
_HELD_STEPS = 12
_STEP_SECONDS = 0.03


class FitController:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._live: Job | None = None
        self._batch: Job | None = None
        self._awaited: LoadedCase | None = None
        """Fit was pressed on this case before there was a model."""
        ws.model_changed.connect(self._on_model)
        ws.settings_changed.connect(self._on_model)

    @property
    def live(self) -> bool:
        """Whether the points on screen are a step of a fit, and not yet the case's own."""
        return self._live is not None and not self._live.cancelled

    def stop(self) -> None:
        """Drop the fit that is under way for the case on show."""
        self._awaited = None
        if (sheet := self._ws.browser.sheet) and sheet.fitting:
            sheet.fitting.cancel()

    def stop_all(self) -> None:
        if self._batch:
            self._batch.cancel()

    def propose(self, sheet: LoadedCase) -> None:
        """Fit a case that has no hand work, unless the present model already has."""
        project = self._ws.project
        if project is None or project.model is None or sheet.image is None or not project.can_fit:
            return
        case = project.case(sheet.id)
        current = case.proposed_by == project.model.id and case.problem != Trouble.REPLACED
        if case.has_hand_work or (case.status == Status.PREDICTED and current):
            return
        on_show = sheet is self._ws.browser.sheet
        if not (on_show and sheet.fitting and sheet.fitting.running and not sheet.fitting.cancelled):
            self._run(sheet, project.fit_job(sheet.id))

    def refit(self, afresh: bool = False) -> None:
        """Fit around the pins: quickly from where the points are, or by a new search."""
        project, sheet = self._ws.project, self._ws.browser.sheet
        if project and sheet and sheet.image is not None:
            self._run(sheet, project.fit_job(sheet.id, refit=not afresh))

    def fit(self) -> None:
        ws, sheet = self._ws, self._ws.browser.sheet
        project, case = ws.editing()
        assert sheet is not None
        if case.status == Status.ACCEPTED:
            ws.say("This case is accepted, so no fit moves it. Drag a landmark to change it.")
            return
        if not project.can_fit and project.settings.proposals and project.accepted_ids():
            self._awaited = sheet
            ws.learner.learn_soon()
            return
        self.require_model()
        job = project.fit_job(case.id)
        if job is None:
            return
        self.stop()
        last: FitResult | None = None

        def steps(progress: Progress) -> Iterator[FitResult]:
            wait_until_warm(progress)
            for count, step in enumerate(job.iterate(_view(sheet, job))):
                yield step
                if count < _HELD_STEPS:
                    time.sleep(_STEP_SECONDS)

        def show(step: FitResult) -> None:
            nonlocal last
            last = step
            if project.case(case.id).revision == case.revision:
                ws.preview(step.case.points)
            else:
                live.cancel()

        def done(_: Any) -> None:
            if last is not None:
                project.apply_fit(last, undoable=True)

        def ended() -> None:
            if self._live is live:
                self._live = None
                if not ws.mouse.dragging:
                    ws.preview(None)

        live = self._live = sheet.fitting = ws.jobs.stream("Fitting", steps, show, done, ended=ended)

    def fit_all(self) -> None:
        ws, project = self._ws, self._ws.project
        if project is None or (self._batch and self._batch.running and not self._batch.cancelled):
            return
        self.require_model()
        job = project.fit_all_job()
        if not job:
            ws.say("Nothing to fit: every case has hand work.")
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

        def done(_: Any) -> None:
            ws.browser.arrange(worst_first=True)

        def ended() -> None:
            if ws.project is project:
                lost = f" Not found in {found.count(False)}." if not all(found) else ""
                ws.say(f"Fitted {len(found)} of {len(job)} cases.{lost}")
                ws.warn_of(job.skipped)

        self._batch = ws.jobs.stream("Fitting all", results, apply, done, ended=ended)

    def require_model(self) -> None:
        project = self._ws.project
        assert project is not None
        if not project.settings.proposals:
            raise InputError("Proposals are switched off, under Options in the Fit dock.")
        if not project.can_fit:
            raise InputError("There is no model yet. Mark one image and accept it, and the model learns from that.")

    def _run(self, sheet: LoadedCase, job: FitJob | None) -> None:
        project = self._ws.project
        if job is None or project is None:
            return
        if sheet.fitting:
            sheet.fitting.cancel()

        def work(progress: Progress) -> FitResult:
            wait_until_warm(progress)
            return job.run(_view(sheet, job))

        # What goes wrong with the next case is reported when its turn comes.
        quiet = None if sheet is self._ws.browser.sheet else lambda _: None
        sheet.fitting = self._ws.jobs.run(None, work, project.apply_fit, failed=quiet)

    def _on_model(self) -> None:
        ws = self._ws
        sheet, case = ws.browser.sheet, ws.case
        if sheet is None or case is None or ws.project is None or not ws.project.can_fit:
            return
        awaited, self._awaited = self._awaited, None
        if awaited is sheet:
            self.fit()
        elif case.status == Status.NEW:
            # A proposal that is already on screen stays: the user may be about to accept what they see.
            self.propose(sheet)
        if ws.browser.ahead:
            self.propose(ws.browser.ahead)


def _view(sheet: LoadedCase, job: FitJob) -> PreparedImage:
    if sheet.view is None:
        sheet.view = job.prepare(sheet.image)
    return sheet.view
