"""Templates: named landmarks in fixed order and the contours through them, stored as JSON."""

from collections import Counter
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..core.errors import InputError
from ..core.limits import MAX_LANDMARKS
from ..core.topology import Chain, Topology
from .atomic import replacing


class Contour(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    name: str
    landmarks: tuple[str, ...] = Field(min_length=2)
    closed: bool = False
    keys: tuple[str, ...] = ()
    """Its anatomical key points; the other landmarks are spaced evenly between them."""


class Template(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    landmarks: tuple[str, ...] = Field(max_length=MAX_LANDMARKS)
    contours: tuple[Contour, ...] = ()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, count in Counter(self.landmarks).items():
            if count > 1:
                raise ValueError(f"the landmark {name!r} is listed {count} times")
        for contour in self.contours:
            if unknown := set(contour.landmarks).difference(self.landmarks):
                raise ValueError(f"the contour {contour.name!r} names the unknown landmark {min(unknown)!r}")
        return self

    @property
    def topology(self) -> Topology:
        index = {name: i for i, name in enumerate(self.landmarks)}
        chains = (Chain(tuple(index[name] for name in c.landmarks), c.closed) for c in self.contours)
        return Topology(len(self.landmarks), tuple(chains))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            return cls.model_validate_json(Path(path).read_bytes())
        except ValidationError as error:
            raise InputError(f"{path}: not a template: {error.errors()[0]['msg']}") from error

    def save(self, path: str | Path) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json(indent=1, exclude_defaults=True).encode())
