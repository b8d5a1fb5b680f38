import shutil

import numpy as np
import pytest

from napari_patchaam import InputError, Template, starter_templates
from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.project import template_edits as edits
from napari_patchaam.project.project import Project
from napari_patchaam.project.resampling import Resampling

LINE = np.column_stack([np.full(7, 20.0), 5.0 * np.arange(7)])


@pytest.fixture
def ruler(toy):
    """One open contour of seven landmarks, whose third is a key point."""
    toy.set_template(edits.add_contour(Template(landmarks=()), "rib", 7, False, [2], {}))
    return toy


def resample(project, size, contour="rib"):
    list(project.resample_contour(contour, size))


def test_every_observers_markings_are_resampled_between_key_points_and_undo_restores_them(ruler):
    ruler.move("3.png", LINE, pin=range(7))
    ruler.accept("3.png")
    ruler.work_as("second")
    other = ruler.objects_in("4.png")[0]
    ruler.move(other, LINE + 1)
    resample(ruler, 13)

    (contour,) = ruler.template.contours
    assert contour.landmarks == ruler.template.landmarks and contour.landmarks[3:6] == (
        "rib_04_of_13",
        "rib_03",
        "rib_06_of_13",
    )
    for id, shift in ("3.png", 0), (other, 1):
        np.testing.assert_allclose(ruler.case(id).points, np.linspace(LINE[0], LINE[-1], 13) + shift, atol=0.01)
    assert ruler.case("3.png").status is Status.ACCEPTED and not ruler.case(other).pins
    resample(ruler, 4)
    resample(ruler, 13)
    for _ in range(3):
        ruler.undo()
    np.testing.assert_array_equal(ruler.case("3.png").points, LINE)


def test_a_pin_is_handed_on_and_nothing_is_made_up_beside_a_missing_landmark(ruler):
    ruler.move("3.png", LINE, pin=[5])
    ruler.mark_missing("3.png", 1)
    resample(ruler, 6)  # at 0, 1, 2, 3⅓, 4⅔ and 6
    predicted = State.PREDICTED
    assert ruler.case("3.png").states.tolist() == [
        predicted,
        State.MISSING,
        predicted,
        predicted,
        State.PINNED,
        predicted,
    ]


def test_stopping_early_changes_no_landmark(ruler):
    ruler.move("3.png", LINE)
    before, steps = ruler.template, ruler.resample_contour("rib", 20)
    for _ in ruler.marked_ids():
        next(steps)
    steps.close()
    assert ruler.template == before
    np.testing.assert_array_equal(ruler.case("3.png").points, LINE)


def test_cases_from_landmark_files_stay_resampled_when_the_project_is_opened_again(samples, tmp_path):
    for pattern in "template.json", "synthetic_01.*":
        for path in samples.glob(pattern):
            shutil.copy(path, tmp_path)
    with Project.open(tmp_path) as project:
        measurements = project.template.measurements
        resample(project, 60, "right lung")
        points = project.case("synthetic_01.png").points
        assert np.isfinite(points).all() and len(points) == 166 + 16 and project.template.measurements == measurements
    with Project.open(tmp_path) as project:
        np.testing.assert_array_equal(project.case("synthetic_01.png").points, points)
        assert project.case("synthetic_01.png").status is Status.ACCEPTED and not project.faults


def test_landmarks_that_others_rely_on_stay():
    template = edits.add_contour(Template(landmarks=()), "lung", 12, True, [], {})
    template = edits.add_contour(template, "heart", 3, False, [], {0: "lung_04"})
    template = template.changed(
        measurements=[{"name": "gap", "kind": "distance", "landmarks": ["lung_08", "heart_01"]}]
    )
    assert Resampling.of(template, template.contours[0], 3).template.contours[0].landmarks == (
        "lung_01",
        "lung_04",
        "lung_08",
    )
    with pytest.raises(InputError, match="at least 3"):
        Resampling.of(template, template.contours[0], 2)
    spine = starter_templates()["Spine"]
    with pytest.raises(InputError, match="measurement"):
        Resampling.of(spine, spine.contours[5], 8)
