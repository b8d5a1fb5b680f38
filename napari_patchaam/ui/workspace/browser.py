"""Going through the cases: their order, the one on show, and the next one, which is loaded ahead."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Image
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.jobs.fitting import PreparedImage
from napari_patchaam.project.store.case import Summary
from napari_patchaam.ui.canvas.picture import DisplayImage

from .jobs import Job, single_shot_timer
from .not_found import not_found

if TYPE_CHECKING:
    from .workspace import Workspace


def _has_status(status: Status, summary: Summary) -> bool:
    return summary.status == status


FILTERS: dict[str, Callable[[Summary], bool]] = {
    "All": lambda summary: True,
    "To do": lambda summary: summary.status != Status.ACCEPTED,
    **{status.capitalize(): partial(_has_status, status) for status in Status},
    "Flagged": lambda summary: bool(summary.problem) or not_found(summary),
}

_BLANK = DisplayImage.of(Image(np.zeros((64, 64), np.uint8)))
_PAINT_FIRST_MS = 60  # a worker that starts at once would hold up the new case's first frame


@dataclass(eq=False)
class LoadedCase:
    """What is held in memory for a case that is on show, or next."""

    id: str
    source: tuple[Any, ...]
    """What the image depends on; when this changes it is read again."""
    loading: Job | None = None
    picture: DisplayImage | None = None
    image: Image | None = None
    error: str = ""
    view: PreparedImage | None = None
    """The image as prepared for fitting."""
    fitting: Job | None = None

    def drop(self) -> None:
        for job in (self.loading, self.fitting):
            if job:
                job.cancel()


class CaseBrowser(QObject):
    reordered = Signal()

    def __init__(self, ws: Workspace) -> None:
        super().__init__()
        self._ws = ws
        self.order: list[str] = []
        """Worked out on request, not after every change, so that rows stay put while the user works down them."""
        self.rows: dict[str, int] = {}
        self.filter, self.search, self.worst_first = "All", "", False
        self.sheet: LoadedCase | None = None
        self.ahead: LoadedCase | None = None
        self._wanted: str | None = None
        self._from_top = False
        """The list has just been sorted, so the worst case comes next, wherever the one on show has ended up."""
        self._ahead_timer = single_shot_timer(self, _PAINT_FIRST_MS, self._load_ahead)
        ws.changed.connect(self._check_source)

    def start(self, case_id: str | None) -> None:
        project = self._ws.project
        assert project is not None
        self.arrange()
        if project.ids:
            self.show(case_id if case_id and case_id in project.ids else self.next_to_do() or project.ids[0])
        else:
            self._ws.stage.clear()

    def reset(self) -> None:
        self.sheet = self.ahead = self._wanted = None
        self.order, self.rows = [], {}
        self._ahead_timer.stop()
        self.reordered.emit()

    def arrange(self, filter: str | None = None, search: str | None = None, worst_first: bool | None = None) -> None:
        self.filter = self.filter if filter is None else filter
        self.search = self.search if search is None else search
        self.worst_first = self.worst_first if worst_first is None else worst_first
        if project := self._ws.project:
            keep, text = FILTERS[self.filter], self.search.casefold()
            listed = {id: s for id, s in project.snapshot().summaries.items() if text in id.casefold() and keep(s)}
            self.order = _worst_first(listed) if self.worst_first else list(listed)
            self.rows = {id: row for row, id in enumerate(self.order)}
            self._from_top = self.worst_first
            self._ahead_timer.start()
        self.reordered.emit()

    def step(self, by: int) -> None:
        if self.order:
            row = self.rows.get(self._wanted or "")
            self.show(self.order[0 if row is None else (row + by) % len(self.order)])

    def next_to_do(self) -> str | None:
        """The first case after this one, round the list, that is not yet accepted."""
        if project := self._ws.project:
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
        with self._ws.reporting():
            if self.sheet is None or (self.sheet.id, self.sheet.source) != (case_id, self._source(case_id)):
                sheet = self._load(case_id)
                if sheet.picture:
                    self._present(sheet)

    def _source(self, case_id: str) -> tuple[Any, ...]:
        project = self._ws.project
        assert project is not None
        case = project.case(case_id)
        return case.path, case.problem, case.calibration, project.settings.spacing

    def _load(self, case_id: str) -> LoadedCase:
        project, source = self._ws.project, self._source(case_id)
        assert project is not None
        if self.ahead:
            if (self.ahead.id, self.ahead.source) == (case_id, source):
                return self.ahead
            self.ahead.drop()
        sheet = self.ahead = LoadedCase(case_id, source)
        snapshot, case = project.snapshot(), project.case(case_id)

        def read(_: Any) -> tuple[Image, DisplayImage]:
            image = snapshot.image(case)
            return image, DisplayImage.of(image)

        def arrive(image: Image | None, picture: DisplayImage, error: str = "") -> None:
            sheet.image, sheet.picture, sheet.error = image, picture, error
            if sheet.id == self._wanted:
                self._present(sheet)
            else:
                self._ws.fitter.propose(sheet)

        sheet.loading = self._ws.jobs.run(
            None, read, lambda result: arrive(*result), failed=lambda error: arrive(None, _BLANK, error)
        )
        return sheet

    def _present(self, sheet: LoadedCase) -> None:
        ws, before = self._ws, self.sheet
        assert sheet.picture is not None
        if before:
            with ws.reporting():
                ws.tool.leave()
            before.drop()
        ws.use_tool(None)
        ws.preview(None)
        self.sheet, self.ahead = sheet, None
        ws.selected = None
        ws.stage.show(sheet.picture, sheet.id)
        # Accepting what cannot be seen must not be one key away.
        ws.stage.set_overlay_visible(True)
        ws.fitter.propose(sheet)
        case = ws.case
        assert case is not None
        alike = before and before.picture and before.picture.pixels.shape == sheet.picture.pixels.shape
        if not (alike and ws.stage.in_view(case.points)):
            ws.stage.show_whole()
        ws.case_opened.emit()
        ws.refresh_now()
        self._ahead_timer.start()

    def _load_ahead(self) -> None:
        if self.sheet and self.sheet.id == self._wanted and (case_id := self.next_to_do()):
            with suppress(InputError, OSError):  # reported when its turn comes
                self._load(case_id)

    def _check_source(self) -> None:
        if self.sheet and self.sheet.id == self._wanted:
            self.show(self.sheet.id)


def _worst_first(summaries: dict[str, Summary]) -> list[str]:
    """Not found, then by doubt, and accepted cases last."""
    ids, listed, accepted = list(summaries), summaries.values(), Status.ACCEPTED
    doubts = np.array([summary.doubt for summary in listed], float)  # None becomes NaN, which sorts last
    keys = np.array([-doubts, [each.found for each in listed], [each.status is accepted for each in listed]])
    return [ids[row] for row in np.lexsort(keys).tolist()]
