"""Covariates, notes and exclusions are hand work: they are kept through all that happens to a project."""

import shutil
from pathlib import Path

import pytest

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.storage.project_file import Comparison
from napari_patchaam.project.project import Project


def facts(project, id):
    return project.covariates(id), project.summary(id).group, project.note(id), project.exclusion(id)


def test_a_table_among_the_images_is_one_step_of_undo_and_no_landmark_file(toy_folder):
    table = toy_folder / "clinical.csv"
    table.write_text("image,patient,Age,weight,excluded\n0.png,P1,12,40,\n4.png,P1,13,45,blurred\n")
    with Project.open(toy_folder) as project:
        assert project.problems == [] and project.summary("4.png").status == "new"
        project.set_covariates("0.png", {"age": 99, "sex": "F"})
        project.load_covariates(table)
        project.undo()
        assert facts(project, "0.png") == ({"age": "99", "sex": "F"}, None, "", None)
        project.redo()
    with Project.open(toy_folder) as project:
        assert facts(project, "0.png") == ({"age": "12", "sex": "F", "weight": "40"}, "P1", "", None)
        assert facts(project, "4.png") == ({"age": "13", "weight": "45"}, "P1", "", "blurred")


def test_they_follow_a_renamed_image(toy_folder):
    with Project.open(toy_folder) as project:
        project.set_covariates("0.png", {"age": 12})
        project.exclude("0.png", "rotated")
    (toy_folder / "0.png").rename(toy_folder / "zero.png")
    (toy_folder / "0.csv").unlink()
    with Project.open(toy_folder) as project:
        assert facts(project, "zero.png") == ({"age": "12"}, None, "", "rotated")


def test_a_merge_takes_newer_values_and_keeps_both_rivals(toy_folder, tmp_path):
    with Project.open(toy_folder) as project:
        project.set_covariates(["0.png", "1.png"], {"age": 12})
        project.exclude("2.png", "rotated")
    copy = shutil.copytree(toy_folder, tmp_path / "copy")
    with Project.open(copy) as project:
        project.set_covariates(["0.png", "1.png"], {"age": 13})
        project.include("2.png")
    with Project.open(toy_folder) as project:
        project.set_covariates("1.png", {"age": 14})
        for _ in range(2):
            project.merge(copy)
            assert facts(project, "0.png") == ({"age": "13"}, None, "", None)
            assert facts(project, "1.png") == ({"age": "14"}, None, "age is “13” in a merged copy", None)
            assert project.exclusion("2.png") is None


def test_removing_the_covariate_of_the_groups_can_be_undone(toy):
    toy.set_covariates("0.png", {"Sex": "F"})
    toy.configure_comparison(by="sex")
    toy.remove_covariate("SEX")
    assert (toy.covariate_names, toy.comparison.by, toy.covariates("0.png")) == ((), None, {})
    toy.undo()
    assert (toy.comparison.by, toy.covariates("0.png")) == ("Sex", {"Sex": "F"})


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (lambda project: project.exclude("0.png", " "), "give a reason"),
        (lambda project: project.set_note("9.png", "?"), "there is no case '9.png'"),
        (lambda project: project.set_covariates("0.png", {"Patient": "P1"}), "stands for a case's patient"),
        (lambda project: project.configure_comparison(by="sex"), "there is no covariate 'sex'"),
    ],
)
def test_mistakes_are_refused(toy, command, cause):
    with pytest.raises(InputError, match=cause):
        command(toy)


def test_a_project_file_of_version_3_opens_whole(toy_folder):
    Project.open(toy_folder).close()
    shutil.copy(Path(__file__).with_name("project-3.json"), toy_folder / "patchaam-project" / "project.json")
    with Project.open(toy_folder) as project:
        assert facts(project, "0.png") == ({"diagnosis": "mild", "age": "13"}, None, "brace", "rotated")
        assert project.comparison == Comparison(by="diagnosis", size=True, slide=True, predictions=True, excluded=True)
