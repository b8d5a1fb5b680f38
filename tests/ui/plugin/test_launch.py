import subprocess
import sys

import napari
import npe2
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QTextBrowser
from viewer_user import User, wait

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.ui.canvas.napari_internals import canvas_widget, layer_panels, main_window
from napari_patchaam.ui.plugin import launch
from napari_patchaam.ui.plugin.workbench import DOCKS, show_docks
from napari_patchaam.ui.tools.actions import help_tables
from napari_patchaam.ui.widgets.basics import frame_of


def test_every_command_of_the_manifest_exists():
    manifest = npe2.PluginManifest.from_distribution(launch.PLUGIN)
    manifest.validate_imports()
    assert [widget.display_name for widget in manifest.contributions.widgets] == list(DOCKS)


def test_npe2_finds_the_manifest_valid():
    result = subprocess.run([sys.executable, "-m", "npe2", "validate", launch.PLUGIN], capture_output=True, text=True)
    assert "valid!" in result.stdout and "Invalid" not in result.stdout, result.stdout + result.stderr


def test_the_plugins_menu_does_not_wait_for_our_libraries(user, monkeypatch):
    check = "import sys, napari_patchaam.ui.plugin.entry; sys.exit('napari_patchaam.project' in sys.modules)"
    assert not subprocess.run([sys.executable, "-c", check]).returncode
    monkeypatch.delitem(sys.modules, "napari_patchaam.ui.plugin.workbench")
    _, entry = user.viewer.window.add_plugin_dock_widget(launch.PLUGIN, "Fit")
    assert entry.dock.text() == "Loading…"
    user.until(lambda: hasattr(entry.dock, "welcome") and entry.dock.welcome.open.isVisible())


def test_the_demo_has_a_fit_one_key_away(open_viewer, monkeypatch, samples):
    monkeypatch.setattr(napari, "run", lambda: None)
    launch.demo()
    user = User(napari.current_viewer())
    try:
        user.until(lambda: user.state.case)
        frames = user.watch_points()
        user.press("F")  # without waiting for the model
        assert len(frames) > 2 and user.state.case.status == Status.PREDICTED
        assert user.state.project.folder != samples
    finally:
        user.close()


def test_the_gui_opens_large_and_then_as_it_was_left(open_viewer, monkeypatch):
    monkeypatch.setattr(napari, "run", lambda: None)

    def start():
        launch.gui()
        viewer = napari.current_viewer()
        wait(100)
        return (
            viewer,
            main_window(viewer),
            layer_panels(viewer),
            frame_of(main_window(viewer).findChild(DOCKS["Model"])),
        )

    viewer, window, panels, model = start()
    try:
        assert canvas_widget(viewer).width() > 0.6 * window.screen().availableSize().width()
        assert not any(panel.isVisible() for panel in panels)
        window.showNormal()
        window.resize(1200, 750)
        panels[1].toggleViewAction().trigger()
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, model)
        wait(50)
        size = window.size()
    finally:
        viewer.close()
    viewer, window, panels, model = start()
    try:
        assert window.size() == size and [panel.isVisible() for panel in panels] == [False, True]
        assert window.dockWidgetArea(model) == Qt.DockWidgetArea.LeftDockWidgetArea
    finally:
        viewer.close()


def test_open_sample_opens_a_project(user):
    user.viewer.open_sample(launch.PLUGIN, "project")
    user.settle()
    assert len(user.state.project.ids) == 20
    assert list(user.viewer.layers) == user.workspace.canvas.layers


def test_a_folder_is_opened_by_button_and_offered_again(user, unmarked, tmp_path, monkeypatch):
    dock = show_docks(user.viewer)["Fit"]
    chosen = iter([str(tmp_path / "empty"), str(unmarked)])
    (tmp_path / "empty").mkdir()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: next(chosen))
    user.push(dock.welcome.open)
    assert user.state.project is None and "no images" in dock.status.warning.text()
    user.push(dock.welcome.open)
    assert user.state.case.id == "synthetic_01.png"

    user.choose(dock.bar.menu, "Close")
    assert not user.viewer.layers and not user.viewer.keymap
    user.push(dock.welcome.reopen)
    assert user.state.project.folder == unmarked


@pytest.mark.parametrize("name", DOCKS)
def test_each_dock_fits_a_small_screen_and_leaves_the_image_room(user, few, name):
    user.open(few)
    user.reveal(user.docks[name])
    user.settle()
    assert (user.window.width(), user.window.height()) == (1366, 768)
    assert user.window.minimumSizeHint().height() <= 700  # a title bar and a task bar take the rest
    assert user.canvas.width() >= 680


def test_the_manual_lists_every_key_and_gesture(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "keys.md").read_text(encoding="utf-8")
    for table in help_tables().values():
        for keys, meaning in table.items():
            assert f"| {keys} | {meaning} |" in manual


def test_the_keys_button_shows_the_keys(user, unmarked):
    user.open(unmarked)
    bar = user.docks["Landmarks"].bar
    user.push(bar.help)
    assert "Ctrl+Shift+drag" in bar.findChild(QTextBrowser).toPlainText()
