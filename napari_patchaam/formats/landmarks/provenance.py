"""Who placed each point: how a file declares it, and the one rule by which that is read."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from typing import Any, Self

import numpy as np

from napari_patchaam.core.fit import Fit
from napari_patchaam.formats.files.text import number

from .signature import is_signed

KEY = "patchaam"
"""Under which a declaration stands, in formats that have no table."""
COLUMNS = ("status", "state", "predicted_x", "predicted_y", "why_not_found")
"""The same in a table with a row for each point."""


class State(IntEnum):
    UNPLACED = 0
    MISSING = 1
    PREDICTED = 2
    PINNED = 3


class Status(StrEnum):
    NEW = "new"
    PREDICTED = "predicted"
    EDITED = "edited"
    ACCEPTED = "accepted"


STATE_NAMES = tuple(state.name.lower() for state in State)


@dataclass(frozen=True, eq=False)
class Declaration:
    """What a file says of a record. Another program may since have moved, rounded or reordered the points."""

    status: Status
    why_not_found: str = ""
    predicted: np.ndarray | None = None
    """(M, 2) where the model put its points, in the file's coordinates."""
    states: np.ndarray | None = None
    """(K,)"""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None, status: object = None) -> Declaration | None:
        """From what stands under `KEY`. A bare `status` may be the user's own, so there only "predicted" counts."""
        if not fields:
            return cls(Status.PREDICTED) if str(status).strip().lower() == Status.PREDICTED else None
        predicted = np.array(fields["predicted"], float).reshape(-1, 2) if "predicted" in fields else None
        return cls(Status(fields["status"]), str(fields.get("why_not_found", "")), predicted)

    @classmethod
    def from_text(cls, text: str, status: object = None) -> Declaration | None:
        return cls.from_fields(json.loads(text) if text.strip() else None, status)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[Any]]) -> Declaration | None:
        """From those of `COLUMNS` that a table has."""
        statuses, names = ([str(cell).lower() for cell in columns.get(title, ())] for title in ("status", "state"))
        reason = str(next(filter(None, columns.get("why_not_found", ())), ""))
        if not (statuses and names and set(statuses) <= set(Status) and set(names) <= set(STATE_NAMES)):
            return cls(Status.PREDICTED, reason) if statuses[:1] == [Status.PREDICTED] else None
        states, predicted = np.array([STATE_NAMES.index(name) for name in names]), None
        if "predicted_x" in columns and "predicted_y" in columns:
            places = [[*map(number, columns[title])] for title in ("predicted_x", "predicted_y")]
            predicted = np.transpose(places)[states == State.PREDICTED]
        status = Status(statuses[0]) if len(set(statuses)) == 1 else Status.EDITED
        return cls(status, reason, predicted, states)


@dataclass(frozen=True, eq=False)
class Provenance:
    status: Status
    states: np.ndarray
    """(K,)"""
    why_not_found: str = ""

    @classmethod
    def of(cls, xy: np.ndarray, declared: Declaration | None = None) -> Self:
        """For points exactly as their file has them. They are accepted unless something says otherwise."""
        given = np.isfinite(xy[:, 0])
        predicted = given & _predicted(xy, declared)
        declared = declared or Declaration(Status.PREDICTED if predicted.any() else Status.ACCEPTED)
        if declared.status is Status.ACCEPTED:
            return cls(Status.ACCEPTED, np.where(given, State.PINNED, State.MISSING))
        missing = ~given & (declared.states == State.MISSING)
        states = np.select([predicted, given, missing], [State.PREDICTED, State.PINNED, State.MISSING], State.UNPLACED)
        edited = declared.status is Status.EDITED or (given & ~predicted).any()
        return cls(Status.EDITED if edited else Status.PREDICTED, states, declared.why_not_found)

    @classmethod
    def of_fit(cls, fit: Fit) -> Self:
        return cls(Status.PREDICTED, np.full(len(fit.points), State.PREDICTED), fit.problem)

    @property
    def accepted(self) -> bool:
        return self.status is Status.ACCEPTED

    @property
    def predicted(self) -> np.ndarray:
        """(K,) the points that the model placed and no one has accepted."""
        return (self.states == State.PREDICTED) & (not self.accepted)

    def picked(self, rows: np.ndarray) -> Self:
        """For the points in these rows; -1 is a point that the file lacks."""
        return replace(self, states=np.append(self.states, State.MISSING if self.accepted else State.UNPLACED)[rows])

    def fields(self, xy: np.ndarray | None = None) -> dict[str, Any]:
        """What to write under `KEY`. Without the points, only their signature tells which are moved later."""
        fields: dict[str, Any] = {"status": self.status.value}
        if self.why_not_found:
            fields["why_not_found"] = self.why_not_found
        if xy is not None:
            fields["predicted"] = xy[self.predicted].round(6).tolist()
        return fields

    def text(self, xy: np.ndarray | None = None) -> str:
        return json.dumps(self.fields(xy), separators=(",", ":"))

    def rows(self, xy: np.ndarray) -> list[tuple[Any, ...]]:
        """The cells of `COLUMNS`, for each point."""
        places = np.where(self.predicted[:, None], xy, np.nan).tolist()
        return [
            (self.status.value, STATE_NAMES[state], x, y, self.why_not_found)
            for state, (x, y) in zip(self.states.tolist(), places, strict=True)
        ]


def _predicted(xy: np.ndarray, declared: Declaration | None) -> np.ndarray:
    """(K,) which points still lie where the model put them."""
    if declared and declared.predicted is not None:
        places = declared.predicted
        unmoved = np.concatenate([places.round(3), places.round(2), places.round(1), places.round(), np.trunc(places)])
        return np.isin(xy.round(3) @ [1, 1j], unmoved.round(3) @ [1, 1j])
    signed = is_signed(xy)
    if signed.any() or declared is None:
        return signed
    if declared.states is not None:
        return declared.states == State.PREDICTED
    return np.full(len(xy), declared.status is Status.PREDICTED)
