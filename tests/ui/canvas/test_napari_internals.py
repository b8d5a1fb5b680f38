import numpy as np
import pytest

from napari_patchaam.ui.canvas import napari_internals

TESTED = {"napari": "0.10.3", "vispy": "0.17.1"}


@pytest.mark.parametrize("other", [{}, {"napari": "0.11.0"}, {"napari": "0.100.0"}, {"vispy": "0.18.0rc1"}], ids=str)
def test_the_docks_work_on_any_version_and_only_tested_ones_are_patched(open_viewer, few, monkeypatch, other):
    monkeypatch.setattr(napari_internals, "version", (TESTED | other).get)
    user = open_viewer()
    state, canvas = user.open(few), user.workspace.canvas
    visual = user.viewer.window._qt_viewer.canvas.layer_to_visual[canvas.lines].node
    assert ("_build_color_transform" in vars(visual)) == (not other)
    assert len(canvas.workarounds.kept_visuals) == (0 if other else 3)

    target = state.case.points[15] + (0, -12)
    user.drag(state.case.points[15], target)
    np.testing.assert_allclose(state.case.pins[15], target, atol=user.pixel)
    frame = user.canvas.grabFramebuffer()
    assert frame.pixelColor(user.on_screen(state.case.points[15])).lightness() > 240
    canvas.lines.visible = False
    assert user.canvas.grabFramebuffer() != frame

    user.press("Enter")
    assert (state.case.id, state.model.case_count) == ("synthetic_18.png", 4)
    np.testing.assert_array_equal(canvas.handles.data, state.case.points)
