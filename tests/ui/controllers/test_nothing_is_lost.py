"""Mishaps in the viewer. Those of the disk alone are tested with the project."""

import errno
import gc
import os
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QMessageBox
from viewer_user import wait

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.jobs.fitting import FitJob
from napari_patchaam.project.jobs.training import BuildJob
from napari_patchaam.project.project import Project
from napari_patchaam.ui.widgets.basics import frame_of

pytestmark = pytest.mark.self_training

CASE = "synthetic_17.png"


@pytest.fixture
def points(user, few):
    """Of a case with hand work, which is on show."""
    state = user.open(few)
    user.drag(state.case.points[14], state.case.points[14] + (0, -12))
    return state.case.points


@pytest.fixture
def hold(monkeypatch):
    """Makes a kind of job wait, with its result ready, until the event that is returned is set."""
    go = threading.Event()

    def hold(kind):
        run = kind.run
        monkeypatch.setattr(kind, "run", lambda *args: (run(*args), go.wait(60))[0])
        return go

    yield hold
    go.set()


def stored(folder):
    with Project.open(folder, read_only=True) as project:
        return project.case(CASE)


def test_deleted_layers_come_back(user, workspace, state, points):
    user.viewer.layers.select_all()
    user.press("Ctrl+Delete")
    assert len(user.viewer.layers) == 3
    for remove in (lambda: user.viewer.layers.remove(workspace.canvas.handles), user.viewer.layers.clear):
        remove()
        user.settle()
        assert list(user.viewer.layers) == workspace.canvas.layers
        np.testing.assert_array_equal(workspace.canvas.handles.data, points)
    user.press("Left")
    assert state.case.points[14, 1] < points[14, 1]


def test_the_viewer_goes_on_painting_after_a_project_is_closed(user, workspace, few):
    for _ in range(2):
        user.open(few)
        workspace.opener.close()
        layer = user.viewer.add_image(np.eye(512))
        for shade in (0.3, 0.6, 1.0):
            gc.collect()
            layer.data = np.full((512, 512), shade)
            picture = user.canvas.grabFramebuffer()
            assert picture.pixelColor(picture.rect().center()).red() == pytest.approx(255 * shade, abs=2)
        layer.visible = False


def test_naparis_own_tools_change_nothing(user, workspace, points, few):
    handles = user.viewer.layers.selection.active = workspace.canvas.handles
    user.press("Escape")
    for key in ("A", "1", "2"):  # select all, delete, add points
        user.press(key)
    user.click((20, 20))
    handles.add([5, 5])
    workspace.canvas.image.mode = "transform"
    user.settle()
    assert {str(layer.mode) for layer in workspace.canvas.layers} == {"pan_zoom"}
    np.testing.assert_array_equal(handles.data, points)
    np.testing.assert_array_equal(stored(few).points, points)


def test_the_users_own_layer_keeps_the_mouse(user, state, points):
    own = user.viewer.add_points(name="mine")
    own.mode = "add"
    user.click(points[20])
    user.drag(points[20], points[20] + 30)
    assert len(own.data) >= 1
    np.testing.assert_array_equal(state.case.points, points)


@pytest.mark.parametrize("meanwhile", ["Left", "Enter", "N", "Ctrl+Z"])
def test_a_late_fit_overwrites_nothing(user, workspace, state, points, hold, meanwhile):
    go = hold(FitJob)
    user.drag(points[18], points[18] + (0, -12), settle=False)
    user.press(meanwhile, settle=False)
    expected = state.project.case(CASE).points
    go.set()
    user.settle()
    np.testing.assert_array_equal(state.project.case(CASE).points, expected)
    np.testing.assert_array_equal(workspace.canvas.handles.data, state.case.points)


def test_the_docks_are_closed_while_a_worker_runs(user, workspace, state, points, hold):
    go, before = hold(BuildJob), state.model
    user.press("Enter", settle=False)
    user.until(lambda: workspace.jobs.shown)
    for dock in user.docks.values():
        frame_of(dock).destroyOnClose()
    user.docks = {}
    wait(50)
    go.set()
    user.settle()
    assert state.model.case_count == before.case_count + 1
    user.press("N")
    assert state.case.id == "synthetic_19.png"


def test_the_viewer_is_closed_while_a_worker_runs(user, workspace, points, hold, few):
    go = hold(BuildJob)
    user.press("Enter", settle=False)
    user.until(lambda: workspace.jobs.shown)
    QTimer.singleShot(0, go.set)
    user.close()
    with Project.open(few) as project:  # so the lock was let go
        assert project.case(CASE).status == Status.ACCEPTED
        np.testing.assert_array_equal(project.case(CASE).points, points)


def test_a_full_disk_is_shown_and_closing_waits_for_room(user, workspace, state, points, few, monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def make_room():
        monkeypatch.setattr(os, "fsync", fsync)
        QApplication.activeModalWidget().button(QMessageBox.StandardButton.Retry).click()

    fsync = os.fsync
    monkeypatch.setattr(os, "fsync", no_room)
    user.press("Left")
    nudged = state.case.points
    assert "cannot be saved" in user.docks["Fit"].bar.unsaved.text()
    np.testing.assert_array_equal(stored(few).points, points)
    QTimer.singleShot(0, make_room)
    workspace.opener.close()
    np.testing.assert_array_equal(stored(few).points, nudged)


def test_a_case_file_that_is_damaged_while_open_stops_nothing(user, workspace, state, points, few):
    path = state.project.home / "cases" / state.project.summary("synthetic_03.png").file
    path.write_text("{")
    state.project.configure(annotator="me")  # so that no case is served from memory
    user.press("B")
    assert path.name in workspace.messages.warning
    user.press("B")
    assert state.case.id == "synthetic_02.png"
    np.testing.assert_array_equal(stored(few).points, points)


def test_a_second_viewer_can_only_look_at_the_same_project(user, points, few, open_viewer):
    second = open_viewer()
    second.open(few)
    second.workspace.browser.show(CASE)
    second.settle()
    assert "already open" in second.docks["Fit"].bar.unsaved.text()
    second.drag(points[0], points[0] + 20)
    assert "only look" in second.workspace.messages.warning
    np.testing.assert_array_equal(second.state.case.points, points)
    np.testing.assert_array_equal(stored(few).points, points)


def test_a_removed_image_keeps_its_landmarks_until_it_is_back(user, state, points, few, tmp_path):
    bar = user.docks["Fit"].bar
    (few / CASE).rename(tmp_path / CASE)
    user.choose(bar.menu, "Look for")
    assert state.case.id == CASE and "gone" in bar.flag.text()
    user.press("Enter")
    (tmp_path / CASE).rename(few / "renamed.png")
    user.choose(bar.menu, "Look for")
    np.testing.assert_array_equal(state.project.case("renamed.png").points, points)


def test_looking_for_new_images_keeps_the_undo_history_through_a_rename(user, workspace, state, points, few):
    user.press("Left")
    (few / CASE).rename(few / "renamed.png")
    (few / "added.png").write_bytes((few / "synthetic_01.png").read_bytes())
    user.choose(user.docks["Fit"].bar.menu, "Look for")
    assert "added.png" in workspace.browser.order and state.project.case("renamed.png").points[14, 1] < points[14, 1]
    user.press("Ctrl+Z")
    assert state.case.id == "renamed.png"
    np.testing.assert_array_equal(workspace.canvas.handles.data, points)


def test_the_viewer_is_closed_while_it_looks_for_new_images(user, points, few):
    user.choose(user.docks["Fit"].bar.menu, "Look for", settle=False)
    user.close()
    with Project.open(few) as project:
        np.testing.assert_array_equal(project.case(CASE).points, points)


def test_a_replaced_image_is_flagged_and_trains_only_once_accepted_again(user, workspace, state, points, few):
    bar = user.docks["Fit"].bar
    user.press("Enter")
    user.press("B")
    (few / CASE).write_bytes((few / "synthetic_19.png").read_bytes())
    user.choose(bar.menu, "Look for")
    assert "replaced" in bar.flag.text() and state.model.case_count == 3
    np.testing.assert_array_equal(workspace.canvas.handles.data, points)
    user.press("Enter")
    assert state.model.case_count == 4


def test_an_open_project_does_not_keep_a_deleted_layer_in_memory(user, few):
    cycle = type("Cycle", (), {})()
    cycle.itself, gone = cycle, weakref.ref(cycle)
    user.viewer.add_points(name="mine", metadata={"cycle": cycle})
    del cycle
    user.open(few)
    user.viewer.layers["mine"].metadata.clear()
    user.viewer.layers.remove("mine")
    gc.collect()
    assert gone() is None


def test_a_project_leaves_the_garbage_collector_and_the_switch_interval_alone(user, workspace, unmarked):
    gc.unfreeze()  # what the fixtures froze
    before = gc.get_freeze_count(), sys.getswitchinterval()
    user.show_docks()
    workspace.opener.open(unmarked)
    assert workspace.jobs.busy and (gc.get_freeze_count(), sys.getswitchinterval()) == before
    user.settle()
    user.choose(user.docks["Landmarks"].bar.menu, "Close")
    assert not gc.get_freeze_count()


def test_rival_hand_work_is_shown_for_a_choice(user, workspace, state, few):
    with Project.open(few) as project:
        project.place("synthetic_17.png", 0, (100, 100))
        older = next(project.home.glob("cases/synthetic_17*")).read_bytes()
        project.place("synthetic_17.png", 0, (200, 200))
    (copy := project.home / "cases" / "conflicted copy.json").write_bytes(older)
    os.utime(copy, (0, 0))
    user.open(few)
    user.workspace.browser.show("synthetic_17.png")
    user.settle()
    assert workspace.canvas.handles.data.tolist() == [[200, 200], [100, 100]]
    user.push(user.docks["Fit"].bar.rivals.take)
    assert state.case.pins == {0: (100, 100)} and state.case.problem is None
    assert not user.docks["Fit"].bar.rivals.take.isVisible()


def test_a_script_may_end_with_the_viewer_open_and_work_under_way(few):
    script = f"""
import napari
from viewer_user import User
user = User(napari.Viewer())
user.open({str(few)!r}).project.place("synthetic_17.png", 0, (1, 2))
user.press("Shift+F", settle=False)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment, timeout=240)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stderr
    with Project.open(few) as project:
        assert project.case("synthetic_17.png").pins == {0: (1, 2)}
