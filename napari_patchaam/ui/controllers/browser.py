"""Going through the cases: their order, the one on show, and the next one, which is loaded ahead."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.store.case import Summary
from napari_patchaam.ui.canvas.case_canvas import CaseCanvas
from napari_patchaam.ui.state.display_image import DisplayImage
from napari_patchaam.ui.state.jobs import Jobs, cancel, single_shot_timer
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.not_found import is_flagged
from napari_patchaam.ui.state.view_state import LoadedCase, ViewState

from .fitting import FitController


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
        self._from_top = False
        """The list has just been sorted, so the worst case comes next, wherever the one on show has ended up."""
        self._prefetch_timer = single_shot_timer(self, _PAINT_FIRST_MS, self._prefetch)
        state.changed.connect(self._reload_if_stale)
        fitting.all_fitted.connect(lambda: self.arrange(worst_first=True))

    def start(self, case_id: str | None) -> None:
        project = self._state.project
        assert project is not None
        self.arrange()
        if case_id and case_id in project.ids:
            self.show(case_id)
        elif project.ids:
            self.show(self.next_to_do() or project.ids[0])
        else:
            self._canvas.clear()

    def reset(self) -> None:
        self._state.set_shown(None)
        self._wanted = None
        self.order, self.rows = [], {}
        self._prefetch_timer.stop()
        self.reordered.emit()

    def arrange(self, filter: str | None = None, search: str | None = None, worst_first: bool | None = None) -> None:
        self.filter = self.filter if filter is None else filter
        self.search = self.search if search is None else search
        self.worst_first = self.worst_first if worst_first is None else worst_first
        if project := self._state.project:
            keep, text = FILTERS[self.filter], self.search.casefold()
            listed = {id: s for id, s in project.snapshot().summaries.items() if text in id.casefold() and keep(s)}
            self.order = _worst_first(listed) if self.worst_first else list(listed)
            self.rows = {id: row for row, id in enumerate(self.order)}
            self._from_top = self.worst_first
            self._prefetch_timer.start()
        self.reordered.emit()

    def step(self, by: int) -> None:
        if self.order:
            row = self.rows.get(self._wanted or "")
            self.show(self.order[0 if row is None else (row + by) % len(self.order)])

    def next_to_do(self) -> str | None:
        """The first case after this one, round the list, that is not yet accepted."""
        if project := self._state.project:
            row = -1 if self._from_top else self.rows.get(self._wanted or "", -1)
            for offset in range(1, len(self.order) + 1):
                id = self.order[(row + offset) % len(self.order)]
                summary = project.summary(id)
                if id != self._wanted and summary.status != Status.ACCEPTED and not summary.problem:
                    return id
        return None

    def show(self, case_id: str) -> None:
        self._from_top &= case_id == self._wanted
        self._wanted = case_id
        with self._messages.reporting():
            if not self._holds(self._state.shown, case_id):
                loaded = self._load(case_id)
                if loaded.display:
                    self._present(loaded)

    def _holds(self, loaded: LoadedCase | None, case_id: str) -> bool:
        return loaded is not None and loaded.id == case_id and loaded.image_key == self._image_key(case_id)

    def _image_key(self, case_id: str) -> tuple[Any, ...]:
        project = self._state.project
        assert project is not None
        case = project.case(case_id)
        return case.path, case.problem, case.calibration, project.settings.spacing

    def _load(self, case_id: str) -> LoadedCase:
        project = self._state.project
        loaded = LoadedCase(case_id, self._image_key(case_id))
        assert project is not None
        if former := self._state.prefetched:
            if self._holds(former, case_id):
                return former
            cancel(former.load_job, former.fit_job)
        self._state.prefetched = loaded
        snapshot, case = project.snapshot(), project.case(case_id)

        def read(_: Any) -> tuple[Image, DisplayImage]:
            image = snapshot.image(case)
            return image, DisplayImage.of(image)

        def arrive(image: Image | None, display: DisplayImage, error: str = "") -> None:
            loaded.image, loaded.display, loaded.error = image, display, error
            if loaded.id == self._wanted:
                self._present(loaded)
            else:
                self._fitting.propose(loaded)

        loaded.load_job = self._jobs.run(None, read, lambda pair: arrive(*pair), failed=partial(arrive, None, _BLANK))
        return loaded

    def _present(self, loaded: LoadedCase) -> None:
        state, before = self._state, self._state.shown
        assert loaded.display is not None
        state.case_closing.emit()
        if before:
            cancel(before.load_job, before.fit_job)
        state.set_shown(loaded)
        self._canvas.show(loaded.display, loaded.id)
        # Accepting what cannot be seen must not be one key away.
        self._canvas.set_overlay_visible(True)
        self._fitting.propose(loaded)
        case = state.case
        assert case is not None
        same_size = before and before.display and before.display.pixels.shape == loaded.display.pixels.shape
        if not (same_size and self._canvas.in_view(case.points)):
            self._canvas.show_whole()
        state.case_opened.emit()
        state.refresh_now()
        self._prefetch_timer.start()

    def _prefetch(self) -> None:
        if self._state.shown and self._state.shown.id == self._wanted and (case_id := self.next_to_do()):
            with suppress(InputError, OSError):  # reported when its turn comes
                self._load(case_id)

    def _reload_if_stale(self) -> None:
        if self._state.shown and self._state.shown.id == self._wanted:
            self.show(self._state.shown.id)


def _worst_first(summaries: dict[str, Summary]) -> list[str]:
    """Not found, then by doubt, and accepted cases last."""
    ids, listed = list(summaries), summaries.values()
    doubts = np.array([summary.doubt for summary in listed], float)  # None becomes NaN, which sorts last
    found = [summary.found for summary in listed]
    accepted = [summary.status is Status.ACCEPTED for summary in listed]
    return [ids[row] for row in np.lexsort(np.array([-doubts, found, accepted])).tolist()]
