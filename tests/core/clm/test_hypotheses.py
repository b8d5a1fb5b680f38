import numpy as np
import pytest

from napari_patchaam.core.clm.hypotheses import BEAM_WIDTH, Hypothesis, prune
from napari_patchaam.core.clm.levels import Level
from napari_patchaam.core.clm.response_maps import OCCLUDED_SCORE, ResponseMaps
from napari_patchaam.core.shape.prior import Estimate, Evidence

SQUARE = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])


def hypothesis(scores, shift=0.0, occluded=(), reference=SQUARE, mahalanobis_sq=0.0, detection_score=0.0):
    """On flat response maps with these scores, `shift` radii from the origin."""
    count, points = len(reference), 100 * (reference + np.array([0, shift]))
    occlusion = np.isin(np.arange(count), occluded)[:, None, None] * np.ones((4, 4))
    flat = np.where(occlusion, OCCLUDED_SCORE, np.reshape(scores, (-1, 1, 1)))
    level = Level(reference, 0.01, np.arange(count))
    maps = ResponseMaps(level, points, np.tile(np.eye(2), (count, 1, 1)), flat, occlusion)
    estimate = Estimate(points, np.zeros((count, 2, 2)), mahalanobis_sq)
    return Hypothesis(estimate, Evidence.none(count), (maps,), detection_score)


def test_the_score_of_a_usual_shape_is_the_mean_of_its_nodes():
    assert hypothesis([1, 2, 3, 6]).score == pytest.approx(3)


def test_four_nodes_at_one_place_count_as_two():
    crowded = hypothesis([1, 1, 1, 1, 4], reference=SQUARE[[0, 0, 0, 0, 2]])
    assert (crowded.nodes, crowded.score) == pytest.approx((3, np.mean([1, 1, 4])))


def test_an_unusual_shape_loses_and_a_strong_detection_gains():
    assert hypothesis(3, mahalanobis_sq=10).score < hypothesis(3).score < hypothesis(3, detection_score=0.5).score


def test_an_occlusion_is_no_match_but_beats_a_mismatch():
    covered = hypothesis(4, occluded=[0])
    assert (covered.visible_nodes, covered.match) == pytest.approx((3, 3))
    assert hypothesis([0, 4, 4, 4]).score < covered.score < hypothesis(4).score


def test_pruning_keeps_the_best_first_and_only_close_rivals():
    poor, close, best = hypothesis(2, shift=1), hypothesis(2.8, shift=2), hypothesis(3)
    assert prune([poor, close, best], margin=0.4) == [best, close]
    assert prune([poor, close, best], margin=0) == [best]


def test_a_repeat_of_a_better_hypothesis_is_no_rival():
    best, repeat = hypothesis(3), hypothesis(2.9, shift=0.05)
    rival, its_repeat = hypothesis(2.8, shift=1), hypothesis(2.7, shift=1.05)
    assert prune([its_repeat, rival, repeat, best], margin=1) == [best, rival]


def test_one_landmark_elsewhere_makes_a_rival():
    assert hypothesis(3).differs_from(hypothesis(3, reference=SQUARE * [[1.3], [1], [1], [1]]))


def test_the_beam_has_a_width():
    rivals = [hypothesis(3 - rank / 100, shift=rank) for rank in range(8)]
    assert prune(rivals[::-1], margin=1) == rivals[:BEAM_WIDTH]
