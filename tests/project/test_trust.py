"""Models and evaluations refuse what would make them quietly wrong, and give no image away."""

import errno
import shutil
from pathlib import Path

import numba
import numpy as np
import pytest
from toy_cases import TEMPLATE, draw

import napari_patchaam as pa
from napari_patchaam.core import compiled
from napari_patchaam.project import model as model_module

IMAGES, SHAPES = map(list, zip(*map(draw, range(6)), strict=True))


def only(shape, indices):
    return np.where(np.isin(np.arange(len(shape)), indices)[:, None], shape, np.nan)


def test_a_models_id_changes_with_its_names_and_with_the_release(monkeypatch):
    def id_for(template):
        return pa.build_model(IMAGES[:1], SHAPES[:1], template).id

    first = id_for(TEMPLATE)
    assert first == id_for(TEMPLATE) != id_for(TEMPLATE.changed(landmarks=(*TEMPLATE.landmarks[:8], "dot")))
    monkeypatch.setattr(model_module, "release", lambda: "99")
    assert id_for(TEMPLATE) != first


def test_a_saved_model_has_the_measurements_added_since_its_build(trained, tmp_path):
    trained.set_template(TEMPLATE.changed(measurements=[{"name": "size", "kind": "area", "contours": ["edge"]}]))
    trained.model.save(tmp_path / "a.paam")
    trained.close()
    for file in (tmp_path / "a.paam", *trained.home.glob("models/*")):
        assert pa.load_model(file).template == trained.template


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (only(SHAPES[1], [5, 6, 7]), "in common"),
        (np.nan_to_num(only(SHAPES[1], range(8)), nan=-3.4e38), r"-3.4e\+38"),
        (SHAPES[1] / 150, "another unit"),
        (SHAPES[1] * 10, "far outside"),
    ],
)
def test_an_absurd_shape_never_trains(second, cause):
    with pytest.raises(pa.InputError, match=f"shape 2: .*{cause}"):
        pa.build_model(IMAGES[:2], [only(SHAPES[0], range(5)), second], TEMPLATE)


def test_cases_that_overlap_only_by_way_of_others_make_a_sound_model():
    shapes = [only(SHAPES[0], range(first, first + 3)) for first in range(7)]
    mean = pa.build_model([IMAGES[0]] * 7, shapes, TEMPLATE).mean_shape
    centred = SHAPES[0] - SHAPES[0].mean(axis=0)
    np.testing.assert_allclose(mean, centred / np.sqrt(np.square(centred).sum(axis=1).mean()), atol=0.02)


def test_a_project_builds_and_evaluates_past_such_a_case(toy):
    toy.move("3.png", SHAPES[3] / 150)
    toy.accept("3.png")
    built = toy.build_job().run()
    assert built.model.case_count == 3 and "3.png: all its landmarks lie within" in built.skipped[0]
    assert pa.evaluate_project(toy).problems == tuple(built.skipped)


def test_an_image_of_absurd_proportions_is_refused_before_any_search(trained):
    with pytest.raises(pa.InputError, match="94800 times as long as wide"):
        trained.model.fit(np.zeros((2, 189_600), np.uint8))


def test_identical_images_stay_in_one_fold(toy):
    for ending in ("png", "csv"):
        shutil.copy(toy.folder / f"0.{ending}", toy.folder / f"copy.{ending}")
    toy.rescan()
    arrays = pa.evaluate([*IMAGES[:3], IMAGES[0].astype(float)], [*SHAPES[:3], SHAPES[0]], TEMPLATE)
    for evaluation in (arrays, pa.evaluate_project(toy)):
        folds = [row["fold"] for row in evaluation.cases()]
        assert folds[0] == folds[3] and len(set(folds)) == 3


def test_a_report_that_was_edited_is_left_whole(toy, tmp_path):
    evaluation, folder = pa.evaluate_project(toy), tmp_path / "report"
    assert pa.write_report(evaluation, folder) == pa.write_report(evaluation, folder)
    (folder / "cases.csv").write_text("my remarks")
    assert folder / "evaluation" / "cases.csv" in pa.write_report(evaluation, folder)
    assert (folder / "cases.csv").read_text() == "my remarks"


@pytest.mark.parametrize("count", [1, 4, 6])
def test_mean_patches_do_not_show_what_is_burnt_into_one_image(count):
    y, x = SHAPES[0][8].astype(int)
    lettered, letters = IMAGES[0].copy(), np.zeros_like(IMAGES[0])
    letters[y - 5 : y + 6, x - 5 : x + 6] = 255 * np.random.default_rng(0).integers(0, 2, (11, 11))
    lettered |= letters
    plain, marked = (
        pa.build_model([first, *IMAGES[1:count]], SHAPES[:count], TEMPLATE).mean_patches()[0][8]
        for first in (IMAGES[0], lettered)
    )
    assert plain.any() == (count >= 5)
    assert np.abs(marked - plain).max() <= 0.15 * np.ptp(plain)


def test_a_full_disk_names_the_file(trained, tmp_path, monkeypatch):
    open_file = Path.open

    def full(path, mode="r", **keywords):
        if mode == "ab":
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_file(path, mode, **keywords)

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(OSError, match="patchaam-journal"):
        pa.fit_files(next(trained.home.glob("models/*")), [trained.folder], tmp_path / "out")


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch):
    def twice(value):
        return 2 * value

    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(twice, cache=True)
    assert compiled.kernel(twice)(2) == 4
