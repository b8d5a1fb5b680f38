"""Commands that change many cases. The project belongs to the UI thread, so they run there, between frames."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QProgressBar, QVBoxLayout

from napari_patchaam.ui.canvas.napari_internals import main_window

if TYPE_CHECKING:
    from .workspace import Workspace

CaseSteps = Generator[None, None, None]
"""Yields after each case, and must leave the project sound if it is closed there."""

SLICE_SECONDS = 0.015


def piecemeal(ws: Workspace, title: str, total: int, steps: CaseSteps, ended: Callable[[], Any] = lambda: None) -> None:
    """Run `steps`: at once if that is quick, or else behind a dialog that keeps other commands out and has Cancel."""
    project, done, more = ws.project, 0, True

    def advance() -> None:
        nonlocal done, more
        deadline, more = time.perf_counter() + SLICE_SECONDS, False
        with ws.reporting():
            for _ in steps:
                done += 1
                if more := done < total and time.perf_counter() > deadline:
                    return

    def end() -> None:
        steps.close()
        if ws.project is project:
            ended()

    advance()
    if not more:
        end()
        return
    dialog, ws.paused = _ProgressDialog(ws, title, total), True

    def each(_: Any) -> None:
        advance()
        dialog.bar.setValue(done)

    def close() -> None:
        dialog.accept()
        ws.paused = False
        ws.refresh()
        end()

    def cancel() -> None:
        job.cancel()
        steps.close()  # now, as the dialog no longer keeps other commands out of its step

    job = ws.jobs.stream(None, lambda _: takewhile(lambda _: more, range(total)), each, ended=close)
    dialog.rejected.connect(cancel)
    dialog.open()


class _ProgressDialog(QDialog):
    """QProgressDialog would run the event loop from within `setValue`."""

    def __init__(self, ws: Workspace, title: str, total: int) -> None:
        super().__init__(main_window(ws.viewer))
        self.setWindowTitle(title)
        self.setMinimumWidth(320)
        self.bar = QProgressBar()
        self.bar.setMaximum(total)
        self.bar.setFormat(f"{title}: %v of %m")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(self.deleteLater)
        layout = QVBoxLayout(self)
        layout.addWidget(self.bar)
        layout.addWidget(buttons)
