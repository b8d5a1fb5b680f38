"""Sliding landmarks along their contours, to where the mean shape bends least into each case (Bookstein 1997).

Points are complex numbers here.
"""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
from scipy.special import xlogy

from napari_patchaam.core.shape.topology import Topology

Run = tuple[int, ...]
"""The landmarks along a contour from one that stays to the next."""

MATRIX_ENTRIES_AT_ONCE = 2**20
RIDGE = 1e-9


def sliding_runs(topology: Topology, keys: list[Collection[int]]) -> tuple[Run, ...]:
    """`keys` has each contour's key points. A contour without any may be all corners, so nothing on it slides."""
    shared = set(np.flatnonzero(topology.membership.sum(axis=1) > 1).tolist())
    runs = []
    for chain, own in zip(topology.chains, keys, strict=True):
        path = chain.indices
        stops = [place for place, index in enumerate(path) if index in own or index in shared]
        if not set(own).intersection(path):
            continue
        if chain.closed:
            path, stops = path * 2, [*stops, stops[0] + len(path)]
        else:
            stops = [0, *stops, len(path) - 1]
        runs += [path[start : end + 1] for start, end in pairwise(stops) if end - start > 1]
    return tuple(runs)


def bending_energy_matrix(reference: np.ndarray) -> np.ndarray:
    """(N, N) B, such that the thin-plate spline from `reference` to the points z has the energy z* B z."""
    squares = np.abs(reference[:, None] - reference) ** 2
    affine = np.column_stack([np.ones(len(reference)), reference.real, reference.imag])
    non_affine = np.linalg.qr(affine, mode="complete").Q[:, 3:]
    kernel = non_affine.T @ xlogy(squares, squares) @ non_affine
    # The pseudo-inverse, as two landmarks may coincide.
    return non_affine @ np.linalg.pinv(kernel, rcond=1e-10, hermitian=True) @ non_affine.T


class Outlines:
    """The contours of (cases, N) shapes as they were marked. However often a landmark slides, it stays on them."""

    def __init__(self, marked: np.ndarray, runs: tuple[Run, ...]) -> None:
        self._marked, self._runs = marked, [np.array(run) for run in runs]
        self._points = marked.copy()
        steps = [np.abs(np.diff(marked[:, run], axis=1)) for run in self._runs]
        self._arcs = [np.cumulative_sum(each, axis=1, include_initial=True) for each in steps]
        self._places = [arc[:, 1:-1] for arc in self._arcs]

    def slide_towards(self, mean: np.ndarray) -> np.ndarray:
        """The (cases, N) shapes after one more step."""
        steps = self._best_steps(bending_energy_matrix(mean))
        ends = np.cumsum([len(run) - 2 for run in self._runs])
        for number, step in enumerate(np.split(steps, ends[:-1], axis=1)):
            run, arc = self._runs[number], self._arcs[number]
            # No landmark passes its neighbour or a key point.
            places = self._places[number] = np.sort((self._places[number] + step).clip(0, arc[:, -1:]), axis=1)
            self._points[:, run[1:-1]] = list(map(np.interp, places, arc, self._marked[:, run], strict=True))
        return self._points.copy()

    def _best_steps(self, energy: np.ndarray) -> np.ndarray:
        """(cases, semilandmarks): the distances along their tangents that make the energy least."""
        points = self._points
        sliders = np.concatenate([run[1:-1] for run in self._runs])
        tangents = np.sign(np.hstack([points[:, run[2:]] - points[:, run[:-2]] for run in self._runs]))
        slopes = (tangents.conj() * (points @ energy[:, sliders])).real
        among_sliders = energy[np.ix_(sliders, sliders)]
        # Without it, a slide that costs nothing, as along a straight line, could be of any length.
        ridge = (RIDGE * among_sliders.diagonal().mean() or 1.0) * np.eye(len(sliders))
        directions = np.stack([tangents.real, tangents.imag], axis=-1)
        steps, size = np.empty(slopes.shape), max(1, MATRIX_ENTRIES_AT_ONCE // among_sliders.size)
        for start in range(0, len(points), size):
            some = slice(start, start + size)
            curvatures = directions[some] @ directions[some].mT
            curvatures *= among_sliders
            curvatures += ridge
            steps[some] = -np.linalg.solve(curvatures, slopes[some, :, None])[..., 0]
        return steps
