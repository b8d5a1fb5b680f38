import gc
import os
import shutil

import joblib
import pytest

# Before napari is imported: tests neither read nor change the user's napari settings.
os.environ["NAPARI_CONFIG"] = ""

import napari
from qtpy.QtCore import QSettings, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from viewer_user import User

from napari_patchaam.core.errors import InputError
from napari_patchaam.project.jobs import staleness, training
from napari_patchaam.ui.controllers import bulk_edits
from napari_patchaam.ui.workspace import Workspace


@pytest.fixture(autouse=True)
def self_train_only_where_it_matters(request, monkeypatch):
    """It would follow each accepted case, and take most tests longer than all that they check."""
    if not request.node.get_closest_marker("self_training"):
        monkeypatch.setattr(staleness, "sample_unmarked", lambda count, marked: [])


@pytest.fixture(scope="session")
def models_built():
    return {}


@pytest.fixture(autouse=True)
def build_each_model_once(models_built, monkeypatch):
    """Most tests open the same few images, and a model is immutable and depends only on what it is built from."""
    build = training.build_model

    def build_once(images, shapes, template, preset, *, unmarked, base, progress, **options):
        if base or len(shapes) + len(unmarked) > 20:
            return build(images, shapes, template, preset, unmarked=unmarked, base=base, progress=progress, **options)
        images = list(images)
        try:
            key = joblib.hash((images, shapes, template.model_dump_json(), preset, list(unmarked), options))
        except InputError:  # an unmarked image cannot be read
            key = object()
        if key not in models_built:
            models_built[key] = build(images, shapes, template, preset, unmarked=unmarked, progress=progress, **options)
        return models_built[key]

    monkeypatch.setattr(training, "build_model", build_once)


@pytest.fixture
def open_viewer(qapp, tmp_path, monkeypatch):
    """Opens real viewers, and closes them after the test."""
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    # napari collects garbage for each layer that is removed; it need not go through all that earlier tests left.
    gc.collect()
    gc.freeze()
    users = []

    def open_one():
        users.append(User(napari.Viewer()))
        return users[-1]

    yield open_one
    for user in users:
        user.close()


@pytest.fixture
def user(open_viewer):
    return open_viewer()


@pytest.fixture
def viewer(user):
    return user.viewer


@pytest.fixture
def workspace(viewer):
    return Workspace.of(viewer)


@pytest.fixture
def state(workspace):
    return workspace.state


@pytest.fixture
def cancel_after(user, monkeypatch):
    """Makes commands on many cases go one case at a time, and presses Escape in their dialog on a condition."""
    monkeypatch.setattr(bulk_edits, "SLICE_SECONDS", 0)

    def cancel_after(condition):
        def press(_):
            if condition() and (dialog := QApplication.activeModalWidget()):
                QTimer.singleShot(0, lambda: QTest.keyClick(dialog, Qt.Key.Key_Escape))

        user.state.cases_changed.connect(press)
        user.settle()
        user.state.cases_changed.disconnect(press)

    return cancel_after


@pytest.fixture
def folder(samples, tmp_path):
    """A writable copy of the synthetic chests: 16 annotated, then 4 blank."""
    return shutil.copytree(samples, tmp_path / "chest")


@pytest.fixture
def few(samples, tmp_path):
    """Three annotated chests, then three blank ones: quick to build from."""
    folder = tmp_path / "few"
    folder.mkdir()
    for pattern in ("template.json", "synthetic_0[1-3].*", "synthetic_1[7-9].png"):
        for path in samples.glob(pattern):
            shutil.copy(path, folder)
    return folder


@pytest.fixture
def unmarked(samples, tmp_path):
    """Four images, with no landmarks and no template."""
    folder = tmp_path / "unmarked"
    folder.mkdir()
    for path in samples.glob("synthetic_0[1-4].png"):
        shutil.copy(path, folder)
    return folder
