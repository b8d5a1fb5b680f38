"""The landmark files that a user brings, matched to their images and to a template."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Calibration, Spacing
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS
from napari_patchaam.formats.landmarks.conventions import AS_THE_FORMAT_HAS_IT, AXIS_CONVENTIONS, PLAIN, Conventions
from napari_patchaam.formats.landmarks.provenance import Provenance, Status
from napari_patchaam.formats.landmarks.records import LandmarkFile, NotLandmarks, Record
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.formats.template import Contour, Template

from .folders import ImageIndex
from .interpreting import Interpreted, Interpreter
from .matching import Placed, check_points, place, space_outlines

MOST_NOTES = 30


@dataclass(frozen=True, eq=False)
class Annotation:
    image: Path
    frame: int
    points: np.ndarray
    provenance: Provenance
    source: Path
    digest: str = ""
    """Of the source."""
    conventions: Conventions = AS_THE_FORMAT_HAS_IT
    """Those with which to read the source again."""
    open: frozenset[str] = frozenset()
    """The conventions that were assumed: neither the file nor the user has stated them."""
    calibration: Calibration | None = None


@dataclass
class Annotations:
    found: list[Annotation] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """What was skipped, and why."""
    others: list[InputError] = field(default_factory=list)
    """Files that seem to be meant for something else, and why."""
    notes: list[str] = field(default_factory=list)
    marked: set[tuple[Path, Path, int]] = field(default_factory=set)
    """The source, image and frame of every sound record, whether or not it was used."""


def load_annotations(
    files: Iterable[Path],
    images: Iterable[Path],
    template: Template,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    *,
    root: Path | None = None,
    remembered: Mapping[Path, Conventions] | None = None,
    spacing: Spacing | None = None,
    reference: np.ndarray | None = None,
    advice: str | None = None,
    progress: Progress | None = None,
) -> Annotations:
    """At most one annotation for each image and frame. A bad file or record never stops the others.

    `spacing` serves images that have none. Outlines are spaced like the (N, 2) `reference`, if there is one. `advice`
    is that of `Interpreted.describe`.
    """
    index = ImageIndex(images, root)
    loader, interpreter = _Loader(index, template), Interpreter(index, spacing, needs_image=True)
    paths = [Path(path) for path in files]
    masks = [path for path in paths if path.suffix.lower() in IMAGE_ENDINGS]
    others = [path for path in paths if path.suffix.lower() not in IMAGE_ENDINGS]
    done = 0
    for batch in (others, masks):
        annotated = {image for (image, _), rivals in loader.rivals.items() if not all(_rank(a)[0] for a, _ in rivals)}
        read = []
        for path in batch:
            if file := loader.read(path, unless=annotated):
                read.append(file)
            if progress:
                progress(done := done + 1, len(paths))
        # A choice is meant for the files that leave it open, if there are any; the others know better.
        undecided = frozenset().union(*(file.open for file in read)) if batch is others else AXIS_CONVENTIONS
        chosen = [
            conventions.without(undecided - file.open).over((remembered or {}).get(file.path, AS_THE_FORMAT_HAS_IT))
            for file in read
        ]
        for each in interpreter.interpret_all(list(map(Interpreted, read, chosen)), if_in_doubt=conventions):
            loader.add(each, advice)
    return loader.finish(reference)


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


class _Loader:
    def __init__(self, index: ImageIndex, template: Template) -> None:
        self.index, self.template = index, template
        self.result, self.chains = Annotations(), template.topology.chains
        self.rivals: dict[tuple[Path, int], list[tuple[Annotation, Placed]]] = defaultdict(list)
        self.readings: dict[str, list[Path]] = defaultdict(list)
        self.strangers: list[tuple[Path | None, InputError]] = []
        self.digests: dict[Path, str] = {}

    def read(self, path: Path, unless: set[Path]) -> LandmarkFile | None:
        image = None
        with suppress(InputError):
            image, _ = self.index.beside(path) or (None, None)
        try:
            if image not in unless:
                file = read_file(path)
                self.digests[path] = file_digest(path)
                return file
        except NotLandmarks as error:
            self.strangers.append((image, error))
        except (InputError, OSError) as error:
            self.result.problems.append(InputError.of(error, path))
        return None

    def add(self, each: Interpreted, advice: str | None) -> None:
        file = each.file
        if each.records and (file.open or each.used.describe() != PLAIN.describe()):
            self.readings[each.describe(advice)].append(file.path)
        for record in each.records:
            with file.sparing(file.where(record)):
                self._add(record, each)
        self.result.problems += file.problems
        self.result.notes += file.notes

    def _add(self, record: Record, each: Interpreted) -> None:
        file, image, info = each.file, record.image_path, record.info
        assert image is not None and info is not None
        if info.frames > 1 and record.frame is None:
            raise InputError(
                f"{image.name} has {info.frames} frames; add a frame column, or _frame0 to the file's name"
            )
        frame = record.frame or 0 if info.frames > 1 else 0
        placed = place(record, self.template, each.chosen.match, file.ends_abruptly and record is each.records[-1])
        if not placed.outlines and record.provenance.accepted:  # A fit that was not found may lie anywhere.
            placed.notes += check_points(placed.points, self.template.landmarks, info.shape, self.chains)
        source = file.path, self.digests[file.path], each.chosen, each.assumed
        annotation = Annotation(
            image, frame, placed.points, record.provenance.picked(placed.rows), *source, record.calibration
        )
        self.rivals[image, frame].append((annotation, placed))
        self.result.marked.add((file.path, image, frame))
        where = ": ".join(filter(None, [str(file.path), file.where(record)]))
        file.notes += [f"{where}: {note}" for note in placed.notes]

    def finish(self, reference: np.ndarray | None) -> Annotations:
        result, winners = self.result, []
        for (image, _), rivals in self.rivals.items():
            rivals.sort(key=lambda rival: _rank(rival[0]))
            best, placed = rivals[0]
            differing = [a for a, _ in rivals[1:] if not np.allclose(a.points, best.points, 0, 0.01, equal_nan=True)]
            if tied := [annotation.source for annotation in differing if _rank(annotation) == _rank(best)]:
                elsewhere = "twice in this file" if set(tied) == {best.source} else f"also in {listed(tied)}"
                result.problems.append(
                    InputError(f"{image.name} is marked differently {elsewhere}; keep one", best.source)
                )
                continue
            result.notes += [f"{other.source}: not used, as {best.source} marks {image.name}" for other in differing]
            result.found.append(best)
            winners.append(placed)
        space_outlines(winners, self.template, reference)
        marked = {image for image, _ in self.rivals}
        for beside, error in self.strangers:
            # Reports and DICOM converters' JSON also lie beside images.
            expected = beside is not None and beside not in marked and Path(str(error.path)).suffix.lower() != ".json"
            (result.problems if expected else result.others).append(error)
        if len(result.notes) > MOST_NOTES:
            result.notes[MOST_NOTES:] = [f"and {len(result.notes) - MOST_NOTES} more remarks"]
        result.notes[:0] = [f"{listed(paths, 1)}: {reading}" for reading, paths in self.readings.items()]
        return result


def _rank(annotation: Annotation) -> tuple[bool, bool, bool]:
    """Lowest for the one to use: hand work before predictions, and stated conventions before assumed ones."""
    status = annotation.provenance.status
    return status is not Status.ACCEPTED, status is Status.PREDICTED, bool(annotation.open)


def guess_template(files: Iterable[Path]) -> Template | None:
    """The names and contours that most of the first files have."""

    def records(paths: Iterable[Path]) -> Iterable[Record]:
        for path in paths:
            with suppress(InputError):
                yield from read_file(path).records

    in_turn = sorted(map(Path, files), key=lambda path: path.suffix.lower() in IMAGE_ENDINGS)
    sample: list[Record] = []
    for record in islice(records(in_turn), 30):
        if sample and record.traced != sample[0].traced:
            break
        sample.append(record)
    with suppress(InputError):
        return template_of(sample) if sample else None
    return None


def template_of(records: Sequence[Record]) -> Template:
    def layout(record: Record) -> tuple[object, ...]:
        return tuple(part.name for part in record.parts) if record.traced else tuple(sorted(record.labels))

    counts = Counter(map(layout, records))
    usual = max(counts, key=lambda names: (counts[names], len(names)))
    if not records[0].traced and any(records[0].names):  # A named file may simply leave out what is missing.
        usual = max((names for names in counts if set(names) >= set(usual)), key=len)
    alike = [record for record in records if layout(record) == usual]
    record = alike[0]
    if record.traced:
        from napari_patchaam.core.shape.correspondence import landmark_counts

        lengths = landmark_counts([[case.xy[list(part.indices)] for part in case.parts] for case in alike])
        runs = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
        parts = tuple(part._replace(indices=tuple(run)) for part, run in zip(record.parts, runs, strict=True))
        record = Record(np.zeros((sum(lengths), 2)), parts=parts)
    names = record.labels
    contours = {
        (name := part.name or f"curve {place}"): Contour(
            name=name, landmarks=tuple(names[i] for i in part.indices), closed=part.closed, label=part.label
        )
        for place, part in enumerate(record.parts, 1)
        if len(part.indices) > 1
    }
    return Template.checked(landmarks=names, contours=tuple(contours.values()))
