"""The landmark files that a user brings, matched to their images and to a template."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from .folders import ImageIndex
from .images import IMAGE_ENDINGS, image_info
from .matching import Placed, check_points, place, space_outlines
from .pixels import ImageInfo
from .predictions import is_marked
from .records import AS_THE_FORMAT_HAS_IT, EVERY_CONVENTION, PLAIN, Conventions, LandmarkFile, NotLandmarks, Record
from .registry import read_file
from .template import Contour, Template
from .text import listed

MOST_NOTES = 30


@dataclass(frozen=True, eq=False)
class Annotation:
    image: Path
    frame: int
    points: np.ndarray
    source: Path
    predicted: bool
    """The file itself says that nobody has accepted these points."""
    open: frozenset[str]
    """The conventions that were assumed: neither the file nor the user has stated them."""
    scale: float | None = None


@dataclass
class Annotations:
    found: list[Annotation] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was skipped, and why."""
    notes: list[str] = field(default_factory=list)


def load_annotations(
    files: Iterable[Path],
    images: Iterable[Path] | ImageIndex,
    template: Template,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    *,
    spacing: tuple[float, float] | None = None,
    reference: np.ndarray | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Annotations:
    """At most one annotation for each image and frame. A bad file or record never stops the others.

    `spacing` serves images that have none. Outlines are spaced like the (N, 2) `reference`, if there is one.
    """
    loader = _Loader(images if isinstance(images, ImageIndex) else ImageIndex(images), template, spacing)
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
        undecided = frozenset().union(*(file.open for file in read))
        for file in read:
            chosen = {name: getattr(conventions, name) for name in (EVERY_CONVENTION - undecided) | file.open}
            loader.add(file, Conventions(match=conventions.match, **(chosen if batch is others else {})))
    return loader.finish(reference)


class _Loader:
    def __init__(self, index: ImageIndex, template: Template, spacing: tuple[float, float] | None) -> None:
        self.index, self.template, self.spacing = index, template, spacing
        self.result, self.chains = Annotations(), template.topology.chains
        self.rivals: dict[tuple[Path, int], list[tuple[Annotation, Placed]]] = defaultdict(list)
        self.readings: dict[str, list[Path]] = defaultdict(list)
        self.strangers: dict[Path, str] = {}
        self.info: Callable[[Path], ImageInfo] = cache(image_info)

    def read(self, path: Path, unless: set[Path]) -> LandmarkFile | None:
        image = None
        with suppress(InputError):
            image, _ = self.index.beside(path) or (None, None)
        try:
            return None if image in unless else read_file(path)
        except NotLandmarks as error:
            if image:
                self.strangers[image] = str(error)
        except InputError as error:
            self.result.problems.append(str(error))
        return None

    def add(self, file: LandmarkFile, chosen: Conventions) -> None:
        used = chosen.over(file.conventions)
        assumed = frozenset(name for name in file.open if getattr(chosen, name) is None)
        if file.open or used.describe() != PLAIN.describe():
            self.readings[describe_reading(file, chosen)].append(file.path)
        for record in file.records:
            with file.sparing(record.title if len(file.records) > 1 else ""):
                image, frame = self._locate(file, record)
                info = self.info(image)
                if record.size and record.size != info.shape:
                    sizes = (f"{columns} × {rows}" for rows, columns in (record.size, info.shape))
                    raise InputError("it was made for an image of {}, but {name} is {}".format(*sizes, name=image.name))
                in_pixels = record.in_pixels(used, info.shape[0], info.spacing or self.spacing)
                placed = place(in_pixels, self.template, used.match, file.ends_abruptly and record is file.records[-1])
                if not placed.outlines:
                    placed.notes += check_points(placed.points, self.template.landmarks, info.shape, self.chains)
                annotation = Annotation(image, frame, placed.points, file.path, record.predicted, assumed, record.scale)
                self.rivals[image, frame].append((annotation, placed))
                where = f"{file.path}: {record.title}" if len(file.records) > 1 else file.path
                file.notes += [f"{where}: {note}" for note in placed.notes]
        self.result.problems += file.problems
        self.result.notes += file.notes

    def _locate(self, file: LandmarkFile, record: Record) -> tuple[Path, int]:
        # A file for one image follows that image when both are renamed, though the name inside it does not.
        own = file.format == "LabelMe" or not record.image
        image, frame = (self.index.beside(file.path) if own else None) or (None, None)
        if image is None and record.image:
            image = self.index.named(record.image, file.path)
        if image is None and record.image and all(other.image == record.image for other in file.records):
            image, frame = self.index.beside(file.path) or (None, None)
        if image is None:
            raise InputError(f"there is no image named {record.image or file.path.stem}")
        info, frame = self.info(image), record.frame if frame is None else frame
        if info.frames == 1 and (len(file.records) == 1 or frame is None):
            return image, 0  # Its slice may be that of a stack from which the image was taken.
        if frame is None:
            raise InputError(
                f"{image.name} has {info.frames} frames; add a frame column, or _frame0 to the file's name"
            )
        info.check_frame(frame)
        return image, frame

    def finish(self, reference: np.ndarray | None) -> Annotations:
        result, winners = self.result, []
        for (image, _), rivals in self.rivals.items():
            rivals.sort(key=lambda rival: _rank(rival[0]))
            best, placed = rivals[0]
            differing = [a for a, _ in rivals[1:] if not np.allclose(a.points, best.points, 0, 0.01, equal_nan=True)]
            if tied := [annotation.source for annotation in differing if _rank(annotation) == _rank(best)]:
                elsewhere = "twice in this file" if set(tied) == {best.source} else f"also in {listed(tied)}"
                result.problems.append(f"{best.source}: {image.name} is marked differently {elsewhere}; keep one")
                continue
            result.notes += [f"{other.source}: not used, as {best.source} marks {image.name}" for other in differing]
            result.found.append(best)
            winners.append(placed)
        space_outlines(winners, self.template, reference)
        marked = {image for image, _ in self.rivals}
        for image, message in self.strangers.items():
            if image not in marked:  # Reports and DICOM converters' JSON also lie beside images.
                (result.notes if ".json: " in message.lower() else result.problems).append(message)
        if len(result.notes) > MOST_NOTES:
            result.notes[MOST_NOTES:] = [f"and {len(result.notes) - MOST_NOTES} more remarks"]
        result.notes[:0] = [f"{listed(paths, 1)}: {reading}" for reading, paths in self.readings.items()]
        return result


def _rank(annotation: Annotation) -> tuple[bool, bool]:
    """Lowest for the one to use: hand work before predictions, and stated conventions before assumed ones."""
    return annotation.predicted or bool(is_marked(annotation.points).any()), bool(annotation.open)


def describe_reading(file: LandmarkFile, chosen: Conventions, flags: bool = True) -> str:
    """The conventions that were used, and how to change those that were only assumed."""
    options = {"origin": "--origin", "unit": "--unit", "y_up": "--y"}
    assumed = [flag for name, flag in options.items() if name in file.open and getattr(chosen, name) is None]
    advice = f"; the file cannot say, so check {', '.join(assumed) if flags else 'them on the image'}"
    return f"read as {file.format}: {chosen.over(file.conventions).describe()}{advice if assumed else ''}"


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
        from ..core.outlines import landmark_counts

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
