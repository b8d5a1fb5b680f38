import numpy as np

import napari_patchaam as pa
from napari_patchaam.project.samples import copy_samples


def test_one_drag_carries_a_row_that_is_numbered_one_too_high(user, state, tmp_path):
    folder = copy_samples(tmp_path / "spines", "spine")
    true = pa.read_landmarks(folder / "spine_01.csv", pa.starter_templates()["Spine"])
    for path in [folder / "spine_01.csv", *folder.glob("spine_0[6-9]*"), *folder.glob("spine_1*")]:
        path.unlink()
    user.open(folder)
    user.workspace.browser.show("spine_01.png")
    user.settle()
    step = np.linalg.norm(true[4:] - true[:-4], axis=1).mean()
    state.project.move("spine_01.png", np.vstack([2 * true[:4] - true[4:8], true[:-4]]))
    user.settle()

    user.drag(state.case.points[34], true[34])
    assert state.case.held.sum() == 1
    assert np.linalg.norm(state.case.points - true, axis=1).mean() < step / 5
