"""A folder of results that replaces an earlier one of its kind, and nothing else."""

from collections.abc import Iterable
from pathlib import Path

from napari_patchaam.formats.importing.folders import IGNORE_MARKER

from .journal import Journal


def write_files(files: Iterable[tuple[str, bytes]], folder: Path, kind: str, mark: str) -> list[Path]:
    """Write a report in place of an untouched one of its `kind`, which is known by the file or folder `mark`."""
    while folder.is_dir() and any(folder.iterdir()) and not _is_untouched_report(Journal(folder), mark):
        folder /= kind
    folder.mkdir(parents=True, exist_ok=True)
    (folder / IGNORE_MARKER).touch()
    journal, written = Journal(folder), []
    for name, content in files:
        if journal.may_write(name):
            journal.put(name, content)
            written.append(name)
    for name in set(journal.files()).difference(written):
        if journal.current(name):
            (folder / name).unlink()
    journal.compact()
    return [folder / name for name in written]


def _is_untouched_report(journal: Journal, mark: str) -> bool:
    present = [name for name in journal.files() if (journal.folder / name).exists()]
    return any(name.startswith(mark) for name in journal.files()) and all(map(journal.current, present))
