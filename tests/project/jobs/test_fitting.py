import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toy_cases import NAMES, SHAPE, TEMPLATE, annotation, draw, stored, write_folder

import napari_patchaam as pa
from napari_patchaam.core.errors import Cancelled, InputError
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.project.jobs import training
from napari_patchaam.project.project import Project


def fitted(project, id, **keywords):
    assert project.apply_fit(project.fit_job(id, **keywords).run())
    return project.case(id)


def flipped(points):
    return np.column_stack([points[:, 0], SHAPE[1] - 1 - points[:, 1]])


def test_a_proposal_is_what_the_python_api_gives(trained):
    images, shapes = zip(*map(draw, range(3)), strict=True)
    model = pa.build_model(images, shapes, TEMPLATE, unmarked=[draw(seed)[0] for seed in (3, 4, 5)])
    expected = model.fit(draw(3)[0])
    case = fitted(trained, "3.png")
    assert_allclose(case.points, expected.points, atol=1e-3)
    assert_allclose(case.covariances, expected.covariances, rtol=1e-3, atol=1e-5)
    assert (case.status, trained.summary("3.png").doubt) == (Status.PREDICTED, pytest.approx(expected.doubt, 1e-3))
    assert trained.undo_label is None


def test_no_fit_moves_pinned_frozen_missing_or_accepted_points(trained):
    fitted(trained, "3.png")
    trained.move("3.png", trained.case("3.png").points + 3)
    trained.mark_missing("3.png", 2)
    trained.freeze("3.png", "edge")
    before = trained.case("3.png").points
    for refit in (True, False):
        case = fitted(trained, "3.png", refit=refit)
        assert_array_equal(case.points[:8], before[:8])
        assert case.states[2] == State.MISSING
        assert not np.allclose(case.points[8], before[8])
    assert trained.fit_job("0.png") is None


def test_a_drag_and_its_refit_are_one_step(trained):
    before = fitted(trained, "3.png")
    target = before.points[0] + (0, 6)
    followed = trained.follow("3.png", 0)(target)
    assert_array_equal(followed[0], target)
    assert followed[1, 1] > before.points[1, 1]
    trained.move("3.png", followed, pin=0)
    after = fitted(trained, "3.png", refit=True)
    assert after.pins == {0: tuple(target)}
    trained.undo()
    assert stored(trained.case("3.png")) == stored(before)
    trained.redo()
    assert stored(trained.case("3.png")) == stored(after)


def test_the_last_step_of_a_live_fit_is_the_fit(trained):
    job = trained.fit_job("3.png")
    view = job.prepare()
    *_, last = job.iterate(view)
    assert_allclose(last.case.points, job.run(view).case.points)


def test_a_mirrored_case_fits_follows_and_trains_as_its_mirror_image(trained):
    for seed in (0, 3):
        iio.imwrite(trained.folder / f"left{seed}.png", draw(seed)[0][:, ::-1])
    trained.rescan()
    view = trained.fit_job("left3.png").prepare()
    trained.set_mirrored("left3.png", True)
    trained.apply_fit(trained.fit_job("left3.png").run(view))
    left, right = trained.case("left3.png"), fitted(trained, "3.png")
    assert_allclose(flipped(left.points), right.points, atol=1e-3)
    assert_allclose(left.covariances[:, 0, 1], -right.covariances[:, 0, 1], atol=1e-4)
    moved = trained.follow("left3.png", 0)(left.points[0] + (2, 5))
    assert_allclose(flipped(moved), trained.follow("3.png", 0)(right.points[0] + (2, -5)), atol=1e-2)

    trained.unaccept("0.png")
    trained.import_landmarks({"left0.png": annotation(flipped(draw(0)[1]))})
    trained.set_mirrored("left0.png", True)
    images, shapes = zip(*map(draw, (1, 2, 0)), strict=True)
    expected = pa.build_model(images, shapes, TEMPLATE).fit(draw(4)[0])
    assert_allclose(trained.build_job(unmarked=False).run().model.fit(draw(4)[0]).points, expected.points, atol=1e-2)


def test_with_proposals_off_nothing_of_the_model_shows_or_is_recorded(trained):
    fitted(trained, "3.png")
    trained.configure(proposals=False)
    assert trained.fit_job("4.png") is None
    assert not trained.case("3.png").placed.any()
    trained.place("3.png", 0, (1, 2))
    case = trained.case("3.png")
    assert (case.placed.sum(), case.proposed_by) == (1, None)


def test_fit_all_spares_hand_work_carries_on_past_bad_images_and_is_one_step(trained):
    (trained.folder / "5.png").write_bytes(b"not a picture")
    job = trained.fit_all_job()
    assert len(job) == 3
    trained.place("4.png", 0, (1, 2))
    assert [trained.apply_fit(result) for result in job.run()] == [True, False]
    assert "5.png" in job.skipped[0]
    assert trained.case("4.png").placed.sum() == 1
    assert trained.undo() == ("3.png",)
    assert trained.summary("3.png").status is Status.NEW


def test_an_edit_during_fit_all_is_undone_first(trained):
    for result in trained.fit_all_job().run():
        trained.apply_fit(result)
        trained.place("3.png", 0, (1, 2))
    assert (trained.undo(), trained.undo()) == (("3.png",), ("3.png", "4.png", "5.png"))


def test_one_more_case_is_learned_and_a_changed_one_is_built_again(tmp_path, monkeypatch):
    with Project.open(write_folder(tmp_path / "images", annotated=10, blank=1)) as project:
        project.set_model(project.build_job().run())
        assert project.build_job() is None
        builds, build = [], training.build_model
        monkeypatch.setattr(training, "build_model", lambda *a, **k: builds.append(1) or build(*a, **k))
        project.import_landmarks({"10.png": annotation(draw(10)[1])})
        project.set_model(project.build_job().run())
        assert (project.model.case_count, len(builds)) == (11, 0)
        project.unaccept("0.png")
        project.set_model(project.build_job().run())
        assert (project.model.case_count, len(builds)) == (10, 1)
        assert [path.stem for path in project.home.glob("models/*")] == [project.model.id]


def test_the_model_serves_through_a_change_of_template(trained):
    expected = trained.fit_job("3.png").run().case.points
    trained.set_template(TEMPLATE.changed(landmarks=("tip", "dot", *NAMES)), {"spot": "dot"})
    assert_allclose(fitted(trained, "3.png").points, [(np.nan, np.nan), expected[8], *expected[:8]])
    trained.set_model(trained.build_job().run())
    assert trained.model.template.landmarks == ("dot", *NAMES)
    trained.place("0.png", 0, draw(0)[1].mean(axis=0))
    trained.accept("0.png")
    trained.set_model(trained.build_job().run())
    assert fitted(trained, "4.png").placed.all()


def test_a_loaded_model_of_another_method_gives_way_only_to_one_from_as_many_cases(trained, tmp_path):
    trained.configure(preset="paper-asm")
    trained.build_job().run().model.save(tmp_path / "given.paam")
    folder = write_folder(tmp_path / "other", annotated=0, blank=3)
    (folder / "template.json").unlink()
    with Project.open(folder) as project:
        project.set_model(project.adopt_job(tmp_path / "given.paam").run())
        assert project.template == TEMPLATE
        for seed in range(3):
            assert project.build_job() is None
            fitted(project, f"{seed}.png")
            project.accept(f"{seed}.png")
        assert project.build_job().run().model.preset == "asm"
    trained.set_template(TEMPLATE.changed(landmarks=NAMES))
    with pytest.raises(InputError, match="'spot' is not in the project's template"):
        trained.adopt_job(tmp_path / "given.paam").run()


def test_a_build_carries_on_past_an_image_that_cannot_be_decoded(toy):
    path = toy.folder / "3.png"
    path.write_bytes(path.read_bytes()[:2000])
    toy.import_landmarks({"3.png": annotation(draw(3)[1])})
    built = toy.build_job().run()
    assert (built.model.case_count, len(built.skipped)) == (3, 1)
    assert built.skipped[0].startswith(str(path))


def test_a_cancelled_build_keeps_the_former_model(trained):
    def cancel(done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        trained.build_job(rebuild=True).run(cancel)
    assert Project.open(trained.folder, read_only=True).model.id == trained.model.id
