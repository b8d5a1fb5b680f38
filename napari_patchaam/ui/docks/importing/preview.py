"""What the import dialog shows: landmark files as they would be read. Made in a worker."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.importing.annotations import (
    Annotation,
    Annotations,
    guess_template,
    load_annotations,
    objects_per_image,
)
from napari_patchaam.formats.landmarks.conventions import Conventions, Unsettled
from napari_patchaam.formats.landmarks.csv.sheets import TableSample
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.landmarks.records import LandmarkFile
from napari_patchaam.formats.landmarks.registry import read_file, sample_table
from napari_patchaam.formats.template import Template
from napari_patchaam.project.store.snapshot import Snapshot

from .conventions_form import with_form_advice

_FILES_SAMPLED = 20


class Marking(NamedTuple):
    """As a file has it. It gets an id only when it is imported."""

    case: str
    identity: Identity

    @property
    def title(self) -> str:
        identity = self.identity
        round = f"round {identity.round}" if identity.round else None
        return ", ".join(filter(None, [self.case, identity.side or identity.object, identity.observer, round]))


@dataclass(frozen=True, eq=False)
class ImportPreview:
    template: Template
    example: LandmarkFile | None
    """One of the files, for its format's conventions."""
    found: dict[Marking, Annotation]
    problems: list[str]
    notes: list[str]
    wanted: frozenset[str] = frozenset()
    """The settings that these files need, or have a use for."""
    table: TableSample | None = None

    @property
    def noun(self) -> str:
        return "Cases" if len({marking.case for marking in self.found}) == len(self.found) else "Markings"


def read_for_import(
    snapshot: Snapshot,
    files: Sequence[Path],
    conventions: Conventions,
    spacing: tuple[float, float] | None,
    progress: Progress,
) -> ImportPreview:
    files = [file.resolve() for file in files]
    template = snapshot.template if snapshot.template.landmarks else guess_template(files, conventions)
    is_new = not snapshot.template.landmarks
    if template and is_new:
        template = template.changed(objects_per_image=snapshot.template.objects_per_image)
    examples, failure = [], InputError("There are no landmarks in these files.")
    for path in files[:_FILES_SAMPLED]:
        try:
            examples.append(read_file(path, conventions))
        except InputError as error:
            failure = error
    cases = {(snapshot.folder / summary.image, summary.frame): summary.case for summary in snapshot.summaries.values()}
    loaded = Annotations(problems=[failure])
    if template:
        images, reference = dict.fromkeys(image for image, _ in cases), _reference(snapshot)
        load = partial(
            load_annotations,
            files,
            images,
            conventions=conventions,
            root=snapshot.folder,
            spacing=spacing,
            reference=reference,
            advice="check it on the image",
            progress=progress,
        )
        loaded = load(template)
        if is_new and template.objects_per_image == "one":
            template = template.changed(objects_per_image=objects_per_image(loaded.found))
            if template.objects_per_image == "pair":  # Only then do records that name no side get one.
                loaded = load(template)
    if not loaded.found and not loaded.problems:
        loaded.problems += loaded.others or [failure]
    else:
        loaded.problems += [error for error in loaded.others if isinstance(error, Unsettled)]
    found = {
        Marking(cases[key], each.identity): each for each in loaded.found if (key := (each.image, each.frame)) in cases
    }
    folders = sorted([Path(os.path.commonpath([file.parent for file in files])), snapshot.folder])  # outermost first
    problems = [with_form_advice(_with_short_path(problem, folders)) for problem in loaded.problems]
    notes = loaded.notes
    for folder in folders:
        notes = [note.removeprefix(f"{folder}{os.sep}") for note in notes]
    wanted = {problem.setting for problem in loaded.problems if isinstance(problem, Unsettled)}
    if any(record.scale for file in examples for record in file.records):
        wanted.add("scale_unit")
    example = max(examples, key=lambda file: len(file.open), default=None)
    table = _table_among(files, loaded, conventions.columns)
    return ImportPreview(template or snapshot.template, example, found, problems, notes, frozenset(wanted), table)


def _table_among(files: Sequence[Path], loaded: Annotations, columns: str | None) -> TableSample | None:
    """One that gave no landmarks, if there is such."""
    read = {each.source for each in loaded.found}
    for path in sorted(files, key=read.__contains__)[:_FILES_SAMPLED]:
        with suppress(InputError):
            if sample := sample_table(path, columns):
                return sample
    return None


def _reference(snapshot: Snapshot) -> np.ndarray | None:
    """Outlines must be numbered as the cases that are already here."""
    with suppress(InputError, OSError):
        return next((c.points for c in snapshot.cases(Status.ACCEPTED) if c.placed.all() and not c.mirrored), None)
    return None


def _with_short_path(problem: InputError, folders: Sequence[Path]) -> InputError:
    path = Path(problem.path or "")
    if folder := next((folder for folder in folders if folder in path.parents), None):
        problem.path = path.relative_to(folder)
    return problem
