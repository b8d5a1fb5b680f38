"""What batch runs have written into a folder: one line of JSON for each file, appended before the file is written."""

import hashlib
from collections import defaultdict
from pathlib import Path

from pydantic import ValidationError

from napari_patchaam.formats.files.atomic import naming, replacing, write_whole

from .project_file import Stored

VERSION = 1
JOURNAL_NAME = ".patchaam-journal"


class JournalEntry(Stored):
    version: int = VERSION
    file: str
    """Relative to the folder, with forward slashes."""
    digest: str
    image: str = ""
    frame: int = 0
    fingerprint: str = ""
    model: str = ""
    doubt: float | None = None
    problem: str = ""
    """Why the object counts as not found, if it does."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / JOURNAL_NAME
        self._entries: dict[str, list[JournalEntry]] = defaultdict(list)
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            try:
                entry = JournalEntry.model_validate_json(line)
            except ValidationError:  # cut short by an interruption; a file without an entry is never overwritten
                continue
            self._entries[entry.file].append(entry)

    def files(self) -> list[str]:
        return list(self._entries)

    def latest(self, file: str) -> JournalEntry | None:
        return self._entries[file][-1] if file in self._entries else None

    def current(self, file: str) -> JournalEntry | None:
        """The entry for the file as it is now; None if it is absent, was not written by us, or was edited since."""
        path = self.folder / file
        if file not in self._entries or not path.is_file():
            return None
        now = digest(path.read_bytes())
        return next((entry for entry in reversed(self._entries[file]) if entry.digest == now), None)

    def may_write(self, file: str) -> bool:
        return not (self.folder / file).exists() or self.current(file) is not None

    def write(self, entry: JournalEntry, content: bytes) -> None:
        with naming(self._path), self._path.open("ab") as journal:
            journal.write(b"\n" + entry.model_dump_json().encode())
        self._entries[entry.file].append(entry)
        (self.folder / entry.file).parent.mkdir(parents=True, exist_ok=True)
        write_whole(self.folder / entry.file, content)

    def put(self, file: str, content: bytes) -> None:
        """Write a file that is no image's fit."""
        self.write(JournalEntry(file=file, digest=digest(content)), content)

    def compact(self) -> None:
        """Drop the entries of earlier runs."""
        if any(len(entries) > 1 for entries in self._entries.values()):
            self._entries |= {file: [self.current(file) or all[-1]] for file, all in self._entries.items()}
            with replacing(self._path) as journal:
                journal.writelines(b"\n" + entry.model_dump_json().encode() for (entry,) in self._entries.values())
