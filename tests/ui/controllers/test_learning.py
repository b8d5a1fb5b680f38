import threading
from dataclasses import replace

import numpy as np
import pytest
from toy_cases import draw, write_folder

import napari_patchaam as pa
from napari_patchaam.project.jobs import training


def test_a_typical_image_comes_first_and_then_those_that_teach_most(user, tmp_path):
    first, second, third = (f"{seed}.png" for seed in pa.suggest_cases([draw(seed)[0] for seed in range(20)], 3))
    state = user.open(write_folder(tmp_path / "images", annotated=0, blank=20))
    assert state.case.id == first != "0.png"
    state.project.move(first, draw(int(first[:-4]))[1])
    user.press("Enter")
    assert state.case.id == second and state.case.placed.all()
    user.press("Enter")
    assert state.case.id == third


@pytest.mark.self_training
def test_no_proposal_waits_for_the_unmarked_images(user, workspace, tmp_path, monkeypatch):
    reading, release, read = threading.Event(), threading.Event(), training._UnmarkedImages.__getitem__

    def slowly(images, index):
        reading.set()
        release.wait()
        return read(images, index)

    monkeypatch.setattr(training._UnmarkedImages, "__getitem__", slowly)
    user.show_docks()
    workspace.opener.open(write_folder(tmp_path / "images", annotated=1, blank=4))
    state = workspace.state
    try:
        user.until(lambda: reading.is_set() and state.case and state.case.placed.all())
        user.press("Enter", settle=False)
        user.until(lambda: state.project.model.case_count == 2)
        quick = state.project.model.id
    finally:
        release.set()
    user.settle()
    assert state.project.model.id != quick and state.project.model.case_count == 2


def test_a_goes_round_the_readings_and_is_undone(user, workspace, tmp_path, monkeypatch):
    fit = pa.Model.fit

    def with_two_rivals(*arguments, **keywords):
        best = fit(*arguments, **keywords)
        return replace(best, alternatives=tuple(replace(best, points=np.add(best.points, (by, 0))) for by in (9, -9)))

    monkeypatch.setattr(pa.Model, "fit", with_two_rivals)
    state = user.open(write_folder(tmp_path / "images", annotated=6, blank=1))
    best = state.case.points
    assert "A shows" in workspace.tools.current.prompt
    for shift in 9, -9, 0:
        user.press("A")
        np.testing.assert_allclose(state.case.points, np.add(best, (shift, 0)), atol=1e-3)
    user.press("Ctrl+Z")
    np.testing.assert_allclose(state.case.points, best - (9, 0), atol=1e-3)
