import numpy as np
import pytest

from napari_patchaam.core.shape.correspondence import resample
from napari_patchaam.core.shape.outliers import Suspect, find_suspects
from napari_patchaam.core.shape.procrustes import rotation
from napari_patchaam.core.shape.topology import Topology
from napari_patchaam.formats.template import Template


def read(folder):
    tables = sorted(table for table in folder.rglob("*.csv") if table.parent.name != "observers")
    shapes = np.array([np.loadtxt(table, delimiter=",", skiprows=1, usecols=(2, 1)) for table in tables])
    return shapes, Template.load(folder / "template.json").topology


@pytest.fixture
def chests(samples):
    shapes, topology = read(samples)
    return shapes[:10], topology, [list(chain.indices) for chain in topology.chains]


def test_right_cases_are_not_suspect_in_any_pose_or_with_missing_points(chests):
    shapes, topology, contours = chests
    shapes[1] = shapes[1] @ rotation(2) * 7
    shapes[2, contours[2]] = shapes[3, ::3] = shapes[4, 2:] = shapes[:, 50] = np.nan
    assert find_suspects(shapes, topology) == []


@pytest.mark.parametrize("contour", range(5))
def test_a_reversed_contour(chests, contour):
    shapes, topology, contours = chests
    shapes[3, contours[contour]] = shapes[3, contours[contour][::-1]]
    assert find_suspects(shapes, topology) == [Suspect(3, "reversed", contours=(contour,))]


def test_a_contour_that_starts_elsewhere(chests):
    shapes, topology, contours = chests
    shapes[0, contours[2]] = shapes[0, np.roll(contours[2], 9)]
    assert find_suspects(shapes, topology) == [Suspect(0, "shifted", contours=(2,))]


@pytest.mark.parametrize("pair", [(0, 1), (3, 4)])
def test_swapped_sides(chests, pair):
    shapes, topology, contours = chests
    shape, (right, left) = shapes[5], (contours[k] for k in pair)
    shape[right], shape[left] = resample(shape[left], len(right), True), resample(shape[right], len(left), True)
    assert find_suspects(shapes, topology) == [Suspect(5, "swapped", contours=pair)]


def test_a_mirrored_case_and_a_stray_point(chests):
    shapes, topology, _ = chests
    shapes[1, :, 1] *= -1
    shapes[7, 12] += (0, 50)
    assert find_suspects(shapes, topology) == [Suspect(1, "mirrored"), Suspect(7, "stray", (12,))]


def test_swapped_lone_landmarks(chests):
    shapes = chests[0][:, ::11]
    shapes[2, [1, 6]] = shapes[2, [6, 1]]
    assert find_suspects(shapes, Topology(shapes.shape[1])) == [Suspect(2, "swapped", (1, 6))]


def test_two_cases_cannot_accuse_each_other(chests):
    shapes, topology, _ = chests
    shapes[1, :, 1] *= -1
    assert find_suspects(shapes[:2], topology) == []


@pytest.mark.parametrize("name", ["chest", "cephalograms", "cardiac", "incisors"])
def test_few_published_annotations_are_suspect(shared, name):
    shapes, topology = read(shared / "data" / name)
    assert len({suspect.case for suspect in find_suspects(shapes, topology)}) <= 0.06 * len(shapes)
