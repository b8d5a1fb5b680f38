import subprocess
import sys
from pathlib import PureWindowsPath

import imageio.v3 as iio
import joblib
import numpy as np
import psutil
import pytest
import tifffile
from numpy.testing import assert_allclose
from toy_cases import SHAPE, TEMPLATE, contents, draw, write_case
from written_tables import read_table

import napari_patchaam as pa
from napari_patchaam.core.errors import Cancelled, InputError
from napari_patchaam.project.batch import run as batch
from napari_patchaam.project.batch.plan import _below_top
from napari_patchaam.project.batch.run import fit_files


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("model") / "toy.paam" for _ in range(2)]
    for path, seeds in zip(paths, [range(10, 15), range(20, 23)], strict=True):
        pa.build_model(*zip(*map(draw, seeds), strict=True), TEMPLATE).save(path)
    return paths


@pytest.fixture
def images(tmp_path):
    for seed in range(4):
        write_case(tmp_path / "in" / f"{seed}.png", seed)
    return tmp_path / "in"


def statuses(report):
    return {row["landmarks"]: row["status"] for row in read_table(report.summary)}


def landmark_files(folder):
    return {name: content for name, content in contents(folder).items() if "patchaam" not in name}


def test_each_image_and_frame_gets_its_own_file(models, tmp_path):
    sources = {
        "a/x.png": 0,
        "a/x.bmp": 1,
        "a/sub/=手 y.png": 2,
        "b/z.png": 3,
        "c/z.png": 4,
        "d/patchaam-summary.png": 5,
    }
    for name, seed in sources.items():
        write_case(tmp_path / name, seed)
    tifffile.imwrite(tmp_path / "s.tif", np.stack([draw(6)[0], draw(7)[0]]), photometric="minisblack")
    report = fit_files(models[0], [tmp_path / name for name in ("a", "b", "c/z.png", "d", "s.tif")], tmp_path / "out")
    files = ["x.png", "x.bmp", "sub/=手 y", "b/z", "c/z", "patchaam-summary", "s_frame0", "s_frame1"]
    model = pa.load_model(models[0])
    for seed, name in enumerate(files):
        points = pa.read_landmarks(tmp_path / "out" / f"{name}.csv", TEMPLATE)
        assert_allclose(points, model.fit(draw(seed)[0]).points, atol=1e-3)
    assert statuses(report) == {f"{name}.csv": "predicted" for name in files}
    assert {row["model"] for row in read_table(report.summary)} == {model.id}


def test_bad_files_are_listed_and_other_objects_flagged(models, images, tmp_path):
    (images / "1.png").write_bytes((images / "1.png").read_bytes()[:900])
    (images / "2.png").write_bytes(b"")
    iio.imwrite(images / "3.png", np.random.default_rng(0).integers(0, 255, SHAPE, np.uint8))
    report = fit_files(models[0], [images, tmp_path / "absent.png"], tmp_path / "out")
    named = {line.partition(": ")[0] for line in report.problems}
    assert named == {str(images / "1.png"), str(images / "2.png"), str(tmp_path / "absent.png")}
    assert report.not_found == [str(images / "3.png")]
    assert sorted(row["status"] for row in read_table(report.summary)) == ["failed"] * 3 + ["not found", "predicted"]


def test_only_its_own_unedited_files_are_overwritten(models, images):
    (images / "0.csv").write_text("my own")
    first = fit_files(models[0], [images], images)
    (images / "1.csv").write_text((images / "1.csv").read_text() + "\n")
    first.summary.write_text("my notes")
    before = contents(images)
    second = fit_files(models[1], [images], images)
    changed = {name for name, content in before.items() if contents(images)[name] != content}
    assert changed == {"2.csv", "3.csv", ".patchaam-journal"}
    assert statuses(second) == {"0.csv": "kept", "1.csv": "edited", "2.csv": "predicted", "3.csv": "predicted"}
    assert len(second.problems) == 2


def test_a_file_made_while_the_run_goes_on_is_not_overwritten(models, images, tmp_path):
    out = tmp_path / "out"
    fit_files(models[0], [images], out, progress=lambda done, _: done == 1 and (out / "3.csv").write_text("mine"))
    assert (out / "3.csv").read_text() == "mine"


def test_the_fit_of_another_image_with_the_same_name_is_not_overwritten(models, images, tmp_path):
    fit_files(models[0], [images], tmp_path / "out")
    write_case(tmp_path / "other" / "0.png", seed=9)
    before = landmark_files(tmp_path / "out")
    report = fit_files(models[0], [tmp_path / "other"], tmp_path / "out")
    assert "the fit of another image" in report.problems[0]
    assert landmark_files(tmp_path / "out") == before


def test_an_interrupted_run_resumes_and_a_changed_image_is_fitted_again(models, images, tmp_path):
    def interrupt(done, total):
        if done == 2:
            raise Cancelled

    out = tmp_path / "out"
    with pytest.raises(Cancelled):
        fit_files(models[0], [images], out, progress=interrupt)
    with (out / ".patchaam-journal").open("a") as journal:
        journal.write('\n{"version":1,"file":"2.c')
    report = fit_files(models[0], [images], out)
    assert (report.fitted, report.up_to_date, len(statuses(report))) == (2, 2, 4)
    write_case(images / "0.png", seed=9)
    report = fit_files(models[0], [images], out)
    assert (report.fitted, report.up_to_date, report.problems) == (1, 3, [])


def test_a_journal_of_version_1_is_understood(models, images):
    (images / "0.csv").write_bytes(b"name,x,y\n")
    line = (
        f'{{"version":1,"file":"0.csv","digest":"53efdd8a01cbbd9c","image":"{(images / "0.png").as_posix()}","frame":0,'
    )
    (images / ".patchaam-journal").write_text(line + '"fingerprint":"1-0","model":"0","doubt":0.5,"problem":""}')
    assert fit_files(models[0], [images], images).fitted == 4


def test_a_summary_that_is_open_in_a_spreadsheet_gets_a_successor(models, images, tmp_path, hold_open):
    hold_open(fit_files(models[0], [images], tmp_path / "out").summary)
    assert fit_files(models[0], [images], tmp_path / "out").summary.name == "patchaam-summary-2.csv"


def test_an_image_named_like_a_frame_does_not_take_that_frames_file(models, tmp_path):
    write_case(tmp_path / "in" / "s_frame1.png", seed=0)
    tifffile.imwrite(tmp_path / "in" / "s.tif", np.stack([draw(6)[0], draw(7)[0]]), photometric="minisblack")
    report = fit_files(models[0], [tmp_path / "in"], tmp_path / "out")
    assert report.fitted == 2 and "rename one" in report.problems[0]


def test_equal_paths_on_two_drives_stay_apart():
    assert [_below_top(PureWindowsPath(f"{drive}:/DICOM")).as_posix() for drive in "EF"] == ["E_/DICOM", "F_/DICOM"]


def test_two_runs_do_not_share_a_folder(models, images, tmp_path):
    with pytest.raises(InputError, match="another run"):
        fit_files(models[0], [images], tmp_path, progress=lambda *_: fit_files(models[1], [images], tmp_path))


@pytest.mark.parametrize("images_per_worker", [1, 40], ids=["processes", "threads"])
def test_several_workers_write_what_one_does(models, images, tmp_path, monkeypatch, images_per_worker):
    monkeypatch.setattr(batch, "IMAGES_PER_WORKER", images_per_worker)
    fit_files(models[0], [images], tmp_path / "one")
    with pytest.raises(InputError, match=r"0\.png"):
        fit_files(images / "0.png", [images], tmp_path / "two", jobs=2)
    fit_files(models[0], [images], tmp_path / "two", jobs=2)
    assert landmark_files(tmp_path / "two") == landmark_files(tmp_path / "one")


STALLED_RUN = """
import os, sys, time
from napari_patchaam.project.batch import run as batch

batch.IMAGES_PER_WORKER = 1
stall = lambda *_: (print(os.getpid(), flush=True), time.sleep(600))
batch.fit_files(sys.argv[1], [sys.argv[2]], sys.argv[3], jobs=2, progress=stall)
"""


def test_workers_end_with_a_run_that_is_killed_and_the_next_run_carries_on(models, images, tmp_path):
    command = [sys.executable, "-c", STALLED_RUN, models[0], images, tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        parent = psutil.Process(int(run.stdout.readline()))  # On Windows, `run` may only be its launcher.
        family = parent.children(recursive=True)
        parent.kill()
        try:
            assert len(family) >= 2
            run.communicate(timeout=120)  # The pipe stays open for as long as any of them lives.
        except subprocess.TimeoutExpired:
            for process in filter(psutil.Process.is_running, family):
                process.kill()
            raise
    report = fit_files(models[0], [images], tmp_path / "out")
    assert (report.fitted, report.up_to_date) == (3, 1)


def test_a_dask_cluster_does_the_work_when_joblib_is_told_to_use_it(models, images, tmp_path):
    distributed = pytest.importorskip("distributed")
    fit_files(models[0], [images], tmp_path / "one")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    client = distributed.Client(processes=False, n_workers=1, **local)
    with client, joblib.parallel_config(backend="dask"):
        fit_files(models[0], [images], tmp_path / "dask")
        assert client.cluster.workers[0].state.executed_count > 0
    assert landmark_files(tmp_path / "dask") == landmark_files(tmp_path / "one")
