"""A project's commands on what is known of its cases: covariates, patients, notes, exclusions and study groups."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.text import folded
from napari_patchaam.formats.importing.covariates import CovariateTable, read_covariates, role_of
from napari_patchaam.formats.storage.project_file import Comparison, Study, first_cause

from .observers import SharedProject
from .store.facts import EXCLUSION, NOTE, Field, Values, covariate, with_covariates, with_values, without_covariate
from .store.snapshot import Snapshot

Ids = str | Iterable[str]
"""Of cases, or of any of their markings."""
CASES_AT_ONCE = 8
"""Their files wait for the disk together."""


class StudiedProject(SharedProject):
    @property
    def comparison(self) -> Comparison:
        return self._content.comparison

    @property
    def study(self) -> Study:
        return self._content.study

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return self._live().covariate_names

    def covariates(self, id: str) -> dict[str, str]:
        return self._live().covariates(id)

    def note(self, id: str) -> str:
        return self._live().note(id)

    def exclusion(self, id: str) -> str | None:
        return self._live().exclusion(id)

    def set_covariates(self, ids: Ids, values: Mapping[str, object]) -> None:
        """Values are kept as text, and None or "" removes one. Other covariates stay as they are."""
        fields = {covariate(self._covariate_called(name)): _text(value) for name, value in values.items()}
        self._set_facts("Set covariates", ids, fields)

    def add_covariate(self, name: str) -> None:
        """With no values yet."""
        self._set("Add a covariate", study=with_covariates(self._content.study, [self._covariate_called(name)]))

    def remove_covariate(self, name: str) -> None:
        name = self._known_covariate(name)
        with self.step("Remove the covariate"):
            if self.comparison.by == name:
                self.configure_comparison(by=None)
            self._set("Remove the covariate", study=without_covariate(self._content.study, name))

    def load_covariates(self, path: str | Path) -> CovariateTable:
        """Take in a table with a row for each image. Its `problems` name the rows that were passed over."""
        table = read_table_for(self._live(), path)
        for _ in self.taking_covariates(table):
            pass
        return table

    def taking_covariates(self, table: CovariateTable) -> Generator[None]:
        """One step of undo, which yields after each of the table's patients, since those are saved case by case."""
        columns = {covariate(self._covariate_called(name)): values for name, values in table.covariates.items()}
        changes: dict[str, dict[Field, str]] = defaultdict(dict)
        for field, values in (columns | {NOTE: table.notes, EXCLUSION: table.exclusions}).items():
            for case, value in values.items():
                changes[case][field] = value
        study = with_covariates(self._content.study, [name for _, name in columns])
        with self.step("Load covariates"):
            self._set("Load covariates", study=with_values(study, changes))
            patients = list(table.patients.items())
            for start in range(0, len(patients), CASES_AT_ONCE):
                self._set_patients(some := dict(patients[start : start + CASES_AT_ONCE]))
                yield from (None for _ in some)

    def set_patient(self, ids: Ids, patient: str | None) -> None:
        """One patient's cases stay together in cross-validation, and count once in a comparison of groups."""
        self._set_patients(dict.fromkeys(self._cases_of(ids), _text(patient) or None))

    def set_note(self, ids: Ids, note: str) -> None:
        self._set_facts("Note", ids, {NOTE: _text(note)})

    def exclude(self, ids: Ids, reason: str) -> None:
        """Keep cases out of statistics. Their landmarks stay, and still train the model."""
        if not _text(reason):
            raise InputError("give a reason for the exclusion")
        self._set_facts("Exclude", ids, {EXCLUSION: _text(reason)})

    def include(self, ids: Ids) -> None:
        self._set_facts("Include", ids, {EXCLUSION: ""})

    def configure_comparison(self, **changes: Any) -> None:
        """Change any of the fields of `comparison`."""
        try:
            comparison = Comparison(**self.comparison.model_dump() | changes)
        except ValidationError as error:
            raise InputError(first_cause(error)) from error
        if comparison.by is not None:
            comparison = comparison.model_copy(update={"by": self._known_covariate(comparison.by)})
        self._set("Change the comparison", comparison=comparison)

    def _covariate_called(self, name: str) -> str:
        """The spelling that the project has for it already, if any."""
        if not (name := " ".join(name.split())):
            raise InputError("a covariate needs a name")
        if role := role_of(name):
            raise InputError(f"a covariate cannot be called {name!r}, as that stands for a case's {role}")
        return next((known for known in self.covariate_names if folded(known) == folded(name)), name)

    def _known_covariate(self, name: str) -> str:
        if (name := self._covariate_called(name)) not in self.covariate_names:
            raise InputError(
                f"there is no covariate {name!r}; the project has: {', '.join(self.covariate_names) or 'none'}"
            )
        return name

    def _cases_of(self, ids: Ids) -> list[str]:
        cases = list(dict.fromkeys(map(self._live().case_of, [ids] if isinstance(ids, str) else ids)))
        if unknown := [case for case in cases if case not in self._roster.cases]:
            raise InputError(f"there is no case {unknown[0]!r}", self.folder)
        return cases

    def _set_patients(self, patients: Mapping[str, str | None]) -> None:
        wanted = {id: patient for case, patient in patients.items() for id in self._roster.by_case[case]}
        if ids := [id for id in wanted if self.summary(id).group != wanted[id]]:
            self._check_writable()
            with self.step("Set the patient"):
                self._save((self.case(id).changed(group=wanted[id]) for id in ids), self._step)

    def _set_facts(self, label: str, ids: Ids, values: Values) -> None:
        study = with_covariates(self._content.study, [name for field in values for name in field[1:]])
        self._set(label, study=with_values(study, dict.fromkeys(self._cases_of(ids), values)))


def read_table_for(snapshot: Snapshot, path: str | Path) -> CovariateTable:
    cases = {each.case: (snapshot.folder / each.image, each.frame) for each in snapshot.summaries.values()}
    return read_covariates(path, cases, snapshot.folder)


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()
