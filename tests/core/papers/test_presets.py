import pickle
from pathlib import Path

import numpy as np
import pytest
from toy_cases import TEMPLATE, draw

import napari_patchaam as pa
from napari_patchaam.core.shape.metrics import point_errors, shape_error
from napari_patchaam.core.shape.procrustes import align

PIXELS, SHAPES = zip(*map(draw, range(6)), strict=True)
IMAGE, TRUE = draw(20)
RECIPES = [
    {"preset": "aam"},
    {"preset": "paper-p-aam"},
    {"preset": "paper-l-ssm", "features": "gray"},
    {"preset": "paper-l-aam"},
    {"preset": "paper-asm"},
    {"preset": "paper-asm", "constraint": "box", "search": "plain"},
    {"preset": "paper-asm", "constraint": "ellipsoid", "schedule": "coarse-to-fine", "resolutions": 2},
]


@pytest.fixture(scope="module", params=RECIPES, ids=lambda recipe: "-".join(map(str, recipe.values())))
def recipe(request):
    return request.param


@pytest.fixture(scope="module")
def model(recipe):
    return pa.build_model(iter(PIXELS), SHAPES, TEMPLATE, **recipe)


def test_it_finds_the_object_step_by_step(model):
    steps, fit = list(model.iterate(IMAGE)), model.fit(IMAGE)
    assert len(steps) > 1
    assert (steps[-1].points == fit.points).all()
    assert point_errors(fit.points, TRUE).mean() < 1
    assert np.linalg.eigvalsh(fit.covariances).min() > 0


def test_a_refit_comes_back_from_a_displaced_start(model):
    assert point_errors(model.fit(IMAGE, start=TRUE + 1).points, TRUE).mean() < 1


@pytest.mark.parametrize("pinned", [[1], [0, 2, 3, 5, 6, 8], range(9)])
@pytest.mark.parametrize("start", [None, TRUE], ids=["search", "refit"])
def test_pins_hold_at_every_step_and_have_no_uncertainty(model, pinned, start):
    places = TRUE + np.random.default_rng(0).normal(0, 1.5, TRUE.shape)
    for step in model.iterate(IMAGE, start, {index: places[index] for index in pinned}):
        assert (step.points[pinned] == places[pinned]).all()
    assert [not covariance.any() for covariance in step.covariances] == [index in pinned for index in range(9)]
    assert point_errors(step.points, TRUE).max() < 6


def test_it_fits_identically_after_saving_or_pickling(model, tmp_path):
    model.save(tmp_path / "model.paam")
    for copy in pa.load_model(tmp_path / "model.paam"), pickle.loads(pickle.dumps(model)):
        assert (copy.fit(IMAGE).points == model.fit(IMAGE).points).all()


@pytest.mark.parametrize("preset", ["paper-l-aam", "paper-asm"])
def test_a_model_file_of_version_1_still_fits(preset):
    model = pa.load_model(Path(__file__).parent / "version-1" / f"{preset}.paam")
    assert model.preset == preset
    assert point_errors(model.fit(IMAGE).points, TRUE).mean() < 1.5


def test_it_builds_from_one_image(recipe):
    model = pa.build_model(PIXELS[:1], SHAPES[:1], TEMPLATE, **recipe)
    assert point_errors(model.fit(PIXELS[0]).points, SHAPES[0]).max() < 0.5
    assert shape_error(model.fit(IMAGE).points, TRUE, TEMPLATE.topology) < 2


def test_it_trains_with_missing_points_even_one_that_no_case_has(recipe):
    shapes = np.array(SHAPES)
    shapes[np.arange(6), np.arange(6)] = shapes[:, 7] = np.nan
    fit = pa.build_model(PIXELS, shapes, TEMPLATE, **recipe).fit(IMAGE)
    assert np.isfinite(fit.points).all()
    assert np.delete(point_errors(fit.points, TRUE), 7).mean() < 1.2


def test_a_blank_image_gives_finite_points(model):
    fit = model.fit(np.zeros_like(IMAGE))
    assert np.isfinite(fit.points).all()
    assert np.isfinite(fit.covariances).all()


def stored_rho(tmp_path, count, **options):
    pa.build_model(PIXELS[:count], SHAPES[:count], TEMPLATE, "paper-asm", **options).save(tmp_path / "model.paam")
    with np.load(tmp_path / "model.paam") as arrays:
        return arrays["method_rho"]


def test_without_its_floor_rho_is_the_mean_of_the_discarded_eigenvalues(tmp_path):
    mean = pa.build_model(PIXELS, SHAPES, TEMPLATE).mean_shape
    aligned = np.array([align(mean, shape).undo(shape).ravel() for shape in SHAPES])
    eigenvalues = np.linalg.eigvalsh(np.cov(aligned.T, bias=True))[::-1]
    kept = 1 + np.argmax(eigenvalues.cumsum() > 0.8 * eigenvalues.sum())
    assert stored_rho(tmp_path, 6, shape_variance=0.8, rho_floor=0) == pytest.approx(eigenvalues[kept:].mean(), 0.01)
    assert stored_rho(tmp_path, 6, shape_variance=0.8) == pytest.approx(0.04**2)


@pytest.mark.parametrize("count", [1, 2, 6])
def test_without_its_floor_few_cases_still_give_a_fit_that_meets_its_pins(count):
    model = pa.build_model(PIXELS[:count], SHAPES[:count], TEMPLATE, "paper-asm", rho_floor=0)
    fit = model.fit(IMAGE, pins={2: TRUE[2]})
    assert (fit.points[2] == TRUE[2]).all()
    assert point_errors(fit.points, TRUE).mean() < 3
    assert np.isfinite(fit.covariances).all()


def test_a_hidden_part_follows_the_prior_and_is_less_certain():
    model, hidden = pa.build_model(PIXELS, SHAPES, TEMPLATE, "paper-asm"), IMAGE.copy()
    hidden[:, int(TRUE[0, 1]) - 18 :] = 0
    whole, partial = (model.fit(image, start=TRUE) for image in (IMAGE, hidden))
    assert point_errors(partial.points, TRUE)[0] < 5
    assert partial.covariances[0].trace() > 2 * whole.covariances[0].trace()
