"""Learning from unmarked images: fit them, learn from the fits that can be trusted, and repeat."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.pyramid import Pyramid

from .engine import Engine
from .sampling import evenly_spaced
from .training import Training

MOST_UNMARKED = 40  # more cost time and teach little
TRUSTED_SHARES = (0.2, 0.6)  # of the fits, in each round: the first model is right about few images
ENOUGH_MARKED = 6  # from so many cases on, a model learns nothing from its own fits

Loader = Callable[[int], Pyramid | None]
"""Gives the unmarked image of an index, or None if it cannot be used."""


def sample_unmarked(count: int, marked: int) -> list[int]:
    """The indices of the unmarked images that are worth fitting."""
    return evenly_spaced(count, MOST_UNMARKED) if marked < ENOUGH_MARKED else []


def step_count(sample: list[int]) -> int:
    return len(TRUSTED_SHARES) * len(sample)


def self_train(training: Training, sample: list[int], load: Loader, step: Callable[[], None]) -> Training:
    """A copy of `training` that also has the trusted fits. `step` is called `step_count` times."""
    taught = training
    weight = 1 - (training.case_count - 1) / (ENOUGH_MARKED - 1)
    for share in TRUSTED_SHARES if sample else ():
        engine = Engine.from_arrays(taught.arrays(), training.topology)
        fits: dict[int, Fit] = {}
        for index in sample:
            if pyramid := load(index):
                fits[index] = engine.quick_fit(pyramid)
            step()
        ranked = sorted(fits, key=lambda index: fits[index].doubt)
        taught = deepcopy(training)
        for index in ranked[: int(np.ceil(share * len(ranked)))]:
            if fits[index].found and (pyramid := load(index)):
                taught.add_fit(pyramid, fits[index].points, weight)
    return taught
