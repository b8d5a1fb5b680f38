"""What the grid has in hand: the order, the page on show with its pictures and ticks, and the next page."""

import math
from collections.abc import Iterator

from qtpy.QtCore import QObject, Signal

from napari_patchaam.core.errors import Progress
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.project import Project
from napari_patchaam.ui.state.jobs import Job, cancel, is_active
from napari_patchaam.ui.state.listing import objection, shown_summary
from napari_patchaam.ui.workspace import Workspace

from .crops import Crop, Framing, make_crop
from .ranking import Ranking, rank


class Pages(QObject):
    """Only two pages' images are read, however many cases there are."""

    changed = Signal()

    def __init__(self, workspace: Workspace, project: Project, size: int) -> None:
        super().__init__()
        self._workspace, self._project = workspace, project
        self.size = size
        self.number = self.unmarked = 0
        self.ranking = Ranking()
        self.unticked: set[str] = set()
        self._crops: dict[str, Crop] = {}
        self._framing: Framing | None = None
        self._ranking_job: Job | None = None
        self._drawing_job: Job | None = None
        self._being_drawn: list[str] = []

    @property
    def count(self) -> int:
        return math.ceil(len(self.ranking.ids) / self.size)

    @property
    def is_ranking(self) -> bool:
        return is_active(self._ranking_job)

    def ids(self, ahead: int = 0) -> list[str]:
        start = (self.number + ahead) * self.size
        return [id for id in self.ranking.ids[start : start + self.size] if self._project.is_listed(id)]

    def crop(self, id: str) -> Crop | None:
        """None until the case is drawn as it now is."""
        crop = self._crops.get(id)
        return None if crop and crop.case and self._project.is_stale(crop.case) else crop

    def warning(self, id: str) -> str:
        """Why it must be opened before it can be accepted."""
        if (crop := self.crop(id)) is None or crop.case is None:
            return crop.error if crop else ""
        if crop.case.problem:
            return f"{crop.case.problem.capitalize()}."
        return objection(self._project, crop.case)

    def can_accept(self, id: str) -> bool:
        """Nothing is accepted unseen."""
        crop = self.crop(id)
        return bool(crop and crop.case and crop.case.status is not Status.ACCEPTED and not self.warning(id))

    def ticked(self) -> list[str]:
        return [id for id in self.ids() if id not in self.unticked and self.can_accept(id)]

    def sort(self, landmark: int | None) -> None:
        """Start afresh with the markings of the case list that have landmarks."""
        self.stop()
        project = self._project
        listed = [id for id in self._workspace.browser.order if project.is_listed(id)]
        summaries = {id: shown_summary(project, id) for id in listed}
        marked = [id for id, summary in summaries.items() if summary.status is not Status.NEW]
        ids = [id for id in marked if not summaries[id].absent]
        self.ranking, self.number, self.unmarked = Ranking(), 0, len(listed) - len(marked)
        snapshot = project.snapshot()

        def done(ranking: Ranking) -> None:
            self.ranking = ranking

        self._ranking_job = self._workspace.jobs.run(
            "Sorting", lambda progress: rank(snapshot, ids, landmark, progress), done, ended=self.changed.emit
        )

    def draw(self, framing: Framing) -> None:
        """Whatever this page and the next lack."""
        wanted = self.ids() + self.ids(ahead=1)
        if framing != self._framing:
            cancel(self._drawing_job)
            self._crops, self._framing = {}, framing
        self._crops = {id: self._crops[id] for id in wanted if id in self._crops}
        lacking = [id for id in wanted if self.crop(id) is None]
        if not lacking or (is_active(self._drawing_job) and lacking == self._being_drawn):
            return
        cancel(self._drawing_job)
        snapshot, self._being_drawn = self._project.snapshot(), list(lacking)

        def work(_: Progress) -> Iterator[Crop]:
            return (make_crop(snapshot, id, framing) for id in lacking)

        self._drawing_job = self._workspace.jobs.stream(None, work, self._take)

    def stop(self) -> None:
        cancel(self._ranking_job, self._drawing_job)

    def _take(self, crop: Crop) -> None:
        self._crops[crop.id] = crop
        self._being_drawn.remove(crop.id)
        self.changed.emit()
