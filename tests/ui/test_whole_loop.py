"""Open, build, fit, drag, accept, close and reopen, in a real viewer."""

import shutil

import numpy as np
import pytest

import napari_patchaam as pa
from napari_patchaam.formats.landmarks.provenance import State, Status


@pytest.fixture(params=["sample", "chest"])
def originals(request, samples):
    """A template, and eight images with their CSVs."""
    if request.param == "sample":
        return samples / "template.json", sorted(samples.glob("*.csv"))[:8]
    chest = request.getfixturevalue("shared") / "data" / "chest"
    return chest / "template.json", sorted((chest / "cases").glob("*.csv"))[:8]


def test_whole_loop(originals, open_viewer, tmp_path):
    template, tables = originals
    folder = tmp_path / "images"
    folder.mkdir()
    for path in [template, *tables[:6], *(table.with_suffix(".png") for table in tables)]:
        shutil.copy(path, folder)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    first, second = (table.stem + ".png" for table in tables[6:])
    truth = pa.read_landmarks(tables[6], pa.Template.load(template))
    radius = np.sqrt(truth.var(axis=0).sum())

    user = open_viewer()
    ws = user.open(folder)
    built = []
    ws.model_changed.connect(lambda: built.append(ws.model))
    user.push(user.docks["Model"].build_button)
    assert [model.case_count for model in built] == [6]
    assert ws.case.id == first

    frames = user.watch_points()
    user.push(user.docks["Fit"].buttons["fit"])
    errors = [np.linalg.norm(points - truth, axis=1).mean() for points in frames]
    assert len(frames) > 2 and errors[-1] < errors[0]
    assert errors[-1] < 0.1 * radius
    np.testing.assert_allclose(ws.stage.handles.data, ws.case.points)
    assert len(np.unique(ws.stage.lines.edge_color, axis=0)) >= len(ws.project.template.contours)

    fitted = ws.case.points
    target = fitted[15] + (0, 0.06 * radius)
    user.drag(fitted[15], target)
    assert np.flatnonzero(ws.case.states == State.PINNED).tolist() == [15]
    np.testing.assert_allclose(ws.case.points[15], target, atol=user.pixel)
    assert not np.allclose(ws.case.points[14], fitted[14])

    corrected, proposer = ws.case.points, ws.model.id
    user.press("Enter")
    assert (ws.case.id, ws.case.status, ws.model.case_count) == (second, Status.PREDICTED, 7)
    user.close()

    ws = open_viewer().open(folder)
    case = ws.project.case(first)
    assert (case.status, case.proposed_by) == (Status.ACCEPTED, proposer)
    assert case.accepted_by and case.accepted_at
    np.testing.assert_array_equal(case.points, corrected)
    assert (ws.case.id, ws.model.case_count) == (second, 7)
    assert {path: path.read_bytes() for path in before} == before
