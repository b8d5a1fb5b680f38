"""Drives a real viewer with mouse and key events, for the tests, the viewer benchmark and the tutorial's pictures."""

import time
from functools import reduce
from operator import or_

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPoint, Qt, QTimer
from qtpy.QtGui import QKeySequence
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QDockWidget, QTabWidget

from napari_patchaam.ui.canvas.napari_internals import canvas_widget, main_window
from napari_patchaam.ui.plugin.workbench import show_docks
from napari_patchaam.ui.workspace import Workspace

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
_MODIFIERS = {"Shift": Qt.KeyboardModifier.ShiftModifier, "Ctrl": Qt.KeyboardModifier.ControlModifier}


def wait(milliseconds):
    """Run the event loop. Unlike QTest.qWait, this lets other threads run too."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def _held(names):
    return reduce(or_, (_MODIFIERS[name] for name in names.split("+") if name), Qt.KeyboardModifier.NoModifier)


class User:
    """Positions are (row, column) in the image on show. Each gesture waits for what it set off, unless told not to."""

    def __init__(self, viewer, size=(1366, 768)):
        self.viewer, self.workspace, self.window = viewer, Workspace.of(viewer), main_window(viewer)
        self.state = self.workspace.state
        self.canvas = canvas_widget(viewer)
        self.docks = {}
        self.closed = False
        self.window.resize(*size)
        self.window.activateWindow()
        QTest.qWaitForWindowExposed(self.window)

    def show_docks(self):
        self.docks = self.docks or show_docks(self.viewer)
        wait(20)

    def open(self, folder):
        self.show_docks()
        self.workspace.opener.open(folder)
        self.settle()
        return self.state

    def close(self):
        if not self.closed:
            self.closed = True
            self.viewer.close()
            self.until(lambda: not self.workspace.jobs.busy)
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def until(self, condition, timeout=240):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            wait(5)

    def settle(self):
        """Wait until no job is running or about to start."""
        workspace = self.workspace
        parts = (self.state, workspace.browser, workspace.training, workspace.canvas)
        timers = [timer for part in parts for timer in part.findChildren(QTimer)]
        wait(1)
        self.until(lambda: not self.workspace.jobs.busy and not any(timer.isActive() for timer in timers))

    def watch_points(self):
        """A list that gathers the handles' positions whenever they move."""
        frames, handles = [], self.workspace.canvas.handles

        def note():
            if not (frames and np.array_equal(frames[-1], handles.data)):
                frames.append(handles.data.copy())

        handles.events.set_data.connect(note)
        return frames

    def on_screen(self, point):
        camera = self.viewer.scene.camera
        world = np.asarray(point) * (self.workspace.canvas.image.scale if self.workspace.canvas.image else 1)
        row, column = (world - camera.center[-2:]) * camera.zoom + np.array(self.viewer.canvas.size) / 2
        return QPoint(round(column), round(row))

    @property
    def pixel(self):
        """The most by which a click can miss, in image pixels."""
        return 1.5 / self.workspace.canvas.zoom[1]

    def click(self, point, held="", button=LEFT, settle=True):
        QTest.mouseClick(self.canvas, button, _held(held), self.on_screen(point))
        self._after(settle)

    def hold(self, point, held=""):
        QTest.mousePress(self.canvas, LEFT, _held(held), self.on_screen(point))

    def move(self, point):
        wait(12)  # vispy drops moves that are less than 10 ms apart
        QTest.mouseMove(self.canvas, self.on_screen(point))
        wait(12)

    def release(self, point, settle=True):
        QTest.mouseRelease(self.canvas, LEFT, pos=self.on_screen(point))
        self._after(settle)

    def drag(self, start, end, held="", settle=True):
        self.hold(start, held)
        for point in np.linspace(start, end, 3)[1:]:
            self.move(point)
        self.release(end, settle)

    def press(self, keys, settle=True):
        """Keys go where a real keyboard's would: to the widget that has the focus."""
        combination = QKeySequence(keys.replace("Enter", "Return").replace("Page", "Pg"))[0]
        QTest.keyClick(self._focus(), combination.key(), combination.keyboardModifiers())
        self._after(settle)

    def type(self, text):
        QTest.keyClicks(self._focus(), text)

    def reveal(self, widget):
        """Bring the tabs that hold `widget` to the front."""
        parent = widget
        while parent is not None:
            if isinstance(parent, QDockWidget):
                parent.raise_()
            elif isinstance(parent, QTabWidget):
                pages = [parent.widget(index) for index in range(parent.count())]
                for page in pages:
                    if page is widget or page.isAncestorOf(widget):
                        parent.setCurrentWidget(page)
            parent = parent.parentWidget()
        wait(5)

    def push(self, button, settle=True):
        self.reveal(button)
        assert button.isVisible() and button.isEnabled(), f"{button.text()!r} cannot be pressed"
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        self._after(settle)

    def pick(self, view, rectangle, button=LEFT):
        """Click a row of a list."""
        self.reveal(view)
        QTest.mouseClick(view.viewport(), button, pos=rectangle.center())
        self.settle()

    def choose(self, menu, text, settle=True):
        """Click the entry of `menu` that starts with `text`."""
        if not menu.isVisible():
            menu.popup(self.window.mapToGlobal(QPoint(100, 100)))
        action = next(action for action in menu.actions() if action.text().startswith(text))
        QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
        self._after(settle)

    def answer(self, text):
        """Type `text` and Enter into the next dialog that opens."""

        def reply():
            dialog = QApplication.activeModalWidget()
            QTest.keyClicks(dialog.focusWidget(), text)
            QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)

        def poll():
            (reply if QApplication.activeModalWidget() else lambda: QTimer.singleShot(20, poll))()

        QTimer.singleShot(20, poll)

    def _focus(self):
        window = QApplication.activeModalWidget() or self.window
        return window.focusWidget() or window

    def _after(self, settle):
        if settle:
            self.settle()
