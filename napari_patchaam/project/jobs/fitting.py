"""Fitting a project's cases. A job is made on the project's thread and may run on any other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np
from numpy.typing import ArrayLike

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.fit import Fit, NotFound
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.strokes import Follower
from napari_patchaam.formats.importing.markings import Place, overlap, place_of
from napari_patchaam.formats.landmarks.identity import Identity, Side
from napari_patchaam.formats.storage.project_file import Settings
from napari_patchaam.project.model import Model
from napari_patchaam.project.store import edits
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.history import UndoStep
from napari_patchaam.project.store.snapshot import Snapshot, load_image

Mover = Callable[[ArrayLike], np.ndarray]


@dataclass(frozen=True, eq=False)
class Proposer:
    """A model, speaking of a project's landmarks. The two differ from a change of template until the next build."""

    model: Model
    keys: tuple[str, ...]

    def rows(self, case: Case) -> np.ndarray:
        """For each of the model's landmarks, its index in the case, or -1."""
        index = {key: i for i, key in enumerate(case.keys)}
        return np.array([index.get(key, -1) for key in self.keys])

    def from_case(self, case: Case, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The case's points and the indices of its hand work, as the model sees them."""
        rows = self.rows(case)
        points = np.where((rows >= 0)[:, None], case.points[rows], np.nan)
        return case.mirror(width).points(points), np.flatnonzero((rows >= 0) & case.held[rows])

    def to_case(self, fit: Fit, case: Case, width: int) -> Fit:
        rows, count = self.rows(case), len(case.keys)
        mirror = case.mirror(width)
        return replace(
            fit,
            points=_scattered(mirror.points(fit.points), rows, count, np.nan),
            covariances=_scattered(mirror.covariances(fit.covariances), rows, count, 0),
            mirrored=fit.mirrored != case.mirrored,
            point_doubts=_scattered(fit.point_doubts, rows, count, 0),
            alternatives=tuple(self.to_case(other, case, width) for other in fit.alternatives),
        )


def find_objects(model: Model, image: Image) -> dict[Identity, Fit]:
    """As many as the model's template says that an image has. Where none is found, the best guess stands in."""
    kind, pyramid = model.template.objects_per_image, model.prepare(image)
    if kind == "one":
        return {Identity(): model.fit(pyramid)}
    fits = model.find_all(pyramid) or [replace(model.fit(pyramid), found=False, problem=NotFound.ABSENT)]
    if kind == "many":
        return {Identity(object=str(number)): fit for number, fit in enumerate(fits, 1)}
    best = {side: next((fit for fit in fits if fit.mirrored == (side is Side.LEFT)), None) for side in Side}
    return {Identity(side=side): fit for side, fit in best.items() if fit}


def follower(case: Case, index: int, proposer: Proposer | None) -> Mover:
    """A function from where landmark `index` is dragged to where all the case's points then lie."""
    rows = proposer.rows(case) if proposer else np.empty(0, int)
    free = case.placed & ~case.held & np.isin(np.arange(len(case.keys)), rows)
    follow = None
    if proposer and index in rows and case.placed[index] and free.any():
        points, held = proposer.from_case(case, width=1)  # any width will do: only the shape matters
        dragged = int(np.flatnonzero(rows == index)[0])
        follow = proposer.model.follow(points, dragged, [int(i) for i in held if i != dragged])
    flip = case.mirror().points

    def move(position: ArrayLike) -> np.ndarray:
        points = case.points.copy()
        if case.frozen[index]:
            return points
        if follow:
            points[free] = _scattered(flip(follow(flip(np.asarray(position)))), rows, len(points), np.nan)[free]
        points[index] = position
        return points

    return move


def stretch_follower(case: Case, proposer: Proposer | None) -> Follower:
    """For a stroke. Landmarks that the model does not know go just where they are put."""
    rows = proposer.rows(case) if proposer else np.empty(0, int)
    flip = case.mirror().points

    def follow(shape: np.ndarray, moved: np.ndarray, places: np.ndarray) -> np.ndarray:
        points = shape.copy()
        points[moved] = places
        known = np.flatnonzero(np.isin(rows, moved))
        if proposer and len(known):
            before, held = proposer.from_case(case.changed(points=shape.copy()), width=1)
            after = proposer.model.follow_stretch(before, known, flip(points[rows[known]]), held)
            points[rows[rows >= 0]] = flip(after)[rows >= 0]
        return points

    return follow


@dataclass(frozen=True, eq=False)
class PreparedImage:
    """A case's image, made ready for fitting. Later jobs of the same case can use it again."""

    image: Image
    pyramid: Pyramid
    made_for: tuple


@dataclass(frozen=True, eq=False)
class FitResult:
    case: Case
    """The case as it would be with this fit."""
    fit: Fit
    batch: UndoStep | None = None
    others: tuple[Fit, ...] = ()
    """Further objects in an image that has no other yet."""


@dataclass(frozen=True, eq=False)
class FitJob:
    case: Case
    proposer: Proposer
    settings: Settings
    refit: bool = False
    objects_per_image: str = "one"
    taken: tuple[Place, ...] = ()
    """Where the case's other objects are."""
    before_drag: np.ndarray | None = None
    """The case's points then. From how far a pin has come, the fitter tells whether to number a row anew."""

    @classmethod
    def of(cls, snapshot: Snapshot, case: Case, objects: list[str], proposer: Proposer, refit: bool = False) -> FitJob:
        # A side that is only predicted may yet prove to lie elsewhere.
        others = (snapshot.summary(id) for id in objects if id != case.id)
        taken = tuple(other.place for other in others if other.place and (other.has_hand_work or not other.side))
        return cls(case, proposer, snapshot.settings, refit, snapshot.template.objects_per_image, taken)

    def prepare(self, image: Image | None = None) -> PreparedImage:
        """`image` is the case's image as `Snapshot.image` gives it, if that is at hand."""
        image = image or load_image(self.case, self.settings)
        pyramid = self.proposer.model.prepare(self.case.mirror().image(image))
        return PreparedImage(image, pyramid, self._needs())

    def can_use(self, prepared: PreparedImage) -> bool:
        return prepared.made_for == self._needs()

    def iterate(self, prepared: PreparedImage | None = None) -> Iterator[FitResult]:
        prepared = self._current(prepared)
        if self._chooses_among_objects(prepared):
            return map(self.run, [prepared])
        return (
            self._result(fit, prepared)
            for fit in self.proposer.model.iterate(prepared.pyramid, **self._guides(prepared))
        )

    def run(self, prepared: PreparedImage | None = None) -> FitResult:
        prepared = self._current(prepared)
        if self._chooses_among_objects(prepared):
            return self._among_objects(prepared)
        return self._result(self.proposer.model.fit(prepared.pyramid, **self._guides(prepared)), prepared)

    def next_reading(self, prepared: PreparedImage | None = None) -> tuple[FitResult, int, int]:
        """The reading after the one nearest to the case's points, its number from 1, and how many there are."""
        best = self.run(prepared)
        readings = [best.fit, *best.fit.alternatives]
        distances = [np.nansum(np.abs(each.points - self.case.points)) for each in readings]
        index = (int(np.argmin(distances)) + 1) % len(readings) if self.case.placed.any() else 0
        fit = replace(readings[index], alternatives=(*readings[index + 1 :], *readings[:index]))
        result = FitResult(edits.take_fit(best.case, fit, self.proposer.model.id), fit)
        return result, index + 1, len(readings)

    def _chooses_among_objects(self, prepared: PreparedImage) -> bool:
        return self.objects_per_image != "one" and all(guide is None for guide in self._guides(prepared).values())

    def _among_objects(self, prepared: PreparedImage) -> FitResult:
        """The best object that is no other marking's: of this side for a pair, or else the one that it was on."""
        case, model, width = self.case, self.proposer.model, prepared.image.pixels.shape[1]
        fits = [self.proposer.to_case(fit, case, width) for fit in model.find_all(prepared.pyramid)]
        places = {fit: place_of(fit.points[:, ::-1]) for fit in fits}
        fits = [fit for fit in fits if not any(overlap(places[fit], place) for place in self.taken)]
        fits.sort(key=lambda fit: not overlap(places[fit], place_of(case.points[:, ::-1])))
        if self.objects_per_image == "pair":
            fits = [fit for fit in fits if fit.mirrored == case.mirrored][:1]
        if not fits:
            return self._result(replace(model.fit(prepared.pyramid), found=False, problem=NotFound.ABSENT), prepared)
        first, *others = fits
        return FitResult(
            edits.take_fit(case.changed(mirrored=first.mirrored), first, model.id), first, others=tuple(others)
        )

    def _needs(self) -> tuple:
        return self.case.id, self.case.mirrored, self.case.inverted, self.case.calibration, self.settings.spacing

    def _current(self, prepared: PreparedImage | None) -> PreparedImage:
        return prepared if prepared and self.can_use(prepared) else self.prepare()

    def _guides(self, prepared: PreparedImage) -> dict[str, Any]:
        points, held = self.proposer.from_case(self.case, prepared.image.pixels.shape[1])
        # A few clicks on a blank case are no shape to start from.
        has_shape = np.isfinite(points[:, 0]).sum() > max(2, len(points) / 2)
        pins = {int(i): tuple(points[i]) for i in held}
        if self.before_drag is not None:
            before = self.case.changed(points=self.before_drag.copy())
            points = self.proposer.from_case(before, prepared.image.pixels.shape[1])[0]
        return {"start": points if self.refit and has_shape else None, "pins": pins or None}

    def _result(self, fit: Fit, prepared: PreparedImage) -> FitResult:
        fit = self.proposer.to_case(fit, self.case, prepared.image.pixels.shape[1])
        return FitResult(edits.take_fit(self.case, fit, self.proposer.model.id), fit)


@dataclass(frozen=True, eq=False)
class FitAllJob:
    snapshot: Snapshot
    ids: dict[str, list[str]]
    """The markings to fit, each with those of its case."""
    proposer: Proposer
    step: UndoStep = field(default_factory=lambda: UndoStep("Fit all"))
    skipped: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)

    def run(self) -> Iterator[FitResult]:
        """One case after another, which leaves a core to the viewer, unless `joblib.parallel_config` says otherwise."""
        for result in joblib.Parallel(return_as="generator")(map(joblib.delayed(_attempt), self._jobs())):
            if isinstance(result, InputError):
                self.skipped.append(str(result))
            else:
                yield replace(result, batch=self.step)

    def _jobs(self) -> Iterator[FitJob]:
        for id, objects in self.ids.items():
            try:
                yield FitJob.of(self.snapshot, self.snapshot.case(id), objects, self.proposer)
            except (InputError, OSError) as error:
                self.skipped.append(str(error))


def _attempt(job: FitJob) -> FitResult | InputError:
    try:
        return job.run()
    except (InputError, OSError) as error:
        return InputError.of(error, job.case.path)


def _scattered(values: np.ndarray, rows: np.ndarray, count: int, fill: float) -> np.ndarray:
    result = np.full((count, *values.shape[1:]), fill, float)
    result[rows[rows >= 0]] = values[rows >= 0]
    return result
