from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from simulated_studies import WITHOUT_A_DIFFERENCE, Design

from napari_patchaam.core.statistics.permutation import Sample, holm, permutation_test


def one_number(values, groups, patients=None, covariate=None):
    """Shapes that differ in a single coordinate, for which there are textbook tests."""
    shapes = np.zeros((len(values), 3, 2))
    shapes[:, 0, 0] = values
    return Sample.of(shapes, groups, np.arange(len(values)) if patients is None else patients, covariate)


@pytest.mark.parametrize("design", WITHOUT_A_DIFFERENCE)
def test_one_study_in_twenty_finds_a_difference_that_is_not_there(design):
    studies = 400
    low, high = stats.binom.interval(0.995, studies, 0.05)
    assert low <= WITHOUT_A_DIFFERENCE[design].share_significant(studies) * studies <= high


@pytest.mark.parametrize("design", [Design(most_images=5, knows_patients=False), Design(growth=0.2)])
def test_the_simulation_shows_the_false_findings_of_ignoring_patients_or_size(design):
    assert design.share_significant(50) > 0.5


@pytest.mark.parametrize(
    "design", [Design(planted=3), Design(planted=3, growth=0.1, size=True), Design(planted=1, paired=12)]
)
def test_a_planted_difference_is_found(design):
    assert design.share_significant(50) >= 0.8


def test_for_one_number_it_is_welchs_test_over_all_ways_to_split_the_patients():
    values, groups = np.array([0.3, 2.9, 1.4, 4.0, 0.1, -0.4, 0.5, 0.2, 0.9]), np.repeat([0, 1], [4, 5])

    def welch(first):
        return stats.ttest_ind(values[list(first)], np.delete(values, first), equal_var=False).statistic ** 2

    test = permutation_test(one_number(values, groups), 50_000)
    assert test.f == pytest.approx(welch(range(4)))
    assert test.explained == pytest.approx(stats.pearsonr(values, groups).statistic ** 2)
    assert test.p == pytest.approx(np.mean([welch(each) >= test.f - 1e-9 for each in combinations(range(9), 4)]), 0.05)


def test_a_patient_in_both_groups_changes_places_only_with_themself():
    before = np.array([0.0, 10, 20, 30, 40])
    sample = one_number(np.r_[before, before + 1], np.repeat([0, 1], 5), np.tile(np.arange(5), 2))
    assert permutation_test(sample, 20_000).p == pytest.approx(2 / 2**5, 0.1)


def test_more_images_of_the_same_patients_change_nothing():
    values, groups = np.random.default_rng(0).normal(size=10), np.repeat([0, 1], 5)
    rows = np.repeat(np.arange(10), [9, 1, 1, 2, 1, 1, 5, 1, 1, 1])
    once, repeated = one_number(values, groups), one_number(values[rows], groups[rows], rows)
    assert permutation_test(repeated).p == permutation_test(once).p
    assert_allclose(repeated.group_means(), once.group_means())


def test_means_are_taken_at_the_same_size():
    sizes, groups = np.array([1.0, 2, 3, 5, 6, 7]), np.repeat([0, 1], 3)
    sample = one_number(2 * sizes + 0.5 * groups, groups, covariate=sizes)
    assert_allclose(sample.group_means()[:, 0, 0], [8, 8.5])


def test_holms_method():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
