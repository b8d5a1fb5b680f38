"""What can go wrong around a project, short of the viewer. tests/ui covers layers and docks."""

import errno
import json
import os
import shutil
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose
from toy_cases import TEMPLATE, contents, draw, stored, write_case

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files import atomic
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Trouble

# Stops for good in the middle of a save, with half of the new file written.
SAVER = """
import os, sys, time
from napari_patchaam.project.project import Project

def stall(descriptor):
    os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
    print("saving", flush=True)
    time.sleep(600)

project = Project.open(sys.argv[1])
project.place("3.png", 0, (1, 2))
os.fsync = stall
project.place("3.png", 0, (3, 4))
"""


def case_file(folder, stem):
    return next((folder / "patchaam-project" / "cases").glob(f"{stem}-*.json"))


def test_a_process_killed_in_mid_save_leaves_the_last_state_and_no_lock(toy_folder):
    with subprocess.Popen([sys.executable, "-c", SAVER, toy_folder], stdout=subprocess.PIPE, text=True) as saver:
        try:
            assert saver.stdout.readline() == "saving\n"
            with pytest.raises(InputError, match="already open"):
                Project.open(toy_folder)
        finally:
            saver.kill()
    assert list(toy_folder.rglob(".*.tmp"))
    with Project.open(toy_folder) as project:
        assert project.case("3.png").pins == {0: (1, 2)}
        assert project.problems == []
    assert not list(toy_folder.rglob(".*.tmp"))


def test_a_full_disk_is_reported_and_the_work_is_saved_once_there_is_room(toy, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    messages, before = [], contents(toy.home / "cases")
    toy.events.save_failed.connect(messages.append)
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        toy.place("0.png", 0, (1, 2))
        toy.set_template(TEMPLATE.changed(landmarks=(*TEMPLATE.landmarks, "tip")))
        toy.place("3.png", 9, (3, 4))
        assert "No space left" in messages[0] and case_file(toy.folder, 0).name in messages[0]
        assert toy.unsaved and toy.snapshot().case("3.png").pins == {9: (3, 4)}
        assert contents(toy.home / "cases") == before
        with pytest.raises(OSError, match="No space left"):
            toy.close()
    toy.place("4.png", 0, (5, 6))
    assert not toy.unsaved
    other = Project.open(toy.folder, read_only=True)
    assert (other.case("0.png").pins[0], other.case("3.png").pins) == ((1, 2), {9: (3, 4)})


def test_a_save_outwaits_a_brief_reader_of_its_file(toy, hold_open, monkeypatch):
    monkeypatch.setattr(atomic, "PAUSES", (0, 0))
    hold_open(case_file(toy.folder, 0), tries=2)
    toy.place("0.png", 0, (1, 2))
    assert Project.open(toy.folder, read_only=True).case("0.png").pins[0] == (1, 2)


def test_a_project_copied_elsewhere_is_whole_with_its_model(trained, tmp_path):
    trained.place("3.png", 0, (1, 2))
    cases = [stored(trained.case(id)) for id in trained.ids]
    trained.close()
    moved = shutil.copytree(trained.folder, tmp_path / "elsewhere", copy_function=shutil.copyfile)
    shutil.rmtree(trained.folder)
    with Project.open(moved) as project:
        assert [stored(project.case(id)) for id in project.ids] == cases
        assert project.model.id == trained.model.id
        assert project.model_is_current and project.problems == []


def test_a_project_opens_for_writing_once_at_a_time(toy):
    with pytest.raises(InputError, match="already open"):
        Project.open(toy.folder)
    toy.place("3.png", 0, (1, 2))
    toy.close()
    with Project.open(toy.folder) as second:
        with pytest.raises(InputError, match="closed"):
            toy.place("3.png", 0, (3, 4))
        assert second.case("3.png").pins == {0: (1, 2)}


def test_landmarks_follow_images_that_are_renamed_moved_or_swapped(toy):
    for row in (3, 4, 5):
        toy.place(f"{row}.png", 0, (row, 1))
    toy.close()
    (toy.folder / "sub").mkdir()
    for old, new in [("3", "sub/three"), ("4", "spare"), ("5", "4"), ("spare", "5")]:
        (toy.folder / f"{old}.png").rename(toy.folder / f"{new}.png")
    for _ in range(2):
        with Project.open(toy.folder) as project:
            assert [project.case(id).points[0, 0] for id in ("sub/three.png", "5.png", "4.png")] == [3, 4, 5]
            assert "3.png" not in project.ids and project.problems == []


def test_a_removed_image_keeps_its_landmarks_until_it_is_back(toy, tmp_path):
    (toy.folder / "0.png").rename(tmp_path / "0.png")
    assert "0.png" in toy.build_job().run().skipped[0]
    toy.rescan()
    assert toy.summary("0.png").problem == Trouble.GONE
    assert_allclose(toy.case("0.png").points, draw(0)[1])
    assert toy.build_job().run().model.case_count == 2
    (tmp_path / "0.png").rename(toy.folder / "0.png")
    toy.rescan()
    assert toy.summary("0.png").trains and toy.problems == []


def test_a_replaced_image_does_not_train_until_its_landmarks_are_accepted_again(toy):
    write_case(toy.folder / "0.png", seed=50)
    built = toy.build_job().run()
    assert (built.model.case_count, built.skipped) == (2, [f"{toy.folder / '0.png'}: {Trouble.REPLACED}"])
    toy.rescan()
    assert toy.summary("0.png").problem == Trouble.REPLACED
    assert_allclose(toy.case("0.png").points, draw(0)[1])
    toy.accept("0.png")
    assert toy.summary("0.png").trains
    toy.undo()
    assert toy.summary("0.png").problem == Trouble.REPLACED


@pytest.mark.parametrize("damage", [b"", b'{"version":1,"image":"3.p', b"\0" * 99, b'{"version":1,"status":7}'])
def test_one_damaged_case_file_is_kept_aside_and_costs_no_other(toy, damage):
    toy.place("3.png", 0, (1, 2))
    toy.place("4.png", 0, (3, 4))
    toy.close()
    file = case_file(toy.folder, 3)
    file.write_bytes(damage)
    with Project.open(toy.folder) as project:
        (problem,) = project.problems
        assert problem.startswith(f"{file}: damaged")
        assert project.case("3.png").status is Status.NEW
        assert project.case("4.png").pins == {0: (3, 4)}
        project.place("3.png", 0, (5, 6))
    assert (toy.home / "set-aside" / file.name).read_bytes() == damage


def test_a_case_file_damaged_while_the_project_is_open_does_not_stop_a_build(toy):
    case_file(toy.folder, 0).write_text("{")
    built = toy.build_job().run()
    assert built.model.case_count == 2
    assert "damaged" in built.skipped[0]


def test_a_damaged_project_file_index_or_model_costs_no_hand_work(trained):
    trained.set_template(TEMPLATE.changed(landmarks=(*TEMPLATE.landmarks[:8], "dot")), {"spot": "dot"})
    trained.close()
    for file in (trained.home / "project.json", trained.home / "index.json", *trained.home.glob("models/*")):
        file.write_text("{")
    with Project.open(trained.folder) as project:
        assert project.template == trained.template
        assert_allclose(project.case("0.png").points, draw(0)[1])
        assert project.model is None
        assert all(any(name in line for line in project.problems) for name in ("project.json", ".paam"))
        assert project.build_job().run().model.case_count == 3


@pytest.mark.parametrize("pattern", ["project.json", "cases/0-*.json"])
def test_a_project_from_a_newer_release_is_refused_untouched(toy, pattern):
    toy.close()
    file = next(toy.home.glob(pattern))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 99, "novelty": 1}))
    before = contents(toy.folder)
    with pytest.raises(InputError, match=f"{file.name}: saved by a newer release"):
        Project.open(toy.folder)
    assert contents(toy.folder) == before


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda p: p.place("3.png", 1, (1, 2)),
        lambda p: p.accept("3.png"),
        lambda p: p.undo(),
        lambda p: p.set_mirrored("3.png", True),
        lambda p: p.set_template(TEMPLATE.changed(landmarks=TEMPLATE.landmarks[::-1])),
        lambda p: p.configure(proposals=False),
        lambda p: p.close(),
    ],
)
def test_a_fit_is_dropped_if_its_case_changed_while_it_ran(trained, meanwhile):
    trained.place("3.png", 0, draw(3)[1][0])
    job = trained.fit_job("3.png")
    meanwhile(trained)
    before = contents(trained.home)
    assert not trained.apply_fit(job.run())
    assert contents(trained.home) == before


def test_a_case_changed_during_a_build_is_learned_as_it_ends_up(toy):
    job = toy.build_job()
    toy.place("0.png", 0, draw(0)[1][0] + 1)
    toy.set_model(job.run())
    assert toy.model.case_count == 2
    toy.accept("0.png")
    assert not toy.model_is_current
    toy.set_model(toy.build_job().run())
    assert toy.model.case_count == 3 and toy.model_is_current
