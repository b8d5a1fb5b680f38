"""Several observers in one project: who is at work, blind repeat rounds, references, and merging copies."""

import getpass
import random
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import Round, Seat, Study

from .store.case import Case
from .store.facts import following, merged
from .store.history import History
from .store.merging import copy_hand_work, patients, renamed_since
from .store.opening import OpenFolder
from .store.references import objects_of
from .store.settings import checked_settings

IMPORTED_BY = "import by "


class SharedProject(OpenFolder):
    @property
    def annotator(self) -> str:
        """The name of whoever is at work."""
        return self.seat.observer or self.settings.annotator or _login_name()

    @property
    def observers(self) -> dict[str, str]:
        """The name of each observer who has marked anything, by `Seat.observer`."""
        found = {summary.observer for summary in self._summaries.values() if summary.has_hand_work}
        return {observer: self._live().observer_name(observer) for observer in sorted(found)}

    @property
    def rounds(self) -> list[int]:
        marked = {summary.round for summary in self._summaries.values() if summary.has_hand_work}
        return sorted({1, *self._content.rounds, *marked})

    @property
    def repeat_rounds(self) -> dict[int, Round]:
        """Those that were drawn here. Others came in with landmark files."""
        return dict(self._content.rounds)

    @property
    def first_observers_signatures(self) -> set[str]:
        """The names under which the first observer has accepted their own work."""
        names = {each.accepted_by for each in self._summaries.values() if each.work and not each.observer}
        return {name.removeprefix(IMPORTED_BY) for name in names if name and not name.startswith("file ")}

    @property
    def has_own_work(self) -> bool:
        """Whether the observer at work has marked anything here, as against in landmark files."""
        return any(each.work and each.observer == self.seat.observer for each in self._summaries.values())

    def has_others_work(self, account: str) -> bool:
        """Whether a person who opens the project from this user account should be asked who they are."""
        observers = self.observers
        if any(observers) or not observers:
            return bool(observers)
        if self._content.accounts:
            return account not in self._content.accounts
        return bool(self.first_observers_signatures - {_login_name()})

    def remember_account(self, account: str) -> None:
        """As the first observer's, if they are at work. Until something is marked, that is whoever came last."""
        accounts = tuple(dict.fromkeys([*self._content.accounts, account])) if self.observers else (account,)
        if accounts != self._content.accounts and not (self.seat.observer or self.write_refusal):
            self._commit({}, {"accounts": accounts}, None)

    @property
    def repeatable_cases(self) -> list[str]:
        return sorted({summary.case for summary in self._summaries.values() if summary.trains})

    def round_progress(self, seat: Seat) -> tuple[int, int]:
        """Of one of the `repeat_rounds`: in how many cases this observer has accepted everything, and of how many."""
        cases = [case for case in self._content.rounds[seat.round].cases if case in self._roster.cases]
        fewest, done = 2 if self.template.objects_per_image == "pair" else 1, 0
        for case in cases:
            statuses = [self.summary(id).status for id in self._roster.objects(case, seat)]
            done += statuses.count(Status.ACCEPTED) >= max(fewest, len(statuses))
        return done, len(cases)

    def has_begun(self, seat: Seat) -> bool:
        return any(each.has_hand_work and each.seat == seat for each in self._summaries.values())

    def observer_called(self, name: str) -> str:
        """The `Seat.observer` that a typed name stands for, whatever its case. An unknown name is a new observer."""
        name = " ".join(name.split())
        unnamed = () if self.settings.annotator else self.first_observers_signatures
        known = {each.casefold(): "" for each in (*unnamed, self.observer_name(""))}
        known |= {each.casefold(): observer for observer, each in self.observers.items()}
        return known.get(name.casefold(), name)

    def name_first_observer(self, name: str) -> None:
        """Only they can, and not after another observer: the two could no longer be told apart."""
        name = " ".join(name.split())
        if self.seat.observer:
            raise InputError(f"only {self.observer_name('')} can change that name")
        if name.casefold() in (observer.casefold() for observer in self.observers if observer):
            raise InputError(f"another observer is called {name}")
        self._set("Change settings", settings=checked_settings(self.settings, annotator=name or None))

    def work_as(self, observer: str = "", round: int = 1) -> None:
        """From now on `ids` are this observer's markings of this round. The first observer's name is also ""."""
        if round not in self.rounds:
            raise InputError(f"there is no round {round}; the project has {', '.join(map(str, self.rounds))}")
        if (seat := Seat(self.observer_called(observer), round)) != self.seat:
            self._history = History()  # No one may undo another's work.
            self._relist(seat)
            self.events.listing.emit()
            self.events.settings.emit()

    def start_round(self, size: int, proposals: bool = False, seed: int | None = None) -> int:
        """Draw a sample of the cases that have accepted markings, in shuffled order. Returns the round's number."""
        self._check_writable()
        cases = self.repeatable_cases
        if not 1 <= size <= len(cases):
            raise InputError(f"a round can repeat from 1 to the {len(cases)} cases that are accepted, not {size}")
        number, sample = self.rounds[-1] + 1, tuple(random.Random(seed).sample(cases, size))
        self._commit({}, {"rounds": self._content.rounds | {number: Round(cases=sample, proposals=proposals)}}, None)
        return number

    def choose_reference(self, ids: Iterable[str]) -> None:
        """Make these accepted markings the references of their objects: where an object has several, their mean."""
        chosen = set(ids)
        if unaccepted := [id for id in chosen if self.summary(id).status is not Status.ACCEPTED]:
            raise InputError("only an accepted marking can be the reference", self.title(unaccepted[0]))
        cases = {self.summary(id).case for id in chosen}
        summaries = {id: self.summary(id) for case in cases for id in self._roster.by_case[case]}
        with self.step("Choose the reference"):
            for id in (id for ids in objects_of(summaries) if not chosen.isdisjoint(ids) for id in ids):
                if summaries[id].reference != (id in chosen):
                    self._change("Choose the reference", self.case(id).changed(reference=id in chosen))

    def merge(self, copy: str | Path, progress: Progress | None = None) -> int:
        """Take in the hand work of a copy of this project, which is only read. Returns how many markings came."""
        self._check_writable()
        other = OpenFolder.open(copy, read_only=True, progress=progress)
        if self.read_only or other.home == self.home or not other.home.is_dir():
            raise InputError("there is no other project here that can be merged", other.folder)
        self.flush()
        theirs = other.snapshot()
        known_patients = patients(theirs) | patients(self._live())
        count = copy_hand_work(theirs, self._live())
        self._commit({}, {"rounds": theirs.content.rounds | self._content.rounds}, None)
        disputed = self._merge_study(following(theirs.content.study, renamed_since(theirs, self._live())))
        self.rescan(progress)
        self._restore_patients(known_patients)
        if disputed:
            cause = (
                f"it has other covariates for {listed(disputed)}; this project's stay, and the notes have the copy's"
            )
            self.faults.append(InputError(cause, other.folder))
        return count

    def _merge_study(self, theirs: Study) -> list[str]:
        disputed = merged(self._content.study, theirs)[1]
        self._change_study_for_good(lambda ours: merged(ours, theirs)[0])
        return disputed

    def _restore_patients(self, known: Mapping[str, str]) -> None:
        """The marking that has won a merge may be from the copy in which no one named the patient."""
        unnamed = (id for id, each in self._summaries.items() if each.group != known.get(each.case, each.group))
        for id in list(unnamed):
            self._save([self.case(id).changed(group=known[self.summary(id).case])], None)

    def _check_writable(self) -> None:
        """Work that could not be saved is not taken on."""
        if self.write_refusal:
            raise InputError(f"you can only look at this project: {self.write_refusal}", self.folder)

    def _edit(self, label: str, case: Case) -> None:
        if case.seat != self.seat:
            owner = self._live().observer_name(case.observer)
            raise InputError(f"only {owner} can change this marking, in round {case.round}", self.title(case.id))
        self._change(label, case)

    def _change(self, label: str, case: Case) -> None:
        if case is not self.case(case.id):
            self._check_writable()
            with self.step(label):
                self._save([case], self._step)

    def _set(self, label: str, **parts: Any) -> None:
        if any(getattr(self._content, name) != value for name, value in parts.items()):
            self._check_writable()
            with self.step(label):
                if "naming" in parts:
                    self._change_naming(parts["naming"], self._step)
                else:
                    self._commit({}, parts, self._step)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # an account without a name, as in many containers
        return "unknown"
