"""Opening a folder as a project, keeping up with its files, and closing it."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Self

from filelock import BaseFileLock

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.importing.markings import side_at
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.storage.project_file import Naming, ProjectFile, Study
from napari_patchaam.formats.template import Template
from napari_patchaam.project.model import Model, load_model

from .catalogue import Catalogue
from .facts import following, without_case
from .history import UndoStep
from .home import HOME_NAME, Busy, Home, find_home, is_refusal
from .naming import renamed
from .roster import Roster
from .settings import checked_settings
from .sources import Sources, find_template
from .state import ProjectState

CASES_PER_SAVE = 32


class OpenFolder(ProjectState):
    def __init__(self, folder: Path, home: Home, content: ProjectFile, lock: BaseFileLock | None) -> None:
        super().__init__(folder, home, content, read_only=lock is None)
        self.faults: list[InputError] = []
        """One for each file that could not be used."""
        self.notes: list[str] = []
        self.undecided: list[Path] = []
        """Landmark files that were left out because they cannot say how their coordinates are meant."""
        self.other_files: list[str] = []
        """One line for each file that seems to hold no landmarks, with the reason."""
        self.write_refusal: str | None = None
        """Why a project that was opened to work in can only be looked at."""
        self._lock = lock
        self._model: Model | None = None
        self._model_is_loaded = self._model_file_is_behind = False
        self._measured_for: Template | None = None

    @classmethod
    def open(
        cls,
        folder: str | Path,
        template: Template | None = None,
        *,
        read_only: bool = False,
        look_if_busy: bool = False,
        conventions: Conventions | None = None,
        spacing: tuple[float, float] | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Open a folder of images, with the project that it has or a new one.

        A read-only project takes no lock and writes nothing; changes to it last until it is dropped. Landmark files
        that cannot state their conventions come in only if `conventions` is given; `Conventions()` means the usual.
        A project that this user may not change opens to be looked at; with `look_if_busy`, so does one that is open.
        """
        folder = Path(folder).resolve()
        if not folder.is_dir():
            raise InputError(f"{'not a folder' if folder.exists() else 'no such folder'}", folder)
        if folder.name == HOME_NAME:
            folder = folder.parent
        home = find_home(folder, create=not read_only)
        lock, refusal = (None, None) if read_only else _lock_or_refusal(home, look_if_busy)
        try:
            problems: list[InputError] = []
            project = cls(folder, home, home.read(problems), lock)
            if spacing:
                project._commit({}, {"settings": checked_settings(project.settings, spacing=spacing)}, None)
            project._scan(template, conventions, progress)
            project.faults += problems + _about_home(folder, home, read_only)
            project.write_refusal = refusal
            if not read_only:
                project._load_model()
                project._remove_unused_models(list(home.models.glob("*.paam")))
        except BaseException:
            if lock:
                lock.release()
                home.remove_if_unused()
            raise
        return project

    def rescan(self, progress: Progress | None = None) -> None:
        """Take in files that were added, renamed or changed since opening. `progress` may raise to stop it."""
        self.flush()
        if self.write_refusal:  # Someone else may have changed the template and the model.
            self._content = self._home.read([])
            self._load_model()
        before = {summary.file: id for id, summary in self._summaries.items() if summary.file}
        try:
            self._scan(None, None, progress)
        finally:
            self._history.rename({before[now.file]: id for id, now in self._summaries.items() if now.file in before})
            self.events.history.emit()
            self.events.listing.emit()

    def close(self) -> None:
        """OSError if a change still cannot be saved; the project then stays open, so that nothing is lost."""
        if self._closed:
            return
        self.flush()
        self._closed = True
        if self._lock:
            self._store_measurements()
            self._save_index()
            self._lock.release()
            self._home.remove_if_unused()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def problems(self) -> list[str]:
        return [str(fault) for fault in self.faults]

    @property
    def model(self) -> Model | None:
        """With the measurements that the template has now."""
        if not self._model_is_loaded:
            self._load_model()
        if self._model and self._measured_for is not self.template:
            measured = self._model.with_measurements(self.template)
            self._model_file_is_behind |= measured is not self._model
            self._model, self._measured_for = measured, self.template
        return self._model

    def _use_model(self, model: Model) -> None:
        self._model, self._model_is_loaded = model, True
        self._measured_for, self._model_file_is_behind = None, False

    def _store_measurements(self) -> None:
        record, model = self._content.model, self.model
        if record and model and self._model_file_is_behind:
            with suppress(OSError):  # The template has them.
                model.save(self._home.model(record.id))

    def _scan(self, template: Template | None, conventions: Conventions | None, progress: Progress | None) -> None:
        catalogue = Catalogue(self.folder, self._home, self.read_only, self._index)
        catalogue.scan(progress)
        known, self._index, self.faults = self._index, catalogue.index, catalogue.problems
        self._roster = Roster(catalogue.cases, catalogue.summaries, self._content, self.seat)
        self._unsaved.clear()
        self._forget_cases()
        self._change_study_for_good(lambda study: following(study, catalogue.new_ids))
        for id in catalogue.renamed:
            self._commit({id: self._live().record(id)}, {}, None)
        guessed = not self.template.landmarks
        if template is None and guessed:
            template = find_template(catalogue, conventions)
        if template is not None and template != self.template:
            self._change_naming(renamed(self._content.naming, template), None)
        sources = Sources(catalogue, self._roster, self.case, self._live().observer_name(""))
        if self.template.landmarks:
            cases = sources.changed_cases(self.template, conventions, self.settings.spacing, progress)
            while some := list(islice(cases, CASES_PER_SAVE)):
                self._save(some, None)
            if guessed and self.template.objects_per_image == "one" != sources.objects_per_image:
                template = self.template.changed(objects_per_image=sources.objects_per_image)
                self._change_naming(renamed(self._content.naming, template), None)
        else:
            sources.explain_lack_of_template()
        self.faults = catalogue.problems + sources.problems
        self.notes, self.undecided = catalogue.notes + sources.notes, list(sources.undecided)
        if gone := without_case(self._content.study, catalogue.cases):
            self.notes.append(f"covariates, notes or exclusions are kept for images that are gone: {listed(gone)}")
        self.other_files = [*map(str, sources.others)]
        self._index_unsaved |= self._index != known
        self._save_index()

    def _change_study_for_good(self, change: Callable[[Study], Study]) -> None:
        """No undo takes it back."""
        if (study := change(self._content.study)) != self._content.study:
            self._commit({}, {"study": study}, None)
        self._history.rewrite("study", change)

    def _change_naming(self, naming: Naming, step: UndoStep | None) -> None:
        """When objects become pairs, each that is marked already is of the side on which it lies."""
        records = {}
        for id, summary in self._summaries.items() if naming.template.objects_per_image == "pair" else ():
            if summary.file and summary.side is None and not summary.problem:
                width = image_info(self.folder / summary.image).shape[1]
                side = side_at(summary.place[0], width) if summary.place else Side.RIGHT
                records[id] = self._live().record(id).changed(side=side, mirrored=side is Side.LEFT)
        self._commit(records, {"naming": naming}, step)

    def _save_index(self) -> None:
        if self._index_unsaved and not self.read_only:
            self._index.save(self._home)
            self._index_unsaved = False

    def _load_model(self) -> None:
        self._model_is_loaded = True
        if record := self._content.model:
            try:
                self._use_model(load_model(self._home.model(record.id)))
            except (InputError, OSError) as error:
                fault = InputError.of(error, self._home.model(record.id))
                self.faults.append(InputError(f"{fault.cause}; build the model again", fault.path))

    def _remove_unused_models(self, files: list[Path]) -> None:
        record = self._content.model
        if record is None or self.read_only or self.unsaved:
            return
        for file in files:
            if file.stem not in (record.id, record.base and record.base.id):
                with suppress(OSError):
                    file.unlink()


def _lock_or_refusal(home: Home, look_if_busy: bool) -> tuple[BaseFileLock | None, str | None]:
    try:
        return home.lock(), None
    except Busy as error:
        if not look_if_busy:
            raise
        return None, error.cause
    except OSError as error:
        if not is_refusal(error):
            raise
        return None, f"you have no permission to write to {error.filename}"


def _about_home(folder: Path, home: Home, read_only: bool) -> list[InputError]:
    beside = Home(folder / HOME_NAME)
    if home == beside or (read_only and not beside.exists):
        return []
    if not beside.exists:
        return [
            InputError(f"it was read-only, so your work is kept in {home.path}, where others do not see it", folder)
        ]
    cause = (
        f"this is your private copy of {beside.path}, which others may have changed since. To merge them, copy the "
        "files in its folder “cases” to the shared one's, under new names, and then delete the private copy"
    )
    return [InputError(cause, home.path)]
