import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toy_cases import TEMPLATE, contents, draw, write_folder

import napari_patchaam as pa
from napari_patchaam.core.image.image import Image
from napari_patchaam.formats.images.pixels import negative
from napari_patchaam.project.batch.run import fit_files
from napari_patchaam.project.export.folder import export_project

TICKED = ("1.png", "4.png")


@pytest.fixture
def negatives(tmp_path):
    """As `toy_folder`, but one accepted and one new image are stored inverted."""
    folder = write_folder(tmp_path / "negatives")
    for name in TICKED:
        iio.imwrite(folder / name, 255 - iio.imread(folder / name))
    return folder


def fitted_and_pictured(project, output):
    project.set_model(project.build_job(unmarked=False).run())
    for result in project.fit_all_job().run():
        project.apply_fit(result)
    export_project(project, output, ["overlays"])
    pictures = {name: content for name, content in contents(output).items() if name.endswith(".png")}
    return project.model.id, [project.case(id).points for id in project.ids], pictures


def test_ticked_negatives_train_fit_and_export_as_their_positives_do(toy, negatives, tmp_path):
    with pa.Project.open(negatives) as project:
        fitted_and_pictured(project, tmp_path / "before")
        for name in TICKED:
            project.set_inverted(name, True)
        assert not project.model_is_current
        assert [project.summary(name).status for name in TICKED] == ["accepted", "new"]
    with pa.Project.open(negatives) as project:
        model, points, pictures = fitted_and_pictured(project, tmp_path / "ticked")
    right_model, right_points, right_pictures = fitted_and_pictured(toy, tmp_path / "plain")
    assert_array_equal(points, right_points)
    assert model == right_model and len(pictures) >= 6 and pictures == right_pictures


def test_the_tick_holds_for_an_observer_who_comes_later(negatives):
    with pa.Project.open(negatives) as project:
        project.set_inverted("4.png", True)
        project.work_as("B")
        assert_array_equal(project.image(*project.objects_in("4.png")).pixels, draw(4)[0])


def test_a_batch_follows_the_tick(trained, negatives, tmp_path):
    model, image, output = tmp_path / "toy.paam", negatives / "4.png", tmp_path / "fits"
    trained.model.save(model)
    fit_files(model, [image], output)
    with pa.Project.open(negatives) as project:
        project.set_inverted("4.png", True)
    assert [fit_files(model, [image], output).fitted for _ in range(2)] == [1, 0]
    assert_allclose(pa.read_landmarks(output / "4.csv", TEMPLATE), trained.model.fit(draw(4)[0]).points, atol=1e-3)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.int16, np.float32])
def test_a_negative_keeps_every_step(kind):
    limits = np.iinfo(kind) if np.issubdtype(kind, np.integer) else np.finfo(np.float16)
    pixels = np.array([[limits.min, 3, 100, limits.max]], kind)
    result = negative(Image(pixels)).pixels
    assert result.dtype == kind
    assert_array_equal(np.diff(result.astype(float)), -np.diff(pixels.astype(float)))
