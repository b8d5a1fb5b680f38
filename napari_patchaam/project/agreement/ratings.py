"""What each rater of a reliability study has marked, from a project or from landmark files."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.image import Calibration, Spacing
from napari_patchaam.formats.images.reading import IMAGE_ENDINGS
from napari_patchaam.formats.importing.annotations import guess_template
from napari_patchaam.formats.importing.folders import ImageIndex, images_near
from napari_patchaam.formats.importing.interpreting import Interpreter
from napari_patchaam.formats.importing.markings import place_of
from napari_patchaam.formats.importing.matching import place
from napari_patchaam.formats.landmarks.conventions import AS_THE_FORMAT_HAS_IT, Conventions
from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.formats.template import Template
from napari_patchaam.project.evaluation.cross_validation import evaluate_project
from napari_patchaam.project.store.case import Summary
from napari_patchaam.project.store.references import objects_of
from napari_patchaam.project.store.snapshot import Snapshot

MODEL = "model"
FEWEST_TO_HOLD_OUT = 3


@dataclass(frozen=True, eq=False)
class Rating:
    case: str
    side: Side | None
    points: np.ndarray
    calibration: Calibration
    mirrored: bool = False


@dataclass
class Ratings:
    template: Template
    by_rater: dict[str, dict[Hashable, Rating]] = field(default_factory=lambda: defaultdict(dict))
    """For each observer and round, by object."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def rater_name(observer: str, round: int) -> str:
    return observer if round == 1 else f"{observer}, round {round}"


def ratings_of_project(
    snapshot: Snapshot, model: bool = True, jobs: int | None = None, progress: Progress | None = None
) -> Ratings:
    """The accepted markings and, with `model`, the fits of models that have not seen the case."""
    ratings = Ratings(snapshot.template)
    object_of = {id: ids[0] for ids in objects_of(snapshot.summaries) for id in ids}
    accepted = [(each.seat, id) for id, each in snapshot.summaries.items() if each.trains]
    if not snapshot.comparison.excluded and (excluded := {id for _, id in accepted if snapshot.exclusion(id)}):
        ratings.notes.append(f"{len(excluded)} markings are left out, as their cases are excluded")
        accepted = [(seat, id) for seat, id in accepted if id not in excluded]
    for seat, id in sorted(accepted, key=lambda entry: entry[0]):
        summary, case = snapshot.summary(id), snapshot.case(id)
        rating = Rating(summary.case, case.side, case.points, snapshot.calibration(case), case.mirrored)
        ratings.by_rater[rater_name(snapshot.observer_name(seat.observer), seat.round)][object_of[id]] = rating
    if proposed := sum(snapshot.summary(id).proposed_by is not None for _, id in accepted):
        ratings.notes.append(f"{proposed} of {len(accepted)} markings began as proposals, which makes them more alike")
    if model and len({snapshot.summary(id).case for _, id in accepted}) >= FEWEST_TO_HOLD_OUT:
        evaluation = evaluate_project(snapshot, jobs=jobs, progress=progress)
        ratings.problems += evaluation.problems
        name = MODEL if MODEL not in ratings.by_rater else f"{MODEL} (held out)"
        for outcome in evaluation.outcomes:
            case = snapshot.case(outcome.example.marking)
            points = case.mirror(outcome.width).points(outcome.points)
            rating = Rating(snapshot.summary(case.id).case, case.side, points, outcome.calibration, case.mirrored)
            ratings.by_rater[name][object_of[case.id]] = rating
        ratings.notes.append("the model learned from the references of other cases, so it leans to their observer")
    return ratings


def ratings_of_files(
    files: Sequence[str | Path],
    template: Template | None = None,
    spacing: Spacing | None = None,
    conventions: Conventions = AS_THE_FORMAT_HAS_IT,
    image_height: int | None = None,
) -> Ratings:
    """Each file is a rater, unless it names its observers or has rounds. The images need not be there."""
    paths = [Path(file) for file in files]
    read = [read_file(path, conventions) for path in paths]
    if not (template := template or guess_template(paths, conventions)):
        raise InputError("its landmarks' names make no template; give one", paths[0])
    ratings, summaries, found = Ratings(template), dict[str, Summary](), dict[str, tuple[str, Rating]]()
    stems = [path.stem for path in paths]
    for file, title in zip(read, stems if len(set(stems)) == len(stems) else map(str, paths), strict=True):
        index = ImageIndex(images_near(file.path, (record.image or "" for record in file.records)))
        for record in Interpreter(index, spacing, image_height).interpret(file, conventions).records:
            with file.sparing(record.title):
                identity, points = record.identity, place(record, template, conventions.match).points
                in_image = record.info.calibration if record.info else Calibration()
                calibration = record.calibration or (
                    in_image if in_image.spacing or not spacing else Calibration.of(spacing)
                )
                case = _case_name(record.image, record.frame)
                rater = rater_name(identity.observer or title, identity.round or 1)
                id = str(len(found))
                found[id] = rater, Rating(case, identity.side, points, calibration, identity.side is Side.LEFT)
                where = {"side": identity.side, "object": int(identity.object or 1), "place": place_of(points)}
                summaries[id] = Summary(case=case, image=case, status=Status.ACCEPTED, observer=rater).changed(**where)
        ratings.problems += map(str, file.problems)
    object_of = {id: ids[0] for ids in objects_of(summaries) for id in ids}
    for id, (rater, rating) in found.items():
        ratings.by_rater[rater][object_of[id]] = rating
    return ratings


def _case_name(image: str | None, frame: int | None) -> str:
    """Two files may name one image with and without its ending."""
    path = Path((image or "").replace("\\", "/").casefold())
    stem = path.with_suffix("") if path.suffix in IMAGE_ENDINGS else path
    return f"{stem.as_posix()}#{frame or 0}"
