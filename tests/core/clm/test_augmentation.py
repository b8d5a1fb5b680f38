import numpy as np
import pytest

from napari_patchaam.core.clm.augmentation import ENOUGH_PATCHES, Augmentation, augmentations_for
from napari_patchaam.core.shape.procrustes import rotation
from napari_patchaam.core.shape.topology import Chain, Topology

ANGLES = np.linspace(0, 2 * np.pi, 60, endpoint=False)
CIRCLE = 100 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
RING = Topology(60, (Chain(tuple(range(60)), True),))


@pytest.mark.parametrize("slide", [4, -4])
def test_a_patch_slides_along_a_circle_and_turns_with_it(slide):
    shifts, turns = Augmentation(slide).transforms(CIRCLE, RING, 2.0)
    np.testing.assert_allclose(CIRCLE + shifts, CIRCLE @ rotation(slide * 2 / 100).T, atol=0.2)
    np.testing.assert_allclose(turns, [rotation(slide * 2 / 100)] * 60, atol=0.002)


def test_lone_points_sharp_corners_and_the_neighbours_of_missing_points_stay():
    shape = np.array([[0, 0], [100, 5], [0, 10], [50, 50], [np.nan, np.nan], [70, 70.0]])
    topology = Topology(6, (Chain((0, 1, 2), False), Chain((3, 4), False)))
    shifts, turns = Augmentation(4, 0.1, 0.2).transforms(shape, topology, 1.0)
    np.testing.assert_allclose(shifts, 0, atol=0.1)
    np.testing.assert_allclose(turns, [np.exp(0.2) * rotation(0.1)] * 6, atol=0.01)


@pytest.mark.parametrize("cases", [1, 6, 12, 13, 500])
def test_augmentations_cancel_out_and_stop_when_cases_are_plentiful(cases):
    augmentations = augmentations_for(cases - 1, cases)
    assert Augmentation() in augmentations
    assert {-each for each in augmentations} == set(augmentations)
    assert (len(augmentations) > 1) == (3 * cases <= ENOUGH_PATCHES)
