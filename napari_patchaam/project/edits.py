"""What each action does to a case: a case in, a case out."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.fit import Fit
from ..formats.predictions import is_marked
from .case import GONE, Case, State, Status

Indices = int | Sequence[int] | np.ndarray
_FOUND = {"found": True, "why_not_found": ""}


def place(case: Case, index: int, point: ArrayLike) -> Case:
    if np.shape(point) != (2,) or not np.isfinite(point).all():
        raise InputError(f"{case.path}: {point!r} is not a position")
    points = case.points.copy()
    points[index] = point
    return _edit(case, _chosen(case, index), State.PINNED, points)


def move(case: Case, points: ArrayLike, pin: Indices = ()) -> Case:
    points = _checked(case, points)
    given = np.isfinite(points).all(axis=1)
    pinned = _chosen(case, pin) & given
    states = np.where(pinned, State.PINNED, np.maximum(_reopened_states(case), State.PREDICTED))
    return _edit(case, pinned | (given & (case.states != State.MISSING)), states, points)


def set_state(case: Case, indices: Indices, state: State) -> Case:
    chosen = _chosen(case, indices)
    return _edit(case, chosen & case.placed if state >= State.PREDICTED else chosen, state, case.points)


def freeze(case: Case, indices: Indices, frozen: bool) -> Case:
    now = np.where(_chosen(case, indices) & (case.states != State.UNPLACED), frozen, case.frozen)
    if np.array_equal(now, case.frozen):
        return case
    return case.changed(frozen=now, status=case.status if case.has_hand_work else Status.EDITED)


def clear(case: Case) -> Case:
    if case.status is Status.NEW:
        return case
    thawed = case.changed(frozen=np.zeros_like(case.frozen))
    emptied = _edit(thawed, np.ones_like(case.frozen), State.UNPLACED, case.points)
    return emptied.changed(status=Status.NEW, doubt=None, proposed_by=None, fingerprint=None, **_FOUND)


def accept(case: Case, annotator: str) -> Case:
    if case.problem == GONE:
        raise InputError(f"{case.path}: {GONE}")
    if not case.placed.any():
        raise InputError(f"{case.path}: no landmark is placed, so there is nothing to accept")
    if case.status is Status.ACCEPTED and case.problem is None:
        return case
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    # Accepting vouches for the points on the image as it is now, so its fingerprint is taken afresh.
    return case.changed(status=Status.ACCEPTED, accepted_by=annotator, accepted_at=now, fingerprint=None, **_FOUND)


def unaccept(case: Case) -> Case:
    return _with_landmarks(case, _reopened_states(case), case.points) if case.status is Status.ACCEPTED else case


def mirror(case: Case, mirrored: bool) -> Case:
    if mirrored == case.mirrored:
        return case
    # A proposal was made for the other side, and is worthless now.
    return (case if case.has_hand_work else clear(case)).changed(mirrored=mirrored)


def bring_in(case: Case, points: ArrayLike, *, accepted_by: str, predicted: bool = False) -> Case:
    """The case with points from a file. They count as accepted unless the file or the points say otherwise."""
    points = _checked(case, points)
    given, marked = np.isfinite(points).all(axis=1), predicted_points(points)
    if predicted and not marked.any():
        marked = given
    ours = marked.any()
    states = np.select([marked, given], [State.PREDICTED, State.PINNED], State.UNPLACED if ours else State.MISSING)
    case = _with_landmarks(clear(case), states, points)
    if ours:
        return case.changed(status=Status.EDITED if (given & ~marked).any() else Status.PREDICTED)
    return accept(case, accepted_by)


def predicted_points(points: np.ndarray) -> np.ndarray:
    """(N,) which points of a file are our predictions. In a large collection, a lone signature turns up by chance."""
    marked = is_marked(points)
    return marked & (marked.sum() > 1)


def take_fit(case: Case, fit: Fit, model_id: str) -> Case:
    """The case with the fit's points wherever there is no hand work. NaN in the fit means no opinion."""
    free = ~case.held & (case.states != State.MISSING) & np.isfinite(fit.points).all(axis=1)
    return case.changed(
        points=np.where(free[:, None], fit.points, case.points),
        states=np.where(free, State.PREDICTED, case.states).astype(np.int8),
        point_doubts=np.where(free, fit.point_doubts, case.point_doubts),
        covariances=np.where(free[:, None, None], fit.covariances, case.covariances),
        status=case.status if case.has_hand_work else Status.PREDICTED,
        doubt=float(fit.doubt),
        found=bool(fit.found),
        why_not_found=fit.problem,
        proposed_by=model_id,
        fingerprint=case.fingerprint if case.has_hand_work else None,
    )


def _chosen(case: Case, indices: Indices) -> np.ndarray:
    chosen = np.zeros(len(case.keys), bool)
    if np.size(indices):
        chosen[np.asarray(indices)] = True
    return chosen


def _checked(case: Case, points: ArrayLike) -> np.ndarray:
    points = np.asarray(points, float)
    if points.shape != case.points.shape:
        raise InputError(f"{case.path}: the template has {len(case.keys)} landmarks, not an array of {points.shape}")
    return points


def _reopened_states(case: Case) -> np.ndarray:
    """Accepted points are hand work, so they are pinned when the case is edited again."""
    return np.where(case.placed & (case.status is Status.ACCEPTED), State.PINNED, case.states)


def _edit(case: Case, chosen: np.ndarray, states: State | np.ndarray, points: np.ndarray) -> Case:
    chosen, before = chosen & ~case.frozen, _reopened_states(case)
    states, points = np.where(chosen, states, before), np.where(chosen[:, None], points, case.points)
    if np.array_equal(states, before) and np.array_equal(points, case.points, equal_nan=True):
        return case
    return _with_landmarks(case, states, points)


def _with_landmarks(case: Case, states: np.ndarray, points: np.ndarray) -> Case:
    predicted = states == State.PREDICTED
    return case.changed(
        points=np.where((states >= State.PREDICTED)[:, None], points, np.nan),
        states=states.astype(np.int8),
        point_doubts=np.where(predicted, case.point_doubts, 0),
        covariances=np.where(predicted[:, None, None], case.covariances, 0),
        status=Status.EDITED if states.any() else Status.NEW,
        accepted_by=None,
        accepted_at=None,
    )
