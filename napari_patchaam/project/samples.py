"""The synthetic radiographs that come with the package."""

from pathlib import Path

import platformdirs

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.atomic import write_whole

SAMPLES = ("chest", "spine")


def sample_folder(anatomy: str = "chest") -> Path:
    """The originals, which are not to be opened as a project: see `copy_samples`."""
    if anatomy not in SAMPLES:
        raise InputError(f"there are no samples of {anatomy!r}; choose from: {', '.join(SAMPLES)}")
    package = Path(__file__).parent.parent
    installed = package / "sample_data"
    return (installed if installed.is_dir() else package.parent / "sample_data") / anatomy


def copy_samples(destination: str | Path | None = None, anatomy: str = "chest") -> Path:
    """A writable copy, by default among the user's application data. Files already there are kept as they are."""
    user_data = platformdirs.user_data_path("napari-patchaam", appauthor=False)
    folder = Path(destination or user_data / f"synthetic {anatomy}s")
    folder.mkdir(parents=True, exist_ok=True)
    for original in sample_folder(anatomy).iterdir():
        if original.is_file() and not (folder / original.name).exists():
            write_whole(folder / original.name, original.read_bytes())
    return folder
