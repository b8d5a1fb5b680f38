import numpy as np
from napari._qt.utils import QImg2array

from napari_patchaam.ui.canvas.overlay import label

RED = np.array([1.0, 0.0, 0.0, 1.0])


def red_pixels(user):
    """(M, 2) rows and columns of the canvas, as the window shows it."""
    red, green, blue, _ = np.moveaxis(QImg2array(user.canvas.grab().toImage()).astype(int), 2, 0)
    return np.argwhere((red - green > 100) & (red - blue > 100))


def test_labels_stand_beside_their_point_and_apart_and_follow_the_camera(user, unmarked):
    state, canvas = user.open(unmarked), user.workspace.canvas
    point = np.array(state.image.pixels.shape) / 3
    canvas.overlay_sources["test"] = lambda _: label("12.5°", point, RED) + label("<b>", point, RED)
    state.refresh_now()
    for _ in range(2):
        user.settle()
        (_, first), (_, second) = canvas.sheet.arranged()
        assert not first.intersects(second)
        position = user.on_screen(point)
        offsets = red_pixels(user) - (position.y(), position.x())
        assert len(offsets) > 20 and np.abs(offsets).max() < 60
        user.viewer.scene.camera.center = tuple(point)
    user.press("H")
    assert not len(red_pixels(user))
