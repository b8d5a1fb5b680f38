import shutil

import imageio.v3 as iio
import numpy as np
import pytest
from form_user import select
from qtpy.QtTest import QTest
from toy_cases import write_folder
from viewer_user import LEFT, RIGHT

from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.review import pages
from napari_patchaam.ui.docks.review.crops import Framing, make_crop
from napari_patchaam.ui.docks.review.window import ReviewWindow


def click(user, area, button=LEFT):
    QTest.mouseClick(ReviewWindow.of(user.workspace).grid, button, pos=area.center())
    user.settle()


def test_good_fits_are_accepted_together_and_a_bad_one_is_opened(user, state, few, samples, monkeypatch):
    for path in [*samples.glob("synthetic_0[4-9].png"), *samples.glob("synthetic_1[0-3].png")]:
        shutil.copy(path, few)
    iio.imwrite(few / "noise.png", np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8))
    project = user.open(few).project
    drawn = []
    monkeypatch.setattr(pages, "make_crop", lambda *given: drawn.append(given[1]) or make_crop(*given))
    user.push(user.docks["Fit"].buttons["review"])
    window = ReviewWindow.of(user.workspace)
    grid = window.grid

    def titles():
        return [tile.title for tile in grid.tiles]

    def accepted():
        return set(project.accepted_ids()) - {f"synthetic_0{number}.png" for number in (1, 2, 3)}

    select(user, window.page_size, "6")
    user.push(window.fit_all)
    fitted = [id for id in project.ids if project.summary(id).status == "predicted" and id != "noise.png"]
    by_doubt = sorted(fitted, key=lambda id: -project.summary(id).doubt)
    first = titles()
    assert first == ["noise.png", *by_doubt[:5]] and window.position.text() == "Page 1 of 3"
    assert [tile.ticked for tile in grid.tiles] == [None, *[True] * 5] and "guess" in grid.tiles[0].warning

    click(user, grid.caption_rect(1))
    click(user, grid.picture_rect(2))
    assert not window.isVisible() and state.case.id == first[2]
    user.drag(state.case.points[0], state.case.points[0] + 9)
    user.press("Enter")
    assert window.isVisible() and titles() == first and accepted() == {first[2]}
    click(user, grid.picture_rect(3))
    user.press("V")
    assert [tile.ticked for tile in grid.tiles] == [None, False, None, False, True, True]

    user.press("H")
    user.press("Enter")
    assert accepted() == {first[2]}, "what cannot be seen is not accepted"
    user.press("H")
    user.press("Enter")
    assert accepted() == {first[2], *first[4:]} and titles() == by_doubt[5:11]
    user.press("Ctrl+Z")
    assert accepted() == {first[2]}

    drawn.clear()
    select(user, window.subject, project.template.landmarks[40])
    fitted.remove(first[2])
    by_doubt = sorted(fitted, key=lambda id: -project.case(id).point_doubts[40])
    assert titles() == ["noise.png", *by_doubt[:5]] and set(drawn) == {"noise.png", *by_doubt[:11]}
    click(user, grid.picture_rect(1), RIGHT)
    assert grid.tiles[1].ticked is False

    project.move(by_doubt[1], project.case(by_doubt[1]).points + 5)
    user.press("Enter", settle=False)
    assert by_doubt[1] not in accepted(), "it has changed since it was drawn"
    user.settle()
    user.press("Escape")
    assert not window.isVisible()
    user.press("V")
    opened = titles()[1]
    click(user, grid.picture_rect(1))
    assert (state.case.id, state.selected) == (opened, 40)


@pytest.mark.parametrize("size", [(200, 200), (90, 160)])
def test_a_crops_marks_lie_where_the_points_are_in_the_image(qapp, tmp_path, size):
    def as_array(picture):
        return np.array([[picture.pixel(x, y) & 0xFFFFFF for x in range(size[1])] for y in range(size[0])])

    folder = write_folder(tmp_path / "toy")
    with Project.open(folder) as project:
        points = project.case("1.png").points.round()
    pixels = np.zeros_like(iio.imread(folder / "1.png"))
    row, column = points[0].astype(int)
    pixels[row - 1 : row + 2, column - 1 : column + 2] = 255
    iio.imwrite(folder / "spot.png", pixels)
    with Project.open(folder) as project:
        project.place("spot.png", 0, points[0])
        project.set_spacing("spot.png", (0.2, 0.1))
        crop = make_crop(project.snapshot(), "spot.png", Framing(0, size))
    bare, marked = as_array(crop.bare), as_array(crop.marked)
    spot, marks = np.argwhere(bare & 0xFF > 127), np.argwhere(bare != marked)
    assert spot.mean(axis=0) == pytest.approx(marks.mean(axis=0), abs=0.6)
    assert np.ptp(spot[:, 0]) + 1 == pytest.approx(2 * (np.ptp(spot[:, 1]) + 1), abs=2)
