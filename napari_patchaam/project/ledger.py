"""The state of an open project. Every change passes through here, to be saved, made undoable and announced."""

from collections import ChainMap, Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from psygnal import Signal, SignalGroup

from ..core.errors import InputError
from ..formats import project_file
from ..formats.project_file import CaseFile, ProjectFile, Settings
from ..formats.template import Template
from . import edits
from .case import GONE, REPLACED, Case, Status, Summary
from .catalogue import Index, stamp
from .history import History, Step
from .home import Home, case_file_name, fingerprint
from .snapshot import Snapshot


class Events(SignalGroup):
    cases = Signal(tuple)
    listing = Signal()
    template = Signal()
    settings = Signal()
    model = Signal()
    history = Signal()
    save_failed = Signal(str)


class Ledger:
    def __init__(self, folder: Path, home: Home, content: ProjectFile, read_only: bool) -> None:
        self.folder, self.read_only = folder, read_only
        self.events = Events()
        self._home, self._content, self._index = home, content, Index.load(home)
        self._summaries: dict[str, Summary] = {}
        self._unsaved: dict[str, CaseFile] = {}
        self._last_saved: dict[str, CaseFile] = {}
        self._content_unsaved = self._closed = False
        self._history = History()
        self._step: Step | None = None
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

    def summary(self, id: str) -> Summary:
        return self._summaries[id]

    def counts(self) -> Counter[Status]:
        return Counter(summary.status for summary in self._summaries.values())

    def accepted_ids(self) -> list[str]:
        return [id for id, summary in self._summaries.items() if summary.status is Status.ACCEPTED]

    def case(self, id: str) -> Case:
        if (case := self._recent.pop(id, None)) is None:
            try:
                case = self._live().case(id).changed(revision=self._last_change(id))
            except InputError:
                self._index.cases.pop(str(self._summaries[id].file), None)  # so that the next opening sets it aside
                raise
            if case.status is Status.PREDICTED and not self.settings.proposals:
                case = edits.clear(case)
        self._recent[id] = case
        if len(self._recent) > 16:
            del self._recent[next(iter(self._recent))]
        return case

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
        step = self._step = Step(label)
        try:
            yield
        finally:
            self._step = None
            if step.cases or step.parts:
                self._history.add(step)
                self.events.history.emit()

    @property
    def undo_label(self) -> str | None:
        return self._history.done[-1].label if self._history.done else None

    @property
    def redo_label(self) -> str | None:
        return self._history.undone[-1].label if self._history.undone else None

    def undo(self) -> tuple[str, ...]:
        """Take back the last step, and return the cases that it had changed."""
        return self._swap(self._history.done, self._history.undone)

    def redo(self) -> tuple[str, ...]:
        return self._swap(self._history.undone, self._history.done)

    def flush(self) -> None:
        """Write whatever is in memory only. OSError if that fails; it is then still in memory."""
        if self.read_only:
            return
        if self._content_unsaved:  # first, as the cases may use its keys
            self._home.write(self._content)
            self._content_unsaved = False
        for id, record in list(self._unsaved.items()):
            summary = self._summaries[id]
            path = self._home.cases / str(summary.file)
            project_file.write(path, record)
            self._index.cases[path.name] = stamp(path), summary._replace(problem=None)
            self._last_saved = {id: self._unsaved.pop(id)}  # the next command will most likely want it

    def _last_change(self, id: str) -> int:
        return max(self._all_changed_at, self._changed_at.get(id, 0))

    def _live(self) -> Snapshot:
        """A snapshot without the copying, for use on the spot."""
        records = ChainMap(self._unsaved, self._last_saved)
        return Snapshot(self.folder, self._home, self._content, self._summaries, records, self._revision)

    def _swap(self, source: deque[Step], target: deque[Step]) -> tuple[str, ...]:
        if not source:
            return ()
        step = source[-1]
        opposite = Step(step.label)
        self._commit(step.records(), step.parts, opposite)
        source.pop()
        target.append(opposite)
        self.events.history.emit()
        return tuple(step.cases)

    def _record_of(self, case: Case) -> CaseFile:
        if case.fingerprint is None and case.status is not Status.NEW:
            with suppress(OSError):  # the points are worth keeping even if the image has just gone
                case = case.changed(fingerprint=fingerprint(case.path))
        return case.to_record()

    def _commit(self, records: dict[str, CaseFile], parts: dict[str, Any], step: Step | None) -> None:
        """Replace cases and parts of the project file; `step` is given what was there before."""
        if self._closed:
            raise InputError(f"{self.folder}: the project is closed")
        if step is not None:
            for id in records:
                if id not in step.cases:
                    step.keep(id, self._live().record(id))
            step.parts = {name: getattr(self._content, name) for name in parts} | step.parts
        self._revision += 1
        if parts:
            self._content, self._content_unsaved = self._content.model_copy(update=parts), True
        if parts.keys() - {"model"}:
            self._forget_cases()
        for id, record in records.items():
            self._put(id, record)
        try:
            self.flush()
        except OSError as error:
            self.events.save_failed.emit(f"{error.filename}: not saved: {error.strerror}. The change is kept open.")
        for name in parts:
            self.events["template" if name == "naming" else name].emit()
        if records:
            self.events.cases.emit(tuple(records))

    def _forget_cases(self) -> None:
        self._revision += 1
        self._all_changed_at = self._revision
        self._recent.clear()
        self._last_saved = {}

    def _put(self, id: str, record: CaseFile) -> None:
        before = self._summaries[id]
        problem = before.problem
        if record.fingerprint != before.fingerprint and problem in (None, REPLACED):
            try:
                problem = None if record.fingerprint in (None, fingerprint(self.folder / record.image)) else REPLACED
            except OSError:
                problem = GONE
        self._summaries[id] = Summary.of(record, before.file or case_file_name(record.image))._replace(problem=problem)
        self._unsaved[id] = record
        self._changed_at[id] = self._revision
        self._recent.pop(id, None)
