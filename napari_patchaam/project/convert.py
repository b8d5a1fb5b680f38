"""Converting a landmark file to another format."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from ..core.errors import InputError
from ..formats.annotations import describe_reading, template_of
from ..formats.atomic import write_whole
from ..formats.folders import ImageIndex, file_name, images_near, scan_folder
from ..formats.images import IMAGE_ENDINGS, image_info
from ..formats.landmarks import image_of
from ..formats.matching import check_points, place, space_outlines
from ..formats.reading import blaming
from ..formats.records import AS_THE_FORMAT_HAS_IT, Conventions, LandmarkFile, Record
from ..formats.registry import Format, format_for, read_file
from ..formats.template import Template
from ..formats.text import listed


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
    spacing: tuple[float, float] | None = None,
    format: str | None = None,
) -> Report:
    """The target's ending picks the format, unless `format` names one.

    `conventions` say how to read the source. `image` is its image or a folder of them, if they are not beside it.
    Many images in a format that holds one go into a folder named after the target.
    """
    source, target = Path(source), Path(target)
    chosen, file = format_for(target, format), read_file(source)
    records = _in_pixels(
        file, conventions.over(file.conventions), Path(image) if image else None, image_height, spacing
    )
    # Without names, only one order for all records keeps their points in correspondence.
    mixed = not chosen.named and len({record.names for record in records if any(record.names)}) > 1
    if template is None and records and (mixed or records[0].traced):
        with blaming(source):
            template = template_of(records)
    if template is not None:
        records = _in_template(file, records, template, conventions.match)
    if not records:
        raise InputError(file.problems[0])
    file.notes += (f"{source}: {remark}" for remark in _oddities(records))

    report = Report(problems=file.problems, notes=[f"{source}: {describe_reading(file, conventions)}", *file.notes])
    for path, group in _outputs(records, target, chosen).items():
        try:
            with blaming(path):
                if path.exists() and (path.samefile(source) or path.suffix.lower() in IMAGE_ENDINGS):
                    raise InputError("it would replace the source or an image; choose another name")
                data = chosen.encode(group, image_height)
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
    report.notes.append(f"{target}: written as {chosen.title}; {chosen.conventions.describe()}")
    return report


def _in_pixels(
    file: LandmarkFile, used: Conventions, image: Path | None, height: int | None, spacing: tuple[float, float] | None
) -> list[Record]:
    """The records with their images' names and sizes, as far as those can be found."""
    if image is None:
        index = ImageIndex(images_near(file.path, (record.image or "" for record in file.records)))
    elif image.is_dir():
        index, image = ImageIndex(scan_folder(image)[0]), None
    else:
        image_info(image)
        index = ImageIndex([])
    records = []
    for number, record in enumerate(file.records, 1):
        with file.sparing(record.title if len(file.records) > 1 else ""):
            try:
                found = image or image_of(record, file.path, index)
                info = image_info(found) if found else None
            except InputError as error:
                found = info = None
                file.notes.append(f"{file.path}: its image is not used: {error}")
            size = info.shape if info else record.size
            if height and size and size[0] != height:
                file.notes.append(f"{file.path}: {record.title or found} is {size[0]} high, so {height} is not used")
            name = record.image or (found.name if found else file.path.stem)
            if len(file.records) > 1 and not record.title:
                name = f"{file.path.stem} {number}"
            record = record.in_pixels(used, size[0] if size else height, spacing or (info.spacing if info else None))
            if size and not record.traced:
                try:
                    remarks = check_points(record.xy[:, ::-1], record.labels, size, record.parts)
                except InputError as error:  # Converting them does no harm.
                    remarks = [str(error)]
                file.notes += [f"{file.path}: {name}: {remark}" for remark in remarks]
            elif used.y_up and (record.xy[:, 1] < -1).any():
                file.notes.append(f"{file.path}: {name}: some landmarks lie above an image that is {height} high")
            records.append(replace(record, image=name, size=size))
    return records


def _in_template(file: LandmarkFile, records: list[Record], template: Template, match: str) -> list[Record]:
    placed = {}
    for record in records:
        with file.sparing(record.title if len(file.records) > 1 else ""):
            placed[record] = place(record, template, match, file.ends_abruptly and record is records[-1])
            file.notes += [f"{file.path}: {record.title}: {note}" for note in placed[record].notes]
    space_outlines(list(placed.values()), template)
    kept = ("image", "frame", "size", "scale", "status")
    return [
        replace(Record.of(case.points, template), **{name: getattr(record, name) for name in kept})
        for record, case in placed.items()
    ]


def _oddities(records: list[Record]) -> Iterator[str]:
    usual = Counter(len(record.xy) for record in records).most_common(1)[0][0]
    if odd := [f"{record.title} has {len(record.xy)}" for record in records if len(record.xy) != usual]:
        yield f"most records have {usual} landmarks, but {listed(odd)}"
    if repeated := [title for title, count in Counter(record.title for record in records).items() if count > 1]:
        yield f"marked more than once: {listed(repeated)}"


def _outputs(records: list[Record], target: Path, chosen: Format) -> dict[Path, list[Record]]:
    if chosen.many or len(records) == 1:
        return {target: records}
    outputs: dict[str, tuple[Path, list[Record]]] = {}
    for number, record in enumerate(records, 1):
        image = Path(str(record.image).replace("\\", "/"))
        stem = image.stem if image.suffix.lower() in IMAGE_ENDINGS else image.name
        stem = file_name(stem) + ("" if record.frame is None else f"_frame{record.frame}")
        stem += f" ({number})" * (stem.casefold() in outputs)
        outputs[stem.casefold()] = target.with_suffix("") / f"{stem}{target.suffix}", [record]
    return dict(outputs.values())
