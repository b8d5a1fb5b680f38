"""A project: cases, template and model, and the commands that change them.

One thread owns a project. Each command is saved at once and is one step of undo. Work for other threads leaves as a
job or a snapshot, and comes back through `apply_fit` or `set_model`.
"""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Image
from napari_patchaam.core.shape.strokes import Follower
from napari_patchaam.formats.importing.annotations import Annotation
from napari_patchaam.formats.landmarks.identity import Identity
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.formats.template import Template
from napari_patchaam.project.jobs.adopting import AdoptJob
from napari_patchaam.project.jobs.fitting import (
    FitAllJob,
    FitJob,
    FitResult,
    Mover,
    Proposer,
    follower,
    stretch_follower,
)
from napari_patchaam.project.jobs.staleness import base_of, can_self_train, is_current
from napari_patchaam.project.jobs.suggesting import SuggestJob
from napari_patchaam.project.jobs.training import BuildJob, Built
from napari_patchaam.project.store.case import Case, Trouble
from napari_patchaam.project.store.edits import Indices
from napari_patchaam.project.store.naming import renamed
from napari_patchaam.project.store.references import training_references
from napari_patchaam.project.store.settings import checked_settings

from .covariates import StudiedProject
from .model import Model
from .observers import IMPORTED_BY
from .resampling import Resampling
from .store import edits


class Project(StudiedProject):
    def image(self, id: str) -> Image:
        return self._live().image(self.case(id))

    # Landmarks. Frozen ones stay as they are, and an accepted case that is edited is no longer accepted.

    def place(self, id: str, index: int, point: ArrayLike) -> None:
        self._edit("Place", edits.place(self.case(id), index, point))

    def move(self, id: str, points: ArrayLike, pin: Indices = ()) -> None:
        """Move all landmarks but the missing ones and those whose row is NaN, and pin some."""
        self._edit("Move", edits.move(self.case(id), points, pin))

    def pin(self, id: str, indices: Indices) -> None:
        self._edit("Pin", edits.set_state(self.case(id), indices, State.PINNED))

    def unpin(self, id: str, indices: Indices) -> None:
        self._edit("Unpin", edits.set_state(self.case(id), indices, State.PREDICTED))

    def unplace(self, id: str, indices: Indices) -> None:
        self._edit("Unplace", edits.set_state(self.case(id), indices, State.UNPLACED))

    def mark_missing(self, id: str, indices: Indices) -> None:
        self._edit("Mark missing", edits.set_state(self.case(id), indices, State.MISSING))

    def clear(self, id: str) -> None:
        self._edit("Clear", edits.clear(self.case(id)))

    def freeze(self, id: str, contour: str, frozen: bool = True) -> None:
        indices = self.template.topology.chains[self._contour_index(contour)].indices
        self._edit("Freeze" if frozen else "Unfreeze", edits.freeze(self.case(id), indices, frozen))

    # Cases

    def accept(self, id: str) -> None:
        self._edit("Accept", edits.accept(self.case(id), self.annotator))

    def unaccept(self, id: str) -> None:
        self._edit("Withdraw acceptance", edits.unaccept(self.case(id)))

    def set_mirrored(self, id: str, mirrored: bool) -> None:
        self._edit("Mirror", edits.mirror(self.case(id), mirrored))

    def set_inverted(self, id: str, inverted: bool) -> None:
        """Its file has dark for light. That holds for every marking of the image."""
        with self.step("Invert"):
            for case in self._markings_of(id):
                self._change("Invert", edits.invert(case, inverted))

    def set_spacing(self, id: str, spacing: tuple[float, float] | None, source: str = "ruler") -> None:
        """(row, column) in mm for this case, in place of its file's and the project's."""
        spacing = checked_settings(self.settings, spacing=spacing).spacing
        with self.step("Set spacing"):
            for case in self._markings_of(id):
                self._change("Set spacing", edits.calibrate(case, spacing and Calibration(spacing, "mm", source)))

    # Objects

    def objects(self, id: str) -> list[str]:
        """The markings of the same case, observer and round, this one among them."""
        return self._roster.objects(self.summary(id).case, self.summary(id).seat)

    def objects_in(self, case: str) -> list[str]:
        """Those of `ids` that are of this image or frame."""
        return self._roster.objects(case) if case in self._roster.cases else []

    def other_side(self, id: str) -> str | None:
        """The same observer's marking of the other side of the body."""
        side = self.summary(id).side
        return next((each for each in self.objects(id) if side and self.summary(each).side is side.opposite), None)

    def add_object(self, id: str) -> str:
        """A blank marking for one more object in this one's case."""
        if self.template.objects_per_image != "many":
            raise InputError("the template does not allow any number of objects in an image")
        added = self._roster.add(self.summary(id).case)
        self.events.listing.emit()
        return added

    def remove_object(self, id: str) -> None:
        """The last object of a case, and each of a pair, stays as a blank one."""
        self._edit("Remove the object", edits.clear(self.case(id)))
        self._roster.withdraw(id)
        self.events.listing.emit()

    def mark_absent(self, id: str) -> None:
        """The image does not show this object. `clear`, or placing a landmark, takes that back."""
        self._edit("Mark absent", edits.mark_absent(self.case(id), self.annotator))

    def marking_for(self, case: str, identity: Identity) -> str:
        """For a record of a landmark file. One that names no observer or round is for those at work."""
        return self._roster.marking_for(case, self._seated(identity), self.observer_name(""))

    def has_hand_work_for(self, case: str, identity: Identity) -> bool:
        """Whether the `marking_for` a record holds any. Asking changes nothing."""
        id = self._roster.find(case, self._seated(identity), self.observer_name(""))
        return id is not None and self.summary(id).has_hand_work

    def import_landmarks(self, annotations: Mapping[str, Annotation], overwrite: bool = False) -> list[str]:
        """Give cases what landmark files have for them. Returns those that were passed over as they hold hand work."""
        self._check_writable()
        kept, cases = [], []
        for id, annotation in annotations.items():
            case, source = self.case(id), annotation.source
            if case.has_hand_work and not overwrite:
                kept.append(id)
                continue
            name = source.relative_to(self.folder).as_posix() if source.is_relative_to(self.folder) else None
            case = case.changed(side=case.side or annotation.identity.side)
            cases.append(edits.bring_in(case, annotation, name, IMPORTED_BY + self.annotator))
        with self.step("Import landmarks"):
            self._save(cases, self._step)
        self.events.listing.emit()
        imported = {annotation.source for annotation in annotations.values()}
        self.undecided = [file for file in self.undecided if file not in imported]
        return kept

    def rivals(self, id: str) -> list[Case]:
        """Other hand work on this case, from a copy of the project that was merged with this one."""
        return self._live().rivals(id)

    def choose(self, id: str, rival: bool) -> None:
        """Settle between the case and the first of its `rivals`. The loser's file goes to the folder `set-aside`."""
        self._check_writable()
        self.flush()
        summary, winner = self.summary(id), self.rivals(id)[0] if rival else self.case(id)
        first, *others = summary.rivals
        kept, lost = (first, str(summary.file)) if rival else (summary.file, first)
        if not self.read_only:
            self._home.set_aside(lost)
            self._index.cases.pop(lost, None)
        self._summaries[id] = summary.changed(
            file=kept, rivals=tuple(others), problem=Trouble.CONTESTED if others else None
        )
        self._save([winner], None)

    # The project as a whole

    def set_template(self, template: Template, renames: Mapping[str, str] | None = None) -> None:
        """`renames` maps old names to new. The points of a removed landmark stay in the case files."""
        self._set("Change template", naming=renamed(self._content.naming, template, renames))

    def resample_contour(self, contour: str, size: int) -> Generator[None]:
        """Give it `size` landmarks, in every observer's markings. It yields after each of `marked_ids`.

        The template changes last, so stopping early changes no landmark.
        """
        self._check_writable()
        before = self.template.contours[self._contour_index(contour)]
        if size == len(before.landmarks):
            return
        resampling = Resampling.of(self.template, before, size)
        key_of = dict(
            zip(resampling.template.landmarks, renamed(self._content.naming, resampling.template).keys, strict=True)
        )
        keys = tuple(key_of[name] for name in resampling.names)
        with self.step("Change the number of landmarks"):
            for id in self.marked_ids():
                self._save([resampling.prepared(self._live().case(id), keys)], self._step)
                yield
            self.set_template(resampling.template)

    def marked_ids(self) -> list[str]:
        """Of all observers and rounds: those with hand work or a proposal."""
        return [id for id, summary in self._summaries.items() if summary.status is not Status.NEW]

    def configure(self, **changes: Any) -> None:
        """Change any of the fields of `settings`. A change of preset drops the options of the former one."""
        self._set("Change settings", settings=checked_settings(self.settings, **changes))

    # Models

    @property
    def can_fit(self) -> bool:
        return self._proposer() is not None

    @property
    def model_is_current(self) -> bool:
        record = self._content.model
        return self.model is not None and record is not None and is_current(self._live(), record, self.model)

    def build_job(self, rebuild: bool = False, unmarked: bool = True) -> BuildJob | None:
        """None if there is nothing to learn. With `rebuild`, always a full build, which drops a loaded model.

        Without `unmarked` it is quicker: it leaves the unmarked images to a later job.
        """
        model, record, store = self.model, self._content.model, not self.read_only
        if rebuild:
            return BuildJob(self.snapshot(), None, store, unmarked=unmarked)
        base = base_of(self._live(), record, model) if model and record else None
        if not (base or training_references(self._summaries)):
            return None
        if not (model and record and self.model_is_current):
            return BuildJob(self.snapshot(), model, store, base, unmarked)
        if unmarked and can_self_train(self._live(), record, model):
            return BuildJob(self.snapshot(), None, store, base)
        return None

    def suggest_job(self) -> SuggestJob | None:
        """For the images that are best marked next. None where the order does not matter."""
        if self.blind or not self.proposals_allowed:
            return None
        return SuggestJob.of(self.snapshot(), self.model.case_count if self.model else 0)

    def adopt_job(self, model: Model | str | Path) -> AdoptJob:
        return AdoptJob(self.snapshot(), model, store=not self.read_only)

    def set_model(self, built: Built) -> None:
        if self._closed:
            return
        if not self.template.landmarks and built.record.recipe is None:
            self.set_template(built.model.template)
        former = self._content.model
        self._use_model(built.model)
        self._commit({}, {"model": built.record}, None)
        if former:
            self._remove_unused_models([self._home.model(each.id) for each in (former, former.base) if each])

    # Fits

    def fit_job(self, id: str, refit: bool = False, before_drag: np.ndarray | None = None) -> FitJob | None:
        """A search guided by the case's pins or, with `refit`, a quick fit from its points or those `before_drag`."""
        proposer, case = self._proposer(), self.case(id)
        if proposer is None or case.status is Status.ACCEPTED:
            return None
        return replace(self._fit_job(id, proposer, refit), before_drag=before_drag)

    def fit_all_job(self) -> FitAllJob:
        """For every case without hand work; new ones first, so that a run after Cancel carries on."""
        if (proposer := self._proposer()) is None:
            raise InputError("there is no model yet" if self.proposals_allowed else "proposals are switched off")
        ids = [id for status in (Status.NEW, Status.PREDICTED) for id in self.ids if self.summary(id).status is status]
        return FitAllJob(self.snapshot(), {id: self.objects(id) for id in ids}, proposer)

    def apply_fit(self, result: FitResult, undoable: bool = False) -> bool:
        """False, and no change, if the case has changed since the job was made.

        A result that is not `undoable` by itself is undone with the gesture that led to it.
        """
        case, batch = result.case, result.batch
        if case.id not in self._summaries or self.is_stale(case):
            return False
        if batch is not None and not batch.cases:
            self._history.add(batch)
            self.events.history.emit()
        cases = list(self._with_further_objects(result))
        if undoable and batch is None:
            self._check_writable()
            with self.step("Fit"):
                self._save(cases, self._step)
        else:
            self._save(cases, batch if batch and self._history.can_join(batch, case.id) else self._step)
        if len(cases) > 1:
            self.events.listing.emit()
        return True

    def follow(self, id: str, index: int) -> Mover:
        """For a live drag: a function from the dragged landmark's position to all the points. It changes nothing."""
        return follower(self.case(id), index, self._proposer())

    def follow_stretch(self, id: str) -> Follower:
        """The same for a stroke: how the other landmarks follow those that it moves."""
        return stretch_follower(self.case(id), self._proposer())

    def _contour_index(self, name: str) -> int:
        names = [each.name for each in self.template.contours]
        if name not in names:
            raise InputError(f"there is no contour {name!r}; the template has: {', '.join(names)}")
        return names.index(name)

    def _proposer(self) -> Proposer | None:
        record = self._content.model
        if not self.proposals_allowed or self.model is None or record is None:
            return None
        return None if set(record.keys).isdisjoint(self._content.naming.keys) else Proposer(self.model, record.keys)

    def _seated(self, identity: Identity) -> Identity:
        observer, round = identity.observer or self.seat.observer, identity.round or self.seat.round
        return replace(identity, observer=observer, round=round)

    def _markings_of(self, id: str) -> list[Case]:
        """All markings of this one's case, whoever made them."""
        return [self.case(each) for each in self._roster.by_case[self.summary(id).case]]

    def _fit_job(self, id: str, proposer: Proposer, refit: bool = False) -> FitJob:
        return FitJob.of(self._live(), self.case(id), self.objects(id), proposer, refit)

    def _with_further_objects(self, result: FitResult) -> Iterator[Case]:
        yield result.case
        for found in result.others if len(self.objects(result.case.id)) == 1 else ():
            blank = self.case(self._roster.add(self.summary(result.case.id).case))
            yield edits.take_fit(blank.changed(mirrored=found.mirrored), found, str(result.case.proposed_by))
