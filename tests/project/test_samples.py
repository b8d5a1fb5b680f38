import runpy

import imageio.v3 as iio
import numpy as np

from napari_patchaam.project.samples import copy_samples, sample_folder


def test_the_samples_are_small_and_their_landmarks_lie_in_the_images():
    files = list(sample_folder().iterdir())
    tables = [file for file in files if file.suffix == ".csv"]
    assert (sum(file.suffix == ".png" for file in files), len(tables)) == (20, 16)
    assert sum(file.stat().st_size for file in files) < 5e6
    points = np.array([np.loadtxt(table, delimiter=",", skiprows=1, usecols=(1, 2)) for table in tables])
    assert 0 < points.min() < points.max() < 511


def test_the_script_draws_the_committed_shapes(samples):
    script = runpy.run_path(samples.parent.parent / "scripts" / "make_samples.py")
    patient = script["Patient"](np.random.default_rng([script["SEED"], 1]))
    drawn = patient.to_pixels(np.vstack([organ.landmarks() for organ in patient.organs.values()]))
    stored = np.loadtxt(samples / "synthetic_01.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert np.abs(drawn - stored).max() < 0.006
    assert "Synthetic" in iio.immeta(samples / "synthetic_01.png")["Description"]


def test_copying_again_restores_lost_files_and_keeps_changed_ones(tmp_path):
    folder = copy_samples(tmp_path / "copy")
    (folder / "synthetic_01.csv").write_text("mine")
    (folder / "synthetic_02.png").unlink()
    copy_samples(folder)
    assert (folder / "synthetic_01.csv").read_text() == "mine"
    assert (folder / "synthetic_02.png").read_bytes() == (sample_folder() / "synthetic_02.png").read_bytes()
