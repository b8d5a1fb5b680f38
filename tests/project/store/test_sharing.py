import os
import shutil
import stat
import sys

import pytest
from toy_cases import TEMPLATE, contents, draw

from napari_patchaam.core.errors import InputError
from napari_patchaam.project.project import Project
from napari_patchaam.project.store import home
from napari_patchaam.project.store.case import Trouble


@pytest.fixture
def merged(toy_folder, tmp_path):
    """Does something in each of two copies of a folder, then pours the second's case files into the first."""

    def merge(here, there):
        copy = shutil.copytree(toy_folder, tmp_path / "copy")
        for folder, work in (toy_folder, here), (copy, there):
            with Project.open(folder) as project:
                work(project)
        shutil.copytree(project.home / "cases", toy_folder / "patchaam-project" / "cases", dirs_exist_ok=True)
        return Project.open(toy_folder)

    return merge


def test_hand_work_beats_a_newer_import(merged):
    with merged(lambda project: project.place("0.png", 0, (5, 6)), lambda project: None) as project:
        assert project.case("0.png").pins[0] == (5, 6)
        assert project.problems == []


def test_the_same_hand_work_twice_is_no_conflict(merged):
    with merged(*[lambda project: project.place("3.png", 0, (5, 6))] * 2) as project:
        assert (project.problems, project.rivals("3.png")) == ([], [])


@pytest.mark.parametrize("rival", [False, True])
def test_different_hand_work_waits_for_a_choice_and_neither_is_lost(merged, rival):
    def correct(to):
        return lambda project: (project.place("0.png", 0, to), project.accept("0.png"))

    with merged(correct((5, 6)), correct((7, 8))) as project:
        offered = [project.case("0.png").pins[0], project.rivals("0.png")[0].pins[0]]
        assert sorted(offered) == [(5, 6), (7, 8)]
        assert project.summary("0.png").problem == Trouble.CONTESTED and "0.png" in project.problems[0]
        assert project.build_job().run().model.case_count == 2
        project.choose("0.png", rival)
    with Project.open(project.folder) as project:
        assert project.case("0.png").pins[0] == offered[rival]
        assert project.summary("0.png").trains and project.problems == []
    row, column = offered[not rival]
    assert any(f"[{column},{row}]" in file.read_text() for file in project.home.glob("set-aside/*"))


def test_a_project_that_may_not_be_changed_is_seen_as_it_is_now_and_says_so(toy, read_only_under, user_data):
    toy.place("3.png", 0, (1, 2))
    read_only_under(toy.folder)
    visitor = Project.open(toy.folder)
    assert visitor.case("3.png").pins == {0: (1, 2)} and not user_data.exists()
    with pytest.raises(InputError, match="only look at this project: you have no permission"):
        visitor.place("4.png", 0, (3, 4))
    toy.place("3.png", 0, (5, 6))
    toy.set_template(TEMPLATE.changed(landmarks=(*TEMPLATE.landmarks, "new")))
    visitor.rescan()
    assert (visitor.case("3.png").pins, visitor.template) == ({0: (5, 6)}, toy.template)


@pytest.mark.parametrize("own_work", [False, True])
def test_a_private_copy_is_used_only_if_it_holds_work_and_then_says_so(toy, user_data, own_work):
    toy.place("3.png", 0, (1, 2))
    private = user_data / "projects" / f"images-{home.digest_of(str(toy.folder))}"
    shutil.copytree(toy.home, private)
    (private / "folder.txt").write_text(str(toy.folder))
    toy.place("3.png", 0, (5, 6))
    toy.place("4.png", 0, (7, 8))
    toy.close()
    if own_work:
        next(toy.home.glob("cases/4-*")).rename(private / "cases" / "4.json")
    with Project.open(toy.folder) as project:
        assert project.case("3.png").pins == {0: (1, 2) if own_work else (5, 6)}
        assert project.case("4.png").pins == {0: (7, 8)}
        assert any("private copy" in problem for problem in project.problems) == own_work


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_a_group_that_may_write_to_the_images_may_write_to_their_project(toy_folder):
    toy_folder.chmod(0o775)
    before = os.umask(0o022)
    try:
        Project.open(toy_folder).close()
    finally:
        os.umask(before)
    folder = toy_folder / "patchaam-project"
    assert all(path.stat().st_mode & stat.S_IWGRP for path in (folder, folder / "cases", folder / "models"))
    with Project.open(toy_folder):
        assert (folder / "lock").stat().st_mode & stat.S_IWGRP


def test_a_read_only_folder_without_a_project_gets_one_elsewhere_which_follows_it(
    toy_folder, tmp_path, user_data, read_only_under
):
    (tmp_path / "drives").mkdir()
    folder = toy_folder.rename(tmp_path / "drives" / "D")
    before = contents(folder)
    read_only_under(tmp_path / "drives")
    with Project.open(folder) as project:
        assert project.home.is_relative_to(user_data) and str(project.home) in project.problems[0]
        project.place("3.png", 0, draw(3)[1][0])
    assert contents(folder) == before
    with Project.open(folder.rename(tmp_path / "drives" / "E")) as project:
        assert project.case("3.png").pins
    with Project.open((tmp_path / "drives" / "E").rename(tmp_path / "writable")) as project:
        assert project.home.parent == project.folder
        assert project.case("3.png").pins
