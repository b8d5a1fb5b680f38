"""The JSON files of a project: one for the whole, and one for each case. docs/projects.md describes them."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, NotRequired, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.fit import NotFound
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.landmarks.identity import Side
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.template import Template

Millimetres = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class NewerVersion(InputError):
    """A sound file from a later release. Unlike a damaged one, it must be left exactly where it is."""


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Settings(Stored):
    preset: str = "asm"
    options: dict[str, Any] = {}
    proposals: bool = True
    spacing: tuple[Millimetres, Millimetres] | None = None
    """(row, column), for images whose files state none."""
    spacing_source: Literal["typed", "project's ruler"] = "typed"
    annotator: str | None = None
    """The name that accepted cases record; the login name if there is none."""


class Naming(Stored):
    """The template, and the keys under which case files hold its landmarks. A key outlives a rename."""

    template: Template = Template(landmarks=())
    keys: tuple[str, ...] = ()
    retired: dict[str, str] = {}
    """For the key of each removed landmark, the role that it had."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if not len(self.template.landmarks) == len(self.keys) == len(set(self.keys)):
            raise ValueError("each landmark needs a key of its own")
        return self


class BaseRecord(Stored):
    """A model from elsewhere, on which the project's own builds."""

    id: str
    keys: tuple[str, ...]
    case_count: int
    recipe: str | None
    """The project's, if the model had all of its landmarks and contours."""


class ModelRecord(Stored):
    id: str
    keys: tuple[str, ...]
    """The key of each of the model's landmarks."""
    recipe: str | None
    """A digest of the template and settings that it was built with; None for a model from elsewhere."""
    seen: dict[str, str]
    """The digest of each accepted case as it was when the model last learned."""
    built_from: int
    """The number of cases at its last full build."""
    base: BaseRecord | None = None
    self_trained: bool = False
    """It has learned from the unmarked images too."""


class Versioned(Stored):
    VERSION: ClassVar[int] = 1
    """The one that this release writes."""
    version: int

    def upgraded(self) -> Self:
        """From an earlier version."""
        return self.model_copy(update={"version": self.VERSION})


class Round(Stored):
    """A blind repeat of some cases. The first round, of all cases, needs no entry."""

    cases: tuple[str, ...]
    """In the order in which they are to be marked."""
    proposals: bool = False


class CaseFacts(Stored):
    """What the user has said of an image or frame, whoever marks it."""

    covariates: dict[str, str] = {}
    note: str = ""
    exclusion: str = ""
    """Why it takes no part in statistics; empty if it does."""
    earlier: tuple[str, ...] = ()
    """Digests of the values that were replaced, by which a merge knows an outdated one."""


class Study(Stored):
    covariates: tuple[str, ...] = ()
    """Their names, in the order of their columns."""
    cases: dict[str, CaseFacts] = {}


class Comparison(Stored):
    """What takes part in statistics, and how groups are compared."""

    by: str | None = None
    """The covariate whose values are the study groups."""
    size: bool = False
    """Allow for centroid size."""
    slide: bool = False
    """Landmarks between key points are semilandmarks."""
    predictions: bool = False
    """Markings that no one has accepted take part."""
    excluded: bool = False
    """Excluded cases take part."""


class ProjectFile(Versioned):
    VERSION = 3

    rounds: dict[int, Round] = {}
    naming: Naming = Naming()
    settings: Settings = Settings()
    model: ModelRecord | None = None
    comparison: Comparison = Comparison()
    study: Study = Study()
    accounts: tuple[str, ...] = ()
    """Random names of the user accounts from which the first observer has worked in the viewer."""


class Landmark(TypedDict):
    state: Literal["missing", "predicted", "pinned"]
    xy: NotRequired[tuple[FiniteFloat, FiniteFloat]]
    frozen: NotRequired[bool]
    doubt: NotRequired[float]
    covariance: NotRequired[tuple[float, float, float]]
    """xx, xy, yy in square pixels."""


class Seat(NamedTuple):
    """Whose markings, of which round."""

    observer: str = ""
    round: int = 1


class CaseDetails(Stored):
    """All of a marking but its landmarks: in its file, in memory and in the lists. A change is a new version."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    image: str
    """Relative to the image folder, with forward slashes."""
    frame: int = Field(default=0, ge=0)
    fingerprint: str | None = None
    """Of the image that the points were placed on."""
    object: int = Field(default=1, ge=1)
    side: Side | None = None
    observer: str = ""
    """Empty for the project's first observer."""
    round: int = Field(default=1, ge=1)
    status: Status
    absent: bool = False
    """The observer has said that the image does not show this object."""
    reference: bool = False
    """Chosen to train and be measured; where several markings of an object are, their mean does."""
    doubt: float | None = None
    expected_error: float | None = None
    """In the pixel's shorter side."""
    alternatives: int = 0
    """The number of other readings that the fit had."""
    found: bool = True
    why_not_found: str = ""
    """One of `NotFound`; empty if it was found."""
    group: str | None = None
    """The patient. Study groups are the values of a covariate."""
    mirrored: bool = False
    inverted: bool = False
    """Its file has dark for light, so its negative is used."""
    spacing: tuple[Millimetres, Millimetres] | None = None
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

    @property
    def has_hand_work(self) -> bool:
        return self.status in (Status.EDITED, Status.ACCEPTED)

    @property
    def has_own_work(self) -> bool:
        """Hand work that was done in the project. An import can be made again from its file."""
        return self.has_hand_work and not self.as_imported

    @property
    def seat(self) -> Seat:
        return Seat(self.observer, self.round)

    @property
    def calibration(self) -> Calibration | None:
        return self.spacing and Calibration(self.spacing, self.spacing_unit, self.spacing_source)

    def details(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in _DETAILS}

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


_DETAILS = tuple(CaseDetails.model_fields)


class CaseFile(CaseDetails, Versioned):
    VERSION = 4

    landmarks: dict[str, Landmark]
    edition: str = ""
    """A random name that changes whenever the hand work does."""
    earlier: tuple[str, ...] = ()
    """Editions that this has replaced, by which an outdated copy of it is known."""
    read_as: int = Field(default=VERSION, exclude=True)
    """The version that the file on disk has."""

    def upgraded(self) -> Self:
        """Version 1 kept no reason, and version 2 knew an import only by who had accepted it."""
        reason = "" if self.found else self.why_not_found or NotFound.ABSENT.value
        as_imported = self.as_imported if self.version > 2 else self.accepted_by == f"file {self.source}"
        fields = {"why_not_found": reason, "as_imported": as_imported}
        return super().upgraded().model_copy(update={**fields, "read_as": self.version})


class _AnyVersion(BaseModel):
    version: int


def read[File: Versioned](path: Path, kind: type[File]) -> File:
    return decode(path.read_bytes(), kind, path)


def decode[File: Versioned](content: bytes, kind: type[File], path: Path) -> File:
    try:
        if (version := _AnyVersion.model_validate_json(content).version) > kind.VERSION:
            raise NewerVersion(f"saved by a newer release (format {version}); update napari-patchaam", path)
        file = kind.model_validate_json(content)
    except ValidationError as error:
        raise InputError(f"damaged: {first_cause(error)}", path) from error
    return file if version == kind.VERSION else file.upgraded()


def encode(content: Versioned) -> bytes:
    # A case's defaults are part of the format; a project's may change between releases, so they are spelled out.
    is_case = isinstance(content, CaseFile)
    return content.model_dump_json(exclude_defaults=is_case, indent=None if is_case else 1).encode()


def first_cause(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
