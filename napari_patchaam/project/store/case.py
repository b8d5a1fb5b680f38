"""A case as one observer has marked one of its objects in one round. It is immutable: a change makes a new one."""

import hashlib
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.importing.markings import Place, place_of
from napari_patchaam.formats.landmarks.provenance import STATE_NAMES, Provenance, State, Status
from napari_patchaam.formats.storage.project_file import CaseDetails, CaseFile, Landmark

from .mirroring import Mirror


class Trouble(StrEnum):
    """Why a case neither trains nor is exported."""

    GONE = "the image is gone"
    REPLACED = "the image was replaced after its landmarks were placed"
    CONTESTED = "two copies of the project hold different hand work on it"


class Summary(CaseDetails):
    """What is known of a case without reading its file."""

    case: str = ""
    """The id of the image or frame."""
    place: Place | None = None
    """In x and y."""
    work: str = ""
    """A digest of what a person has put in: all the points if they accepted it, or else those that they set."""
    edition: str = ""
    earlier: tuple[str, ...] = ()
    digest: str = ""
    """Changes whenever the case would teach a model something else."""
    file: str | None = None
    problem: str | None = None
    """A `Trouble`, or why its image cannot be read."""
    rivals: tuple[str, ...] = ()
    """Other files for this case that hold different hand work."""

    @classmethod
    def of(cls, record: CaseFile, file: str) -> Self:
        points = sorted((key, landmark["xy"]) for key, landmark in record.landmarks.items() if "xy" in landmark)
        digest = work = ""
        if record.status is Status.ACCEPTED:
            inverted = ["inverted"] * record.inverted  # so that the models of earlier releases stay current
            digest = digest_of(points, record.mirrored, record.spacing, record.fingerprint, *inverted)
        if record.has_own_work:
            set_by_hand = (item for item in record.landmarks.items() if digest or item[1]["state"] != "predicted")
            work = digest_of(sorted((key, landmark.get("xy")) for key, landmark in set_by_hand), record.absent)
        place = place_of(np.array([xy for _, xy in points]).reshape(-1, 2))
        descent: dict[str, Any] = {"edition": record.edition or work, "earlier": record.earlier}
        return cls(**record.details(), **descent, place=place, work=work, digest=digest, file=file)

    @property
    def trains(self) -> bool:
        return self.status is Status.ACCEPTED and self.problem is None and not self.absent


class Case(CaseDetails):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    id: str
    path: Path
    keys: tuple[str, ...]
    points: np.ndarray
    """(N, 2) row, column in the image as it is shown, mirrored or not; NaN where unplaced or missing."""
    states: np.ndarray
    frozen: np.ndarray
    point_doubts: np.ndarray
    covariances: np.ndarray
    retired: dict[str, Landmark]
    """Landmarks that the template no longer has."""
    problem: str | None = None
    revision: int = 0

    # Arrays cannot be compared as fields are.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def changed(self, **fields: Any) -> Self:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        return super().changed(**fields)

    def mirror(self, width: int = 1) -> Mirror:
        """To what a model sees, and back. The image's `width` does not matter to a shape."""
        return Mirror(self.mirrored, width)

    @property
    def placed(self) -> np.ndarray:
        return self.states >= State.PREDICTED

    @property
    def held(self) -> np.ndarray:
        """(N,) the hand work, which no fit may move."""
        return self.placed & ((self.states == State.PINNED) | self.frozen | (self.status is Status.ACCEPTED))

    @property
    def open_covariances(self) -> np.ndarray:
        """Zero for the hand work."""
        return self.covariances * ~self.held[:, None, None]

    @property
    def pins(self) -> dict[int, tuple[float, float]]:
        return {int(i): (float(self.points[i, 0]), float(self.points[i, 1])) for i in np.flatnonzero(self.held)}

    @property
    def provenance(self) -> Provenance:
        return Provenance(self.status, self.states, self.why_not_found)

    def next_unplaced(self, after: int = -1) -> int | None:
        """The first unplaced landmark after the given one, going round to those that were skipped."""
        unplaced = np.flatnonzero(self.states == State.UNPLACED)
        return int(unplaced[np.searchsorted(unplaced, after, "right") % len(unplaced)]) if len(unplaced) else None

    @classmethod
    def from_record(cls, record: CaseFile, id: str, folder: Path, keys: tuple[str, ...], **fields: Any) -> Self:
        stored = dict(record.landmarks)
        landmarks = [stored.pop(key, None) for key in keys]
        table = np.array([_row(landmark) if landmark else _UNPLACED_ROW for landmark in landmarks]).reshape(-1, 9)
        states, frozen, doubts = table[:, 0].astype(np.int8), table[:, 1] > 0, table[:, 2]
        points, covariances = table[:, 3:5].copy(), table[:, 5:].reshape(-1, 2, 2)
        arrays = {
            "points": points,
            "states": states,
            "frozen": frozen,
            "point_doubts": doubts,
            "covariances": covariances,
        }
        path = folder / record.image
        case = cls.model_construct(**record.details(), id=id, path=path, keys=keys, retired=stored)
        return case.changed(**arrays, **fields)

    def to_record(self) -> CaseFile:
        # Checked here for all points at once: pydantic would take as long over them as all the rest of a save.
        if not np.isfinite(self.points[self.placed]).all():
            raise InputError("a placed landmark has no position", self.path)
        landmarks: dict[str, Any] = dict(self.retired)
        points = zip(*self.points.T[::-1].tolist(), strict=True)
        covariances = zip(*self.covariances[:, (1, 0, 0), (1, 1, 0)].T.tolist(), strict=True)
        states, flags, doubts = (array.tolist() for array in (self.states, self.frozen, self.point_doubts))
        columns = (self.keys, states, points, flags, doubts, covariances)
        for key, state, xy, frozen, doubt, covariance in zip(*columns, strict=True):
            if (name := STATE_NAMES[state]) == "unplaced":
                continue
            landmark = landmarks[key] = {"state": name} if name == "missing" else {"state": name, "xy": xy}
            if frozen:
                landmark["frozen"] = True
            if name == "predicted":
                landmark["doubt"], landmark["covariance"] = doubt, covariance
        return CaseFile(version=CaseFile.VERSION, landmarks={}, **self.details()).changed(landmarks=landmarks)


_UNPLACED_ROW = (0, 0, 0, np.nan, np.nan, 0, 0, 0, 0)


def _row(landmark: Landmark) -> tuple[float, ...]:
    """State, frozen, doubt, row, column and the covariance's four entries."""
    state = landmark["state"] if "xy" in landmark else "missing"
    x, y = (np.nan, np.nan) if state == "missing" else landmark["xy"]
    xx, xy, yy = landmark.get("covariance", (0, 0, 0))
    return STATE_NAMES.index(state), landmark.get("frozen", False), landmark.get("doubt", 0.0), y, x, yy, xy, xy, xx


def blank_record(summary: Summary) -> CaseFile:
    return CaseFile(version=CaseFile.VERSION, **summary.details(), landmarks={})


def case_id(image: str, frame: int, frames: int) -> str:
    return f"{image}#{frame}" if frames > 1 or frame else image


def marking_id(case: str, marking: CaseDetails) -> str:
    """The first observer's first marking of the first object goes by the name of its case."""
    if (marking.object, marking.observer, marking.round) == (1, "", 1):
        return case
    return f"{case}|{marking.object}|{marking.observer}|{marking.round}"


def digest_of(*values: object) -> str:
    """Of numbers and text, in lists and tuples."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
