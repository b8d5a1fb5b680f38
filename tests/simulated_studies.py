"""Shapes of simulated studies, in which the groups' true means are equal unless a difference is planted."""

from dataclasses import dataclass

import numpy as np

from napari_patchaam.core.statistics.morphometrics import analyse_shapes
from napari_patchaam.core.statistics.permutation import Sample, permutation_test

ANGLES = np.arange(8) * np.pi / 4
OUTLINE = np.column_stack([np.sin(ANGLES), 1.5 * np.cos(ANGLES)])
BULGE = np.zeros((8, 2))
BULGE[2, 0] = 1
SD = 0.03


@dataclass(frozen=True)
class Design:
    patients: tuple[int, ...] = (12, 12)
    """In each group."""
    spreads: tuple[float, ...] = (1, 1)
    most_images: int = 1
    paired: int = 0
    """So many patients are in both of the first two groups."""
    growth: float = 0
    """The second group is larger by this logarithm, and shape changes with size."""
    size: bool = False
    planted: float = 0
    """In standard deviations of one coordinate of one landmark."""
    knows_patients: bool = True

    def p(self, seed, permutations=199):
        random = np.random.default_rng(seed)
        groups = np.repeat(np.arange(len(self.patients)), self.patients)
        patients = np.arange(len(groups))
        patients[self.patients[0] :][: self.paired] = np.arange(self.paired)
        own = random.normal(0, SD, (len(groups), 8, 2))[patients] * np.take(self.spreads, groups)[:, None, None]
        log_sizes = random.normal(0, 0.1, len(groups))[patients] + self.growth * (groups == 1)
        bulges = self.planted * SD * (groups == 1) + 0.5 * log_sizes * bool(self.growth)
        shapes = (OUTLINE + own + bulges[:, None, None] * BULGE) * np.exp(log_sizes)[:, None, None]

        rows = np.repeat(np.arange(len(groups)), random.integers(1, self.most_images + 1, len(groups)))
        marked = (shapes[rows] + random.normal(0, SD / 3, (len(rows), 8, 2))) @ [1, 1j]
        posed = marked * np.exp(1j * random.normal(0, 0.3, (len(rows), 1))) + random.normal(0, 5, (len(rows), 1))
        analysis = analyse_shapes(np.stack([posed.real, posed.imag], axis=-1))
        whose = patients[rows] if self.knows_patients else np.arange(len(rows))
        sample = Sample.of(analysis.coordinates, groups[rows], whose, np.log(analysis.sizes) if self.size else None)
        return permutation_test(sample, permutations, seed).p

    def share_significant(self, studies):
        return np.mean([self.p(seed) <= 0.05 for seed in range(studies)])


WITHOUT_A_DIFFERENCE = {
    "two groups of 12": Design(),
    "three groups": Design((6, 10, 14), (1, 1, 1)),
    "8 that vary twice as much as 30": Design((8, 30), (2, 1)),
    "up to 5 images of a patient": Design(most_images=5),
    "before and after": Design(paired=12),
    "half of the patients in both groups": Design(paired=6),
    "a difference of size, allowed for": Design(growth=0.2, size=True),
}
