"""Every kind of measurement on constructed geometry. Figures are given in mm, as x to the right and y up."""

import itertools
import math

import numpy as np
import pytest

import napari_patchaam as pa
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.formats.definitions import KINDS
from napari_patchaam.formats.measurements import scene_of
from napari_patchaam.formats.tracings import trace

FIGURE = {"o": (0, 0), "x": (8, 0), "y": (0, 6), "far": (8, 6), "under": (3, -2), "left": (-4, 3)}
FIGURE |= {"n1": (0, 11), "n2": (4, 9), "n3": (8, 11), "high": (8, 16)}
UP, RIGHT = ("o", "y"), ("o", "x")
CONTOURS = [{"name": "top", "landmarks": ["y", "far"]}, {"name": "notch", "landmarks": ["n1", "n2", "n3"]}]
CONSTRUCTIONS = [
    {"name": "middle", "kind": "centroid", "landmarks": ["x", "y"]},
    {"name": "meeting", "kind": "crossing", "lines": [("left", "y"), RIGHT]},
    {"name": "foot", "kind": "foot", "landmarks": ["o"], "lines": [("x", "y")]},
    {"name": "centre", "kind": "circle centre", "landmarks": ["o", "x", "far", "y"]},
    {"name": "fitted", "kind": "line", "landmarks": ["n1", "n2", "n3"]},
    {"name": "beside", "kind": "parallel", "landmarks": ["under"], "lines": [("o", "far")]},
    {"name": "across", "kind": "perpendicular", "landmarks": ["under"], "lines": [RIGHT], "positive": UP},
    {"name": "level", "kind": "horizontal", "landmarks": ["under"], "positive": RIGHT},
    {"name": "plumb", "kind": "vertical", "landmarks": ["under"]},
]
SLOPE = math.degrees(math.atan2(6, 8))
VALUES = {
    "to the middle": ({"kind": "distance", "landmarks": ["o", "middle"]}, 5),
    "to the meeting": ({"kind": "distance", "landmarks": ["o", "meeting"], "positive": RIGHT}, -8),
    "to the foot": ({"kind": "distance", "landmarks": ["o", "foot"]}, 4.8),
    "to the centre": ({"kind": "distance", "landmarks": ["left", "centre"]}, 8),
    "radius": ({"kind": "radius", "landmarks": ["o", "x", "far"]}, 5),
    "below": ({"kind": "distance from line", "landmarks": ["under"], "lines": [RIGHT], "positive": UP}, -2),
    "unsigned": ({"kind": "distance from line", "landmarks": ["under"], "lines": [RIGHT]}, 2),
    "from the fitted": ({"kind": "distance from line", "landmarks": ["o"], "lines": ["fitted"]}, 31 / 3),
    "from the parallel": ({"kind": "distance from line", "landmarks": ["o"], "lines": ["beside"]}, 3.4),
    "backwards": ({"kind": "distance along line", "landmarks": ["under", "left"], "lines": [RIGHT]}, -7),
    "upwards": ({"kind": "distance along line", "landmarks": ["under", "left"], "lines": ["across"]}, 5),
    "rising": ({"kind": "angle between lines", "lines": [RIGHT, ("o", "far")], "positive": UP}, SLOPE),
    "falling": ({"kind": "angle between lines", "lines": [RIGHT, ("y", "x")], "positive": UP}, -SLOPE),
    "least": ({"kind": "least gap", "contours": ["top", "notch"]}, 3),
    "mean": ({"kind": "mean gap", "contours": ["notch", "top"]}, 4),
    "sum": ({"kind": "sum", "of": ["below", "radius", "least"]}, 6),
    "largest": ({"kind": "largest", "of": ["below", "radius", "least"]}, 5),
}
OF_THE_AXES = {
    "to the level": ({"kind": "angle between lines", "lines": ["level", ("o", "far")]}, SLOPE),
    "from the plumb": ({"kind": "distance from line", "landmarks": ["o"], "lines": ["plumb"], "positive": RIGHT}, -3),
}
TEMPLATE = pa.Template.checked(
    landmarks=list(FIGURE),
    contours=CONTOURS,
    constructions=CONSTRUCTIONS,
    measurements=[{"name": name, **fields} for name, (fields, _) in (VALUES | OF_THE_AXES).items()],
)
SPINE = pa.starter_templates()["Spine"]


def on_image(xy, degrees=0, mirrored=False, spacing=(1, 1)):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = (np.array(xy, float) @ [[cos, sin], [-sin, cos]]).T
    return (np.column_stack([-y, -x if mirrored else x]) + 900) / spacing


def by_name(template, points, spacing=(1, 1), **more):
    return {value.name: value for value in pa.measure(template, points, spacing, **more)}


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 0.125)])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 25, 200])
def test_values_and_signs_hold_turned_mirrored_and_on_non_square_pixels(degrees, mirrored, spacing):
    values = by_name(TEMPLATE, on_image([*FIGURE.values()], degrees, mirrored, spacing), spacing)
    expected = {name: value for name, (_, value) in (VALUES if degrees else VALUES | OF_THE_AXES).items()}
    assert {name: values[name].value for name in expected} == pytest.approx(expected, rel=0.01)
    assert values["largest"].text == "5.0 mm (radius)"


def test_a_degenerate_figure_has_no_value():
    figure = FIGURE | {"left": (-4, 6), "far": (16, 0)}
    values = by_name(TEMPLATE, on_image([*figure.values()]))
    assert values["to the meeting"].text == values["radius"].text == values["largest"].text == "–"


def test_an_angle_is_drawn_with_an_arc_of_its_own_size():
    for template, xy in (TEMPLATE, [*FIGURE.values()]), (SPINE, spine([-8] * 5 + [20] * 6 + [-15] * 3 + [4] * 3)):
        scene = scene_of(template, on_image(xy, 10), Calibration.of(None), None)
        for each in (each for each in template.measurements if KINDS[each.kind].gives == "angle"):
            steps = np.diff(trace(scene, each, (1, 1)).lines[-1] @ [1, 1j])
            turned = abs(np.angle(steps[1] / steps[0], deg=True)) * len(steps)
            assert turned == pytest.approx(abs(scene.readings[each.name].values[0]))


def spine(tilts, wedges=None):
    """From T1 down. Each body is tilted anticlockwise, and lies square below the one above."""
    corners, centre = [], np.zeros(2)
    for tilt, wedge in zip(np.radians(tilts), np.radians(wedges or [0] * 17), strict=True):
        down = 13 * np.array([math.sin(tilt), -math.cos(tilt)])
        upper, lower = (18 * np.array([math.cos(angle), math.sin(angle)]) for angle in (tilt + wedge, tilt - wedge))
        centre += down
        top, bottom = centre - 0.7 * down, centre + 0.7 * down
        corners += [top - upper, top + upper, bottom + lower, bottom - lower]
        centre += down
    return np.array(corners)


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_curves_of_a_double_scoliosis(mirrored):
    xy = spine([-9, -4, 3, 12, 22, 15, 5, -6, -16, -21, -25, -14, 0, 9, 13, 6, 2])
    values = by_name(SPINE, on_image(xy, mirrored=mirrored, spacing=(0.4, 0.3)), (0.4, 0.3))
    curves = [values[name].text for name in ("Cobb angle", "Curve above", "Curve below")]
    assert curves == ["47.0° (T5–T11)", "31.0° (T1–T5)", "38.0° (T11–L3)"]
    across = xy[:, 0].reshape(17, 4).mean(axis=1)
    apex = 4 + across[4:11].argmax()
    assert values["Apical translation"].members == (SPINE.contours[apex].name,)
    assert values["Apical translation"].value == pytest.approx(across[apex] - across[-1])
    assert values["Coronal offset"].value == pytest.approx(across[0] - across[-1])


@pytest.mark.parametrize("seed", range(10))
def test_the_cobb_angle_is_the_largest_of_all_pairs(seed):
    random = np.random.default_rng(seed)
    tilts, wedges = random.uniform(-50, 50, 17), random.uniform(-5, 5, 17)
    pairs = itertools.combinations(range(17), 2)
    angle, upper, lower = max((abs(tilts[i] + wedges[i] - tilts[j] + wedges[j]), i, j) for i, j in pairs)
    cobb = by_name(SPINE, on_image(spine(tilts, list(wedges))))["Cobb angle"]
    assert cobb.value == pytest.approx(angle)
    assert cobb.members == (SPINE.contours[upper].name, SPINE.contours[lower].name)


def test_a_vertebra_that_is_missing_leaves_no_cobb_angle():
    points = on_image(spine(np.linspace(-20, 20, 17)))
    points[30] = np.nan
    assert by_name(SPINE, points)["Cobb angle"].text == "–"


def test_the_uncertainty_of_a_distance_is_that_of_its_free_end():
    points, covariances = on_image([*FIGURE.values()], spacing=(2, 0.5)), np.zeros((len(FIGURE), 2, 2))
    covariances[list(FIGURE).index("under")] = np.diag([0.1, 5]) ** 2
    values = by_name(TEMPLATE, points, (2, 0.5), covariances=covariances)
    assert values["below"].uncertainty == pytest.approx(1.96 * 0.1 * 2, rel=0.15)
    assert values["backwards"].uncertainty == pytest.approx(1.96 * 5 * 0.5, rel=0.15)
    assert "±" in values["below"].text and values["radius"].text == "5.0 mm"


def test_a_range_in_mm_says_nothing_of_pixels():
    short = {"name": "m", "kind": "distance", "landmarks": ["o", "x"], "normal_range": {"high": 5}}
    template, points = TEMPLATE.changed(measurements=[short]), on_image([*FIGURE.values()])
    assert [pa.measure(template, points, spacing)[0].outside for spacing in (None, (1, 1), (0.5, 0.5))] == [0, 1, 0]
