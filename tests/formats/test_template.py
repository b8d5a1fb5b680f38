import json
import math

import numpy as np
import pytest

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.importing.single_file import read_landmarks
from napari_patchaam.formats.measurements import measure
from napari_patchaam.formats.template import Template, starter_templates

VERSION_1 = {
    "template_version": 1,
    "landmarks": ["a", "b", "c", "d"],
    "contours": [{"name": "box", "landmarks": ["a", "b", "c", "d"], "closed": True, "keys": ["a"], "label": 2}],
    "measurements": [
        {"name": "diagonal", "kind": "distance", "landmarks": ["a", "c"]},
        {"name": "corner", "kind": "angle", "landmarks": ["b", "a", "c"]},
        {"name": "crossing", "kind": "angle", "landmarks": ["a", "c", "b", "d"]},
        {"name": "area", "kind": "area", "contours": ["box"]},
        {"name": "round", "kind": "length", "contours": ["box"]},
        {"name": "wide", "kind": "width", "contours": ["box"]},
        {"name": "high", "kind": "height", "contours": ["box"]},
        {"name": "aspect", "kind": "ratio", "of": ["wide", "high"]},
        {"name": "gap", "kind": "difference", "of": ["corner", "crossing"]},
    ],
    "study": "kept as it is",
}
BOX = np.array([[10.0, 10], [10, 50], [16, 50], [16, 10]])  # 4 mm wide and 3 mm high at the spacing below


def load(tmp_path, content):
    (tmp_path / "t.json").write_text(json.dumps(content), encoding="utf-8-sig")
    return Template.load(tmp_path / "t.json")


def test_version_1_opens_whole(tmp_path):
    load(tmp_path, VERSION_1).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == VERSION_1 | {"template_version": 3}


def test_version_2_opens_whole(tmp_path):
    version_2 = VERSION_1 | {"template_version": 2, "objects_per_image": "pair"}
    load(tmp_path, version_2).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == version_2 | {"template_version": 3}


def test_version_3_opens_whole(tmp_path):
    normal = {"low": -1.0, "high": 2.5, "source": "a paper"}
    offset = {"name": "offset", "kind": "distance from line", "landmarks": ["middle"], "lines": ["top"]}
    version_3 = VERSION_1 | {
        "template_version": 3,
        "contours": [VERSION_1["contours"][0] | {"smooth": True}],
        "constructions": [
            {"name": "middle", "kind": "centroid", "landmarks": ["a", "c"]},
            {"name": "top", "kind": "line", "landmarks": ["a", "b"]},
        ],
        "measurements": [offset | {"positive": ["d", "a"], "normal_range": normal, "drawn": False}],
        "landmark_notes": [{"landmark": "a", "also": ["A"], "definition": "The first corner.", "at": [1.0, 2.0]}],
        "schematic_strokes": [[[0.0, 0.0], [3.0, 4.0]]],
    }
    (template := load(tmp_path, version_3)).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == version_3
    assert [(value.text, value.outside) for value in measure(template, BOX, (0.5, 0.1))] == [("−1.5 mm", -1)]


def test_keys_as_people_type_them(tmp_path):
    template = load(tmp_path, {"Landmarks": [1, 2], "CONTOURS": [{"Name": "x", "landmarks": [1, 2], "closed": None}]})
    assert template.topology.edges.tolist() == [[0, 1]]


def test_measurements_on_non_square_pixels(tmp_path):
    values = {value.name: value for value in measure(load(tmp_path, VERSION_1), BOX, (0.5, 0.1))}
    corner = math.degrees(math.atan(3 / 4))
    expected = [5, corner, 180 - 2 * corner, 12, 14, 4, 3, 4 / 3, 3 * corner - 180]
    assert [value.value for value in values.values()] == pytest.approx(expected)
    assert [values[name].text for name in ("diagonal", "corner", "aspect")] == ["5.0 mm", "36.9°", "1.333"]


def test_no_spacing_means_pixels_and_a_missing_point_no_value(tmp_path):
    template, points = load(tmp_path, VERSION_1), BOX.copy()
    assert measure(template, points)[3].text == "240 px²"
    points[3] = np.nan
    assert [value.name for value in measure(template, points) if math.isfinite(value.value)] == ["diagonal", "corner"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"template_version": 4}, "newer"),
        ({"landmarks": ["a", "a"]}, "'a' is listed 2 times"),
        ({"landmarks": list(range(5001))}, "over the limit of 5000"),
        ({"landmarks": ["a", "b", "c"]}, "unknown landmark 'd'"),
        ({"contours": []}, "'area' names 'box', which is no contour"),
        ({"measurements": [{"name": "m", "kind": "angle", "landmarks": ["a"]}]}, "needs 3 or 4"),
        ({"constructions": [{"name": "a", "kind": "centroid", "landmarks": ["b", "c"]}]}, "name that is taken"),
        ({"constructions": [{"name": "x", "kind": "crossing", "lines": ["x", "x"]}]}, "'x', which is no line"),
        ({"measurements": [{"name": "m", "kind": "volume"}]}, "measurements 1 kind: .*'distance'"),
        (
            {"measurements": [*VERSION_1["measurements"], {"name": "m", "kind": "ratio", "of": ["area", "wide"]}]},
            "mixes",
        ),
    ],
)
def test_faults_are_named(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"t\.json: .*{cause}"):
        load(tmp_path, VERSION_1 | change)


def test_measurements_follow_edits(tmp_path):
    edited = load(tmp_path, VERSION_1).keeping_valid_measurements({"a": "z"}, landmarks=[*"zbc"], contours=[])
    assert [(m.name, m.landmarks) for m in edited.measurements] == [
        ("diagonal", ("z", "c")),
        ("corner", ("b", "z", "c")),
    ]


@pytest.mark.parametrize(
    ("title", "name", "ranges"),
    [
        ("Chest", "chest", {"cardiothoracic ratio": (0.4, 0.55)}),
        ("Lateral cephalogram", "cephalograms", {"SNA": (78, 86), "SNB": (76, 84), "ANB": (0, 5)}),
    ],
)
def test_starters_fit_the_real_sets_and_give_usual_values(shared, title, name, ranges):
    starter, folder = starter_templates()[title], shared / "data" / name
    real = Template.load(folder / "template.json")
    assert (starter.landmarks, starter.topology) == (real.landmarks, real.topology)
    assert [contour.name for contour in starter.contours] == [contour.name for contour in real.contours]
    cases = [measure(starter, read_landmarks(path, starter)) for path in sorted(folder.glob("cases/*.csv"))[:40]]
    for measurement, (low, high) in ranges.items():
        assert low < np.median([value.value for case in cases for value in case if value.name == measurement]) < high
