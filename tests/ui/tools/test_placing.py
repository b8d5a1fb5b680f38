import numpy as np
import pytest

from napari_patchaam import Template
from napari_patchaam.formats.landmarks.provenance import State, Status

POINTS = np.array([(100, 150), (110, 350), (400, 400), (380, 90), (250, 250)], float)


@pytest.fixture
def guide(user, unmarked):
    Template(landmarks=("a", "<i>b", "c", "d", "e")).save(unmarked / "template.json")
    user.open(unmarked)
    return user.docks["Landmarks"].guide


def test_the_dock_asks_for_each_landmark_in_turn(user, workspace, state, guide):
    user.click(POINTS[0])
    assert guide.name.text() == "<i>b (2/5)"
    user.push(guide.skip)
    user.click(POINTS[2])
    user.press("M")
    user.click((250, -15))  # beside the image
    user.click(POINTS[4])
    assert guide.name.text() == "<i>b (2/5)"

    user.press("Enter")
    assert state.case.status == Status.EDITED and "Not placed: 1 of 5" in workspace.messages.message
    user.click(POINTS[1])
    assert state.case.states.tolist() == [State.PINNED] * 3 + [State.MISSING, State.PINNED]
    np.testing.assert_allclose(state.case.points[[0, 1, 2, 4]], POINTS[[0, 1, 2, 4]], atol=user.pixel)

    user.press("Enter")
    assert state.model.case_count == 1
    assert (state.case.id, state.case.status) == ("synthetic_02.png", Status.PREDICTED)
    assert guide.name.text() == "d (4/5)"  # the model has never seen it


def test_deleting_a_point_unplaces_it_and_shifts_nothing(user, workspace, state, guide):
    for point in POINTS:
        user.click(point)
    before = state.case.points
    user.click(POINTS[2])
    user.press("Delete")
    np.testing.assert_array_equal(state.case.points, np.where(np.arange(5)[:, None] == 2, np.nan, before))
    assert guide.name.text() == "c (3/5)" and len(workspace.canvas.handles.data) == 4
    user.click((300, 300))
    np.testing.assert_allclose(state.case.points[2], (300, 300), atol=user.pixel)


def test_a_drag_on_empty_image_pans_and_places_nothing(user, state, guide):
    centre = user.viewer.scene.camera.center
    user.drag((100, 100), (160, 160))
    assert user.viewer.scene.camera.center != centre and not state.case.placed.any()


def test_without_proposals_the_guide_shows_an_accepted_example(user, workspace, state, guide):
    user.push(user.docks["Fit"].options.proposals)
    user.reveal(guide)
    assert not guide.crop.isVisible()
    for point in POINTS:
        user.click(point)
    user.press("Enter")
    user.press("F")
    assert state.case.status == Status.NEW and "switched off" in workspace.messages.warning

    example = state.project.image("synthetic_01.png").pixels
    shown, true = [], []
    for point in POINTS:
        picture = guide.crop.grab().toImage()
        shown.append(picture.pixelColor(picture.width() // 2 - 2, picture.height() // 2 - 2).red())
        true.append(example[tuple(point.astype(int) - 2)])
        user.click(point)
    assert np.corrcoef(shown, true)[0, 1] > 0.9
    user.press("Enter")
    assert state.project.case("synthetic_02.png").proposed_by is None


def test_three_clicks_reseat_a_bad_proposal(user, workspace, state, few):
    user.open(few)
    good = state.case.points
    state.project.move(state.case.id, good[:, ::-1] * 0.4)
    user.press("R")
    asked = []
    for _ in range(3):
        asked.append(workspace.tools.current.target)
        assert user.docks["Fit"].guide.name.text().startswith(state.project.template.landmarks[asked[-1]])
        user.click(good[asked[-1]])
    assert workspace.tools.current is workspace.tools.default and sorted(state.case.pins) == sorted(asked)
    assert np.ptp(good[asked], axis=0).min() > 100
    assert np.linalg.norm(state.case.points - good, axis=1).mean() < 5
