"""The images whose labels go to other programs, each with a record for each of its objects."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.importing.folders import sidecar_stems
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.landmarks.records import Record
from napari_patchaam.project.groups.members import LeftOut, is_found
from napari_patchaam.project.store.case import Summary
from napari_patchaam.project.store.snapshot import Snapshot

from .codes import Codes
from .objects import ExportedObject, listed_objects


@dataclass(eq=False)
class LabelledImage:
    name: str
    """For its files: with its folders and frame, and without an ending."""
    details: Summary
    """Of its first object, in codes if the export has them."""
    records: list[Record] = field(default_factory=list)
    partial: bool = False
    """It shows a further object, whose landmarks are left out."""


@dataclass
class Labels:
    images: list[LabelledImage] = field(default_factory=list)
    shapes: list[np.ndarray] = field(default_factory=list)
    """Of all objects, with those that are mirrored flipped back."""
    mirrored: int = 0
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


def gather_labels(snapshot: Snapshot, predictions: bool, codes: Codes | None) -> Labels:
    """Each object's reference. No other program can tell a prediction from hand work, so these come only on request."""
    labels, by_case = Labels(), defaultdict(list)
    for listed in listed_objects(snapshot, codes=codes):
        by_case[snapshot.summary(listed.reference[0]).case].append(listed)
    names = _names([summary.image for summary in snapshot.summaries.values()])
    for objects in by_case.values():
        wanted, reasons, summary = [], [], snapshot.summary(objects[0].reference[0])
        for listed in objects:
            if reason := _why_left_out(snapshot, listed.reference[0], predictions):
                reasons.append(reason)
            else:
                wanted.append(listed)
        labels.left_out.update(reasons)
        try:
            shown = [ExportedObject.read(snapshot, listed, codes) for listed in wanted]
            if not (shown := [each for each in shown if each.case.placed.any()]):
                continue
            records = [_record(snapshot, each) for each in shown]
        except (InputError, OSError) as error:
            labels.problems.append(str(InputError.of(error, snapshot.folder / summary.image)))
            continue
        details = shown[0].row.details
        name = details.image if codes else names[summary.image]
        name += "" if details.case == details.image else f"_frame{details.frame}"
        labels.images.append(LabelledImage(name, details, records, LeftOut.NOT_ACCEPTED in reasons))
        labels.shapes += [each.case.mirror().points(each.case.points) for each in shown]
        labels.mirrored += sum(each.case.mirrored for each in shown)
    return labels


def _why_left_out(snapshot: Snapshot, id: str, predictions: bool) -> LeftOut | None:
    summary = snapshot.summary(id)
    if snapshot.exclusion(id):
        return LeftOut.EXCLUDED
    if not is_found(summary):
        return LeftOut.ABSENT
    return None if predictions or summary.status is Status.ACCEPTED else LeftOut.NOT_ACCEPTED


def _names(images: list[str]) -> dict[str, str]:
    """Without the folders that all of them share."""
    stems, paths = sidecar_stems(map(Path, images)), [*map(PurePosixPath, images)]
    shared = len(os.path.commonprefix([path.parent.parts for path in paths]))  # noqa: RUF071
    return {str(path): "/".join([*path.parent.parts[shared:], stems[Path(path)]]) for path in paths}


def _record(snapshot: Snapshot, shown: ExportedObject) -> Record:
    case, row, details = shown.case, shown.row, shown.row.details
    return Record.of(
        row.points,
        snapshot.template,
        image=details.image,
        frame=None if details.case == details.image else case.frame,
        identity=Identity(None if details.side else shown.listed.name or None, details.side),
        provenance=row.provenance,
        calibration=row.calibration,
        image_path=case.path,
        info=image_info(case.path, case.frame),
    )
