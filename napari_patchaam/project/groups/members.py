"""Which objects of a project take part in statistics, and why the others do not."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.core.statistics.semilandmarks import Run, sliding_runs
from napari_patchaam.formats.files.text import folded
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import CaseDetails, CaseFacts, Comparison
from napari_patchaam.formats.template import Template
from napari_patchaam.project.store.case import Summary
from napari_patchaam.project.store.mirroring import Mirror
from napari_patchaam.project.store.references import mean_of, objects_of, reference_among
from napari_patchaam.project.store.snapshot import Snapshot


class LeftOut(StrEnum):
    EXCLUDED = "excluded"
    NOT_ACCEPTED = "not accepted"
    ABSENT = "absent or not found"
    INCOMPLETE = "with missing landmarks"
    UNUSABLE = "with a faulty image or file"


def why_left_out(marking: CaseDetails, facts: CaseFacts, comparison: Comparison) -> LeftOut | None:
    """The one rule for all statistics. None if the marking takes part."""
    if facts.exclusion and not comparison.excluded:
        return LeftOut.EXCLUDED
    if marking.status is not Status.ACCEPTED and not comparison.predictions:
        return LeftOut.NOT_ACCEPTED
    return None if is_found(marking) else LeftOut.ABSENT


def is_found(marking: CaseDetails) -> bool:
    return not marking.absent and (marking.found or marking.status is Status.ACCEPTED)


def patient_of(marking: CaseDetails) -> tuple[str, str]:
    """Equal for the markings of one patient. Where none is named, each image file is a patient."""
    return ("patient", folded(marking.group)) if marking.group else ("image", marking.image)


def true_shape(marking: CaseDetails, points: np.ndarray, calibration: Calibration) -> np.ndarray | None:
    """In the calibration's unit, and flipped if it is mirrored. None if the points make no whole shape."""
    if not (np.isfinite(points).all() and np.ptp(points, axis=0).any()):
        return None
    return Mirror(marking.mirrored).points(points * calibration.pixel)


def runs_of(template: Template) -> tuple[Run, ...]:
    """The stretches of contour along which landmarks may slide."""
    index = {name: number for number, name in enumerate(template.landmarks)}
    keys: list[Collection[int]] = [
        [index[key] for key in contour.keys if key in index] for contour in template.contours
    ]
    return sliding_runs(template.topology, keys)


@dataclass(frozen=True, eq=False)
class Member:
    """An object whose shape takes part."""

    id: str
    """Of its marking; of the first, if it is the mean of several."""
    details: Summary
    group: str | None
    shape: np.ndarray
    unit: str


@dataclass
class Membership:
    members: list[Member] = field(default_factory=list)
    left_out: dict[LeftOut, list[str]] = field(default_factory=dict)
    """The ids of markings, one for each object."""
    problems: list[str] = field(default_factory=list)


def gather(snapshot: Snapshot, progress: Progress | None = None) -> Membership:
    summaries, found = snapshot.summaries, Membership()
    objects = list(objects_of(summaries))
    for done, markings in enumerate(objects):
        if progress:
            progress(done, len(objects))
        by_hand = [id for id in markings if summaries[id].has_hand_work]
        ids = reference_among(markings, summaries) or (by_hand or markings)[:1]
        try:
            outcome = _member(snapshot, ids)
        except (InputError, OSError) as error:
            found.problems.append(str(InputError.of(error, snapshot.folder / summaries[ids[0]].image)))
            outcome = LeftOut.UNUSABLE
        if isinstance(outcome, Member):
            found.members.append(outcome)
        else:
            found.left_out.setdefault(outcome, []).append(ids[0])
    return found


def _member(snapshot: Snapshot, ids: list[str]) -> Member | LeftOut:
    id, summary = ids[0], snapshot.summary(ids[0])
    if reason := why_left_out(summary, snapshot.facts(id), snapshot.comparison):
        return reason
    if any(snapshot.summary(each).problem for each in ids):
        return LeftOut.UNUSABLE
    case = mean_of([*map(snapshot.case, ids)])
    calibration = snapshot.calibration(case)
    if (shape := true_shape(case, case.points, calibration)) is None:
        return LeftOut.INCOMPLETE
    return Member(id, summary, snapshot.study_group(id), shape, calibration.unit)
