"""The synthetic chest images that come with the package."""

from pathlib import Path

import platformdirs

from napari_patchaam.formats.files.atomic import write_whole


def sample_folder() -> Path:
    """The originals, which are not to be opened as a project: see `copy_samples`."""
    package = Path(__file__).parent.parent
    installed = package / "sample_data"
    return (installed if installed.is_dir() else package.parent / "sample_data") / "chest"


def copy_samples(destination: str | Path | None = None) -> Path:
    """A writable copy, by default among the user's application data. Files already there are kept as they are."""
    folder = Path(destination or platformdirs.user_data_path("napari-patchaam", appauthor=False) / "synthetic chests")
    folder.mkdir(parents=True, exist_ok=True)
    for original in sample_folder().iterdir():
        if original.is_file() and not (folder / original.name).exists():
            write_whole(folder / original.name, original.read_bytes())
    return folder
