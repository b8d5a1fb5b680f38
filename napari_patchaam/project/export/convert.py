"""Converting a landmark file to another format."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, repeat
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Spacing
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS, image_info
from napari_patchaam.formats.importing.annotations import template_of
from napari_patchaam.formats.importing.folders import ImageIndex, file_name, images_near, scan_folder
from napari_patchaam.formats.importing.interpreting import Interpreted, Interpreter
from napari_patchaam.formats.importing.matching import check_points, place, space_outlines
from napari_patchaam.formats.landmarks.conventions import AS_THE_FORMAT_HAS_IT, Conventions, Match
from napari_patchaam.formats.landmarks.csv.writers import common_unit
from napari_patchaam.formats.landmarks.records import LandmarkFile, Record
from napari_patchaam.formats.landmarks.registry import FORMATS, Format, ending_of, format_for, read_file
from napari_patchaam.formats.template import Template


@dataclass
class Report:
    written: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was skipped, and why."""
    notes: list[str] = field(default_factory=list)


def convert(
    source: str | Path,
    target: str | Path,
    *,
    template: Template | None = None,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    image: str | Path | None = None,
    image_height: int | None = None,
    spacing: Spacing | None = None,
    format: str | None = None,
    predictions: bool = False,
) -> Report:
    """The target's ending picks the format, unless `format` names one.

    `conventions` say how to read the source. `image` is its image or a folder of them, if they are not beside it.
    Many images in a format that holds one go into a folder named after the target. `predictions` allows
    them in a format that cannot say what they are.
    """
    source, target = Path(source), Path(target)
    chosen, file = format_for(target, format), read_file(source, conventions)
    read = Interpreter(_images(file, Path(image) if image else None), spacing, image_height).interpret(
        file, conventions
    )
    # Records that name no image are of different ones, unless side, object, observer or round tell them apart.
    one_image = len({record.identity for record in file.records}) == len(file.records)
    numbers = repeat(None) if one_image else count(1)
    records = [_named(record, next(numbers), read, image_height, spacing) for record in read.records]
    # Without names, only one order for all records keeps their points in correspondence.
    mixed = not chosen.named and len({record.names for record in records if any(record.names)}) > 1
    if template is None and records and (mixed or records[0].traced or conventions.match == "outlines"):
        with blaming(source):
            template = template_of(records, conventions.match)
    if template is not None:
        records = _in_template(file, records, template, conventions.match)
    if not records:
        raise file.problems[0]
    file.notes += (f"{source}: {remark}" for remark in _oddities(records, chosen))

    report = Report(problems=[*map(str, file.problems)], notes=[f"{source}: {read.describe()}", *file.notes])
    for path, group in _outputs(records, target, chosen).items():
        try:
            with blaming(path):
                if path.exists() and (path.samefile(source) or path.suffix.lower() in IMAGE_ENDINGS):
                    raise InputError("it would replace the source or an image; choose another name")
                data = chosen.encode(group, image_height, predictions, path.parent)
        except InputError as error:
            report.problems.append(str(error))
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file() and (before := path.read_bytes()) not in (data, b""):
            backups = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
            write_whole(backup := next(name for name in backups if not name.exists()), before)
            report.notes.append(f"{path}: what it held is kept as {backup.name}")
        write_whole(path, data)
        report.written.append(path)
    if not report.written:
        raise InputError(report.problems[-1])
    used = f"in {common_unit(records)}, y down" if _is_scaled(records, chosen) else chosen.conventions.describe()
    report.notes.append(f"{target}: written as {chosen.title}; {used}")
    return report


def _images(file: LandmarkFile, given: Path | None) -> ImageIndex | Path:
    if given is None:
        return ImageIndex(images_near(file.path, (record.image or "" for record in file.records)))
    if given.is_dir():
        return ImageIndex(scan_folder(given).images, given)
    image_info(given)
    return given


def _named(
    record: Record, number: int | None, read: Interpreted, height: int | None, spacing: Spacing | None
) -> Record:
    """The record with a name for its image, after noting what looks wrong. Converting it does no harm."""
    file, found, size = read.file, record.image_path, record.image_shape
    name = found.name if found and (not record.image or read.chosen.pair == "order") else record.image
    if not name:
        name = f"{file.path.stem} {number}" if number and record.frame is None else file.path.stem
    remarks = []
    if height and size and size[0] != height:
        remarks.append(f"it is {size[0]} high, so {height} is not used")
    if size and not record.traced:
        try:
            remarks += check_points(record.xy[:, ::-1], record.labels, size, record.parts)
        except InputError as error:
            remarks.append(str(error))
    elif read.used.y_up and (record.xy[:, 1] < -1).any():
        remarks.append(f"some landmarks lie above an image that is {height} high")
    file.notes += [f"{file.path}: {name}: {remark}" for remark in remarks]
    typed = Calibration.of(spacing) if spacing and not (record.info and record.info.spacing) else None
    return replace(record, image=name, calibration=record.calibration or typed)


def _in_template(file: LandmarkFile, records: list[Record], template: Template, match: Match | None) -> list[Record]:
    placed = {}
    for record in records:
        with file.sparing(file.where(record)):
            placed[record] = place(record, template, match, file.ends_abruptly and record is records[-1])
            file.notes += [f"{file.path}: {record.title}: {note}" for note in placed[record].notes]
    space_outlines(list(placed.values()), template)
    kept = ("image", "frame", "size", "scale", "remarks", "identity", "image_path", "info", "calibration")
    return [
        Record.of(
            case.points,
            template,
            provenance=record.provenance.picked(case.rows),
            **{name: getattr(record, name) for name in kept},
        )
        for record, case in placed.items()
    ]


def _is_scaled(records: list[Record], chosen: Format) -> bool:
    return chosen is FORMATS["morphoj"] and common_unit(records) != "px"


def _oddities(records: list[Record], chosen: Format) -> Iterator[str]:
    usual = Counter(len(record.xy) for record in records).most_common(1)[0][0]
    if odd := [f"{record.title} has {len(record.xy)}" for record in records if len(record.xy) != usual]:
        yield f"most records have {usual} landmarks, but {listed(odd)}"
    if repeated := dict.fromkeys(record.title for record in records if (record.identity.round or 1) > 1):
        yield f"marked more than once: {listed(repeated)}"
    if chosen in (FORMATS["slicer"], FORMATS["labelme"]) and not all(record.image_path for record in records):
        yield f"{chosen.title} needs the image to show the points in their places, and it was not found: give --image"
    if chosen is not FORMATS["tps"] and not _is_scaled(records, chosen) and any(record.scale for record in records):
        yield "the output is in pixels and has no place for SCALE; `patchaam export` gives sizes in its unit"


def _outputs(records: list[Record], target: Path, chosen: Format) -> dict[Path, list[Record]]:
    if chosen.many or len(records) == 1 or (chosen.several and len({record.title for record in records}) == 1):
        return {target: records}
    ending = ending_of(target)
    outputs: dict[str, tuple[Path, list[Record]]] = {}
    for number, record in enumerate(records, 1):
        image = Path(str(record.image).replace("\\", "/"))
        stem = image.stem if image.suffix.lower() in IMAGE_ENDINGS else image.name
        stem = file_name(stem) + ("" if record.frame is None else f"_frame{record.frame}")
        if chosen.several and stem.casefold() in outputs and outputs[stem.casefold()][1][0].title == record.title:
            outputs[stem.casefold()][1].append(record)
            continue
        stem += f" ({number})" * (stem.casefold() in outputs)
        outputs[stem.casefold()] = target.with_name(target.name.removesuffix(ending)) / f"{stem}{ending}", [record]
    return dict(outputs.values())
