"""Small building blocks of the docks."""

from collections.abc import Callable
from typing import Any

from qtpy.compat import isalive
from qtpy.QtCore import QPoint, Qt, QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import (
    QAbstractItemView,
    QBoxLayout,
    QCheckBox,
    QDockWidget,
    QHBoxLayout,
    QLabel,
    QMenu,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_patchaam.ui.canvas.napari_internals import main_window
from napari_patchaam.ui.state.jobs import cancel
from napari_patchaam.ui.tools.actions import ACTIONS
from napari_patchaam.ui.workspace import Workspace

ACCEPT_STYLE = "QPushButton:enabled { background: #1f6fc4; color: white; } QPushButton { padding: 6px; }"


def button(text: str, slot: Callable[[], Any] | None = None, tooltip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tooltip)
    # A click leaves the keyboard with the image, where the keys work.
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if slot:
        widget.clicked.connect(lambda: slot())
    return widget


def check_box(text: str, slot: Callable[[bool], Any], tooltip: str = "") -> QCheckBox:
    """Calls `slot` when the user, not the program, changes it."""
    widget = QCheckBox(text)
    widget.setToolTip(tooltip)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.clicked.connect(slot)
    return widget


def text_label(text: str = "") -> QLabel:
    """Shows names as they are, never as markup, and cannot widen the dock."""
    label = QLabel(text)
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setMinimumWidth(1)
    return label


def notice() -> QLabel:
    """A label for what must not be overlooked, legible in either theme."""
    label = text_label()
    label.setStyleSheet("QLabel { background: #ffd666; color: black; padding: 4px; border-radius: 3px; }")
    label.hide()
    return label


def show_text(label: QLabel, text: str) -> None:
    """An empty label takes no room."""
    label.setText(text)
    label.setVisible(bool(text))


def row(*widgets: QWidget) -> QWidget:
    return _box(QHBoxLayout(), widgets)


def column(*widgets: QWidget) -> QWidget:
    return _box(QVBoxLayout(), widgets)


def fill(parent: QWidget, *widgets: QWidget, margin: int = 0) -> None:
    """Lay `widgets` out in `parent`, one below the other."""
    _box(QVBoxLayout(), widgets, parent, margin)


def _box(layout: QBoxLayout, widgets: tuple[QWidget, ...], parent: QWidget | None = None, margin: int = 0) -> QWidget:
    box = QWidget() if parent is None else parent
    box.setLayout(layout)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return box


def menu_button(text: str, menu: QMenu, tooltip: str = "") -> QPushButton:
    widget = button(f"{text} ▾", tooltip=tooltip)
    widget.clicked.connect(lambda: menu.popup(widget.mapToGlobal(widget.rect().bottomLeft())))
    return widget


def action_button(workspace: Workspace, name: str, text: str) -> QPushButton:
    return button(text, lambda: workspace.actions.trigger(ACTIONS[name]), ACTIONS[name].tooltip)


def action_check_box(workspace: Workspace, name: str, text: str) -> QCheckBox:
    return check_box(text, lambda _: workspace.actions.trigger(ACTIONS[name]), ACTIONS[name].tooltip)


def focus_image(workspace: Workspace) -> None:
    """Take the keyboard back from a field. napari's window passes keys on to the image."""
    # Later, or the Enter that ended the typing would count as one pressed on the image.
    QTimer.singleShot(0, main_window(workspace.viewer).setFocus)


def frame_of(widget: QWidget) -> QDockWidget:
    """The frame in which napari has docked it."""
    parent = widget.parentWidget()
    assert parent is not None
    return parent if isinstance(parent, QDockWidget) else frame_of(parent)


def set_up_list(view: QAbstractItemView, show_menu: Callable[[QPoint], None]) -> None:
    """A list that leaves the keys to the image, shrinks with its dock, and has a context menu."""
    view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    view.setMinimumHeight(48)
    view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
    view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    view.customContextMenuRequested.connect(lambda at: show_menu((view.viewport() or view).mapToGlobal(at)))


class Panel(QWidget):
    """Shows part of the workspace, and does no work while its tab is hidden."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.state, self.messages, self.jobs = workspace.state, workspace.messages, workspace.jobs
        workspace.state.changed.connect(self._on_change)

    def refresh(self) -> None:
        raise NotImplementedError

    def while_open(self, slot: Callable[..., Any]) -> Callable[..., Any]:
        """For the result of a job, which may come after the dock was closed."""
        return lambda *result: slot(*result) if isalive(self) else None

    def showEvent(self, event: QShowEvent | None) -> None:
        self.refresh()

    def _on_change(self) -> None:
        if self.isVisible():
            self.refresh()


class StatusPanel(Panel):
    """The foot of each dock: the last warning, and the running job with Cancel or else the last message."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.warning = notice()
        self.warning.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.dismiss = button("OK", lambda: workspace.messages.warn(""))
        self.message = text_label()
        self.bar = QProgressBar()
        self.cancel = button("Cancel", self._cancel)
        for small in (self.dismiss, self.cancel):
            small.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        # Jobs come and go with every case; the dock above must not jump.
        self.message.setMinimumHeight(32)
        self._progress = row(self.bar, self.cancel)
        self._progress.setFixedHeight(32)
        self._warning = row(self.warning, self.dismiss)
        fill(self, self._warning, self._progress, self.message)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        workspace.jobs.changed.connect(self._on_change)
        self.messages.changed.connect(self._on_change)
        self.refresh()

    def _cancel(self) -> None:
        cancel(self.jobs.shown)
        self.refresh()

    def refresh(self) -> None:
        job = self.jobs.shown
        show_text(self.warning, self.messages.warning)
        self._warning.setVisible(bool(self.messages.warning))
        self.message.setText(self.messages.message)
        if job:
            # Never the animated bar of an unknown total, which would hide the title.
            self.bar.setRange(0, max(job.total, 1))
            self.bar.setValue(job.done)
            self.bar.setFormat(f"{job.title}: %v of %m" if job.total else f"{job.title}…")
        # Last, because a bar that is on show paints the window at once when it is set.
        self.message.setVisible(job is None)
        self._progress.setVisible(job is not None)
