import runpy

import imageio.v3 as iio
import numpy as np
import pytest

from napari_patchaam.formats.template import starter_templates
from napari_patchaam.project.project import Project
from napari_patchaam.project.samples import copy_samples, sample_folder


def test_the_samples_are_small_and_their_landmarks_lie_in_the_images():
    files = list(sample_folder().iterdir())
    tables = [file for file in files if file.suffix == ".csv"]
    assert (sum(file.suffix == ".png" for file in files), len(tables)) == (20, 16)
    assert sum(file.stat().st_size for file in files) < 5e6
    points = np.array([np.loadtxt(table, delimiter=",", skiprows=1, usecols=(1, 2)) for table in tables])
    assert 0 < points.min() < points.max() < 511


@pytest.mark.parametrize(("anatomy", "first"), [("chest", "synthetic_01"), ("spine", "spine_01")])
def test_the_script_draws_the_committed_shapes(samples, monkeypatch, anatomy, first):
    monkeypatch.syspath_prepend(scripts := samples.parent.parent / "scripts")
    patient = runpy.run_path(scripts / "make_samples.py")[f"{anatomy}s"]()[0]
    stored = np.loadtxt(sample_folder(anatomy) / f"{first}.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert np.abs(patient.landmarks() - stored).max() < 0.006
    assert "Synthetic" in iio.immeta(sample_folder(anatomy) / f"{first}.png")["Description"]


def test_the_spines_open_with_the_starter_and_their_covariates(tmp_path):
    folder = copy_samples(tmp_path / "copy", "spine")
    with Project.open(folder) as project:
        assert project.template == starter_templates()["Spine"]
        assert (len(project.ids), len(project.accepted_ids()), list(project.problems)) == (16, 12, [])
        assert not project.load_covariates(folder / "covariates.csv").problems
        assert project.covariates("spine_02.png") == {"curve": "lumbar"}


def test_copying_again_restores_lost_files_and_keeps_changed_ones(tmp_path):
    folder = copy_samples(tmp_path / "copy")
    (folder / "synthetic_01.csv").write_text("mine")
    (folder / "synthetic_02.png").unlink()
    copy_samples(folder)
    assert (folder / "synthetic_01.csv").read_text() == "mine"
    assert (folder / "synthetic_02.png").read_bytes() == (sample_folder() / "synthetic_02.png").read_bytes()
