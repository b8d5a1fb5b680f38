from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial import procrustes
from toy_cases import contents, draw, write_folder, write_points
from written_tables import read_table

import napari_patchaam as pa
from napari_patchaam.cli import main
from napari_patchaam.core.errors import InputError

IDS = [f"{seed}.png" for seed in range(12)]
AWKWARD = "=<b>$\\x$ & co"


@pytest.fixture
def folder(tmp_path):
    """Twelve accepted cases and a new one. In the last six, the spot lies 8 pixels lower."""
    folder = write_folder(tmp_path / "images", annotated=12, blank=1)
    for seed in range(6, 12):
        points = draw(seed)[1]
        points[8, 0] += 8
        write_points(folder / f"{seed}.csv", points)
    return folder


@pytest.fixture
def project(folder):
    with pa.Project.open(folder) as project:
        project.set_covariates(IDS[:6], {"diagnosis": "control"})
        project.set_covariates([*IDS[6:], "12.png"], {"diagnosis": "low"})
        project.configure_comparison(by="diagnosis")
        yield project


def counts(project):
    return {group.name: (group.cases, group.patients) for group in pa.compare_shapes(project, permutations=9).groups}


def test_the_planted_difference_is_found_where_it_was_planted(project):
    comparison = pa.compare_shapes(project)
    control, low = (group.mean for group in comparison.groups)
    assert comparison.test.p < 0.005
    assert np.linalg.norm(low - control, axis=1).argmax() == 8 and (low - control)[8, 0] > 0
    assert comparison.differences[0].distance == pytest.approx(procrustes(control, low)[2] ** 0.5, 0.01)


def test_excluded_and_unaccepted_cases_stay_out_unless_asked_for(project):
    project.exclude("0.png", "rotated")
    project.set_model(project.build_job().run())
    project.apply_fit(project.fit_job("12.png").run())
    assert counts(project) == {"control": (5, 5), "low": (6, 6)}
    assert "Left out: 1 excluded, 1 not accepted." in pa.compare_shapes(project).sentences()
    project.configure_comparison(predictions=True)
    assert counts(project) == {"control": (5, 5), "low": (7, 7)}
    project.configure_comparison(excluded=True)
    assert counts(project) == {"control": (6, 6), "low": (7, 7)}


def test_a_patient_counts_once_however_many_images_and_observers(project):
    project.set_patient(IDS[:2], "P1")
    project.set_patient(IDS[2], "p1")
    project.work_as("B")
    project.move(project.ids[7], draw(7)[1])
    project.accept(project.ids[7])
    assert counts(project) == {"control": (6, 4), "low": (6, 6)}


@pytest.mark.parametrize(
    ("usual", "typed"), [("control", "Control."), ("a b", "ａ\xa0b"), ("1", "1.0"), ("1.5", "1,5")]
)
def test_spellings_of_one_value_are_one_group(project, usual, typed):
    project.set_covariates(IDS[1:6], {"diagnosis": usual})
    project.set_covariates(IDS[0], {"diagnosis": typed})
    assert counts(project) == {usual: (6, 6), "low": (6, 6)}
    assert f"Read “{typed}” as “{usual}”." in pa.compare_shapes(project).notes


def test_three_groups_are_compared_in_pairs_and_a_lone_patient_is_not_tested(project):
    project.set_covariates(IDS[:3], {"diagnosis": "also control"})
    project.set_covariates(IDS[11], {"diagnosis": "rare"})
    comparison = pa.compare_shapes(project)
    p = {(each.first, each.second): each.p for each in comparison.differences}
    assert p.keys() == {("also control", "control"), ("also control", "low"), ("control", "low")}
    # The best of the 56 ways to split 8 patients into 3 and 5, in one of three tests.
    assert p["control", "low"] == pytest.approx(3 / 56, abs=0.015) and p["also control", "control"] > 0.1
    assert "Not tested, with a single patient: rare." in comparison.notes


def test_a_covariate_with_a_value_for_each_case_makes_no_groups(project):
    for age, id in enumerate(IDS):
        project.set_covariates(id, {"diagnosis": age})
    with pytest.raises(InputError, match="diagnosis has 12 different values"):
        pa.compare_shapes(project)


def test_users_text_stays_text_in_tables_and_plots(project, tmp_path):
    project.set_covariates(IDS[:6], {"diagnosis": AWKWARD})
    project.set_covariates(IDS[6:], {"diagnosis": "_low\x1b"})
    pa.write_comparison(pa.compare_shapes(project), tmp_path / "out")
    assert read_table(tmp_path / "out/scores.csv")[0]["study group"] == f"'{AWKWARD}"
    for name, noun in ("scores", "shapes"), ("mean_shapes", "patients"):
        texts = set(ElementTree.parse(tmp_path / f"out/{name}.svg").getroot().itertext())
        assert {f"{AWKWARD} (6 {noun})", f"_low (6 {noun})"} <= texts


def test_exports_have_the_facts_as_columns(project, tmp_path):
    project.set_covariates("0.png", {"group": "A"})
    project.set_patient("0.png", "P1")
    project.set_note("0.png", "brace")
    project.exclude("0.png", "rotated")
    pa.export_project(project, tmp_path / "out", parts=["measurements", "shapes"])
    for name in ("measurements", "shapes"):
        first, second, *_ = read_table(tmp_path / f"out/{name}.csv")
        wanted = {"group": "P1", "group (covariate)": "A", "diagnosis": "control", "note": "brace"}
        assert first.items() >= (wanted | {"exclusion": "rotated", "in statistics": "no"}).items()
        assert second["in statistics"] == "yes"


def test_the_command_line_compares_without_a_project_and_stores_only_when_told(folder, tmp_path, capsys):
    table, before = tmp_path / "table.csv", contents(folder)
    table.write_text("image;Diagnosis\n" + "".join(f"{seed};{'ab'[seed // 6]}\n" for seed in range(12)))
    compare = ["compare", str(folder), "--by", "diagnosis", "-o", str(tmp_path / "out")]
    assert main([*compare, "--covariates", str(table), "--size"]) == 0
    assert "allowing for size" in capsys.readouterr().out and contents(folder) == before
    assert float(read_table(tmp_path / "out/tests.csv")[0]["p"]) < 0.005
    assert main(["report", *compare[1:4], "--covariates", str(table), "-o", str(tmp_path / "report.html")]) == 0
    assert "Patients by Diagnosis: a (6), b (6)." in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert main(compare) == 1 and "there is no covariate 'diagnosis'" in capsys.readouterr().err
    assert main(["covariates", str(folder), str(table)]) == 0
    with pa.Project.open(folder) as project:
        assert project.covariates("7.png") == {"Diagnosis": "b"}
