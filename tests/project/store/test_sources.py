import json
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from toy_cases import NAMES, SHAPE, TEMPLATE, draw, write_case, write_folder, write_points
from written_tables import read_table

from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.project.batch.run import fit_files
from napari_patchaam.project.export.folder import export_project
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Trouble


def write_wide(path, seeds, flip=False):
    header = ",".join(f"{name}_{axis}" for name in TEMPLATE.landmarks for axis in "xy")
    shapes = {seed: draw(seed)[1] * (-1, 1) + (SHAPE[0] - 1, 0) if flip else draw(seed)[1] for seed in seeds}
    rows = (f"{seed}.png," + ",".join(map(str, shape[:, ::-1].ravel())) for seed, shape in shapes.items())
    path.write_text("\n".join([f"image,{header}", *rows, ""]))


def as_version_2(folder):
    for file in folder.glob("patchaam-project/cases/*.json"):
        fields = json.loads(file.read_text()) | {"version": 2}
        file.write_text(json.dumps({k: v for k, v in fields.items() if k not in ("source_conventions", "as_imported")}))
    (folder / "patchaam-project" / "index.json").unlink()


@pytest.mark.parametrize("conventions", [None, Conventions()])
def test_a_changed_file_is_read_as_it_was_at_first(toy_folder, conventions):
    write_wide(toy_folder / "all.csv", [3, 4], flip=True)
    Project.open(toy_folder, conventions=Conventions(y_up=True)).close()
    write_wide(toy_folder / "all.csv", [3, 4, 5], flip=True)
    with Project.open(toy_folder, conventions=conventions) as project:
        for seed in (3, 4, 5):
            assert_allclose(project.case(f"{seed}.png").points, draw(seed)[1])


def test_a_changed_file_whose_conventions_were_never_recorded_is_not_guessed_at(toy_folder):
    write_wide(toy_folder / "all.csv", [3], flip=True)
    Project.open(toy_folder, conventions=Conventions(y_up=True)).close()
    as_version_2(toy_folder)
    assert Project.open(toy_folder, read_only=True, conventions=Conventions()).problems == []
    write_wide(toy_folder / "all.csv", [3, 4], flip=True)
    with Project.open(toy_folder, conventions=Conventions()) as project:
        assert_allclose(project.case("3.png").points, draw(3)[1])
        assert "import it again" in project.problems[0]


def test_touching_a_file_does_not_vouch_for_a_replaced_image_but_marking_anew_does(toy):
    write_case(toy.folder / "0.png", seed=50)
    (toy.folder / "0.csv").write_text((toy.folder / "0.csv").read_text() + "\n")
    toy.rescan()
    assert toy.summary("0.png").problem == Trouble.REPLACED
    write_points(toy.folder / "0.csv", draw(50)[1])
    toy.rescan()
    assert toy.summary("0.png").trains


def test_a_record_that_is_deleted_is_withdrawn_until_it_is_back(toy_folder):
    for seeds in [3, 4], [3], [3, 4]:
        write_wide(toy_folder / "all.csv", seeds)
        with Project.open(toy_folder, conventions=Conventions()) as project:
            assert project.summary("4.png").trains == (4 in seeds)
            assert_allclose(project.case("4.png").points, draw(4)[1])


def test_every_hand_correction_to_a_fit_file_comes_in(trained):
    fit_files(next(trained.home.glob("models/*")), [trained.folder / "3.png"], trained.folder)
    file = trained.folder / "3.csv"
    for row, name in enumerate(NAMES[:2]):
        lines = [line.split(",") for line in file.read_text().splitlines()]
        lines[row + 1][:3] = name, f"4{row}", "50"
        file.write_text("".join(",".join(line) + "\n" for line in lines))
        trained.rescan()
        assert trained.case("3.png").status is Status.EDITED
        assert trained.case("3.png").pins == {index: (50, 40 + index) for index in range(row + 1)}


def test_a_fit_that_was_not_found_stays_so_through_its_file(trained, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 255, SHAPE, np.uint8)).save(trained.folder / "noise.png")
    report = fit_files(next(trained.home.glob("models/*")), [trained.folder / "noise.png"], trained.folder)
    trained.rescan()
    export_project(trained, tmp_path / "out", ["measurements", "shapes"])
    measured, shape = (read_table(tmp_path / "out" / name)[-1] for name in ("measurements.csv", "shapes.csv"))
    assert (measured["found"], measured["why not found"]) == ("no", *report.why_not_found.values())
    assert (shape["image"], shape["centroid size"]) == ("noise.png", "")


def test_an_export_comes_back_with_every_state(trained, tmp_path):
    for result in trained.fit_all_job().run():
        trained.apply_fit(result)
    trained.accept("3.png")
    trained.place("0.png", 0, (40, 50))
    trained.place("4.png", 0, (40, 50))
    trained.mark_missing("4.png", 1)
    trained.unplace("4.png", 2)
    export_project(trained, tmp_path / "out", ["landmarks"])
    folder = write_folder(tmp_path / "again", annotated=0, blank=6)
    (tmp_path / "out" / "landmarks.csv").rename(folder / "landmarks.csv")
    with Project.open(folder) as again:
        assert [again.case(id).status for id in again.ids] == [trained.case(id).status for id in again.ids]
        assert list(again.case("4.png").states[:4]) == [State.PINNED, State.MISSING, State.UNPLACED, State.PREDICTED]
        assert (again.case("0.png").states == State.PINNED).all()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_problems_are_listed_each_time_whatever_the_folder_is_called(tmp_path):
    folder = write_folder(tmp_path / "study: 2")
    (folder / "1.csv").write_text("name,x,y\nedge_0,left,up\n")
    for _ in range(2):
        with Project.open(folder) as project:
            assert len(project.problems) == 1


def test_what_cannot_be_read_is_reported(toy_folder, monkeypatch):
    (toy_folder / "locked").mkdir()
    (toy_folder / "9.heic").touch()
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    first, second = Project.open(toy_folder, read_only=True).problems
    assert first.endswith("locked: Permission denied") and "9.heic: images of this kind" in second


def test_sizes_are_compared_in_the_unit_of_each_specimens_scale(tmp_path):
    text = ""
    for name, zoom, scale in ("a", 1, 0.06), ("b", 3, 0.02):
        Image.new("L", (200, 200)).save(tmp_path / f"{name}.png")
        text += f"LM=2\n10 150\n{10 + 50 * zoom} 150\nIMAGE={name}.png\nSCALE={scale}\n"
    (tmp_path / "all.tps").write_text(text)
    for conventions, size, unit in (None, 3 / 2**0.5, "units"), (Conventions(scale_unit="cm"), 30 / 2**0.5, "mm"):
        export_project(Project.open(tmp_path, read_only=True, conventions=conventions), tmp_path / "out", ["shapes"])
        for row in read_table(tmp_path / "out" / "shapes.csv"):
            assert (float(row["centroid size"]), row["unit"]) == (pytest.approx(size, abs=1e-4), unit)
