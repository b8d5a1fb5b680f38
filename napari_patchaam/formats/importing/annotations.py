"""The landmark files that a user brings, matched to their images and to a template."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Calibration, Spacing
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS
from napari_patchaam.formats.landmarks.conventions import (
    AS_THE_FORMAT_HAS_IT,
    AXIS_CONVENTIONS,
    PLAIN,
    Conventions,
    Match,
)
from napari_patchaam.formats.landmarks.identity import Identity, Side
from napari_patchaam.formats.landmarks.provenance import Provenance, Status
from napari_patchaam.formats.landmarks.records import LandmarkFile, NotLandmarks, Record
from napari_patchaam.formats.landmarks.registry import TABLE_ENDINGS, read_file
from napari_patchaam.formats.template import Contour, Template

from .folders import ImageIndex, object_in_name
from .interpreting import Interpreted, Interpreter
from .markings import is_other_hand, observers_by_folder, place_of, side_at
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
    identity: Identity = field(default_factory=Identity)
    mirrored: bool | None = None
    """Whether it is the mirror image of the right side's shape, where there is a side or more than one object."""


@dataclass
class Annotations:
    found: list[Annotation] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """What was skipped, and why."""
    others: list[InputError] = field(default_factory=list)
    """Files that seem to be meant for something else, and why."""
    notes: list[str] = field(default_factory=list)
    outranked: list[Annotation] = field(default_factory=list)
    """Sound records that were not used."""


def load_annotations(
    files: Iterable[Path],
    images: Iterable[Path],
    template: Template,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    *,
    root: Path | None = None,
    remembered: Mapping[Path, Conventions] | None = None,
    observers: Mapping[Path, str] | None = None,
    spacing: Spacing | None = None,
    reference: np.ndarray | None = None,
    advice: str | None = None,
    progress: Progress | None = None,
) -> Annotations:
    """At most one annotation for each marking. A bad file or record never stops the others.

    `spacing` serves images that have none. Outlines are spaced like the (N, 2) `reference`, if there is one. `advice`
    is that of `Interpreted.describe`.
    """
    paths, images = [Path(path) for path in files], list(images)
    index = ImageIndex(images, root)
    loader = _Loader(index, template, observers_by_folder(paths, images) if observers is None else observers)
    interpreter = Interpreter(index, spacing, needs_image=True)
    masks = [path for path in paths if path.suffix.lower() in IMAGE_ENDINGS]
    others = [path for path in paths if path.suffix.lower() not in IMAGE_ENDINGS]
    done, given = 0, _with_columns_where_meant(paths, conventions)
    known = {path: (remembered or {}).get(path, AS_THE_FORMAT_HAS_IT) for path in paths}
    for batch in (others, masks):
        annotated = {image for (image, *_), rivals in loader.rivals.items() if not all(_rank(a)[0] for a, _ in rivals)}
        read = []
        for path in batch:
            if file := loader.read(path, given[path].over(known[path]), unless=annotated):
                read.append(file)
            if progress:
                progress(done := done + 1, len(paths))
        # A choice is meant for the files that leave it open, if there are any; the others know better.
        undecided = frozenset().union(*(file.open for file in read)) if batch is others else AXIS_CONVENTIONS
        chosen = [given[file.path].without(undecided - file.open).over(known[file.path]) for file in read]
        for each in interpreter.interpret_all(
            list(map(Interpreted, read, chosen, strict=True)), if_in_doubt=conventions
        ):
            loader.add(each, advice)
    return loader.finish(reference)


def _with_columns_where_meant(paths: Sequence[Path], conventions: Conventions) -> dict[Path, Conventions]:
    """Columns are meant for the tables that they fit and that do not explain themselves or, failing those, for all."""

    def is_open(path: Path, chosen: Conventions) -> bool | None:
        with suppress(InputError):
            return bool(read_file(path, chosen).open)
        return None

    others = conventions.without(frozenset({"columns"}))
    tables = [path for path in paths if path.suffix.lower() in TABLE_ENDINGS] if conventions.columns else []
    meant = [path for path in tables if is_open(path, others) is not False and is_open(path, conventions) is not None]
    return dict.fromkeys(paths, others) | dict.fromkeys(meant or tables, conventions)


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


class _Loader:
    def __init__(self, index: ImageIndex, template: Template, observers: Mapping[Path, str]) -> None:
        self.index, self.template, self.observers = index, template, observers
        self.result, self.chains = Annotations(), template.topology.chains
        self.rivals: dict[tuple[Path, int, Identity], list[tuple[Annotation, Placed]]] = defaultdict(list)
        self.readings: dict[str, list[Path]] = defaultdict(list)
        self.strangers: list[tuple[Path | None, InputError]] = []
        self.digests: dict[Path, str] = {}

    def read(self, path: Path, chosen: Conventions, unless: set[Path]) -> LandmarkFile | None:
        image = None
        with suppress(InputError):
            image, _ = self.index.beside(path) or (None, None)
        try:
            if image not in unless:
                file = read_file(path, chosen)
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
        identity, centre = record.identity, place_of(record.xy)
        if len(file.records) == 1 and not identity.stated():
            identity = object_in_name(file.path, image)
        if self.template.objects_per_image == "pair" and centre:
            identity = replace(identity, object=None, side=identity.side or side_at(centre[0], info.shape[1]))
        if identity.observer is None and record.provenance.status is not Status.PREDICTED:
            identity = replace(identity, observer=self.observers.get(file.path))
        key = replace(identity, object=None if identity.object == "1" else identity.object, round=identity.round or 1)
        self.rivals[image, frame, key].append((replace(annotation, identity=identity), placed))
        where = ": ".join(filter(None, [str(file.path), file.where(record)]))
        file.notes += [f"{where}: {note}" for note in placed.notes]

    def finish(self, reference: np.ndarray | None) -> Annotations:
        result, winners = self.result, []
        for (image, *_), rivals in self.rivals.items():
            rivals.sort(key=lambda rival: _rank(rival[0]))
            best, placed = rivals[0]
            result.outranked += [annotation for annotation, _ in rivals[1:]]
            differing = [a for a, _ in rivals[1:] if not np.allclose(a.points, best.points, 0, 0.01, equal_nan=True)]
            if tied := [annotation.source for annotation in differing if _rank(annotation) == _rank(best)]:
                elsewhere = "twice in this file" if set(tied) == {best.source} else f"also in {listed(tied)}"
                result.problems.append(
                    InputError(
                        f"{image.name} is marked differently {elsewhere}; keep one, or say whose each is", best.source
                    )
                )
                result.outranked.append(best)
                continue
            result.notes += [f"{other.source}: not used, as {best.source} marks {image.name}" for other in differing]
            result.found.append(best)
            winners.append(placed)
        space_outlines(winners, self.template, reference)
        result.found = _with_hands(result.found)
        marked = {image for image, *_ in self.rivals}
        for beside, error in self.strangers:
            # Reports and DICOM converters' JSON also lie beside images.
            expected = beside is not None and beside not in marked and Path(str(error.path)).suffix.lower() != ".json"
            (result.problems if expected else result.others).append(error)
        if len(result.notes) > MOST_NOTES:
            result.notes[MOST_NOTES:] = [f"and {len(result.notes) - MOST_NOTES} more remarks"]
        result.notes[:0] = [f"{listed(paths, 1)}: {reading}" for reading, paths in self.readings.items()]
        return result


def objects_per_image(found: Sequence[Annotation]) -> str:
    """As `Template.objects_per_image`. Two objects that are each other's mirror image are a pair."""
    hands = defaultdict(list)
    for each in found:
        hands[each.image, each.frame, each.identity.observer, each.identity.round].append(
            each.identity.side or each.mirrored
        )
    if max(map(len, hands.values()), default=1) == 1:
        return "one"
    return "pair" if all(len(each) == len(set(each)) <= 2 for each in hands.values()) else "many"


def _with_hands(found: list[Annotation]) -> list[Annotation]:
    """The shapes say which are mirrored, since some studies flip their left sides' images beforehand."""
    several = [each for each in found if each.identity.side or each.identity.object]
    if not several:
        return found

    def nearest_the_right(each: Annotation) -> tuple[bool, float]:
        return each.identity.side is not Side.RIGHT, (place_of(each.points) or (0, np.inf))[1]

    reference = min(several, key=nearest_the_right)
    reference_is_left = reference.identity.side is Side.LEFT
    hands = {}
    for each in several:
        other = is_other_hand(each.points, reference.points)
        hands[each] = each.identity.side is Side.LEFT if other is None else other != reference_is_left
    return [replace(each, mirrored=hands[each]) if each in hands else each for each in found]


def _rank(annotation: Annotation) -> tuple[bool, bool, bool]:
    """Lowest for the one to use: hand work before predictions, and stated conventions before assumed ones."""
    status = annotation.provenance.status
    return status is not Status.ACCEPTED, status is Status.PREDICTED, bool(annotation.open)


def guess_template(files: Iterable[Path], conventions: Conventions = AS_THE_FORMAT_HAS_IT) -> Template | None:
    """The names and contours that most of the first files have."""

    def records(paths: Iterable[Path]) -> Iterable[Record]:
        for path in paths:
            with suppress(InputError):
                yield from read_file(path, given[path]).records

    in_turn = sorted(map(Path, files), key=lambda path: path.suffix.lower() in IMAGE_ENDINGS)
    given = _with_columns_where_meant(in_turn, conventions)
    sample: list[Record] = []
    for record in islice(records(in_turn), 30):
        if sample and record.traced != sample[0].traced:
            break
        sample.append(record)
    with suppress(InputError):
        return template_of(sample, conventions.match) if sample else None
    return None


def template_of(records: Sequence[Record], match: Match | None = None) -> Template:
    def layout(record: Record) -> tuple[object, ...]:
        return tuple(part.name for part in record.parts) if record.traced else tuple(sorted(record.labels))

    if match == "outlines":
        records = [record.as_outline() for record in records]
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
    if len(set(names)) < len(names) and (match == "order" or len(set(names)) == 1):
        names = [str(place) for place in range(1, len(names) + 1)]
    contours = {
        (name := part.name or f"curve {place}"): Contour(
            name=name, landmarks=tuple(names[i] for i in part.indices), closed=part.closed, label=part.label
        )
        for place, part in enumerate(record.parts, 1)
        if len(part.indices) > 1
    }
    return Template.checked(landmarks=names, contours=tuple(contours.values()))
