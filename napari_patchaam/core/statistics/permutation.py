"""Whether groups differ in mean shape: a permutation test on Procrustes distances, in which a patient counts once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_patchaam.core.errors import Progress

PERMUTATIONS = 9999
NUMBERS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Sample:
    """A row for each patient and group: the mean of that patient's cases in that group."""

    shapes: np.ndarray
    """(rows, 2N) Procrustes coordinates."""
    groups: np.ndarray
    patients: np.ndarray
    covariate: np.ndarray | None

    @classmethod
    def of(
        cls, coordinates: np.ndarray, groups: np.ndarray, patients: np.ndarray, covariate: np.ndarray | None = None
    ) -> Self:
        """From (cases, N, 2) coordinates, and (cases,) whole numbers for the groups and patients."""
        pairs, row_of, counts = np.unique(np.c_[patients, groups], axis=0, return_inverse=True, return_counts=True)

        def means(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((len(pairs), values[0].size))
            np.add.at(sums, row_of, values.reshape(len(values), -1))
            return sums / counts[:, None]

        return cls(means(coordinates), pairs[:, 1], pairs[:, 0], None if covariate is None else means(covariate)[:, 0])

    def only(self, groups: list[int]) -> Self:
        rows = np.isin(self.groups, groups)
        covariate = None if self.covariate is None else self.covariate[rows]
        return type(self)(self.shapes[rows], self.groups[rows], self.patients[rows], covariate)

    @property
    def membership(self) -> np.ndarray:
        """(rows, groups) of 0 and 1."""
        return (self.groups[:, None] == np.unique(self.groups)).astype(float)

    @property
    def nuisance(self) -> np.ndarray:
        """(rows, 1) the centred covariate; (rows, 0) if there is none, or it does not vary within the groups."""
        if self.covariate is None:
            return np.empty((len(self.groups), 0))
        varies = any(np.ptp(self.covariate[self.groups == group]) > 1e-9 for group in np.unique(self.groups))
        return (self.covariate - self.covariate.mean())[:, None][:, : int(varies)]

    def group_means(self) -> np.ndarray:
        """(groups, N, 2), at the mean of the covariate."""
        membership = self.membership
        fitted = np.linalg.lstsq(np.c_[membership, self.nuisance], self.shapes)[0]
        return fitted[: membership.shape[1]].reshape(membership.shape[1], -1, 2)


@dataclass(frozen=True)
class GroupTest:
    f: float
    """The squared distances between the group means, over what the scatter within each group would give by chance."""
    explained: float
    """R²: the share of the shapes' variance that lies between the groups."""
    p: float
    permutations: int


def permutation_test(
    sample: Sample, permutations: int = PERMUTATIONS, seed: int = 0, progress: Progress | None = None
) -> GroupTest:
    """Each group needs two rows. With a covariate, its residuals are permuted (Freedman and Lane 1983)."""
    statistic, random = _Statistic(sample), np.random.default_rng(seed)
    rows = len(sample.groups)
    (between,), (observed,) = statistic(np.arange(rows)[None])
    size = max(1, NUMBERS_AT_ONCE // (statistic.columns.shape[0] * max(sample.shapes.shape)))
    blocks, as_large = _exchangeable(sample.patients), 0
    for done in range(0, permutations, size):
        if progress:
            progress(done, permutations)
        orders = np.tile(np.arange(rows), (min(size, permutations - done), 1))
        for block in blocks:
            orders[:, block] = random.permuted(orders[:, block], axis=-1)
        # Orders that only rearrange each group tie with the observed one, but for rounding.
        as_large += int(np.sum(statistic(orders)[1] >= observed * (1 - 1e-9)))
    total = np.sum((sample.shapes - sample.shapes.mean(axis=0)) ** 2)
    explained = between / total if total else 0.0
    return GroupTest(float(observed), float(explained), (as_large + 1) / (permutations + 1), permutations)


def holm(p: list[float]) -> list[float]:
    """P-values that allow for all of these tests being made."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1).tolist()


def _exchangeable(patients: np.ndarray) -> list[np.ndarray]:
    """(sets, rows) arrays. Patients of one group change places; one who is in several changes only with themself."""
    order = np.argsort(patients, kind="stable")
    _, starts, counts = np.unique(patients[order], return_index=True, return_counts=True)
    blocks = {count: order[starts[counts == count, None] + np.arange(count)] for count in np.unique(counts)}
    return [block.T if count == 1 else block for count, block in blocks.items()]


class _Statistic:
    """The F of Procrustes ANOVA, but with each group's own scatter in place of the pooled one.

    Pooled, a small group that varies much, as patients do beside controls, would seem to differ in its mean too.
    All that it needs of a permutation are the sums of the shapes over a few `columns`: one matrix product.
    """

    def __init__(self, sample: Sample) -> None:
        membership, nuisance = sample.membership, sample.nuisance
        rows, self._groups = membership.shape
        terms = np.c_[np.ones(rows), nuisance]
        self._reduced = terms.shape[1]
        basis = np.linalg.qr(np.c_[terms, membership[:, 1:]]).Q
        reduced, effect = np.split(basis, [self._reduced], axis=1)
        centred = sample.shapes - sample.shapes.mean(axis=0)
        self._residuals = centred - reduced @ (reduced.T @ centred)
        self._squares = np.sum(self._residuals**2, axis=1)

        self.columns = (membership.T[:, None] * terms.T).reshape(-1, rows)
        """(groups * terms, rows): each term, within each group."""
        self._to_basis = np.linalg.lstsq(self.columns.T, basis)[0]
        self._gram = self.columns @ self.columns.T
        freedom = (1 - np.sum(basis**2, axis=1)) @ membership
        self._weights = np.sum(effect**2, axis=1) @ membership / np.maximum(freedom, 1e-9)

    def __call__(self, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sum of squares between the groups, and F, for each of (permutations, rows) orders."""
        count, rows = orders.shape
        columns = self.columns[:, orders]
        sums = (columns.reshape(-1, rows) @ self._residuals).reshape(len(columns), count, -1).swapaxes(0, 1)
        products = sums @ sums.mT
        effect = self._to_basis[:, self._reduced :]
        between = np.einsum("ak,pab,bk->p", effect, products, effect)

        # A group's residual is its |shapes|² - 2 shapes·fit + |fit|², where the fit is `hat @ sums` in the columns.
        hat = self._to_basis @ self._to_basis.T
        with_fit = hat @ products
        by_column = np.einsum("paa->pa", self._gram @ with_fit @ hat - 2 * with_fit)
        squares = (columns[:: self._reduced] @ self._squares).T
        within = squares + by_column.reshape(count, self._groups, -1).sum(axis=2)
        return between, between / np.maximum(within @ self._weights, 1e-24)
