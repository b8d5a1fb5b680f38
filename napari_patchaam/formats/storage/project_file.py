"""The JSON files of a project: one for the whole, and one for each case. docs/projects.md describes them."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NotRequired, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator
from typing_extensions import TypedDict  # pydantic cannot check typing's before Python 3.12

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.landmarks.conventions import Conventions
from napari_patchaam.formats.template import Template

Millimetres = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class NewerVersion(InputError):
    """A sound file from a later release. Unlike a damaged one, it must be left exactly where it is."""


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Settings(Part):
    preset: str = "asm"
    options: dict[str, Any] = {}
    proposals: bool = True
    spacing: tuple[Millimetres, Millimetres] | None = None
    """(row, column), for images whose files state none."""
    annotator: str | None = None
    """The name that accepted cases record; the login name if there is none."""


class Naming(Part):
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


class ModelRecord(Part):
    id: str
    keys: tuple[str, ...]
    """The key of each of the model's landmarks."""
    recipe: str | None
    """A digest of the template and settings that it was built with; None for a model from elsewhere."""
    seen: dict[str, str]
    """The digest of each accepted case as it was when the model last learned."""
    built_from: int
    """The number of cases at its last full build."""


class Versioned(Part):
    VERSION: ClassVar[int] = 1
    """The one that this release writes."""
    version: int

    def upgraded(self) -> Self:
        """From an earlier version."""
        return self.model_copy(update={"version": self.VERSION})


class ProjectFile(Versioned):
    naming: Naming = Naming()
    settings: Settings = Settings()
    model: ModelRecord | None = None


class Landmark(TypedDict):
    state: Literal["missing", "predicted", "pinned"]
    xy: NotRequired[tuple[FiniteFloat, FiniteFloat]]
    frozen: NotRequired[bool]
    doubt: NotRequired[float]
    covariance: NotRequired[tuple[float, float, float]]
    """xx, xy, yy in square pixels."""


class CaseFile(Versioned):
    model_config = ConfigDict(ser_json_inf_nan="constants")
    VERSION = 3

    image: str
    """Relative to the image folder, with forward slashes."""
    frame: int = Field(0, ge=0)
    fingerprint: str | None = None
    status: Literal["new", "predicted", "edited", "accepted"]
    doubt: float | None = None
    found: bool = True
    why_not_found: str = ""
    group: str | None = None
    mirrored: bool = False
    spacing: tuple[Millimetres, Millimetres] | None = None
    spacing_unit: Literal["mm", "units"] = "mm"
    spacing_source: str | None = None
    accepted_by: str | None = None
    accepted_at: str | None = None
    proposed_by: str | None = None
    source: str | None = None
    source_digest: str | None = None
    source_conventions: Conventions | None = None
    as_imported: bool = False
    landmarks: dict[str, Landmark]
    read_as: int = Field(default=VERSION, exclude=True)
    """The version that the file on disk has."""

    def upgraded(self) -> Self:
        """Version 1 kept no reason, and version 2 knew an import only by who had accepted it."""
        reason = "" if self.found else self.why_not_found or "the object was not found"
        fields = {"why_not_found": reason, "as_imported": self.accepted_by == f"file {self.source}"}
        return super().upgraded().model_copy(update={**fields, "read_as": self.version})


class _AnyVersion(BaseModel):
    version: int


File = TypeVar("File", bound=Versioned)


def read(path: Path, kind: type[File]) -> File:
    return decode(path.read_bytes(), kind, path)


def decode(content: bytes, kind: type[File], path: Path) -> File:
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
