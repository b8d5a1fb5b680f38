"""What each action does to a case: a case in, a case out."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.fit import Fit
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.formats.importing.annotations import Annotation
from napari_patchaam.formats.landmarks.coordinates import SCALE_SOURCE
from napari_patchaam.formats.landmarks.provenance import State, Status

from .case import Case, Trouble

Indices = int | Sequence[int] | np.ndarray
_FOUND = {"found": True, "why_not_found": ""}
NO_FIT = {"doubt": None, "expected_error": None, "alternatives": 0, **_FOUND}


def place(case: Case, index: int, point: ArrayLike) -> Case:
    if np.shape(point) != (2,) or not np.isfinite(point).all():
        raise InputError(f"{point!r} is not a position", case.path)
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
    return case.changed(frozen=now, status=case.status if case.has_hand_work else Status.EDITED, as_imported=False)


def clear(case: Case) -> Case:
    if case.status is Status.NEW:
        return case
    thawed = case.changed(frozen=np.zeros_like(case.frozen))
    emptied = _with_landmarks(thawed, np.full_like(case.states, State.UNPLACED), case.points)
    return emptied.changed(status=Status.NEW, proposed_by=None, fingerprint=None, **NO_FIT)


def accept(case: Case, annotator: str) -> Case:
    if case.problem == Trouble.GONE:
        raise InputError(Trouble.GONE, case.path)
    if case.problem == Trouble.CONTESTED:
        raise InputError(f"{Trouble.CONTESTED}; choose one of them first", case.path)
    if not (case.placed.any() or case.absent):
        raise InputError("no landmark is placed, so there is nothing to accept", case.path)
    if case.status is Status.ACCEPTED and case.problem is None:
        return case
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    # Accepting vouches for the points on the image as it is now, so its fingerprint is taken afresh.
    signed = {"accepted_by": annotator, "accepted_at": now, "as_imported": False}
    return case.changed(status=Status.ACCEPTED, fingerprint=None, **signed, **_FOUND)


def mark_absent(case: Case, annotator: str) -> Case:
    """Saying so is a finished piece of work, as accepting is."""
    if case.absent:
        return case
    nothing = _with_landmarks(clear(case), np.full(len(case.keys), State.MISSING), case.points)
    return accept(nothing.changed(absent=True), annotator)


def unaccept(case: Case) -> Case:
    if case.absent:
        return clear(case)
    return _with_landmarks(case, _reopened_states(case), case.points) if case.status is Status.ACCEPTED else case


def mirror(case: Case, mirrored: bool) -> Case:
    return case if mirrored == case.mirrored else _without_proposal(case).changed(mirrored=mirrored)


def invert(case: Case, inverted: bool) -> Case:
    return case if inverted == case.inverted else _without_proposal(case).changed(inverted=inverted)


def _without_proposal(case: Case) -> Case:
    """For when the model is to see another image than the one that it was made for."""
    return case if case.has_hand_work else clear(case)


def calibrate(case: Case, calibration: Calibration | None) -> Case:
    if calibration == case.calibration:
        return case
    if calibration is None:
        return case.changed(spacing=None, spacing_unit="mm", spacing_source=None)
    return case.changed(spacing=calibration.pixel, spacing_unit=calibration.unit, spacing_source=calibration.source)


def bring_in(case: Case, annotation: Annotation, source: str | None, accepted_by: str) -> Case:
    """The case as a landmark file has it. It will follow its `source`, if that lies in the project's folder."""
    provenance, points = annotation.provenance, _checked(case, annotation.points)
    # A point that has not moved was placed on the image as it was then, whatever else has changed in its file.
    same_image = case.has_hand_work and (annotation.digest == case.source_digest or shares_a_point(case, points))
    fingerprint, followed = case.fingerprint if same_image else None, case.source is not None
    states = np.where(np.isfinite(points[:, 0]), provenance.states, np.minimum(provenance.states, State.MISSING))
    case = _with_landmarks(clear(case), states, points)
    if provenance.accepted:
        case = accept(case, accepted_by)
    else:
        reason = provenance.why_not_found
        case = case.changed(status=provenance.status, found=not reason, why_not_found=reason)
    if annotation.mirrored is not None and not followed:
        case = case.changed(mirrored=annotation.mirrored)
    if case.spacing_source in (None, SCALE_SOURCE):
        case = calibrate(case, annotation.calibration)
    return case.changed(
        source=source,
        source_digest=annotation.digest,
        source_conventions=annotation.conventions,
        as_imported=source is not None,
        fingerprint=fingerprint,
    )


def shares_a_point(case: Case, points: np.ndarray) -> bool:
    return bool(np.isclose(case.points, points, rtol=0, atol=1e-3).all(axis=1).any())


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
        expected_error=float(fit.expected_error),
        alternatives=len(fit.alternatives),
        found=bool(fit.found),
        why_not_found=str(fit.problem),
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
        raise InputError(f"the template has {len(case.keys)} landmarks, not an array of {points.shape}", case.path)
    return points


def _reopened_states(case: Case) -> np.ndarray:
    """Accepted points are hand work, so they are pinned when the case is edited again."""
    return np.where(case.placed & (case.status is Status.ACCEPTED), State.PINNED, case.states)


def _edit(case: Case, chosen: np.ndarray, states: State | np.ndarray, points: np.ndarray) -> Case:
    chosen = chosen & ~case.frozen
    # Placing a landmark takes back that the object is absent, and with it that the others are missing.
    before = np.full_like(case.states, State.UNPLACED) if case.absent else _reopened_states(case)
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
        as_imported=False,
        absent=False,
    )
