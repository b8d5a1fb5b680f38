"""Work that runs in a thread, reports progress, can be cancelled, and hands its result to the UI thread."""

import atexit
import threading
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QObject, Qt, QTimer, Signal

from napari_patchaam.core.errors import Cancelled, InputError, Progress

from .messages import describe

_Work = Callable[[Progress], Any]
_Slot = Callable[..., Any] | None
_PROGRESS_INTERVAL_MS = 100


class Job:
    def __init__(self, title: str | None) -> None:
        self.title = title
        self.done = 0
        self.total = 0
        self.cancelled = False
        self.running = True

    def cancel(self) -> None:
        """Stop at the next report of progress. Nothing more is delivered, even what is already on its way."""
        self.cancelled = True

    def progress(self, done: int, total: int) -> None:
        if self.cancelled:
            raise Cancelled
        self.done, self.total = done, total


def cancel(*jobs: Job | None) -> None:
    for job in filter(None, jobs):
        job.cancel()


def is_running(job: Job | None) -> bool:
    """A cancelled job runs on until it next reports progress."""
    return job is not None and job.running


def is_active(job: Job | None) -> bool:
    return job is not None and job.running and not job.cancelled


_threads: dict[threading.Thread, Job] = {}


def finish_threads() -> None:
    """When the program ends, no one is left to take a job's results, and it must not outlive the objects it uses."""
    for thread, job in list(_threads.items()):
        job.cancel()
        thread.join()


class Jobs(QObject):
    """Each job has a thread of its own: in a pool, a refit would wait behind a long build."""

    changed = Signal()
    failed = Signal(str)
    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        atexit.unregister(finish_threads)
        atexit.register(finish_threads)  # the last to register runs first: before Qt deletes its objects
        self._jobs: list[Job] = []
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self._ticker = QTimer(self)
        self._ticker.setInterval(_PROGRESS_INTERVAL_MS)
        self._ticker.timeout.connect(self.changed)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    @property
    def shown(self) -> Job | None:
        """The job that the progress bar and Cancel stand for."""
        return next((job for job in reversed(self._jobs) if job.title and not job.cancelled), None)

    def run(
        self, title: str | None, work: _Work, done: _Slot = None, *, failed: _Slot = None, ended: _Slot = None
    ) -> Job:
        """Run `work(progress)` in a thread. A job without a title shows no progress bar.

        On the UI thread, `done` gets the result or `failed` the message of bad input; `ended` is called in any case.
        """
        return self._start(Job(title), work, done, failed, ended)

    def stream(
        self, title: str | None, work: _Work, each: Callable[[Any], Any], done: _Slot = None, *, ended: _Slot = None
    ) -> Job:
        """Like `run`, for work that yields results. It waits for `each`, so that results cannot starve painting."""
        job = Job(title)
        turn = threading.Semaphore(0)

        def deliver(result: Any) -> None:
            try:
                if not job.cancelled:
                    each(result)
            finally:
                turn.release()

        def pump(progress: Progress) -> None:
            for result in work(progress):
                self._posted.emit(lambda result=result: deliver(result))
                # Once the viewer has closed nothing is delivered, so keep checking for Cancel.
                while not turn.acquire(timeout=0.1):
                    progress(job.done, job.total)
                progress(job.done, job.total)

        return self._start(job, pump, done, None, ended)

    def cancel_all(self) -> None:
        cancel(*self._jobs)

    def _start(self, job: Job, work: _Work, done: _Slot, failed: _Slot, ended: _Slot) -> Job:
        def finish(result: Any, error: Exception | None) -> None:
            job.running = False
            self._jobs.remove(job)
            self._announce(job)
            try:
                if job.cancelled or isinstance(error, Cancelled):
                    return
                if error is not None:
                    raise error
                if done:
                    done(result)
            except (InputError, OSError) as problem:
                (failed or self.failed.emit)(describe(problem))
            finally:
                if ended:
                    ended()

        def run() -> None:
            result, error = None, None
            try:
                result = work(job.progress)
            except Exception as raised:
                error = raised
            self._posted.emit(lambda: finish(result, error))
            del _threads[threading.current_thread()]

        self._jobs.append(job)
        self._announce(job)
        thread = threading.Thread(target=run, name=f"patchaam: {job.title or 'background'}", daemon=True)
        _threads[thread] = job
        thread.start()
        return job

    def _announce(self, job: Job) -> None:
        if job.title:
            (self._ticker.start if self.shown else self._ticker.stop)()
            self.changed.emit()

    def _call(self, function: Callable[[], None]) -> None:
        function()


def single_shot_timer(parent: QObject, milliseconds: int, slot: Callable[[], None]) -> QTimer:
    """A timer that calls `slot` once, however often it is started meanwhile."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(slot)
    return timer
