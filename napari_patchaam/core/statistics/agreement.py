"""How well two raters agree on a quantity."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

Z_95 = 1.96


@dataclass(frozen=True)
class Agreement:
    """NaN where there are too few subjects. All but the correlations are in the quantity's unit."""

    n: int
    icc: float = np.nan
    icc_low: float = np.nan
    icc_high: float = np.nan
    bias: float = np.nan
    """The first rater's value less the second's, on average."""
    loa_low: float = np.nan
    loa_high: float = np.nan
    """Bland and Altman's 95% limits of agreement."""
    dahlberg: float = np.nan
    sdc: float = np.nan
    """The smallest detectable change: 1.96 √2 times the standard error of measurement, bias included."""


def agreement(first: np.ndarray, second: np.ndarray) -> Agreement:
    """Subjects that either rater has no value for are left out."""
    ratings = np.column_stack([first, second])
    ratings = ratings[np.isfinite(ratings).all(axis=1)]
    differences, count = ratings[:, 0] - ratings[:, 1], len(ratings)
    if count == 0:
        return Agreement(0)
    bias, dahlberg = differences.mean(), np.sqrt(np.square(differences).mean() / 2)
    if count == 1:
        return Agreement(1, bias=bias, dahlberg=dahlberg)
    reach = Z_95 * differences.std(ddof=1)
    _, raters, residual = mean_squares(ratings)
    error_variance = residual + max(raters - residual, 0) / count
    sdc = Z_95 * np.sqrt(2 * error_variance)
    return Agreement(count, *intraclass_correlation(ratings), bias, bias - reach, bias + reach, dahlberg, sdc)


def mean_squares(ratings: np.ndarray) -> tuple[float, float, float]:
    """Between subjects, between raters and residual, in a two-way analysis of (subjects, raters) values."""
    n, k = ratings.shape
    centred = ratings - ratings.mean()
    of_subjects, of_raters = centred.mean(axis=1, keepdims=True), centred.mean(axis=0, keepdims=True)
    residuals = centred - of_subjects - of_raters
    return (
        k * np.square(of_subjects).sum() / (n - 1),
        n * np.square(of_raters).sum() / (k - 1),
        np.square(residuals).sum() / ((n - 1) * (k - 1)),
    )


def intraclass_correlation(ratings: np.ndarray) -> tuple[float, float, float]:
    """Shrout and Fleiss's ICC(2,1), of absolute agreement between single random raters, and its 95% interval."""
    (n, k), (subjects, raters, residual) = ratings.shape, mean_squares(ratings)
    if subjects == 0:
        return np.nan, np.nan, np.nan
    icc = (subjects - residual) / (subjects + (k - 1) * residual + k * (raters - residual) / n)
    if icc == 1:
        return 1.0, 1.0, 1.0
    # Satterthwaite's degrees of freedom for the mixture of the two other mean squares.
    of_raters, of_residual = k * icc * raters, (n * (1 + (k - 1) * icc) - k * icc) * residual
    freedom = (of_raters + of_residual) ** 2 / (of_raters**2 / (k - 1) + of_residual**2 / ((n - 1) * (k - 1)))
    lower, upper = stats.f.ppf(0.975, n - 1, freedom), stats.f.ppf(0.975, freedom, n - 1)
    rest = k * raters + (k * n - k - n) * residual
    low = n * (subjects - lower * residual) / (lower * rest + n * subjects)
    high = n * (upper * subjects - residual) / (rest + n * upper * subjects)
    return icc, low, high
