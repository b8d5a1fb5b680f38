import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toy_cases import TEMPLATE, annotation, contents, draw, write_folder

import napari_patchaam as pa
from napari_patchaam.cli import main
from napari_patchaam.project.project import Project


@pytest.fixture
def patchaam(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that has toy cases in `images`; gives its status and lines of error output."""
    write_folder(tmp_path / "images")
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as exit:
            status = exit.code
        return status, capsys.readouterr().err.splitlines()

    return run


def read_xy(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return np.array([(row["y"], row["x"]) for row in csv.DictReader(file)], float)


def loaded_modules(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_the_package_and_its_public_names_load_neither_qt_nor_napari():
    modules = loaded_modules("import napari_patchaam as pa; [getattr(pa, name) for name in pa.__all__]")
    assert "napari_patchaam.project.model" in modules
    assert not modules & {"napari", "qtpy", "magicgui", "PyQt5", "PyQt6", "PySide6"}


def test_the_process_that_leads_a_batch_need_not_load_the_fitter():
    assert "numba" not in loaded_modules("import napari_patchaam.commands, napari_patchaam.project.batch")


def test_help_loads_nothing_heavy():
    modules = loaded_modules("from napari_patchaam.cli import main; main(['build', '--help'])")
    assert "argparse" in modules
    assert not modules & {"numpy", "pydantic", "napari", "tqdm"}


def test_build_then_fit_gives_what_python_gives_on_real_chests(shared, tmp_path, patchaam):
    template = pa.Template.load(shutil.copy(shared / "data" / "chest" / "template.json", tmp_path / "chest.json"))
    images = sorted((shared / "data" / "chest" / "cases").glob("*.png"))
    (tmp_path / "train").mkdir()
    for image in images[:4]:
        shutil.copy(image, "train")
        shutil.copy(image.with_suffix(".csv"), "train")
    shutil.copy(images[4], "new.png")
    before = contents(tmp_path / "train")
    assert patchaam("build train --template chest.json -o chest.paam") == (0, [])
    assert patchaam("fit chest.paam new.png -o out") == (0, [])
    shapes = [pa.read_landmarks(image.with_suffix(".csv"), template) for image in images[:4]]
    expected = pa.build_model(map(pa.read_image, images[:4]), shapes, template).fit(pa.read_image(images[4]))
    assert_allclose(read_xy(tmp_path / "out" / "new.csv"), expected.points, atol=1e-3)
    assert contents(tmp_path / "train") == before


def test_build_never_takes_predictions_for_annotations_wherever_they_are_copied(patchaam, tmp_path):
    patchaam("build images -o toy.paam")
    patchaam("fit toy.paam images -o out")
    (tmp_path / "copies").mkdir()
    shutil.copy("images/3.png", "copies/new.png")
    shutil.copy("out/3.csv", "copies/new.csv")
    status, (message,) = patchaam("build copies --template images/template.json -o bad.paam")
    assert status == 1 and "predictions" in message and not (tmp_path / "bad.paam").exists()
    shutil.copy("out/3.csv", "images")
    status, (message,) = patchaam("build images -o toy.paam")
    assert status == 0 and "left out 1 case" in message
    assert pa.load_model("toy.paam").case_count == 3


def test_build_uses_the_work_in_a_project_even_while_it_is_open(patchaam):
    with Project.open("images") as project:
        project.import_landmarks({"3.png": annotation(draw(3)[1])})
        assert patchaam("build images -o toy.paam") == (0, [])
    assert pa.load_model("toy.paam").case_count == 4


def test_build_and_fit_carry_on_past_a_bad_file_and_fail_at_the_end(patchaam, tmp_path):
    (tmp_path / "images" / "1.png").write_bytes(b"")
    for line in ("build images -o toy.paam", "fit toy.paam images -o out"):
        status, messages = patchaam(line)
        assert status == 1 and any("1.png" in message for message in messages)
    assert pa.load_model("toy.paam").case_count == 2
    assert len(list((tmp_path / "out").glob("?.csv"))) == 5


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("build nowhere -o m.paam", "nowhere: no such folder"),
        ("build images --template absent.json -o m.paam", "absent.json"),
        ("build images --template images/0.csv -o m.paam", "0.csv"),
        ("build images -o m.paam --preset best", "no preset 'best'"),
        ("build images -o m.paam --option speed=11", "no option 'speed'"),
        ("build images -o images/0.png", "0.png: not overwritten"),
        ("build images -o images", "is a folder"),
        ("build images -o m.paam --spacing 0", "not a size in mm"),
        ("build images -o m.paam --spacing 1,5", "one size or two"),
        ("build images", "--output"),
        ("fit images/0.png images -o out", "0.png"),
        ("fit absent.paam images -o out", "absent.paam"),
        ("export images -o out --only poems", "no part 'poems'"),
        ("fit images images/0.png -o out", "where the model file should be"),
        ("evaluate images -o images/0.csv", "0.csv is a file"),
        ("evaluate images --seed -1", "not a whole number"),
        ("convert absent.pts out.csv", "absent.pts"),
        ("gui nowhere", "nowhere: no such folder"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(patchaam, tmp_path, line, cause):
    before = contents(tmp_path)
    status, (message,) = patchaam(line)
    assert status != 0 and cause in message
    assert contents(tmp_path) == before


def other_names(images):
    for old, new in {"template.json": "Template.JSON", "0.csv": "0.csv.txt", "1.csv": "1 .CSV"}.items():
        (images / old).rename(images / new)


def one_table_without_leading_zeros(images):
    rows = []
    for table in sorted(images.glob("*.csv")):
        rows += [f"{table.stem},{row}\n" for row in table.read_text().splitlines()[1:]]
        table.with_suffix(".png").rename(images / f"00{table.stem}.png")
        table.unlink()
    (images / "all.csv").write_text("image,name,x,y\n" + "".join(rows))


def linked_folders(images):
    (elsewhere := images.with_name("elsewhere")).mkdir()
    for name in "2.png", "2.csv":
        (images / name).rename(elsewhere / name)
    for link, target in (images / "a", elsewhere), (images / "b", elsewhere), (elsewhere / "up", images.parent):
        try:
            link.symlink_to(target, target_is_directory=True)
        except OSError:
            pytest.skip("this account may not make links")


@pytest.mark.parametrize("rearrange", [other_names, one_table_without_leading_zeros, linked_folders])
def test_a_folder_as_people_keep_it_gives_the_same_model(patchaam, tmp_path, rearrange):
    patchaam("build images -o clean.paam")
    rearrange(tmp_path / "images")
    assert patchaam("build images -o other.paam") == (0, [])
    clean, other = pa.load_model("clean.paam"), pa.load_model("other.paam")
    assert (other.id, other.template) == (clean.id, clean.template)


def test_a_damaged_workbook_is_not_passed_over_in_silence(patchaam, tmp_path):
    (tmp_path / "images" / "3.xlsx").write_bytes(b"PK")
    status, (message,) = patchaam("build images -o toy.paam")
    assert status == 1 and "3.xlsx: damaged or truncated" in message


def test_fit_expands_wildcards_where_the_shell_does_not(patchaam, tmp_path):
    patchaam("build images -o toy.paam")
    assert patchaam("fit toy.paam images/*.png -o out") == (0, [])
    assert len(list((tmp_path / "out").glob("?.csv"))) == 6


def test_convert_takes_conventions_from_flags_and_states_them(patchaam, tmp_path):
    (tmp_path / "a.pts").write_text("version: 1\nn_points: 2\n{\n11 21\n31 41\n}\n")
    status, notes = patchaam("convert a.pts a.csv --origin 1")
    assert status == 0 and notes
    assert_allclose(read_xy(tmp_path / "a.csv"), [(20, 10), (40, 30)])


def test_export_and_evaluate_write_their_tables(patchaam, tmp_path):
    assert patchaam("export images -o tables --only landmarks --spacing 0.5")[0] == 0
    assert len(read_xy(tmp_path / "tables" / "landmarks.csv")) == 3 * len(TEMPLATE.landmarks)
    assert patchaam("evaluate images --folds 3 -o report")[0] == 0
    assert (tmp_path / "report" / "summary.csv").exists()


def test_build_says_why_each_file_is_of_no_use_even_without_a_template(patchaam, tmp_path):
    (tmp_path / "images" / "template.json").unlink()
    for name, text in {"0": "name,x,y\na,left,up\n", "1": "u,v\n1,2\n", "2": ""}.items():
        (tmp_path / "images" / f"{name}.csv").write_text(text)
    status, lines = patchaam("build images -o toy.paam")
    assert status == 1 and len(lines) == 4
    assert all(any(f"{name}.csv: " in line for line in lines) for name in "012")
