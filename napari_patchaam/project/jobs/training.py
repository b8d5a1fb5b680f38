"""Bringing a project's model up to date with its accepted cases. These jobs may run on any thread."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.plausibility import check_shape, comparable
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import ModelRecord
from napari_patchaam.project.model import NOTHING_IN_COMMON, Model, build_model, load_model
from napari_patchaam.project.store.case import Case, Summary, digest_of
from napari_patchaam.project.store.naming import renamed, restricted
from napari_patchaam.project.store.references import digest_of_reference, mean_of, training_references
from napari_patchaam.project.store.snapshot import Snapshot, check_image, oriented_points

REBUILD_GROWTH = 1.5
"""Learning keeps the frame of the last full build, so there is another each time the cases have grown this much."""


@dataclass(frozen=True, eq=False)
class Built:
    model: Model
    record: ModelRecord
    skipped: list[str]
    """One message for each accepted case that could not be used."""


def recipe(snapshot: Snapshot) -> str:
    template, settings = snapshot.template, snapshot.settings
    contours = [(contour.name, contour.landmarks, contour.closed) for contour in template.contours]
    pixel_aspect = settings.spacing[0] / settings.spacing[1] if settings.spacing else 1.0
    options = json.dumps(settings.options, sort_keys=True)
    several = [template.objects_per_image] * (template.objects_per_image != "one")
    keys = snapshot.content.naming.keys
    return digest_of(template.landmarks, keys, contours, settings.preset, options, pixel_aspect, *several)


def training_digests(snapshot: Snapshot) -> dict[str, str]:
    summaries, references = snapshot.summaries, training_references(snapshot.summaries)
    return {first: digest_of_reference([summaries[id].digest for id in ids]) for first, ids in references.items()}


def is_current(snapshot: Snapshot, record: ModelRecord) -> bool:
    wanted = training_digests(snapshot)
    if record.recipe is None:
        # A model from elsewhere gives way only to one that knows at least as many cases.
        return record.seen == wanted or len(wanted) < record.built_from
    return record.recipe == recipe(snapshot) and record.seen == wanted


@dataclass(frozen=True, eq=False)
class BuildJob:
    snapshot: Snapshot
    model: Model | None
    """The model to learn on, where that is possible; None for a full build."""
    store: bool

    def run(self, progress: Progress | None = None) -> Built:
        built = self._learn(progress) or self._build(progress)
        if self.store:
            built.model.save(self.snapshot.home.model(built.model.id))
        return built

    def _learn(self, progress: Progress | None) -> Built | None:
        model, record, wanted = self.model, self.snapshot.content.model, training_digests(self.snapshot)
        if model is None or record is None or not model.can_learn:
            return None
        only_added = record.seen.items() <= wanted.items() and record.recipe == recipe(self.snapshot)
        if not only_added or len(wanted) >= REBUILD_GROWTH * record.built_from:
            return None

        skipped: list[str] = []
        cases = self._usable([id for id in wanted if id not in record.seen], wanted, skipped)
        known = np.isin(self.snapshot.content.naming.keys, record.keys)
        if any(case.placed[~known].any() for case in cases):
            return None
        for done, case in enumerate(cases):
            if progress:
                progress(done, len(cases))
            try:
                image, points = self.snapshot.oriented(case)
                model = model.learn(image, points[known])
            except (InputError, OSError) as error:
                skipped.append(str(InputError.of(error, case.path)))
        return Built(model, record.model_copy(update={"id": model.id, "seen": wanted}), skipped)

    def _build(self, progress: Progress | None) -> Built:
        wanted = training_digests(self.snapshot)
        skipped: list[str] = []
        cases = self._usable(list(wanted), wanted, skipped)
        while cases := _comparable(cases, skipped):
            try:
                model, keys = self._build_from(cases, progress)
            except _Unreadable as error:
                skipped.append(error.message)
                cases.remove(error.case)
            else:
                record = ModelRecord(
                    id=model.id, keys=keys, recipe=recipe(self.snapshot), seen=wanted, built_from=len(cases)
                )
                return Built(model, record, skipped)
        raise InputError(skipped[0] if skipped else f"{self.snapshot.folder}: no accepted case to build a model from")

    def _build_from(self, cases: list[Case], progress: Progress | None) -> tuple[Model, tuple[str, ...]]:
        # A landmark that was added to the template joins the model once an accepted case has it.
        known = np.flatnonzero(np.any([case.placed for case in cases], axis=0))
        template, settings = self.snapshot.template, self.snapshot.settings
        template = restricted(template, {template.landmarks[i] for i in known})
        shapes = [oriented_points(case)[known] for case in cases]
        model = build_model(
            self._images(cases), shapes, template, settings.preset, progress=progress, **settings.options
        )
        return model, tuple(cases[0].keys[i] for i in known)

    def _images(self, cases: list[Case]) -> Iterator[Pyramid]:
        for case in cases:
            try:
                yield Model.prepare(self.snapshot.oriented(case)[0])
            except (InputError, OSError) as error:
                raise _Unreadable(case, str(InputError.of(error, case.path))) from error

    def _usable(self, ids: list[str], seen: dict[str, str], skipped: list[str]) -> list[Case]:
        """Read the cases, and correct `seen` for any that has changed since the snapshot."""
        cases, references = [], training_references(self.snapshot.summaries)
        for id in ids:
            try:
                markings = [self.snapshot.case(member) for member in references[id]]
                if any(marking.status is not Status.ACCEPTED for marking in markings):
                    del seen[id]
                    continue
                seen[id] = digest_of_reference([Summary.of(each.to_record(), "").digest for each in markings])
                case = mean_of(markings)
                check_image(case)
                if len(np.unique(case.points[case.placed], axis=0)) < 2:
                    raise InputError("fewer than two distinct landmarks are placed")
                check_shape(case.points, image_info(case.path).shape)
                cases.append(case)
            except (InputError, OSError) as error:
                skipped.append(str(InputError.of(error, self.snapshot.folder / self.snapshot.summary(id).image)))
        return cases


def _comparable(cases: list[Case], skipped: list[str]) -> list[Case]:
    joined = comparable(np.array([case.points for case in cases])) if cases else ()
    skipped += [f"{case.path}: {NOTHING_IN_COMMON}" for case, kept in zip(cases, joined, strict=True) if not kept]
    return list(compress(cases, joined))


class _Unreadable(Exception):
    def __init__(self, case: Case, message: str) -> None:
        self.case, self.message = case, message


@dataclass(frozen=True, eq=False)
class AdoptJob:
    snapshot: Snapshot
    source: Model | str | Path
    store: bool

    def run(self, progress: Progress | None = None) -> Built:
        model = load_model(self.source) if isinstance(self.source, str | Path) else self.source
        naming = self.snapshot.content.naming
        if not naming.keys:
            naming = renamed(naming, model.template)
        keys = dict(zip(naming.template.landmarks, naming.keys, strict=True))
        if unknown := [name for name in model.template.landmarks if name not in keys]:
            name = self.source if isinstance(self.source, str | Path) else "the model"
            raise InputError(f"its landmark {unknown[0]!r} is not in the project's template", name)
        if self.store:
            model.save(self.snapshot.home.model(model.id))
        record = ModelRecord(
            id=model.id,
            keys=tuple(keys[name] for name in model.template.landmarks),
            recipe=None,
            seen=training_digests(self.snapshot),
            built_from=model.case_count,
        )
        return Built(model, record, [])
