"""Learning from unmarked images: fit them, learn from the fits that can be trusted, and repeat."""

from collections.abc import Callable
from copy import deepcopy
from math import ceil

from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.pyramid import Pyramid

from .engine import Engine
from .sampling import evenly_spaced
from .training import Training

MOST_UNMARKED = 40  # more cost time and teach little
TRUSTED_SHARES = (0.2, 0.4, 0.5)  # of the fits, in each round: the first model is right about few images
ENOUGH_MARKED = 6  # from so many cases on, a model learns nothing from its own fits

Loader = Callable[[int], Pyramid | None]
"""Gives the unmarked image of an index, or None if it cannot be used."""


def sample_unmarked(count: int, marked: int) -> list[int]:
    """The indices of the unmarked images that are worth fitting."""
    return evenly_spaced(count, MOST_UNMARKED) if marked < ENOUGH_MARKED else []


def step_count(sample: list[int]) -> int:
    return sum(len(half) for half, _ in _rounds(sample))


def self_train(training: Training, sample: list[int], load: Loader, step: Callable[[], None]) -> Training:
    """A copy of `training` that also has the trusted fits. `step` is called `step_count` times.

    A model would only confirm the fits that it has learned from. So the two halves of the sample take turns, each
    fitted by a model that has learned from the other, and the result learns from both.
    """
    taught = training
    weight = 1 - max(len(training.shapes) - 1, 0) / (ENOUGH_MARKED - 1)
    rounds = _rounds(sample)
    for number, (half, share) in enumerate(rounds, 1):
        engine = Engine.from_arrays(taught.arrays(), training.topology)
        fits: dict[int, Fit] = {}
        for index in half:
            if pyramid := load(index):
                fits[index] = engine.quick_fit(pyramid)
            step()
        if number < len(rounds) or taught is training:
            taught = deepcopy(training)
        found = sorted((index for index in fits if fits[index].found), key=lambda index: fits[index].doubt)
        for index in found[: ceil(share * len(found))]:
            if pyramid := load(index):
                taught.add_fit(pyramid, fits[index].points, weight)
    return taught


def _rounds(sample: list[int]) -> list[tuple[list[int], float]]:
    """The images to fit, and the share of them to trust."""
    return [(sample[turn % 2 :: 2], share) for turn, share in enumerate(TRUSTED_SHARES)] if sample else []
