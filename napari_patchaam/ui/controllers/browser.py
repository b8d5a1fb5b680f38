"""Going through the cases: their order, the one on show, and the next one, which is loaded ahead."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Image
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.project.store.case import Summary
from napari_patchaam.ui.canvas.case_canvas import CaseCanvas
from napari_patchaam.ui.state.display_image import DisplayImage
from napari_patchaam.ui.state.jobs import Job, Jobs, cancel, single_shot_timer
from napari_patchaam.ui.state.listing import searched_text, shown_summary, worst_first_order
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.not_found import is_flagged
from napari_patchaam.ui.state.view_state import LoadedCase, ViewState

from .fitting import FitController
from .training import wait_until_warm


def _has_status(status: Status, summary: Summary) -> bool:
    return summary.status == status


FILTERS: dict[str, Callable[[Summary], bool]] = {
    "All": lambda summary: True,
    "To do": lambda summary: summary.status != Status.ACCEPTED,
    **{status.capitalize(): partial(_has_status, status) for status in Status},
    "Flagged": is_flagged,
}

_BLANK = DisplayImage.of(Image(np.zeros((64, 64), np.uint8)))
_PAINT_FIRST_MS = 60  # a worker that starts at once would hold up the new case's first frame
_PATIENCE_MS = 3000  # for the choice of a typical first image
_RELIST_MS = 200  # Fit all may find further objects in every image


class CaseBrowser(QObject):
    reordered = Signal()

    def __init__(
        self, state: ViewState, messages: Messages, jobs: Jobs, canvas: CaseCanvas, fitting: FitController
    ) -> None:
        super().__init__()
        self._state, self._messages, self._jobs = state, messages, jobs
        self._canvas, self._fitting = canvas, fitting
        self.order: list[str] = []
        """Worked out on request, not after every change, so that rows stay put while the user works down them."""
        self.rows: dict[str, int] = {}
        self.filter, self.search, self.worst_first = "All", "", False
        self._wanted: str | None = None
        self._wanted_case = ""
        """Its image or frame, which is still known when the marking is gone."""
        self._to_select: int | None = None
        self._seat = Seat()
        self._considered: set[str] = set()
        """All that the project listed when the order was worked out."""
        self._from_top = False
        """The list has just been sorted, so the worst case comes next, wherever the one on show has ended up."""
        self._suggested: list[str] = []
        """The images that teach most and have not been shown yet, best first."""
        self._suggest_job: Job | None = None
        self._patience_timer = single_shot_timer(self, _PATIENCE_MS, self._show_first)
        self._prefetch_timer = single_shot_timer(self, _PAINT_FIRST_MS, self._prefetch)
        self._relist_timer = single_shot_timer(self, _RELIST_MS, self._relist)
        state.changed.connect(self._keep_up)
        state.listing_changed.connect(self._on_listing)
        fitting.all_fitted.connect(lambda: self.arrange(worst_first=True))

    def start(self, case_id: str | None) -> None:
        project = self._state.project
        assert project is not None
        self._seat, self._wanted = project.seat, None
        self.arrange()
        self._suggest()
        untouched = project.model is None and project.counts()[Status.NEW] == len(project.ids)
        if case_id and project.is_listed(case_id):
            self.show(case_id)
        elif project.ids and not (untouched and self._suggest_job):
            self._show_first()
        else:
            # To swap the image later could put a click on the wrong one.
            self._state.set_shown(None)
            self._canvas.clear()
            if self._suggest_job:
                self._patience_timer.start()

    def reset(self) -> None:
        self._forget_suggestions()
        self._state.set_shown(None)
        self._wanted = None
        self.order, self.rows = [], {}
        self._prefetch_timer.stop()
        self._relist_timer.stop()
        self.reordered.emit()

    def arrange(self, filter: str | None = None, search: str | None = None, worst_first: bool | None = None) -> None:
        self.filter = self.filter if filter is None else filter
        self.search = self.search if search is None else search
        self.worst_first = self.worst_first if worst_first is None else worst_first
        if project := self._state.project:
            listed = self._matching(project.ids)
            self._set_order(worst_first_order(listed) if self.worst_first else list(listed))
            self._from_top = self.worst_first
            self._prefetch_timer.start()
        self.reordered.emit()

    def step(self, by: int) -> None:
        self._relist_if_due()
        if self.order:
            row = self.rows.get(self._wanted or "")
            self.show(self.order[0 if row is None else (row + by) % len(self.order)])

    def step_object(self) -> None:
        """To the next object of the image, and round to the first."""
        project, case = self._state.editing()
        objects = project.objects(case.id)
        self.show(objects[(objects.index(case.id) + 1) % len(objects)])

    def next_to_do(self, other_image: bool = False) -> str | None:
        """The first of the markings to come that is not yet accepted."""
        self._relist_if_due()
        if project := self._state.project:
            for id in self._to_come():
                summary = project.summary(id)
                here = summary.case == self._wanted_case if other_image else id == self._wanted
                if not here and summary.status != Status.ACCEPTED and not summary.problem:
                    return id
        return None

    def show(self, case_id: str, select: int | None = None) -> None:
        """Only a listed marking can be shown, and so never another observer's. `select` is one of its landmarks."""
        project = self._state.project
        if project is None or not project.is_listed(case_id):
            return
        self._patience_timer.stop()
        self._from_top &= case_id == self._wanted
        if select is not None or case_id != self._wanted:
            self._to_select = select
        self._wanted, self._wanted_case = case_id, project.summary(case_id).case
        self._suggested = [case for case in self._suggested if case != self._wanted_case]
        with self._messages.reporting():
            if not self._holds(self._state.shown, case_id):
                loaded = self._load(case_id)
                if loaded.display:
                    self._present(loaded)
            else:
                self._select()

    def _to_come(self) -> Iterator[str]:
        """Those of the suggested images, unless the list is sorted; then those after this one, round the list."""
        project = self._state.project
        assert project is not None
        if self._suggested and not self.worst_first:
            cases = [self._wanted_case] * bool(self._wanted) + self._suggested
            yield from (id for case in cases for id in project.objects_in(case) if id in self.rows)
        row = -1 if self._from_top else self.rows.get(self._wanted or "", -1)
        for offset in range(1, len(self.order) + 1):
            yield self.order[(row + offset) % len(self.order)]

    def _show_first(self) -> None:
        project = self._state.project
        if project and project.ids and self._wanted is None:
            self.show(self.next_to_do() or project.ids[0])

    def _suggest(self) -> None:
        project = self._state.project
        assert project is not None
        self._forget_suggestions()
        if (suggest := project.suggest_job()) is None:
            return

        def work(progress: Progress) -> list[str]:
            wait_until_warm(progress)
            return suggest.run(progress)

        def done(cases: list[str]) -> None:
            self._suggested = [case for case in cases if not self._wanted or case != self._wanted_case]
            self._prefetch_timer.start()

        def ended() -> None:
            if self._suggest_job is job:
                self._show_first()

        job = self._suggest_job = self._jobs.run("Choosing the images that teach most", work, done, ended=ended)

    def _forget_suggestions(self) -> None:
        cancel(self._suggest_job)
        self._suggested, self._suggest_job = [], None
        self._patience_timer.stop()

    def _matching(self, ids: Iterable[str]) -> dict[str, Summary]:
        project, keep, text = self._state.project, FILTERS[self.filter], self.search.casefold()
        assert project is not None
        named = (id for id in ids if text in searched_text(project, id).casefold()) if text else ids
        return {id: summary for id in named if keep(summary := shown_summary(project, id))}

    def _set_order(self, order: list[str]) -> None:
        assert self._state.project is not None
        self.order = order
        self.rows = {id: row for row, id in enumerate(order)}
        self._considered = set(self._state.project.ids)
        self._relist_timer.stop()

    def _on_listing(self) -> None:
        project, ahead = self._state.project, self._state.prefetched
        assert project is not None
        if ahead and not project.is_listed(ahead.id):
            ahead.cancel_jobs()
            self._state.prefetched = None
        if not self._relist_timer.isActive():
            self._relist_timer.start()

    def _relist_if_due(self) -> None:
        if self._relist_timer.isActive():
            self._relist()

    def _relist(self) -> None:
        """Rows stay put, and a marking that is new to the list joins those of its image."""
        project, before, rows = self._state.project, self.order, self.rows
        assert project is not None
        added = self._matching(id for id in project.ids if id not in self._considered)

        def row_of(id: str) -> int:
            beside = [id] if id in rows else project.objects(id)
            return max((rows[each] for each in beside if each in rows), default=len(rows))

        order = [id for id in project.ids if id in rows or id in added]
        self._set_order(sorted(order, key=row_of) if self.worst_first else order)
        if self.order != before:
            self.reordered.emit()

    def _holds(self, loaded: LoadedCase | None, case_id: str) -> bool:
        return loaded is not None and loaded.id == case_id and loaded.image_key == self._image_key(case_id)

    def _image_key(self, case_id: str) -> tuple[Any, ...]:
        project = self._state.project
        assert project is not None
        case = project.case(case_id)
        spacing = case.calibration, project.settings.spacing, project.settings.spacing_source
        return case.path, case.frame, case.problem, case.inverted, spacing

    def _load(self, case_id: str) -> LoadedCase:
        project = self._state.project
        loaded = LoadedCase(case_id, self._image_key(case_id))
        assert project is not None
        former = self._state.prefetched
        if former and self._holds(former, case_id):
            return former
        for held in filter(None, (self._state.shown, former)):
            if held.display and held.image_key == loaded.image_key:  # another object of the same image
                return replace(loaded, image=held.image, display=held.display, error=held.error)
        if former:
            former.cancel_jobs()
        self._state.prefetched = loaded
        snapshot, case = project.snapshot(), project.case(case_id)

        def read(_: Any) -> tuple[Image, DisplayImage]:
            image = snapshot.image(case)
            display = DisplayImage.of(image)
            if self._state.enhanced:
                display.enhance()
            return image, display

        def arrive(image: Image | None, display: DisplayImage, error: str = "") -> None:
            loaded.image, loaded.display, loaded.error = image, display, error
            if not project.is_listed(loaded.id):
                return
            if loaded.id == self._wanted:
                self._present(loaded)
            else:
                self._fitting.propose(loaded)

        loaded.load_job = self._jobs.run(None, read, lambda pair: arrive(*pair), failed=partial(arrive, None, _BLANK))
        return loaded

    def _present(self, loaded: LoadedCase) -> None:
        state, before, ahead = self._state, self._state.shown, self._state.prefetched
        assert state.project is not None and loaded.display is not None
        same_image = before is not None and before.display is loaded.display
        state.case_closing.emit()
        if before:
            before.cancel_jobs()
        state.set_shown(loaded)
        if same_image:
            state.prefetched = ahead
        self._canvas.show(loaded.display, state.project.title(loaded.id))
        # Accepting what cannot be seen must not be one key away.
        self._canvas.set_overlay_visible(True)
        self._fitting.propose(loaded)
        case = state.case
        assert case is not None
        same_size = before and before.display and before.display.pixels.shape == loaded.display.pixels.shape
        if same_image:
            self._canvas.bring_into_view(case.points)
        elif not (same_size and self._canvas.in_view(case.points)):
            self._canvas.show_whole()
        state.case_opened.emit()
        self._select()
        state.refresh_now()
        self._prefetch_timer.start()

    def _select(self) -> None:
        index, self._to_select = self._to_select, None
        if index is not None:
            self._state.select(index)

    def _prefetch(self) -> None:
        shown = self._state.shown
        if shown and shown.id == self._wanted and (case_id := self.next_to_do(other_image=True)):
            with suppress(InputError, OSError):  # reported when its turn comes
                self._load(case_id)

    def _keep_up(self) -> None:
        """With another observer or round, with the loss of the marking on show, and with changes to its image."""
        project, shown = self._state.project, self._state.shown
        if project is None:
            return
        if project.seat != self._seat:
            self.filter, self.search, self.worst_first = "All", "", False
            self.start(None)
        elif self._wanted and not project.is_listed(self._wanted):
            objects = project.objects_in(self._wanted_case)
            if objects:
                self.show(objects[-1])
            else:
                self.start(None)
        elif shown and shown.id == self._wanted:
            self.show(shown.id)
            self._canvas.rename(project.title(shown.id))
