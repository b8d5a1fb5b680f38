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


@pytest.mark.self_training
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
    state = user.open(folder)
    built = []
    state.model_changed.connect(lambda: built.append(state.model))
    user.push(user.docks["Model"].build_button)
    assert [model.case_count for model in built] == [6]
    assert state.case.id == first

    frames = user.watch_points()
    user.push(user.docks["Fit"].buttons["fit"])
    errors = [np.linalg.norm(points - truth, axis=1).mean() for points in frames]
    assert len(frames) > 2 and errors[-1] < errors[0]
    assert errors[-1] < 0.1 * radius
    np.testing.assert_allclose(user.workspace.canvas.handles.data, state.case.points)
    assert len(np.unique(user.workspace.canvas.lines.edge_color, axis=0)) >= len(state.project.template.contours)

    fitted = state.case.points
    target = fitted[15] + (0, 0.06 * radius)
    user.drag(fitted[15], target)
    assert np.flatnonzero(state.case.states == State.PINNED).tolist() == [15]
    np.testing.assert_allclose(state.case.points[15], target, atol=user.pixel)
    assert not np.allclose(state.case.points[14], fitted[14])

    corrected, proposer = state.case.points, state.model.id
    user.press("Enter")
    assert (state.case.id, state.case.status, state.model.case_count) == (second, Status.PREDICTED, 7)
    user.close()

    state = open_viewer().open(folder)
    case = state.project.case(first)
    assert (case.status, case.proposed_by) == (Status.ACCEPTED, proposer)
    assert case.accepted_by and case.accepted_at
    np.testing.assert_array_equal(case.points, corrected)
    assert (state.case.id, state.model.case_count) == (second, 7)
    assert {path: path.read_bytes() for path in before} == before
