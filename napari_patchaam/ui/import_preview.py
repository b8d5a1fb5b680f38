"""What the import dialog shows: landmark files as they would be read. Made in a worker."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..formats.annotations import Annotation, Annotations, guess_template, load_annotations
from ..formats.records import Conventions, LandmarkFile
from ..formats.registry import read_file
from ..formats.template import Template
from ..project.case import Status
from ..project.snapshot import Snapshot
from .jobs import Progress

MATCHES = {"names": "By name", "order": "In their order", "outlines": "As free-hand outlines"}
_FILES_SAMPLED = 20


@dataclass(frozen=True, eq=False)
class Reading:
    template: Template
    example: LandmarkFile | None
    """One of the files, for its format's conventions."""
    found: dict[str, Annotation]
    """By case."""
    problems: list[str]
    notes: list[str]


def read_for_import(
    snapshot: Snapshot,
    files: Sequence[Path],
    conventions: Conventions,
    spacing: tuple[float, float] | None,
    progress: Progress,
) -> Reading:
    files = [file.resolve() for file in files]
    template = snapshot.template if snapshot.template.landmarks else guess_template(files)
    examples, failure = [], "There are no landmarks in these files."
    for path in files[:_FILES_SAMPLED]:
        try:
            examples.append(read_file(path))
        except InputError as error:
            failure = str(error)
    cases = {(snapshot.folder / summary.image, summary.frame): id for id, summary in snapshot.summaries.items()}
    loaded = Annotations(problems=[failure])
    if template:
        images, reference = dict.fromkeys(image for image, _ in cases), _reference(snapshot)
        loaded = load_annotations(
            files, images, template, conventions, spacing=spacing, reference=reference, progress=progress
        )
    if not loaded.found and not loaded.problems:
        loaded.problems.append(failure)
    found = {cases[key]: each for each in loaded.found if (key := (each.image, each.frame)) in cases}
    folders = commonpath([file.parent for file in files]), str(snapshot.folder)
    problems, notes = ([_in_our_words(line, folders) for line in lines] for lines in (loaded.problems, loaded.notes))
    example = max(examples, key=lambda file: len(file.open), default=None)
    return Reading(template or snapshot.template, example, found, problems, notes)


def _reference(snapshot: Snapshot) -> np.ndarray | None:
    """Outlines must be numbered as the cases that are already here."""
    with suppress(InputError, OSError):
        return next((c.points for c in snapshot.cases(Status.ACCEPTED) if c.placed.all() and not c.mirrored), None)
    return None


def _in_our_words(message: str, folders: Sequence[str]) -> str:
    """The readers advise on the command line's flags; the dialog has fields instead."""
    message = re.sub(r"use --match (\w+)", lambda match: f"choose “{MATCHES[match[1]]}”", message)
    message = re.sub(r"; the file cannot say.*|,? or give --image-height", "", message)
    for folder in sorted(folders, key=len):
        message = re.sub(rf"(?<!\S){re.escape(folder)}[/\\]", "", message)
    return message.replace("give --spacing", "type the pixel size")
