"""A project: cases, template and model, and the commands that change them.

One thread owns a project. Each command is saved at once and is one step of undo. Work for other threads leaves as a
job or a snapshot, and comes back through `apply_fit` or `set_model`.
"""

import getpass
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration, Image
from napari_patchaam.formats.importing.annotations import Annotation
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.formats.template import Template
from napari_patchaam.project.jobs.fitting import FitAllJob, FitJob, FitResult, Mover, Proposer, follower
from napari_patchaam.project.jobs.training import AdoptJob, BuildJob, Built, is_current
from napari_patchaam.project.store.case import Case, Trouble
from napari_patchaam.project.store.edits import Indices
from napari_patchaam.project.store.naming import renamed
from napari_patchaam.project.store.opening import OpenFolder
from napari_patchaam.project.store.settings import checked_settings

from .model import Model
from .store import edits


class Project(OpenFolder):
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
        names = [each.name for each in self.template.contours]
        if contour not in names:
            raise InputError(f"there is no contour {contour!r}; the template has: {', '.join(names)}")
        indices = self.template.topology.chains[names.index(contour)].indices
        self._edit("Freeze" if frozen else "Unfreeze", edits.freeze(self.case(id), indices, frozen))

    # Cases

    def accept(self, id: str) -> None:
        self._edit("Accept", edits.accept(self.case(id), self.annotator))

    def unaccept(self, id: str) -> None:
        self._edit("Withdraw acceptance", edits.unaccept(self.case(id)))

    def set_mirrored(self, id: str, mirrored: bool) -> None:
        self._edit("Mirror", edits.mirror(self.case(id), mirrored))

    def set_group(self, ids: str | Iterable[str], group: str | None) -> None:
        """Cases of one group, such as a patient's, stay together in cross-validation."""
        with self.step("Group"):
            for case in map(self.case, [ids] if isinstance(ids, str) else ids):
                if case.group != (group or None):
                    self._edit("Group", case.changed(group=group or None))

    def set_spacing(self, id: str, spacing: tuple[float, float] | None, source: str = "ruler") -> None:
        """(row, column) in mm for this case, in place of its file's and the project's."""
        spacing = checked_settings(self.settings, spacing=spacing).spacing
        self._edit("Set spacing", edits.calibrate(self.case(id), spacing and Calibration(spacing, "mm", source)))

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
            cases.append(edits.bring_in(case, annotation, name, f"import by {self.annotator}"))
        with self.step("Import landmarks"):
            self._save(cases, self._step)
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

    @property
    def annotator(self) -> str:
        try:
            return self.settings.annotator or getpass.getuser()
        except (KeyError, OSError):  # an account without a name, as in many containers
            return "unknown"

    def set_template(self, template: Template, renames: Mapping[str, str] | None = None) -> None:
        """`renames` maps old names to new. The points of a removed landmark stay in the case files."""
        self._set("Change template", naming=renamed(self._content.naming, template, renames))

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
        return self.model is not None and record is not None and is_current(self._live(), record)

    def build_job(self, rebuild: bool = False) -> BuildJob | None:
        """None if there is nothing to learn. With `rebuild`, always a full build from the accepted cases alone."""
        if not rebuild and (self.model_is_current or not any(s.trains for s in self._summaries.values())):
            return None
        return BuildJob(self.snapshot(), None if rebuild else self.model, store=not self.read_only)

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
            self._remove_unused_models([self._home.model(former.id)])

    # Fits

    def fit_job(self, id: str, refit: bool = False) -> FitJob | None:
        """A search guided by the case's pins or, with `refit`, a quick fit from its present points."""
        proposer, case = self._proposer(), self.case(id)
        if proposer is None or case.status is Status.ACCEPTED:
            return None
        return FitJob(case, proposer, self.settings, refit)

    def fit_all_job(self) -> FitAllJob:
        """For every case without hand work; new ones first, so that a run after Cancel carries on."""
        if (proposer := self._proposer()) is None:
            raise InputError("there is no model yet" if self.settings.proposals else "proposals are switched off")
        ids = [id for s in (Status.NEW, Status.PREDICTED) for id, case in self._summaries.items() if case.status is s]
        return FitAllJob(self.snapshot(), ids, proposer)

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
        if undoable and batch is None:
            self._edit("Fit", case)
        else:
            step = batch if batch and self._history.can_join(batch, case.id) else self._step
            self._save([case], step)
        return True

    def follow(self, id: str, index: int) -> Mover:
        """For a live drag: a function from the dragged landmark's position to all the points. It changes nothing."""
        return follower(self.case(id), index, self._proposer())

    def _proposer(self) -> Proposer | None:
        record = self._content.model
        if not self.settings.proposals or self.model is None or record is None:
            return None
        return None if set(record.keys).isdisjoint(self._content.naming.keys) else Proposer(self.model, record.keys)

    def _check_writable(self) -> None:
        """Work that could not be saved is not taken on."""
        if self.write_refusal:
            raise InputError(f"you can only look at this project: {self.write_refusal}", self.folder)

    def _edit(self, label: str, case: Case) -> None:
        if case is not self.case(case.id):
            self._check_writable()
            with self.step(label):
                self._save([case], self._step)

    def _set(self, label: str, **parts: Any) -> None:
        if any(getattr(self._content, name) != value for name, value in parts.items()):
            self._check_writable()
            with self.step(label):
                self._commit({}, parts, self._step)
