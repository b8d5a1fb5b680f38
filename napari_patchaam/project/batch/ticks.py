"""Which images of a batch run are ticked as inverted in a project that they belong to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.storage import project_file
from napari_patchaam.project.store.home import find_home


def inverted_frames(images: Iterable[Path]) -> set[tuple[Path, int]]:
    """A project takes in its subfolders, so it may lie in any folder above an image."""
    folders = {folder for parent in {image.parent for image in images} for folder in (parent, *parent.parents)}
    return {ticked for folder in folders for ticked in _ticked_in(folder)}


def _ticked_in(folder: Path) -> Iterator[tuple[Path, int]]:
    """Opening the project would read all its landmarks, and import the fitter."""
    files: list[Path] = []
    with suppress(OSError):
        files = list(find_home(folder.resolve(), create=False).cases.glob("*.json"))
    for file in files:
        with suppress(InputError, OSError):  # Its image is then fitted as it is, and reported if it looks inverted.
            if b'"inverted"' in (content := file.read_bytes()):
                case = project_file.decode(content, project_file.CaseFile, file)
                if case.inverted:
                    yield folder / case.image, case.frame
