"""What a user does with napari's own menus."""

import shutil

import numpy as np
from form_user import answer_file_dialogs
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QMenu, QRadioButton
from viewer_user import wait

from napari_patchaam.ui.plugin.workbench import DOCKS


def choose_entry(user, text):
    (menu,) = (menu for menu in user.viewer.window.plugins_menu.findChildren(QMenu) if menu.title() == "Patch-AAM")
    user.choose(menu, text)
    wait(20)


def test_one_entry_opens_every_dock_and_the_open_image_can_be_marked(user, viewer, few):
    (theirs,) = viewer.open(few / "synthetic_18.png")
    hidden = viewer.add_image(np.zeros((9, 9)), visible=False)
    choose_entry(user, "Landmarks")
    (landmarks,), *others = (user.window.findChildren(kind) for kind in DOCKS.values())
    assert [len(found) for found in others] == [1, 1, 1] and not landmarks.visibleRegion().isEmpty()
    choose_entry(user, "Study")
    assert len(user.window.findChildren(DOCKS["Study"])) == 1

    assert landmarks.welcome.mark_open.text() == "Mark synthetic_18.png"
    user.push(landmarks.welcome.mark_open)
    assert user.state.case.id == "synthetic_18.png" and not theirs.visible
    user.choose(landmarks.bar.menu, "Close")
    assert list(viewer.layers) == [theirs, hidden] and (theirs.visible, hidden.visible) == (True, False)

    (few / "later").mkdir()
    viewer.open(shutil.copy(few / "synthetic_19.png", few / "later"))
    user.settle()
    user.push(landmarks.welcome.mark_open)
    assert (user.state.project.folder, user.state.case.id) == (few, "later/synthetic_19.png")


def test_open_folder_gives_a_project_and_a_model_file_serves_the_next(user, viewer, few, unmarked, monkeypatch):
    def choose_our_reader():
        dialog = QApplication.activeModalWidget()
        next(each for each in dialog.findChildren(QRadioButton) if each.text() == "Patch-AAM").click()
        dialog.accept()

    answer_file_dialogs(monkeypatch, few)
    QTimer.singleShot(0, choose_our_reader)
    viewer.window._qt_viewer._open_folder_dialog()
    user.settle()
    assert user.state.project.folder == few and list(viewer.layers) == user.workspace.canvas.layers

    model = user.state.model
    model.save(saved := few.with_suffix(".paam"))
    user.workspace.opener.close()
    viewer.open(saved, plugin=None)
    user.settle()
    assert user.state.model.id == model.id and not user.window.findChild(DOCKS["Model"]).visibleRegion().isEmpty()
    viewer.open(unmarked, plugin="napari-patchaam")
    user.settle()
    assert user.state.project.folder == unmarked and user.state.case.status == "predicted"
