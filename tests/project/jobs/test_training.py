import numpy as np
import pytest
from toy_cases import TEMPLATE, draw, write_folder

import napari_patchaam as pa
from napari_patchaam.formats.landmarks.provenance import Status


def built_from(seeds, template=TEMPLATE, order=slice(None), **keywords):
    images, shapes = zip(*map(draw, seeds), strict=True)
    return pa.build_model(images, [shape[order] for shape in shapes], template, **keywords)


def catch_up(project):
    project.set_model(project.build_job().run())
    assert project.build_job() is None
    return project.model


def accept(project, seed):
    project.move(f"{seed}.png", draw(seed)[1])
    project.accept(f"{seed}.png")


def test_unmarked_images_are_learned_after_the_quick_model_and_never_become_annotations(toy):
    toy.set_model(toy.build_job(unmarked=False).run())
    quick = toy.model
    assert toy.model_is_current and toy.build_job(unmarked=False) is None
    assert catch_up(toy).id != quick.id
    assert toy.model.case_count == 3
    assert toy.counts()[Status.NEW] == 3


def test_an_unmarked_image_that_has_gone_stops_no_build(toy):
    job = toy.build_job()
    (toy.folder / "4.png").unlink()
    assert job.run().model.case_count == 3


def test_with_enough_cases_the_unmarked_images_are_left_alone(tmp_path):
    with pa.Project.open(write_folder(tmp_path, annotated=8)) as project:
        project.set_model(project.build_job(unmarked=False).run())
        assert project.build_job() is None


def test_a_loaded_model_goes_on_learning_also_after_reopening(tmp_path):
    with pa.Project.open(write_folder(tmp_path, annotated=0, blank=4)) as project:
        project.set_model(project.adopt_job(built_from(range(10, 13))).run())
        assert catch_up(project).case_count == 3
        accept(project, 0)
        assert catch_up(project).case_count == 4
    with pa.Project.open(tmp_path) as project:
        accept(project, 1)
        assert catch_up(project).case_count == 5
        project.unaccept("0.png")
        assert catch_up(project).case_count == 4
        project.set_model(project.build_job(rebuild=True).run())
        assert project.model.case_count == 1
        assert [path.stem for path in project.home.glob("models/*")] == [project.model.id]


def test_a_loaded_model_with_its_landmarks_in_another_order_learns_each_as_itself(toy):
    order = [8, *range(8)]
    template = TEMPLATE.changed(landmarks=[TEMPLATE.landmarks[i] for i in order])
    toy.set_model(toy.adopt_job(built_from([10], template, order)).run())
    assert catch_up(toy).case_count == 4
    assert np.abs(toy.fit_job("3.png").run().case.points - draw(3)[1]).max() < 4


def test_a_loaded_model_that_lacks_a_landmark_gives_way_to_as_many_cases(toy):
    partial = built_from(range(10, 14), TEMPLATE.changed(landmarks=TEMPLATE.landmarks[:8]), slice(8))
    toy.set_model(toy.adopt_job(partial).run())
    assert catch_up(toy).case_count == 7
    accept(toy, 3)
    assert (catch_up(toy).case_count, toy.model.template) == (4, TEMPLATE)


def test_loading_the_projects_own_model_does_not_count_its_cases_twice(trained, tmp_path):
    trained.model.save(tmp_path / "own.paam")
    trained.set_model(trained.adopt_job(tmp_path / "own.paam").run())
    assert trained.build_job() is None


@pytest.mark.parametrize("spacing", [None, (0.2, 0.3)])
def test_an_older_model_of_the_project_learns_only_what_is_new_to_it(toy, tmp_path, spacing):
    toy.configure(spacing=spacing)
    toy.set_mirrored("1.png", True)
    catch_up(toy).save(tmp_path / "older.paam")
    accept(toy, 3)
    catch_up(toy)
    toy.set_model(toy.adopt_job(tmp_path / "older.paam").run())
    assert catch_up(toy).case_count == 4
    accept(toy, 4)
    assert catch_up(toy).case_count == 5


def test_suggestions_are_those_of_the_python_api_and_pass_over_a_damaged_image(tmp_path):
    write_folder(tmp_path, annotated=1, blank=21)
    (tmp_path / "7.png").write_bytes((tmp_path / "7.png").read_bytes()[:2000])
    seeds = [seed for seed in range(22) if seed != 7]
    expected = pa.suggest_cases([draw(seed)[0] for seed in seeds], 9, marked=[0])
    with pa.Project.open(tmp_path) as project:
        assert project.suggest_job().run() == [f"{seeds[index]}.png" for index in expected]
        project.configure(proposals=False)
        assert project.suggest_job() is None


def test_the_expected_error_follows_the_spacing(trained):
    result = trained.fit_job("3.png").run()
    trained.apply_fit(result)
    for spacing, factor, unit in (None, 1, "px"), ((10, 10), 10, "mm"):
        trained.configure(spacing=spacing)
        value, shown_unit = trained.expected_error(trained.summary("3.png")).split()
        assert (float(value), shown_unit) == (pytest.approx(factor * result.fit.expected_error, abs=0.05), unit)
    trained.accept("3.png")
    assert trained.expected_error(trained.summary("3.png")) == ""
