"""Which file of the output folder each image of a batch run goes to."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.images.pixels import NotAnImage
from napari_patchaam.formats.images.reading import frame_count
from napari_patchaam.formats.importing.folders import file_name, scan_folder, sidecar_stems
from napari_patchaam.project.store.file_names import name_fault
from napari_patchaam.project.store.home import fingerprint

from .ticks import inverted_frames


class Task(NamedTuple):
    image: Path
    frame: int
    file: str
    """Relative to the output folder."""
    inverted: bool = False

    def fingerprint(self) -> str:
        """Of the image as it is to be fitted."""
        return fingerprint(self.image) + " inverted" * self.inverted


def plan(inputs: Iterable[str | Path]) -> tuple[list[Task], list[InputError]]:
    """The tasks, and an error for each input that cannot be one."""
    roots: dict[Path, Path] = {}
    failures: list[InputError] = []
    given = dict.fromkeys(Path(os.path.abspath(path)) for path in inputs)  # noqa: PTH100 (a link keeps its own name)
    for path in given:
        if not path.exists():
            failures.append(InputError("no such file or folder", path))
        elif not path.is_dir():
            roots.setdefault(path, path.parent)
        else:
            images, _, problems = scan_folder(path)
            roots |= dict.fromkeys(images, path)
            failures += problems
            if not (images or problems):
                failures.append(InputError("no images in this folder", path))

    stems = sidecar_stems(list(roots))
    names = {image: (image.parent.relative_to(root) / stems[image]).as_posix() for image, root in roots.items()}
    uses = Counter(name.casefold() for name in names.values())
    if clashing := {roots[image] for image, name in names.items() if uses[name.casefold()] > 1}:
        # Equal names from several inputs: these keep as much of their paths as tells them apart.
        common = os.path.commonpath([_below_top(root) for root in clashing])
        for image, root in roots.items():
            if root in clashing:
                names[image] = (_below_top(root).relative_to(common) / names[image]).as_posix()

    tasks: dict[str, Task] = {}
    inverted = inverted_frames(names)
    for image, name in names.items():
        if fault := name_fault(str(image)):
            failures.append(fault)
            continue
        try:
            frames = frame_count(image)
        except (InputError, OSError) as error:
            if image in given or not isinstance(error, NotAnImage):
                failures.append(InputError.of(error, image))
            continue
        for frame in range(frames):
            file = f"{name}_frame{frame}.csv" if frames > 1 else f"{name}.csv"
            task = Task(image, frame, file, (image, frame) in inverted)
            if (first := tasks.setdefault(task.file, task)) is not task:
                failures.append(
                    InputError(f"{task.file} would also be the fit of {first.image}; rename one of them", image)
                )
    return list(tasks.values()), failures


def _below_top(folder: PurePath) -> Path:
    """As a relative path. A drive is its first folder, since two discs may hold the same paths."""
    return Path(file_name(folder.drive) if folder.drive else "", *folder.parts[1:])
