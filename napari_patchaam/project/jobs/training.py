"""Bringing a project's model up to date with its accepted cases. These jobs may run on any thread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.shape.plausibility import check_shape, comparable
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.project_file import BaseRecord, ModelRecord
from napari_patchaam.project.model import NOTHING_IN_COMMON, Model, build_model, load_model
from napari_patchaam.project.store.case import Case, Summary
from napari_patchaam.project.store.naming import restricted
from napari_patchaam.project.store.references import digest_of_reference, mean_of, training_references
from napari_patchaam.project.store.snapshot import Snapshot, check_image, oriented_points

from .staleness import recipe, training_digests, unmarked_ids

REBUILD_GROWTH = 1.5
"""Learning keeps the frame of the last full build, so there is another each time the cases have grown this much."""


@dataclass(frozen=True, eq=False)
class Built:
    model: Model
    record: ModelRecord
    skipped: list[str]
    """One message for each accepted case that could not be used."""


@dataclass(frozen=True, eq=False)
class BuildJob:
    snapshot: Snapshot
    model: Model | None
    """The model to learn on, where that is possible; None for a full build."""
    store: bool
    base: BaseRecord | None = None
    unmarked: bool = True
    """Whether to learn from the unmarked images too, where that helps."""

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
        if not only_added or record.base != self.base or len(wanted) >= REBUILD_GROWTH * record.built_from:
            return None

        skipped: list[str] = []
        cases = self._usable([id for id in wanted if id not in record.seen], wanted, skipped)
        if self.base:
            cases = self._unknown_to(model, record.keys, cases)
        if any(case.placed[~np.isin(case.keys, record.keys)].any() for case in cases):
            return None
        for done, case in enumerate(cases):
            if progress:
                progress(done, len(cases))
            try:
                image, points = self.snapshot.oriented(case)
                model = model.learn(image, _in_order(points, case.keys, record.keys))
            except (InputError, OSError) as error:
                skipped.append(str(InputError.of(error, case.path)))
        return Built(model, record.model_copy(update={"id": model.id, "seen": wanted}), skipped)

    def _build(self, progress: Progress | None) -> Built:
        wanted = training_digests(self.snapshot)
        skipped: list[str] = []
        cases = self._usable(list(wanted), wanted, skipped)
        base = self._load_base(skipped)
        if base and self.base:
            cases = self._unknown_to(base, self.base.keys, cases)
        while (cases := _comparable(cases, skipped)) or base:
            try:
                model, keys = self._build_from(cases, base, progress)
            except _Unreadable as error:
                skipped.append(error.message)
                cases.remove(error.case)
            else:
                record = ModelRecord(
                    id=model.id,
                    keys=keys,
                    recipe=recipe(self.snapshot),
                    seen=wanted,
                    built_from=len(cases),
                    base=self.base if base else None,
                    self_trained=self.unmarked,
                )
                return Built(model, record, skipped)
        raise InputError(skipped[0] if skipped else f"{self.snapshot.folder}: no accepted case to build a model from")

    def _unknown_to(self, model: Model, keys: tuple[str, ...], cases: list[Case]) -> list[Case]:
        """A loaded model may have been built from this very project, and must not count its cases twice."""

        def is_known(case: Case) -> bool:
            shape = _in_order(oriented_points(case), case.keys, keys)
            return model.knows(shape, image_info(case.path).shape, self.snapshot.calibration(case).pixel)

        return [case for case in cases if not is_known(case)]

    def _load_base(self, skipped: list[str]) -> Model | None:
        try:
            return load_model(self.snapshot.home.model(self.base.id)) if self.base else None
        except (InputError, OSError) as error:
            skipped.append(f"the loaded model no longer counts: {error}")
            return None

    def _build_from(
        self, cases: list[Case], base: Model | None, progress: Progress | None
    ) -> tuple[Model, tuple[str, ...]]:
        template, settings = self.snapshot.template, self.snapshot.settings
        if base and self.base:
            template, keys = base.template.changed(objects_per_image=template.objects_per_image), self.base.keys
        else:
            # A landmark that was added to the template joins the model once an accepted case has it.
            known = np.flatnonzero(np.any([case.placed for case in cases], axis=0))
            template = restricted(template, {template.landmarks[i] for i in known})
            keys = tuple(cases[0].keys[i] for i in known)
        model = build_model(
            self._images(cases),
            [_in_order(oriented_points(case), case.keys, keys) for case in cases],
            template,
            settings.preset,
            unmarked=_UnmarkedImages(self.snapshot) if self.unmarked else (),
            base=base,
            progress=progress,
            **settings.options,
        )
        return model, keys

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


class _UnmarkedImages(Sequence[Any]):
    """Each is read when it is asked for, since a build asks for few."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._ids = snapshot, unmarked_ids(snapshot)

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: Any) -> Any:
        id = self._ids[index]
        with blaming(id):
            return self._snapshot.oriented(self._snapshot.case(id))[0]


def _in_order(points: np.ndarray, keys: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    """NaN for a landmark that the template no longer has."""
    by_key = dict(zip(keys, points, strict=True))
    return np.array([by_key.get(key, (np.nan, np.nan)) for key in wanted])


def _comparable(cases: list[Case], skipped: list[str]) -> list[Case]:
    joined = comparable(np.array([case.points for case in cases])) if cases else ()
    skipped += [f"{case.path}: {NOTHING_IN_COMMON}" for case, kept in zip(cases, joined, strict=True) if not kept]
    return list(compress(cases, joined))


class _Unreadable(Exception):
    def __init__(self, case: Case, message: str) -> None:
        self.case, self.message = case, message
