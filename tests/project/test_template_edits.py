import pytest

from napari_patchaam import InputError, Template
from napari_patchaam.project import template_edits as edits


@pytest.fixture
def template():
    template = edits.add_contour(Template(landmarks=()), "lung", 4, True, [0], {})
    template = edits.add_contour(template, "heart", 3, False, [0, 2], {0: "lung_03"})
    measurements = [
        {"name": "size", "kind": "area", "contours": ["lung"]},
        {"name": "gap", "kind": "distance", "landmarks": ["lung_03", "heart_02"]},
    ]
    return template.changed(measurements=measurements)


def test_renaming_a_contour_carries_its_landmarks_keys_and_measurements(template):
    renamed, renames = edits.rename_contour(template, template.contours[0], " left ")
    assert renames == {f"lung_0{n}": f"left_0{n}" for n in range(1, 5)}
    assert renamed.contours[1].keys == ("left_03", "heart_02")
    assert (renamed.measurements[0].contours, renamed.measurements[1].landmarks) == (("left",), ("left_03", "heart_02"))


def test_removing_a_contour_spares_shared_landmarks(template):
    rest = edits.remove_contour(template, template.contours[0])
    assert rest.landmarks == rest.contours[0].landmarks == ("lung_03", "heart_01", "heart_02")
    assert [measurement.name for measurement in rest.measurements] == ["gap"]


@pytest.mark.parametrize("name", ["", "  ", "heart_01"])
def test_a_name_must_be_new_and_not_empty(template, name):
    with pytest.raises(InputError):
        edits.rename_landmark(template, "lung_01", name)


@pytest.mark.parametrize(
    ("name", "mirrored"),
    [("Right lung", "Left lung"), ("hip_L", "hip_R"), ("bright cleft", "bright cleft_mirrored_01")],
)
def test_a_mirrored_copy_is_named_for_the_other_side(template, name, mirrored):
    template, _ = edits.rename_contour(template, template.contours[1], name)
    copy = edits.add_mirror_of(template, template.contours[1]).contours[-1]
    assert (copy.name, copy.closed, copy.corners) == (mirrored, False, (0, 2))
    assert set(copy.landmarks).isdisjoint(template.landmarks)
