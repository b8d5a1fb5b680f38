import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from napari_patchaam.core.clm.belief_propagation import SpringGraph, Springs, _propagate
from napari_patchaam.core.clm.levels import Level
from napari_patchaam.core.clm.response_maps import ResponseMaps
from napari_patchaam.core.shape.prior import Estimate, learn_prior
from napari_patchaam.core.shape.topology import Topology

ROW = np.column_stack([np.zeros(12), np.linspace(-1.6, 1.6, 12)])
LEVEL = Level(ROW, 0.05, np.arange(len(ROW)))
PRIOR = learn_prior(ROW[None], Topology(len(ROW)))


@pytest.mark.parametrize("sweeps", [1, 2])
def test_beliefs_on_a_tree_are_the_exact_marginals(sweeps):
    random, size, pairs = np.random.default_rng(0), 3, np.array([[3, 1], [2, 1], [1, 0]])
    odds, springs = random.random((4, size, size)), random.random((3, 2, 2 * size - 1))
    gaps = size - 1 + np.arange(size) - np.arange(size)[:, None]
    links = [np.kron(down[gaps], across[gaps]) for down, across in springs]
    joint = np.einsum("a,b,c,d,db,cb,ba->abcd", *odds.reshape(4, -1), *links)
    expected = [np.moveaxis(joint, node, 0).sum(axis=(1, 2, 3)) / joint.sum() for node in range(4)]
    _propagate(odds, pairs, springs, sweeps)
    np.testing.assert_allclose(odds.reshape(4, -1), expected, rtol=1e-5)


def test_the_springs_span_the_nodes_and_give_as_the_prior_does():
    graph, count = SpringGraph.of(PRIOR, LEVEL), len(ROW)
    tree = coo_array((np.ones(count - 1), tuple(graph.pairs[: count - 1].T)), shape=(count, count))
    assert csgraph.connected_components(tree, directed=False)[0] == 1
    random = np.random.default_rng(0)
    shapes = PRIOR.modes @ random.normal(size=(PRIOR.modes.shape[-1], 20000))
    shapes += np.sqrt(PRIOR.noise)[:, None, None] * random.normal(size=shapes.shape)
    offsets = (shapes[graph.pairs[:, 0]] - shapes[graph.pairs[:, 1]]) / LEVEL.spacing
    np.testing.assert_allclose(graph.variances, offsets.var(axis=-1), rtol=0.05)


def chosen(scores, expected, pinned=()):
    """How far each node moves, in samples."""
    maps = ResponseMaps(LEVEL, ROW, np.tile(LEVEL.spacing * np.eye(2), (len(ROW), 1, 1)), scores.astype(np.float32))
    precision, information = SpringGraph.of(PRIOR, LEVEL).choose_peaks(
        maps, expected, list(pinned), ROW, Springs(0.5, 2)
    )
    return (np.linalg.solve(precision, information[..., None])[..., 0] - ROW) / LEVEL.spacing


def test_peaks_that_agree_beat_nearer_and_higher_ones_that_do_not():
    scores = np.zeros((len(ROW), 21, 21))
    scores[:, 17, 10] = 3
    scores[::2, 7, 6], scores[1::2, 11, 14] = 4, 4
    np.testing.assert_allclose(chosen(scores, PRIOR.given({})), [[7, 0]] * len(ROW), atol=0.5)


def test_a_pin_chooses_between_repeats():
    scores = np.zeros((len(ROW), 21, 21))
    scores[:, 10, 10], scores[:, 10, 16] = 4, 3.7
    pinned = PRIOR.given({0: ROW[0] + [0, 6 * LEVEL.spacing]})
    np.testing.assert_allclose(chosen(scores, Estimate(ROW, PRIOR.given({}).covariances)), 0, atol=0.5)
    np.testing.assert_allclose(chosen(scores, pinned, [0]), [[0, 6]] * len(ROW), atol=0.5)
