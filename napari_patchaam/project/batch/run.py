"""Fitting many image files with a saved model, into a folder of landmark files."""

import math
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from itertools import chain, count
from pathlib import Path

import joblib
from natsort import natsorted

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.files.tables import table_bytes
from napari_patchaam.formats.storage.journal import Journal, JournalEntry
from napari_patchaam.project.processes import pool
from napari_patchaam.project.store.home import claim
from napari_patchaam.project.store.index import stamp

from .plan import Task, plan
from .worker import fit_one, model_id_of, worker_model

SUMMARY_STEM = "patchaam-summary"
IMAGES_PER_WORKER = 40
"""Fewer than this do not repay the start of a process."""
MOST_THREADS = 4
"""Part of a fit holds the GIL, so more would only wait."""


class FileStatus(StrEnum):
    PREDICTED = "predicted"
    NOT_FOUND = "not found"
    EDITED = "edited"
    KEPT = "kept"
    FAILED = "failed"


@dataclass
class BatchReport:
    fitted: int = 0
    up_to_date: int = 0
    """Fitted by an earlier run, with this model."""
    why_not_found: dict[str, str] = field(default_factory=dict)
    """For each image that does not seem to show the object. Its landmark file is written all the same."""
    problems: list[str] = field(default_factory=list)
    """One line for each image that was skipped."""
    summary: Path | None = None

    @property
    def not_found(self) -> list[str]:
        return list(self.why_not_found)


def fit_files(
    model: str | Path,
    inputs: Iterable[str | Path],
    output: str | Path,
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> BatchReport:
    """Fit image files, and the images in folders, with the model in a file; write STEM.csv for each and a summary.

    Running it again does only what is left. `jobs` is the most cores to use, -1 for one a core; None leaves
    that, like the backend, to `joblib.parallel_config`.
    """
    model_path, output = Path(model).absolute(), Path(output)
    version = stamp(model_path)
    if model_path.is_dir():
        raise InputError("a folder, where the model file should be", model)
    tasks, failures = plan(inputs)
    if not tasks:
        return BatchReport(problems=[*map(str, failures)])
    if output.exists() and not output.is_dir():
        raise InputError("not a folder", output)
    if jobs is not None and len(tasks) <= 2 * IMAGES_PER_WORKER:
        threads = min(joblib.effective_n_jobs(jobs), len(tasks), MOST_THREADS)
        processes, parallel = None, partial(joblib.Parallel, threads, prefer="threads")
    else:
        processes = jobs and min(joblib.effective_n_jobs(jobs), math.ceil(len(tasks) / IMAGES_PER_WORKER))
        parallel = partial(pool, processes)
    # Only the workers read the model and import the fitter, all at the same time; that takes seconds.
    model_id, *_ = parallel()(joblib.delayed(model_id_of)(model_path, version) for _ in range(processes or 1))
    output.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(claim(output / ".patchaam-lock", "another run is writing to this folder").release)
        run = _Run(Journal(output), model_id)
        for failure in failures:
            run.skip(Task(Path(str(failure.path)), 0, ""), FileStatus.FAILED, failure)
        try:
            due = [task for task in tasks if run.is_due(task)]
            calls = (joblib.delayed(fit_one)(model_path, version, task) for task in due)
            for done, (task, outcome) in enumerate(parallel(return_as="generator")(calls), 1):
                run.take(task, outcome)
                if progress:
                    progress(done, len(due))
        except BrokenExecutor as error:
            cause = "a worker was killed, perhaps for lack of memory; run it again with fewer jobs to carry on"
            raise InputError(cause, output) from error
        finally:
            worker_model.cache_clear()
            run.finish()
    return run.report


class _Run:
    def __init__(self, journal: Journal, model_id: str) -> None:
        self.journal, self.model_id = journal, model_id
        self.report = BatchReport()
        self._skipped: list[tuple[Task, FileStatus, str]] = []

    def skip(self, task: Task, status: FileStatus, reason: InputError) -> None:
        self.report.problems.append(str(reason))
        self._skipped.append((task, status, str(reason)))

    def is_due(self, task: Task) -> bool:
        try:
            if not (self.journal.folder / task.file).exists():
                return True
            entry = self.journal.current(task.file) or self.journal.latest(task.file)
            same_image = entry and (entry.frame, entry.fingerprint) == (task.frame, task.fingerprint())
            if entry and same_image and entry.model == self.model_id:
                self.report.up_to_date += 1
                self._note_not_found(task, entry)
                return False
            if not self._may_write(task):
                return False
            if entry and not same_image and Path(entry.image) != task.image:
                path = self.journal.folder / task.file
                self.skip(
                    task,
                    FileStatus.KEPT,
                    InputError(f"not overwritten, as it is the fit of another image, {entry.image}", path),
                )
                return False
        except OSError as error:
            self.skip(task, FileStatus.FAILED, InputError.of(error, error.filename or task.image))
            return False
        return True

    def take(self, task: Task, outcome: tuple[JournalEntry, bytes] | InputError) -> None:
        if isinstance(outcome, InputError):
            self.skip(task, FileStatus.FAILED, outcome)
        elif self._may_write(task):  # asked again, as the run may have taken hours
            try:
                self.journal.write(*outcome)
            except (FileExistsError, NotADirectoryError, PermissionError) as error:
                self.skip(task, FileStatus.FAILED, InputError.of(error, error.filename))
                return
            self.report.fitted += 1
            self._note_not_found(task, outcome[0])

    def finish(self) -> None:
        """Write the summary of all that the folder holds, from this run and earlier ones."""
        self.journal.compact()
        rows: dict[object, tuple] = {}
        for file in self.journal.files():
            current = self.journal.current(file)
            entry = current or self.journal.latest(file)
            if entry and entry.image and (self.journal.folder / file).exists():
                as_written = FileStatus.NOT_FOUND if entry.problem else FileStatus.PREDICTED
                status = as_written if current else FileStatus.EDITED
                where = entry.image, entry.frame
                rows[where] = (*where, file, status, entry.doubt, entry.model, entry.problem)
        for (image, frame, file, _), status, message in self._skipped:
            known = rows.get((str(image), frame))
            shown = known[:-1] if known and status is FileStatus.KEPT else (str(image), frame, file, status, None, "")
            rows[str(image), frame] = (*shown, message)
        header = ("image", "frame", "landmarks", "status", "doubt", "model", "note")
        content = table_bytes(header, natsorted(rows.values(), key=lambda row: row[:2]))
        names = chain([f"{SUMMARY_STEM}.csv"], (f"{SUMMARY_STEM}-{n}.csv" for n in count(2)))
        self.report.summary = self.journal.folder / next(name for name in names if self._put_summary(name, content))

    def _put_summary(self, name: str, content: bytes) -> bool:
        entry = self.journal.latest(name)
        try:
            if (entry and entry.image) or not self.journal.may_write(name):
                return False
            self.journal.put(name, content)
        except PermissionError:
            if not (self.journal.folder / name).exists():
                raise
            return False  # On Windows, the last summary is still open in a spreadsheet.
        return True

    def _may_write(self, task: Task) -> bool:
        if self.journal.may_write(task.file):
            return True
        cause = "it was edited" if self.journal.latest(task.file) else "patchaam fit did not write it"
        self.skip(task, FileStatus.KEPT, InputError(f"not overwritten, as {cause}", self.journal.folder / task.file))
        return False

    def _note_not_found(self, task: Task, entry: JournalEntry) -> None:
        if entry.problem:
            name = f"{task.image}, frame {task.frame}" if task.frame else str(task.image)
            self.report.why_not_found[name] = entry.problem
