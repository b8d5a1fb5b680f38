"""One image, or one frame of a stack, and its landmarks. Cases are immutable: a change makes a new one."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.provenance import STATE_NAMES, Provenance, State, Status
from napari_patchaam.formats.storage.project_file import CaseFile, Landmark

GONE = "the image is gone"
REPLACED = "the image was replaced after its landmarks were placed"
CONTESTED = "two copies of the project hold different hand work on it"


class Summary(NamedTuple):
    """What is known of a case without reading its file."""

    image: str
    frame: int = 0
    status: Status = Status.NEW
    doubt: float | None = None
    found: bool = True
    group: str | None = None
    mirrored: bool = False
    fingerprint: str | None = None
    digest: str = ""
    """Changes whenever the case would teach a model something else."""
    source_digest: str | None = None
    file: str | None = None
    problem: str | None = None
    why_not_found: str = ""
    source: str | None = None
    as_imported: bool = False
    rivals: tuple[str, ...] = ()
    """Other files for this case that hold different hand work."""

    @classmethod
    def of(cls, record: CaseFile, file: str) -> Self:
        digest = ""
        if record.status == Status.ACCEPTED:
            points = sorted((key, landmark["xy"]) for key, landmark in record.landmarks.items() if "xy" in landmark)
            digest = digest_of(points, record.mirrored, record.spacing, record.fingerprint)
        shown = (Status(record.status), record.doubt, record.found, record.group, record.mirrored)
        digests = (record.fingerprint, digest, record.source_digest)
        return cls(
            record.image,
            record.frame,
            *shown,
            *digests,
            file,
            None,
            record.why_not_found,
            record.source,
            record.as_imported,
        )

    @property
    def trains(self) -> bool:
        return self.status is Status.ACCEPTED and self.problem is None


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    path: Path
    image: str
    """The path relative to the project's image folder."""
    frame: int
    keys: tuple[str, ...]
    points: np.ndarray
    """(N, 2) row, column in the image as it is stored, mirrored or not; NaN where unplaced or missing."""
    states: np.ndarray
    frozen: np.ndarray
    point_doubts: np.ndarray
    covariances: np.ndarray
    status: Status = Status.NEW
    doubt: float | None = None
    found: bool = True
    why_not_found: str = ""
    """In words for the user, such as "the image looks mirrored"; empty if it was found."""
    group: str | None = None
    mirrored: bool = False
    spacing: tuple[float, float] | None = None
    """Set for this case alone; `Snapshot.calibration` gives the one that applies."""
    spacing_unit: Literal["mm", "units"] = "mm"
    spacing_source: str | None = None
    accepted_by: str | None = None
    accepted_at: str | None = None
    proposed_by: str | None = None
    source: str | None = None
    """The user's landmark file that the points came from."""
    source_digest: str | None = None
    source_conventions: Conventions | None = None
    """How that file was read; None if it came in before that was recorded."""
    as_imported: bool = False
    """No one has worked on the landmarks since, so they follow the file."""
    fingerprint: str | None = None
    """Of the image that the points were placed on."""
    retired: Mapping[str, Landmark] = field(default_factory=dict)
    """Landmarks that the template no longer has."""
    problem: str | None = None
    revision: int = 0

    def __post_init__(self) -> None:
        for array in (self.points, self.states, self.frozen, self.point_doubts, self.covariances):
            array.flags.writeable = False

    @property
    def placed(self) -> np.ndarray:
        return self.states >= State.PREDICTED

    @property
    def held(self) -> np.ndarray:
        """(N,) the hand work, which no fit may move."""
        return self.placed & ((self.states == State.PINNED) | self.frozen | (self.status is Status.ACCEPTED))

    @property
    def pins(self) -> dict[int, tuple[float, float]]:
        return {int(i): (float(self.points[i, 0]), float(self.points[i, 1])) for i in np.flatnonzero(self.held)}

    @property
    def has_hand_work(self) -> bool:
        return self.status in (Status.EDITED, Status.ACCEPTED)

    @property
    def provenance(self) -> Provenance:
        return Provenance(self.status, self.states, self.why_not_found)

    @property
    def calibration(self) -> Calibration | None:
        return self.spacing and Calibration(self.spacing, self.spacing_unit, self.spacing_source)

    def next_unplaced(self, after: int = -1) -> int | None:
        """The first unplaced landmark after the given one, going round to those that were skipped."""
        unplaced = np.flatnonzero(self.states == State.UNPLACED)
        return int(unplaced[np.searchsorted(unplaced, after, "right") % len(unplaced)]) if len(unplaced) else None

    def changed(self, **fields: Any) -> Self:
        return replace(self, **fields)

    @classmethod
    def from_record(cls, record: CaseFile, id: str, folder: Path, keys: tuple[str, ...], **fields: Any) -> Self:
        stored = dict(record.landmarks)
        landmarks = [stored.pop(key, None) for key in keys]
        table = np.array([_row(landmark) if landmark else _UNPLACED_ROW for landmark in landmarks]).reshape(-1, 9)
        states, frozen, doubts = table[:, 0].astype(np.int8), table[:, 1] > 0, table[:, 2]
        points, covariances = table[:, 3:5].copy(), table[:, 5:].reshape(-1, 2, 2)
        plain = {name: getattr(record, name) for name in _PLAIN_FIELDS}
        arrays = {"points": points, "states": states, "frozen": frozen, "covariances": covariances}
        plain |= {"status": Status(record.status), "point_doubts": doubts, "retired": stored, **arrays, **fields}
        return cls(id=id, path=folder / record.image, keys=keys, **plain)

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
        plain = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        record = CaseFile(version=CaseFile.VERSION, status=self.status.value, landmarks={}, **plain)
        return record.model_copy(update={"landmarks": landmarks})


_PLAIN_FIELDS = tuple(CaseFile.model_fields.keys() - {"version", "read_as", "status", "landmarks"})
_UNPLACED_ROW = (0, 0, 0, np.nan, np.nan, 0, 0, 0, 0)


def _row(landmark: Landmark) -> tuple[float, ...]:
    """State, frozen, doubt, row, column and the covariance's four entries."""
    state = landmark["state"] if "xy" in landmark else "missing"
    x, y = (np.nan, np.nan) if state == "missing" else landmark["xy"]
    xx, xy, yy = landmark.get("covariance", (0, 0, 0))
    return STATE_NAMES.index(state), landmark.get("frozen", False), landmark.get("doubt", 0.0), y, x, yy, xy, xy, xx


def blank_record(summary: Summary) -> CaseFile:
    return CaseFile(version=CaseFile.VERSION, image=summary.image, frame=summary.frame, status="new", landmarks={})


def case_id(image: str, frame: int, frames: int) -> str:
    return f"{image}#{frame}" if frames > 1 or frame else image


def digest_of(*values: object) -> str:
    """Of numbers and text, in lists and tuples."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
