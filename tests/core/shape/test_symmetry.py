import numpy as np

from napari_patchaam.core.shape.procrustes import MIRROR, radius, rotation
from napari_patchaam.core.shape.symmetry import counterparts
from napari_patchaam.core.shape.topology import Chain, Topology

SIDE = np.array([[-3.0, 2], [0, 5], [4, 4], [1, 2]])


def unit(shape):
    return (shape - shape.mean(axis=0)) / radius(shape)


def test_lone_points_pair_up_across_a_leaning_axis():
    shape = np.vstack([SIDE, SIDE @ MIRROR, [6, 0]]) @ rotation(0.1)
    assert counterparts(unit(shape), Topology(9)).tolist() == [4, 5, 6, 7, 0, 1, 2, 3, 8]


def test_contours_pair_up_whatever_their_start_and_direction():
    shape = np.vstack([SIDE, (SIDE @ MIRROR)[[2, 1, 0, 3]]])
    topology = Topology(8, (Chain((0, 1, 2, 3), True), Chain((4, 5, 6, 7), True)))
    assert counterparts(unit(shape), topology).tolist() == [6, 5, 4, 7, 2, 1, 0, 3]


def test_a_lopsided_shape_has_no_counterparts():
    assert counterparts(unit(np.vstack([SIDE, 0.4 * SIDE @ MIRROR + (3, -2)])), Topology(8)) is None
