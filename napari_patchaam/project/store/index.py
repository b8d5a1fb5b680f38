"""What was learned from each of a project's files when it last had its stamp. It only saves time."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from napari_patchaam.formats.files.atomic import replacing

from .case import Summary
from .home import Home

Stamp = tuple[int, int]
ENTRIES_PER_LINE = 1000
"""Reading or writing a line holds the GIL, and so the viewer."""
_TABLES = ("images", "cases", "sources")


def stamp(path: Path | os.DirEntry) -> Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class Index(BaseModel):
    version: Literal[3]
    images: dict[str, tuple[Stamp, int, str | None]] = {}
    """The number of frames, and the fingerprint if it was needed."""
    cases: dict[str, tuple[Stamp, Summary]] = {}
    sources: dict[str, tuple[Stamp, str, list[str]]] = {}
    """The digest of each of the user's landmark files, and the cases that it has supplied."""

    @classmethod
    def empty(cls) -> Self:
        return cls(version=3)

    @classmethod
    def load(cls, home: Home) -> Self:
        index = cls.empty()
        with suppress(OSError, ValueError), home.index.open("rb") as lines:
            for part in map(cls.model_validate_json, lines):
                for table in _TABLES:
                    getattr(index, table).update(getattr(part, table))
        return index

    def save(self, home: Home) -> None:
        with suppress(OSError), replacing(home.index) as file:
            for table in _TABLES:
                entries = iter(getattr(self, table).items())
                while part := dict(islice(entries, ENTRIES_PER_LINE)):
                    file.write(
                        self.empty().model_copy(update={table: part}).model_dump_json(exclude_defaults=True).encode()
                        + b"\n"
                    )
