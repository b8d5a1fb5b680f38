"""What the import dialog shows: landmark files as they would be read. Made in a worker."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.importing.annotations import Annotation, Annotations, guess_template, load_annotations
from napari_patchaam.formats.landmarks.conventions import Conventions, Unsettled
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.landmarks.records import LandmarkFile
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.formats.template import Template
from napari_patchaam.project.store.snapshot import Snapshot

from .conventions_form import with_form_advice

_FILES_SAMPLED = 20


@dataclass(frozen=True, eq=False)
class ImportPreview:
    template: Template
    example: LandmarkFile | None
    """One of the files, for its format's conventions."""
    found: dict[str, Annotation]
    """By case."""
    problems: list[str]
    notes: list[str]
    wanted: frozenset[str] = frozenset()
    """The settings that these files need, or have a use for."""


def read_for_import(
    snapshot: Snapshot,
    files: Sequence[Path],
    conventions: Conventions,
    spacing: tuple[float, float] | None,
    progress: Progress,
) -> ImportPreview:
    files = [file.resolve() for file in files]
    template = snapshot.template if snapshot.template.landmarks else guess_template(files)
    examples, failure = [], InputError("There are no landmarks in these files.")
    for path in files[:_FILES_SAMPLED]:
        try:
            examples.append(read_file(path))
        except InputError as error:
            failure = error
    cases = {(snapshot.folder / summary.image, summary.frame): id for id, summary in snapshot.summaries.items()}
    loaded = Annotations(problems=[failure])
    if template:
        images, reference = dict.fromkeys(image for image, _ in cases), _reference(snapshot)
        loaded = load_annotations(
            files,
            images,
            template,
            conventions,
            root=snapshot.folder,
            spacing=spacing,
            reference=reference,
            advice="check it on the image",
            progress=progress,
        )
    if not loaded.found and not loaded.problems:
        loaded.problems.append(failure)
    found = {cases[key]: each for each in loaded.found if (key := (each.image, each.frame)) in cases}
    folders = sorted([Path(os.path.commonpath([file.parent for file in files])), snapshot.folder])  # outermost first
    problems = [with_form_advice(_with_short_path(problem, folders)) for problem in loaded.problems]
    notes = loaded.notes
    for folder in folders:
        notes = [note.removeprefix(f"{folder}{os.sep}") for note in notes]
    wanted = {problem.setting for problem in loaded.problems if isinstance(problem, Unsettled)}
    if any(record.scale for file in examples for record in file.records):
        wanted.add("scale_unit")
    example = max(examples, key=lambda file: len(file.open), default=None)
    return ImportPreview(template or snapshot.template, example, found, problems, notes, frozenset(wanted))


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
