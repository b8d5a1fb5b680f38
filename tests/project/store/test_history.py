from collections import Counter

import pytest
from toy_cases import TEMPLATE, draw, stored, write_case, write_points

from napari_patchaam.core.errors import Cancelled
from napari_patchaam.project.project import Project

BLANK = ("3.png", "4.png", "5.png")


def state(project):
    assert project.counts() == Counter(project.case(id).status for id in project.ids)
    return project.template, [stored(project.case(id)) for id in project.ids]


def test_a_step_taken_in_pieces_stays_one_step_and_its_template_outlasts_its_cases(toy):
    before, longer = state(toy), TEMPLATE.changed(landmarks=(*TEMPLATE.landmarks, "tip"))
    with toy.step("Import"):
        toy.set_template(longer)
        for id in BLANK:
            toy.place(id, 9, (1, 2))
    after = state(toy)
    assert toy.undo(2) == BLANK[:2]
    assert (toy.undo_size, toy.redo_size, toy.template) == (1, 2, longer)
    toy.redo()
    assert (state(toy), toy.undo_size, toy.redo_label) == (after, 3, None)
    for _ in BLANK:
        toy.undo(1)
    assert (state(toy), toy.undo_label, toy.redo_size) == (before, None, 3)
    (first,) = toy.redo(1)
    assert toy.case(first).pins == {9: (1, 2)}
    toy.redo(5)
    assert state(toy) == state(Project.open(toy.folder, read_only=True)) == after
    toy.undo()
    assert (state(toy), toy.undo_label) == (before, None)


def test_undo_follows_a_renamed_image(toy):
    toy.place("3.png", 0, (1, 2))
    toy.place("3.png", 0, (3, 4))
    (toy.folder / "3.png").rename(toy.folder / "three.png")
    write_case(toy.folder / "3.png", seed=30)
    toy.rescan()
    assert toy.undo() == ("three.png",)
    toy.close()
    with Project.open(toy.folder) as project:
        assert (project.case("three.png").pins, project.case("3.png").pins) == ({0: (1, 2)}, {})


def test_undo_forgets_only_a_case_that_has_gone(trained):
    for result in trained.fit_all_job().run():
        trained.apply_fit(result)
    (trained.folder / "4.png").unlink()
    trained.rescan()
    assert trained.undo() == ("3.png", "5.png")


@pytest.mark.parametrize("calls", range(1, 6))
def test_a_rescan_that_is_cancelled_leaves_the_project_sound(toy, calls):
    def progress(*_):
        if not next(left):
            raise Cancelled

    toy.place("3.png", 0, (1, 2))
    (toy.folder / "3.png").rename(toy.folder / "three.png")
    for seed in 4, 5:
        write_points(toy.folder / f"{seed}.csv", draw(seed)[1])
    left = iter(range(calls - 1, -1, -1))
    with pytest.raises(Cancelled):
        toy.rescan(progress)
    state(toy)
    toy.undo()
    toy.rescan()
    assert len(toy.accepted_ids()) == 5 and not toy.case("three.png").pins
