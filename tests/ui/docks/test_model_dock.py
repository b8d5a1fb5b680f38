import shutil
import threading

import numpy as np
import pytest
from form_user import answer_file_dialogs, select, unfold, write
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

import napari_patchaam as pa
from napari_patchaam.core.model.presets import PRESETS
from napari_patchaam.project.evaluation.cross_validation import evaluate_project
from napari_patchaam.project.store import snapshot
from napari_patchaam.ui.docks.model.curve_panel import LearningCurve
from napari_patchaam.ui.docks.model.method_form import MethodForm
from napari_patchaam.ui.plugin.launch import PLUGIN
from napari_patchaam.ui.widgets.basics import frame_of


@pytest.fixture
def dock(user, few):
    user.open(few)
    return user.docks["Model"]


def test_an_option_is_built_in_and_is_there_on_reopening(user, state, dock, few):
    user.push(dock.method.advanced.heading)
    write(user, dock.method.fields["flexibility"].native, "2.5")
    user.press("Enter")
    assert len(state.project.accepted_ids()) == 3
    assert "Press Build" in dock.pending.text()
    user.push(dock.build_button)
    assert state.model.options["flexibility"] == 2.5
    assert not dock.pending.isVisible()
    user.push(dock.method.defaults)
    assert dock.method.options == {}
    user.open(few)
    user.reveal(dock)
    assert dock.method.options == {"flexibility": 2.5}


def test_the_three_plain_choices_and_another_preset_build(user, state, dock):
    labels = {preset: radio.text() for preset, radio in dock.method.plain.items()}
    assert labels == {preset: PRESETS[preset].title for preset in ("asm", "aam", "paper-asm")}
    assert dock.method.plain["asm"].isChecked()
    for preset in ("aam", "paper-asm"):
        user.push(dock.method.plain[preset])
        user.push(dock.build_button)
        assert (state.model.preset, state.model.case_count) == (preset, 3)
    user.push(dock.method.advanced.heading)
    select(user, dock.method.presets, PRESETS["paper-l-ssm"].title)
    assert not any(radio.isChecked() for radio in dock.method.plain.values())
    user.push(dock.build_button)
    assert state.model.preset == "paper-l-ssm"
    user.push(dock.method.plain["asm"])
    user.push(dock.build_button)
    assert dock.summary.text() == f"{PRESETS['asm'].title}: 166 landmarks, 3 cases."


@pytest.mark.parametrize("preset", PRESETS)
def test_the_form_holds_every_option_at_its_default(qtbot, preset):
    qtbot.addWidget(form := MethodForm())
    form.show_method(preset, {})
    assert list(form.fields) == list(PRESETS[preset].options.model_fields)
    assert form.options == {}


def test_cancel_keeps_the_former_model(user, state, dock, monkeypatch):
    before, gate, read = state.model, threading.Event(), snapshot.read_image
    monkeypatch.setattr(snapshot, "read_image", lambda *args, **kwargs: gate.wait(60) and read(*args, **kwargs))
    user.push(dock.build_button, settle=False)
    assert "Building" in dock.status.bar.format()
    user.push(dock.status.cancel, settle=False)
    gate.set()
    user.settle()
    assert state.model is before


@pytest.mark.self_training
def test_a_saved_model_loads_into_an_unmarked_folder(user, workspace, state, dock, unmarked, tmp_path, monkeypatch):
    built = state.model
    answer_file_dialogs(monkeypatch, tmp_path / "chest.v2")
    user.push(dock.save)
    assert pa.load_model(tmp_path / "chest.v2.paam").id == built.id
    user.push(dock.save)
    assert "exists already" in workspace.messages.warning

    user.open(unmarked)
    answer_file_dialogs(monkeypatch, unmarked / "synthetic_01.png")
    user.push(dock.load)
    assert "synthetic_01.png" in workspace.messages.warning and state.model is None
    answer_file_dialogs(monkeypatch, tmp_path / "chest.v2.paam")
    user.push(dock.load)
    assert state.model.case_count == built.case_count and state.case.placed.all()
    assert state.project.snapshot().content.model.base.id == built.id


def test_sliders_move_the_shape_and_its_patches_along_the_modes(user, state, dock):
    panel, model = unfold(user, dock.modes), state.model
    assert sum(slider.isVisible() for slider in panel.sliders) == len(model.modes(4))
    QTest.keyClick(panel.sliders[1], Qt.Key.Key_End)
    moved = model.mean_shape + 3 * model.modes(2)[1]
    assert panel.view.points == pytest.approx(moved)
    centres = np.array([(picture.y(), picture.x()) for picture in panel.view.pictures])
    assert len(centres) > 50 and np.linalg.norm(centres[:, None] - moved, axis=-1).min(axis=1).max() < 1e-6
    select(user, panel.kind, "Local")
    QTest.keyClick(panel.sliders[3], Qt.Key.Key_Home)
    assert panel.view.points == pytest.approx(model.mean_shape - 3 * model.modes(4, local=True)[3])
    user.push(panel.reset)
    assert panel.view.points == pytest.approx(model.mean_shape)


def test_the_curve_is_the_cross_validation_and_says_when_it_is_stale(user, state, dock):
    panel = unfold(user, dock.curve)
    user.push(panel.measure)
    sizes, errors, _ = evaluate_project(state.project, sizes="auto").curve()
    assert panel.plot.curve.sizes.tolist() == sizes.tolist() == [1, 2]
    assert panel.plot.curve.errors == pytest.approx(errors)
    assert f"{errors[-1]:.2f} px" in panel.verdict.text() and not panel.hint.isVisible()
    user.press("Enter")
    assert "changed" in panel.hint.text()


@pytest.mark.parametrize(("last", "advice"), [(1.6, "should still help"), (1.98, "will help little")])
def test_the_verdict_follows_the_last_doubling(last, advice):
    assert advice in LearningCurve(np.array([4, 8, 16, 19]), np.array([3, 2, 1.99, last]), np.zeros(4), "mm").verdict


@pytest.mark.parametrize(
    ("sizes", "errors", "advice"),
    [([1, 2, 4], [3, 2, 2.2], "too few to show"), ([4, 8, 16, 19], [3, 2, 1.5, 1.7], "On 16 it was only 1.50")],
)
def test_a_curve_that_rises_promises_no_gain(sizes, errors, advice):
    verdict = LearningCurve(np.array(sizes), np.array(errors), np.zeros(len(sizes)), "mm").verdict
    assert advice in verdict and "help" not in verdict


def test_a_suspect_leads_to_its_landmark_and_goes_once_it_is_mended(user, state, few, samples):
    for path in samples.glob("synthetic_0[4-8].*"):
        shutil.copy(path, few)
    project = user.open(few).project
    right = project.case("synthetic_02.png").points
    project.place("synthetic_02.png", 12, right[12] + (0, 70))
    project.accept("synthetic_02.png")
    panel = unfold(user, user.docks["Model"].suspects)
    (item,) = panel.list.findItems("", Qt.MatchFlag.MatchContains)
    assert item.text() == "synthetic_02.png: right_lung_13 strays from its neighbours"
    user.pick(panel.list, panel.list.visualItemRect(item))
    assert (state.case.id, state.selected) == ("synthetic_02.png", 12)
    user.drag(right[12] + (0, 70), right[12], "Shift")
    user.press("Enter")
    assert panel.verdict.text().startswith("None of the 8")


def test_with_everything_unfolded_the_dock_fits_a_small_screen(user, dock):
    for section in (dock.method.advanced, *dock.sections.values()):
        unfold(user, section.content)
    for preset in PRESETS:
        dock.method.show_method(preset, {})
        user.settle()
        assert dock.scroller.widget().minimumSizeHint().width() <= dock.scroller.viewport().width(), preset
    assert user.window.width() <= 1366 and user.window.height() <= 768


def test_the_dock_may_be_closed_while_it_measures(user, workspace, state, viewer, dock):
    model = state.model
    user.push(unfold(user, dock.curve).measure, settle=False)
    assert workspace.jobs.busy
    frame_of(user.docks.pop("Model")).destroyOnClose()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    user.settle()
    _, again = viewer.window.add_plugin_dock_widget(PLUGIN, "Model")
    user.reveal(again)
    user.settle()
    assert again.dock is not dock and again.dock.modes.view.points == pytest.approx(model.mean_shape)
