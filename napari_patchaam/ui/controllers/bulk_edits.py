"""Commands that change many cases. The project belongs to the UI thread, so they run there, between frames."""

import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QProgressBar, QVBoxLayout, QWidget

from napari_patchaam.ui.state.jobs import Jobs, single_shot_timer
from napari_patchaam.ui.state.messages import Messages
from napari_patchaam.ui.state.view_state import ViewState

CaseSteps = Generator[None]
"""Yields after each case, and must leave the project sound if it is closed there."""

SLICE_SECONDS = 0.015
_UNSEEN_MS = 400  # so that the dialog of a short command does not flash


class BulkEditor:
    def __init__(self, state: ViewState, messages: Messages, jobs: Jobs, window: QWidget) -> None:
        self._state, self._messages, self._jobs, self._window = state, messages, jobs, window

    def run(self, title: str, total: int, steps: CaseSteps, ended: Callable[[], Any] | None = None) -> None:
        """At once if that is quick, or else behind a dialog that keeps other commands out and has Cancel."""
        state, project = self._state, self._state.project
        done, more = 0, True

        def run_slice() -> None:
            nonlocal done, more
            deadline = time.perf_counter() + SLICE_SECONDS
            more = False
            with self._messages.reporting():
                for _ in steps:
                    done += 1
                    if done < total and time.perf_counter() > deadline:
                        more = True
                        return

        def end() -> None:
            steps.close()
            if ended and state.project is project:
                ended()

        run_slice()
        if not more:
            end()
            return
        dialog = _ProgressDialog(self._window, title, total)
        state.paused = True

        def ticks(_: Any) -> Iterator[None]:
            while more:
                yield

        def on_tick(_: Any) -> None:
            run_slice()
            dialog.bar.setValue(done)

        def close() -> None:
            dialog.accept()
            state.paused = False
            state.refresh()
            end()

        def cancel() -> None:
            job.cancel()
            steps.close()  # now, or the user's next command would join this undo step

        job = self._jobs.stream(None, ticks, on_tick, ended=close)
        dialog.rejected.connect(cancel)
        dialog.open()


class _ProgressDialog(QDialog):
    """QProgressDialog would run the event loop from within `setValue`."""

    def __init__(self, parent: QWidget, title: str, total: int) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(320)
        self.setWindowOpacity(0)
        single_shot_timer(self, _UNSEEN_MS, lambda: self.setWindowOpacity(1)).start()
        self.bar = QProgressBar()
        self.bar.setMaximum(total)
        self.bar.setFormat(f"{title}: %v of %m")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(self.deleteLater)
        layout = QVBoxLayout(self)
        layout.addWidget(self.bar)
        layout.addWidget(buttons)
