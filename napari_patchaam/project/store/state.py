"""The state of an open project. Every change passes through here, to be saved, made undoable and announced."""

import uuid
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from psygnal import Signal, SignalGroup

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.atomic import write_each
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage import project_file
from napari_patchaam.formats.storage.project_file import CaseFile, ProjectFile, Seat, Settings
from napari_patchaam.formats.template import Template

from . import edits
from .case import Case, Summary, Trouble
from .history import History, UndoStep
from .home import Home, case_file_name, fingerprint
from .index import Index, stamp
from .roster import Roster
from .snapshot import Snapshot

RECENT_CASES = 64  # All objects of an image are drawn in each frame.
MOST_EARLIER = 50


_EVENT_OF_PART = {"naming": "template", "rounds": "settings", "accounts": "settings", "comparison": "study"}


class Events(SignalGroup):
    cases = Signal(tuple)
    listing = Signal()
    template = Signal()
    settings = Signal()
    model = Signal()
    study = Signal()
    history = Signal()
    save_failed = Signal(str)


class ProjectState:
    def __init__(self, folder: Path, home: Home, content: ProjectFile, read_only: bool) -> None:
        self.folder, self.read_only = folder, read_only
        self.events = Events()
        self._home, self._content, self._index = home, content, Index.load(home)
        self._roster = Roster({}, {}, content, Seat())
        self._opened_with: dict[str, str] = {}
        """The edition that each changed marking had before, which copies of the project may still hold."""
        self._unsaved: dict[str, bytes] = {}
        self._content_unsaved = self._index_unsaved = self._closed = False
        self._history = History()
        self._step: UndoStep | None = None
        self._recent: dict[str, Case] = {}
        self._revision = self._all_changed_at = 0
        self._changed_at: dict[str, int] = {}

    @property
    def home(self) -> Path:
        return self._home.path

    @property
    def template(self) -> Template:
        return self._content.naming.template

    @property
    def settings(self) -> Settings:
        return self._content.settings

    @property
    def unsaved(self) -> bool:
        """Whether a change is in memory only, because saving it failed."""
        return not self.read_only and bool(self._content_unsaved or self._unsaved)

    @property
    def ids(self) -> tuple[str, ...]:
        """The markings of the observer and round at work: for most projects, one for each case."""
        return self._roster.listed

    @property
    def case_ids(self) -> tuple[str, ...]:
        """The folder's images and frames, whichever round is at work."""
        return tuple(self._roster.cases)

    @property
    def seat(self) -> Seat:
        return self._roster.seat

    @property
    def blind(self) -> bool:
        """Whether a repeat round is at work, in which nothing of other markings may be shown."""
        return self.seat.round > 1

    @property
    def proposals_allowed(self) -> bool:
        round = self._content.rounds.get(self.seat.round)
        return self.settings.proposals if self.seat.round == 1 else bool(round and round.proposals)

    @property
    def _summaries(self) -> dict[str, Summary]:
        return self._roster.summaries

    def title(self, id: str) -> str:
        return self._live().title(id)

    def expected_error(self, marking: Summary) -> str:
        return self._live().expected_error(marking)

    def object_name(self, id: str) -> str:
        return self._live().object_name(id)

    def observer_name(self, observer: str) -> str:
        return self._live().observer_name(observer)

    def is_listed(self, id: str) -> bool:
        """Whether it is among `ids`. Any id may be asked about, also one that is gone."""
        return id in self._summaries and id in self._roster.objects(self._summaries[id].case)

    def summary(self, id: str) -> Summary:
        return self._summaries[id]

    def counts(self) -> Counter[Status]:
        """Of `ids`."""
        return self._roster.counts

    def accepted_ids(self) -> list[str]:
        """Of all observers and rounds."""
        return [id for id, summary in self._summaries.items() if summary.status is Status.ACCEPTED]

    def case(self, id: str) -> Case:
        if (case := self._recent.pop(id, None)) is None:
            try:
                case = self._live().case(id).changed(revision=self._last_change(id))
            except InputError:
                self._index.cases.pop(str(self._summaries[id].file), None)  # so that the next opening sets it aside
                self._index_unsaved = True
                raise
        return self._remember(case)

    def snapshot(self) -> Snapshot:
        summaries, unsaved = dict(self._summaries), dict(self._unsaved)
        return Snapshot(self.folder, self._home, self._content, summaries, unsaved, self._revision)

    def is_stale(self, case: Case) -> bool:
        """Whether the case, the template or the settings have changed since `case` was read."""
        return self._closed or case.revision < self._last_change(case.id)

    @contextmanager
    def step(self, label: str) -> Iterator[None]:
        """Make everything in the block one step of undo."""
        if self._step is not None:
            yield
            return
        step = self._step = UndoStep(label)
        try:
            yield
        finally:
            self._step = None
            if not step.empty:
                self._history.add(step)
                self.events.history.emit()

    @property
    def undo_label(self) -> str | None:
        return self._history.done[-1].label if self._history.done else None

    @property
    def redo_label(self) -> str | None:
        return self._history.undone[-1].label if self._history.undone else None

    @property
    def undo_size(self) -> int:
        """The number of cases that undo would change."""
        return len(self._history.done[-1].cases) if self._history.done else 0

    @property
    def redo_size(self) -> int:
        return len(self._history.undone[-1].cases) if self._history.undone else 0

    def undo(self, limit: int | None = None) -> tuple[str, ...]:
        """Take back the last step, or `limit` of its cases for now, and return the cases that changed."""
        # Cases may need the template that came with them, so that goes last and comes back first.
        with_parts = limit is None or self.undo_size <= limit
        return self._swap(self._history.done, self._history.undone, limit, with_parts)

    def redo(self, limit: int | None = None) -> tuple[str, ...]:
        return self._swap(self._history.undone, self._history.done, limit, with_parts=True)

    def flush(self) -> None:
        """Write whatever is in memory only. OSError if that fails; it is then still in memory."""
        if self.read_only:
            return
        if self._content_unsaved:  # first, as the cases may use its keys
            self._home.write(self._content)
            self._content_unsaved = False
        ids = list(self._unsaved)
        paths = [self._home.cases / str(self._summaries[id].file) for id in ids]
        for id, path, _ in zip(ids, paths, write_each(paths, list(self._unsaved.values())), strict=True):
            self._index.cases[path.name] = stamp(path), self._summaries[id].changed(problem=None, rivals=())
            self._index_unsaved = True
            del self._unsaved[id]

    def _last_change(self, id: str) -> int:
        return max(self._all_changed_at, self._changed_at.get(id, 0))

    def _live(self) -> Snapshot:
        """A snapshot without the copying, for use on the spot."""
        return Snapshot(self.folder, self._home, self._content, self._summaries, self._unsaved, self._revision)

    def _remember(self, case: Case) -> Case:
        if case.status is Status.PREDICTED and not self.proposals_allowed:
            case = edits.clear(case)
        self._recent[case.id] = case
        if len(self._recent) > RECENT_CASES:
            del self._recent[next(iter(self._recent))]
        return case

    def _swap(
        self, source: deque[UndoStep], target: deque[UndoStep], limit: int | None, with_parts: bool
    ) -> tuple[str, ...]:
        if not source:
            return ()
        step = source[-1]
        begun = bool(target) and target[-1].action is step.action
        opposite = target[-1] if begun else UndoStep(step.label, action=step.action)
        records = {id: self._live().record(id, stored) for id, stored in step.first(limit).items()}
        self._commit(records, step.parts if with_parts else {}, opposite)
        for id in records:
            del step.cases[id]
        if with_parts:
            step.parts = {}
        if step.empty:
            source.pop()
        if not begun:
            target.append(opposite)
        self.events.history.emit()
        return tuple(records)

    def _save(self, cases: Iterable[Case], step: UndoStep | None) -> None:
        saved = [_fingerprinted(case) for case in cases]
        self._commit({case.id: case.to_record() for case in saved}, {}, step, saved)

    def _commit(
        self, records: dict[str, CaseFile], parts: dict[str, Any], step: UndoStep | None, cases: Sequence[Case] = ()
    ) -> None:
        """Replace cases and parts of the project file; `step` is given what was there before.

        The `cases` that the records were made from spare the listeners reading them back.
        """
        if self._closed:
            raise InputError("the project is closed", self.folder)
        if step is not None:
            for id in records:
                if id not in step.cases:
                    step.keep(id, self._live().stored(id))
            step.parts = {name: getattr(self._content, name) for name in parts} | step.parts
        self._revision += 1
        objects_per_image = self.template.objects_per_image
        if parts:
            self._content, self._content_unsaved = self._content.model_copy(update=parts), True
        if parts.keys() - {"model", "study", "comparison", "accounts"}:
            self._forget_cases()
        listed = [self._put(id, record) for id, record in records.items()]
        if relisted := self.template.objects_per_image != objects_per_image:
            self._relist(self.seat)
        for case in cases[-1:]:
            self._remember(case.changed(revision=self._revision, problem=self._summaries[case.id].problem))
        try:
            self.flush()
        except OSError as error:
            self.events.save_failed.emit(f"{error.filename}: not saved: {error.strerror}. The change is kept open.")
        if relisted or any(listed):
            self.events.listing.emit()
        for name in parts:
            self.events[_EVENT_OF_PART.get(name, name)].emit()
        if records:
            self.events.cases.emit(tuple(records))

    def _forget_cases(self) -> None:
        self._revision += 1
        self._all_changed_at = self._revision
        self._recent.clear()

    def _relist(self, seat: Seat) -> None:
        stored = {id: summary for id, summary in self._summaries.items() if summary.file}
        self._roster = Roster(self._roster.cases, stored, self._content, seat)
        self._forget_cases()

    def _descent(self, id: str, summary: Summary) -> dict[str, Any]:
        before = self._summaries[id]
        if summary.work == before.work:
            return {"edition": before.edition, "earlier": before.earlier}
        earlier = dict.fromkeys(filter(None, (*before.earlier, self._opened_with.setdefault(id, before.edition))))
        return {"edition": uuid.uuid4().hex[:12], "earlier": tuple(earlier)[-MOST_EARLIER:]}

    def _put(self, id: str, record: CaseFile) -> bool:
        """Returns whether other markings are listed now."""
        before = self._summaries[id]
        problem = before.problem
        if record.fingerprint != before.fingerprint and problem in (None, Trouble.REPLACED):
            try:
                problem = (
                    None if record.fingerprint in (None, fingerprint(self.folder / record.image)) else Trouble.REPLACED
                )
            except OSError:
                problem = Trouble.GONE
        summary = Summary.of(record, before.file or case_file_name(record.image))
        descent = self._descent(id, summary)
        record, summary = record.changed(**descent), summary.changed(**descent)
        self._unsaved[id] = project_file.encode(record)
        self._changed_at[id] = self._revision
        self._recent.pop(id, None)
        return self._roster.put(id, summary.changed(case=before.case, problem=problem, rivals=before.rivals))


def _fingerprinted(case: Case) -> Case:
    if case.fingerprint is None and case.status is not Status.NEW:
        with suppress(OSError):  # the points are worth keeping even if the image has just gone
            return case.changed(fingerprint=fingerprint(case.path))
    return case
