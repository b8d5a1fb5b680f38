import imageio.v3 as iio
import numpy as np
import pytest
from form_user import select, unfold
from numpy.testing import assert_allclose
from qtpy.QtTest import QTest
from toy_cases import TEMPLATE, draw_pair
from viewer_user import LEFT

import napari_patchaam as pa
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.project.store import snapshot
from napari_patchaam.ui.plugin.launch import PLUGIN


@pytest.fixture
def pairs(tmp_path):
    """Makes a project of four images, in the first of which some sides are accepted."""

    def make(kind, sides=(0,), proposals=True):
        (folder := tmp_path / "images").mkdir()
        for seed in range(4):
            iio.imwrite(folder / f"{seed}.png", draw_pair(seed)[0])
        with pa.Project.open(folder, TEMPLATE.changed(objects_per_image=kind)) as project:
            project.configure(proposals=proposals)
            for side in sides:
                project.move(project.ids[side], draw_pair(0)[1][side], pin=range(9))
                project.accept(project.ids[side])
        return folder

    return make


def listed(user, column=0):
    cases = user.docks["Fit"].cases.cases
    return [cases.data(cases.index(row, column)) for row in range(cases.rowCount())]


def title(user):
    return user.state.project.title(user.state.case.id)


def choose_objects(user, text):
    dock = user.docks["Landmarks"]
    user.reveal(dock)
    user.choose(dock.menu, "Objects in an image")
    user.choose(dock.objects_menu, text)


def test_a_template_becomes_a_pair_and_undo_takes_that_back_from_under_the_left_side(user, state, pairs):
    project = user.open(pairs("one", sides=(0, 1), proposals=False)).project
    choose_objects(user, "A pair")
    dock = user.docks["Landmarks"]
    assert listed(user)[:3] == ["0.png, right", "0.png, left", "1.png, right"]
    assert dock.objects.convention.isVisible() and not dock.bar.mirrored.isVisible()
    user.push(dock.objects.buttons[1])
    assert dock.bar.name.text() == user.workspace.canvas.image.name == "2.png, left"
    user.press("Ctrl+Z")
    assert listed(user) == [f"{seed}.png" for seed in range(4)] and not dock.objects.isVisible()
    assert dock.bar.name.text() == user.workspace.canvas.image.name == "2.png"
    user.press("Ctrl+Shift+Z")
    assert len(listed(user)) == len(project.ids) == 8


def test_both_sides_are_proposed_and_going_between_them_keeps_image_and_view(user, state, pairs, monkeypatch):
    user.open(pairs("pair", sides=(0, 1)))
    right, left = draw_pair(1)[1]
    assert title(user) == "1.png, right"
    assert_allclose(user.workspace.canvas.handles.data, np.vstack([left[8], right]), atol=5)
    assert user.workspace.canvas.handles.face_color[0, 3] < user.workspace.canvas.handles.face_color[-1, 3]

    monkeypatch.setattr(snapshot, "read_image", lambda *_, **__: pytest.fail("the image is read again"))
    camera = user.viewer.scene.camera
    camera.zoom *= 0.8
    view = camera.zoom, camera.center
    user.click(state.other_side[2:4].mean(axis=0))
    assert title(user) == "1.png, left"
    user.press("O")
    assert title(user) == "1.png, right"
    user.push(user.docks["Fit"].objects.buttons[1])
    assert title(user) == "1.png, left" and (camera.zoom, camera.center) == view
    assert (user.window.width(), user.window.height()) == (1366, 768) and user.canvas.width() >= 680
    assert user.window.minimumSizeHint().height() <= 700


def test_an_absent_side_counts_as_done_and_can_be_taken_back(user, state, pairs):
    user.open(pairs("pair"))
    dock = user.docks["Fit"]
    user.push(dock.objects.absent)
    assert listed(user, 1)[:2] == ["✓ accepted", "– absent"] and state.model.case_count == 1
    user.push(dock.objects.absent)
    assert_allclose(state.case.points, draw_pair(0)[1][1], atol=5)
    user.push(dock.objects.absent)
    user.push(dock.bar.accept)
    assert title(user) == "1.png, right" and dock.cases.counts.text() == "2 of 8 accepted"


def test_swapped_sides_are_questioned_before_they_are_accepted(user, state, pairs):
    user.open(pairs("pair", proposals=False))
    for point in draw_pair(0)[1][1] - (0, 178):
        user.click(point * (0.3, 0.3) + (2, 2))
    user.press("Enter")
    assert "swapped" in user.workspace.messages.message and state.case.status == "edited"


def test_a_measurement_spans_both_sides_and_follows_a_drag(user, state, pairs):
    user.open(pairs("pair", sides=(0, 1), proposals=False))
    user.press("B")
    right, left = draw_pair(0)[1]
    panel = user.docks["Study"].measurements
    user.push(panel.add)
    select(user, panel.editor.inputs[0], "other:edge_0")
    user.push(panel.editor.pick)
    user.click(left[8])
    user.click(right[8])
    user.push(panel.editor.save)
    assert state.project.template.measurements[0].landmarks == ("spot", "other:spot")
    before = panel.overlay.values[0].value
    assert before == pytest.approx(np.linalg.norm(left[8] - right[8]))
    user.drag(left[8], left[8] + (0, 10))
    assert panel.overlay.values[0].value == pytest.approx(before + 10, abs=1)
    choose_objects(user, "Many")
    assert "both sides are removed" in user.workspace.messages.message


def test_objects_are_added_removed_and_found_by_fit_all(user, state, pairs):
    project = user.open(pairs("many")).project
    dock = user.docks["Fit"]
    assert [each.text() for each in dock.objects.buttons if each.isVisible()] == ["○ 1", "○ 2"]
    user.press("B")
    user.push(dock.objects.add)
    assert title(user) == "0.png, 2"
    assert_allclose(state.case.points, draw_pair(0)[1][1], atol=5)
    user.push(dock.objects.remove)
    assert title(user) == "0.png, 1" and listed(user)[:2] == ["0.png, 1", "1.png, 1"]
    user.press("Ctrl+Z")
    assert title(user) == "0.png, 2"

    user.press("Shift+F")
    assert sorted(listed(user)) == [f"{seed}.png, {number}" for seed in range(4) for number in (1, 2)]
    QTest.mouseClick(dock.cases.search, LEFT)
    user.type("3.png, 2")
    user.press("Enter")
    assert listed(user) == ["3.png, 2"] == [title(user)]
    user.press("Ctrl+Z")
    assert title(user) == "3.png, 1" and project.redo_label == "Fit all"


def test_more_objects_than_buttons_do_not_widen_the_dock(user, pairs):
    user.open(pairs("many", proposals=False))
    dock = user.docks["Fit"]
    width = dock.width()
    for _ in range(11):
        user.push(dock.objects.add)
    assert [each.text() for each in dock.objects.buttons if each.isChecked()] == ["12"] and dock.width() == width
    user.press("O")
    assert title(user) == "1.png, 1"


@pytest.mark.parametrize(
    ("kind", "feature", "values"), [("pair", "side", ["right", "left"]), ("many", "object", ["1", "2"])]
)
def test_a_layer_gets_every_object_and_files_keep_them_apart(user, workspace, viewer, tmp_path, kind, feature, values):
    user.show_docks()
    template = TEMPLATE.changed(objects_per_image=kind)
    workspace.training.use_model(pa.build_model([draw_pair(0)[0]], [draw_pair(0)[1][0]], template))
    viewer.add_image(draw_pair(1)[0])
    panel = unfold(user, user.docks["Model"].fit_layer)
    user.push(panel.fit)
    points = viewer.layers[-1]
    assert list(points.features[feature]) == np.repeat(values, 9).tolist()
    shapes = sorted(points.data.reshape(2, 9, 2), key=lambda shape: shape[0, 1])
    assert_allclose(shapes, draw_pair(1)[1], atol=5)
    select(user, panel.kind, "Shapes")
    user.push(panel.fit)
    for layer, name in (points, "a.csv"), (points, "a.json"), (viewer.layers[-1], "b.csv"):
        layer.save(str(tmp_path / name), plugin=PLUGIN)
        records = read_file(tmp_path / name).records
        assert [getattr(record.identity, feature) for record in records] == values
        assert not any(record.provenance.accepted for record in records)
    select(user, panel.kind, "Labels")
    user.push(panel.fit)
    assert [viewer.layers[-1].data[tuple(shape[8].astype(int))] for shape in shapes] == [1, 1]


def test_a_click_while_placing_says_when_it_hits_a_landmark_instead(user, state, pairs):
    user.open(pairs("pair", proposals=False))
    right, left = draw_pair(0)[1]
    user.click(left[0])
    user.click(left[0])
    assert user.workspace.messages.message == "That click selected edge_0; it did not place edge_1."
    user.click(right[:2].mean(axis=0))  # On the other side's contour: objects may touch.
    assert state.case.placed.sum() == 2 and not user.workspace.messages.message
    user.click(right[4])
    assert title(user) == "0.png, right"
