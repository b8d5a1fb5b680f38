import numpy as np
import pytest

from napari_patchaam.core.statistics.agreement import agreement, intraclass_correlation, mean_squares

# Shrout and Fleiss (1979), table 2: six targets, four judges.
JUDGES = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)


def test_the_published_example():
    assert mean_squares(JUDGES) == pytest.approx((11.24, 32.49, 1.02), abs=0.005)
    assert intraclass_correlation(JUDGES) == pytest.approx((0.29, 0.02, 0.76), abs=0.005)


def test_the_interval_holds_the_true_correlation_about_as_often_as_it_says():
    random, held = np.random.default_rng(0), []
    for _ in range(400):
        ratings = random.normal(0, 2, (30, 1)) + random.normal(0, 0.3, (1, 2)) + random.normal(0, 1, (30, 2))
        _, low, high = intraclass_correlation(ratings)
        held.append(low <= 4 / (4 + 0.09 + 1) <= high)
    assert 0.91 < np.mean(held) < 0.98


def test_differences_by_hand():
    result = agreement(np.array([11.0, 23, 32, np.nan]), np.array([10.0, 20, 30, 40]))
    assert (result.n, result.bias, result.loa_low, result.loa_high) == pytest.approx((3, 2, 0.04, 3.96))
    assert result.dahlberg == pytest.approx((14 / 6) ** 0.5)
    assert result.sdc == pytest.approx(1.96 * (14 / 3) ** 0.5)


@pytest.mark.parametrize("values", [[], [1.0], [1.0, 1.0], [1.0, 2.0]])
def test_few_or_identical_values_give_no_warning(values, recwarn):
    result = agreement(np.array(values), np.array(values))
    assert result.icc == 1 if len(set(values)) > 1 else np.isnan(result.icc)
    assert not recwarn.list
