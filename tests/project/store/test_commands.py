from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toy_cases import NAMES, TEMPLATE, annotation, draw, stored

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.formats.landmarks.signature import signed
from napari_patchaam.formats.template import Contour, Template
from napari_patchaam.project.project import Project


def test_placing_skipping_and_unplacing_never_shift_other_landmarks(toy):
    toy.place("3.png", 0, (10, 20))
    toy.mark_missing("3.png", 1)
    toy.place("3.png", 3, (30, 40))
    assert toy.case("3.png").next_unplaced() == 2
    assert toy.case("3.png").next_unplaced(after=3) == 4
    toy.unplace("3.png", 0)
    case = toy.case("3.png")
    assert list(case.states[:4]) == [State.UNPLACED, State.MISSING, State.UNPLACED, State.PINNED]
    assert case.pins == {3: (30, 40)}
    assert case.next_unplaced(after=8) == 0
    assert case.status is Status.EDITED


def test_every_change_is_on_disk_at_once(toy):
    toy.place("3.png", 2, (10.125, 1 / 3))
    toy.set_mirrored("3.png", True)
    toy.set_patient(["3.png", "4.png"], "=patient 7")
    toy.set_spacing("3.png", (0.2, 0.3))
    toy.configure(proposals=False, spacing=(0.5, 0.5))
    other = Project.open(toy.folder, read_only=True)
    assert [stored(other.case(id)) for id in other.ids] == [stored(toy.case(id)) for id in toy.ids]
    assert other.case("3.png").pins == {2: (10.125, 1 / 3)}
    assert other.settings == toy.settings
    assert (other.image("3.png").spacing, other.image("3.png").calibration.source) == ((0.2, 0.3), "ruler")
    assert (other.image("4.png").spacing, other.image("4.png").calibration.source) == ((0.5, 0.5), "typed")


ACTIONS = {
    "place": lambda p: p.place("0.png", 1, (5, 6)),
    "move": lambda p: p.move("0.png", p.case("0.png").points + 1),
    "unpin": lambda p: p.unpin("0.png", [1, 2]),
    "unplace": lambda p: p.unplace("0.png", 1),
    "missing": lambda p: p.mark_missing("0.png", 1),
    "clear": lambda p: p.clear("0.png"),
    "freeze": lambda p: p.freeze("0.png", "edge"),
    "unaccept": lambda p: p.unaccept("0.png"),
    "mirror": lambda p: p.set_mirrored("3.png", True),
    "group": lambda p: p.set_patient(p.ids, "all"),
    "spacing": lambda p: p.set_spacing("0.png", (1, 2)),
    "import": lambda p: p.import_landmarks({"3.png": annotation(draw(3)[1]), "4.png": annotation(draw(4)[1])}),
    "template": lambda p: p.set_template(Template(landmarks=("a", "b")), {"spot": "a"}),
    "settings": lambda p: p.configure(proposals=False),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_each_action_is_one_step_of_undo_and_redo(toy, action):
    def on_disk():
        project = Project.open(toy.folder, read_only=True)
        return project.template, project.settings, [stored(project.case(id)) for id in project.ids]

    before = on_disk()
    ACTIONS[action](toy)
    after = on_disk()
    assert after != before
    toy.undo()
    assert on_disk() == before
    assert toy.undo_label is None
    toy.redo()
    assert on_disk() == after


def test_a_step_merges_commands_and_a_command_that_changes_nothing_makes_none(toy):
    toy.pin("0.png", 0)
    toy.unpin("3.png", 0)
    toy.move("0.png", toy.case("0.png").points)
    toy.configure(proposals=True)
    assert toy.undo_label is None
    assert toy.case("0.png").status is Status.ACCEPTED
    with toy.step("Draw"):
        toy.set_template(TEMPLATE.changed(landmarks=(*TEMPLATE.landmarks, "tip")))
        toy.place("3.png", 9, (1, 2))
        toy.place("3.png", 9, (3, 4))
    assert toy.undo_label == "Draw"
    assert toy.undo() == ("3.png",)
    assert (toy.template, toy.case("3.png").status) == (TEMPLATE, Status.NEW)


def test_signals_say_what_changed(toy):
    heard = []
    toy.events.connect(lambda info: heard.append((info.signal.name, *info.args)))
    toy.place("3.png", 0, (1, 2))
    toy.configure(proposals=False)
    assert heard == [("cases", ("3.png",)), ("history",), ("settings",), ("history",)]


def test_a_frozen_contour_resists_every_edit_until_it_is_thawed(toy):
    before = toy.case("0.png").points
    toy.freeze("0.png", "edge")
    toy.move("0.png", before + 5)
    toy.place("0.png", 0, (1, 1))
    toy.unplace("0.png", 1)
    assert_array_equal(toy.case("0.png").points, np.vstack([before[:8], before[8] + 5]))
    toy.freeze("0.png", "edge", frozen=False)
    toy.place("0.png", 0, (1, 1))
    assert tuple(toy.case("0.png").points[0]) == (1, 1)


def test_accepting_records_who_when_and_which_model(trained):
    trained.configure(annotator="Ada")
    trained.apply_fit(trained.fit_job("3.png").run())
    trained.accept("3.png")
    case = trained.case("3.png")
    assert (case.accepted_by, case.proposed_by) == ("Ada", trained.model.id)
    assert datetime.fromisoformat(case.accepted_at) <= datetime.now(UTC)
    trained.place("3.png", 0, (5, 5))
    case = trained.case("3.png")
    assert (case.status, case.accepted_by) == (Status.EDITED, None)
    assert case.held.all()


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda p: p.accept("3.png"), "3.png: no landmark is placed"),
        (lambda p: p.place("3.png", 0, (np.nan, 1)), "not a position"),
        (
            lambda p: p.import_landmarks({"3.png": annotation(draw(3)[1]), "4.png": annotation(np.ones((2, 2)))}),
            "has 9 landmarks",
        ),
        (lambda p: p.configure(preset="best"), "choose from.* asm"),
        (lambda p: p.configure(options={"speed": 1}), "no option 'speed'"),
        (lambda p: p.set_spacing("3.png", (0, 1)), "greater than 0"),
        (lambda p: p.freeze("0.png", "rim"), "the template has: edge"),
        (lambda p: p.set_template(TEMPLATE, {"dot": "spot"}), "cannot rename 'dot'"),
    ],
)
def test_bad_commands_name_the_cause_and_change_nothing(toy, action, cause):
    with pytest.raises(InputError, match=cause):
        action(toy)
    assert toy.undo_label is None
    assert toy.case("3.png").status is Status.NEW


def test_import_spares_hand_work_and_never_accepts_our_predictions(toy):
    points = {"0.png": draw(9)[1], "3.png": draw(3)[1], "4.png": signed(draw(4)[1]), "5.png": draw(5)[1]}
    assert toy.import_landmarks({id: annotation(shape, id == "5.png") for id, shape in points.items()}) == ["0.png"]
    assert_allclose(toy.case("0.png").points, draw(0)[1])
    assert [toy.summary(id).status for id in points] == ["accepted", "accepted", "predicted", "predicted"]
    assert toy.import_landmarks({"0.png": annotation(draw(9)[1])}, overwrite=True) == []
    assert_allclose(toy.case("0.png").points, draw(9)[1])


def test_renaming_reordering_and_adding_keep_annotated_cases(toy):
    toy.set_template(
        Template(landmarks=("spot", "dot", "edge_0", "edge_1")), {"spot": "dot", "edge_0": "edge_1", "edge_1": "edge_0"}
    )
    toy.close()
    with Project.open(toy.folder) as project:
        case, truth = project.case("0.png"), draw(0)[1]
        assert_allclose(case.points, [(np.nan, np.nan), truth[8], truth[1], truth[0]])
        assert (case.status, project.problems) == (Status.ACCEPTED, [])


def test_a_removed_landmark_returns_with_its_points_even_after_edits_and_reopening(toy):
    toy.set_template(TEMPLATE.changed(landmarks=NAMES))
    toy.place("0.png", 0, (1, 2))
    toy.close()
    with Project.open(toy.folder) as project:
        project.set_template(TEMPLATE)
        assert_allclose(project.case("0.png").points, [(1, 2), *draw(0)[1][1:]])


def test_a_contour_drawn_again_with_other_points_does_not_inherit_the_old_ones(toy):
    toy.set_template(Template(landmarks=("spot",)))
    contour = Contour(name="edge", landmarks=NAMES[:5], closed=True)
    toy.set_template(Template(landmarks=("spot", *NAMES[:5]), contours=(contour,)))
    assert list(toy.case("0.png").placed) == [True] + [False] * 5


def test_a_placed_landmark_without_a_position_is_never_saved(toy):
    case = toy.case("0.png")
    with pytest.raises(InputError, match="no position"):
        case.changed(points=case.points * np.inf).to_record()
