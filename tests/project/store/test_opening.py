import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from toy_cases import TEMPLATE, contents, draw, write_case, write_points

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.formats.landmarks.signature import is_signed, signed
from napari_patchaam.project.batch.run import fit_files
from napari_patchaam.project.project import Project


def test_subfolders_equal_stems_and_frames_are_cases_in_natural_order(tmp_path):
    folder = tmp_path / "images"
    for seed, name in enumerate(["a10.png", "a2.png", "a2.bmp", "左 手/a2.png"]):
        write_case(folder / name, seed)
    tifffile.imwrite(folder / "stack.tif", np.stack([draw(7)[0], draw(8)[0]]), photometric="minisblack")
    with Project.open(folder, TEMPLATE) as project:
        assert project.ids == ("a2.bmp", "a2.png", "a10.png", "stack.tif#0", "stack.tif#1", "左 手/a2.png")
        for row, id in enumerate(project.ids):
            project.place(id, 0, (row, 1))
        assert_array_equal(project.image("stack.tif#1").pixels, draw(8)[0])
    with Project.open(folder) as project:
        assert [project.case(id).points[0, 0] for id in project.ids] == list(range(6))


def test_the_users_files_come_in_as_accepted_and_are_never_written(toy_folder):
    before = contents(toy_folder)
    with Project.open(toy_folder) as project:
        assert project.accepted_ids() == ["0.png", "1.png", "2.png"]
        assert_allclose(project.case("1.png").points, draw(1)[1])
        project.place("1.png", 0, (1, 2))
        project.clear("2.png")
    assert contents(toy_folder).items() > before.items()
    with Project.open(toy_folder) as project:
        assert project.accepted_ids() == ["0.png"]
        assert (project.problems, project.notes) == ([], [])


def test_a_read_only_opening_leaves_nothing_behind(toy_folder, user_data):
    before = contents(toy_folder)
    with Project.open(toy_folder, read_only=True) as project:
        project.set_model(project.build_job().run())
        assert project.model.case_count == 3
    assert contents(toy_folder) == before
    assert not user_data.exists()


def test_a_changed_landmark_file_is_followed_unless_the_case_was_worked_on(toy):
    toy.place("1.png", 0, (1, 2))
    for id in (0, 1):
        write_points(toy.folder / f"{id}.csv", draw(id)[1] + 1.125)
    write_case(toy.folder / "6.png", 6, annotated=True)
    toy.rescan()
    assert_allclose(toy.case("0.png").points, draw(0)[1] + 1.125)
    assert_allclose(toy.case("1.png").points, [(1, 2), *draw(1)[1][1:]])
    assert any("1.csv: not brought in" in note for note in toy.notes)
    assert toy.summary("6.png").status is Status.ACCEPTED


def test_neither_a_second_file_nor_a_prediction_replaces_landmarks_that_were_brought_in(toy):
    write_points(toy.folder / "0_landmarks.csv", draw(9)[1])
    write_points(toy.folder / "1.csv", signed(draw(9)[1]))
    toy.rescan()
    for seed in (0, 1):
        assert_allclose(toy.case(f"{seed}.png").points, draw(seed)[1])
    assert sum("not brought in" in note for note in toy.notes) == 2


def test_our_predictions_never_come_in_as_accepted_even_when_partly_edited(toy_folder):
    write_points(toy_folder / "3.csv", signed(draw(3)[1]))
    write_points(toy_folder / "4.csv", [(40, 50), *signed(draw(4)[1])[1:]])
    with Project.open(toy_folder) as project:
        assert project.summary("3.png").status is Status.PREDICTED
        assert project.summary("4.png").status is Status.EDITED
        assert list(project.case("4.png").states) == [State.PINNED] + [State.PREDICTED] * 8


def test_the_signature_is_small_survives_six_decimals_and_is_rare_by_chance():
    points = np.random.default_rng(0).uniform(-50, 20000, (20000, 2))
    assert np.abs(signed(points) - points).max() <= 0.0005
    assert is_signed(np.char.mod("%.6f", signed(points)).astype(float)).all()
    assert not any(is_signed(points.round(decimals)).any() for decimals in (0, 2, 4, 6, 12))


def test_a_file_that_cannot_state_its_conventions_waits_for_a_choice_which_then_holds(toy_folder):
    truth = draw(3)[1]
    (toy_folder / "3.pts").write_text("version: 1\nn_points: 9\n{\n" + "".join(f"{x} {y}\n" for y, x in truth) + "}\n")
    with Project.open(toy_folder) as project:
        assert [path.name for path in project.undecided] == ["3.pts"]
        assert project.summary("3.png").status is Status.NEW
    for origin in (1, 0):
        Project.open(toy_folder, conventions=Conventions(origin=origin)).close()
        (toy_folder / "patchaam-project" / "index.json").unlink()
        project = Project.open(toy_folder, read_only=True, conventions=Conventions())
        assert_allclose(project.case("3.png").points, truth - origin)


def test_without_a_template_the_names_come_from_the_landmark_files(toy_folder):
    (toy_folder / "template.json").unlink()
    project = Project.open(toy_folder, read_only=True)
    assert project.template.landmarks == TEMPLATE.landmarks
    assert len(project.accepted_ids()) == 3


def test_bad_files_are_listed_each_time_and_the_rest_opens(toy_folder):
    (toy_folder / "1.csv").write_text("name,x,y\nedge_0,left,up\n")
    (toy_folder / "broken.tif").write_bytes(b"II*\0")
    for _ in range(2):
        with Project.open(toy_folder) as project:
            assert project.accepted_ids() == ["0.png", "2.png"]
            assert {Path(line.partition(": ")[0]).name for line in project.problems} == {"1.csv", "broken.tif"}


def test_a_folder_that_was_only_looked_at_is_left_as_it_was(tmp_path):
    write_case(tmp_path / "a.png", seed=0)
    Project.open(tmp_path).close()
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_stops_neither_opening_nor_a_batch(trained, tmp_path):
    shutil.copy(trained.folder / "3.png", trained.folder / os.fsdecode(b"M\xfcller.png"))
    trained.rescan()
    report = fit_files(next(trained.home.glob("models/*")), [trained.folder], tmp_path / "out")
    assert len(trained.ids) == report.fitted == 6
    assert all("M?ller.png: its name" in problems[0] for problems in (trained.problems, report.problems))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere: no such folder"):
        Project.open(tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("version", "reason"),
    [(1, "the object was not found"), *((version, "the image looks mirrored") for version in (2, 3, 4))],
)
def test_a_project_of_each_version_opens_whole(tmp_path, version, reason):
    folder = shutil.copytree(Path(__file__).parent / f"version-{version}", tmp_path / "images")
    with Project.open(folder) as project:
        assert project.problems == []
        assert project.template.landmarks == ("a", "b", "c", "tip")
        assert (project.settings.spacing, project.settings.annotator) == ((0.5, 0.25), "Ada")
        first, second = project.case("first.png"), project.case("second.png")
        assert (first.status, first.accepted_by, first.group, first.mirrored) == ("accepted", "Ada", "left", True)
        assert (first.spacing, first.spacing_source) == ((0.1, 0.2), "ruler")
        assert_array_equal(first.points, [(1, 2), (3, 9), (6.5, 4), (np.nan, np.nan)])
        assert list(first.frozen) == [True, True, True, False]
        assert first.states[3] == State.MISSING
        assert first.source_conventions == (Conventions(origin=1) if version >= 3 else None)
        assert (first.inverted, second.inverted) == (version >= 4, False)
        assert project.settings.spacing_source == ("project's ruler" if version >= 4 else "typed")
        if version >= 3:
            assert first.as_imported
            project.work_as("B", 2)
            (other,) = map(project.summary, project.ids)
            assert (other.object, other.side, other.absent, other.reference) == (2, "left", True, True)
        assert first.retired["old"]["xy"] == (7, 5)
        assert (second.status, second.doubt, second.found, second.proposed_by) == ("edited", 1.5, False, "0123abcd")
        assert (first.why_not_found, second.why_not_found) == ("", reason)
        assert project.summary("second.png").why_not_found == reason
        assert list(second.states) == [State.PINNED] + [State.PREDICTED] * 3
        assert_array_equal(second.covariances[1], [(4, 1), (1, 2)])
        assert second.point_doubts[1] == 0.75
        assert all(
            case.to_record().model_dump() == project.snapshot().record(case.id).model_dump() for case in (first, second)
        )
