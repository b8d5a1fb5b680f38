import errno
from pathlib import Path

import platformdirs
import pytest
from toy_cases import write_folder

from napari_patchaam.project.project import Project


@pytest.fixture(autouse=True)
def user_data(tmp_path, monkeypatch):
    """Keeps the projects of read-only folders out of the real user's data."""
    monkeypatch.setattr(platformdirs, "user_data_path", lambda *_, **__: tmp_path / "user")
    return tmp_path / "user"


@pytest.fixture
def hold_open(monkeypatch):
    """As on Windows, where a file that another program has open cannot be replaced, for some tries or for all."""
    replace = Path.replace

    def hold(path, tries=1000):
        refusals = iter(range(tries))

        def guarded(source, target):
            if target == path and next(refusals, None) is not None:
                raise OSError(errno.EACCES, "Access is denied")
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", guarded)

    return hold


@pytest.fixture
def toy_folder(tmp_path):
    return write_folder(tmp_path / "images")


@pytest.fixture
def toy(toy_folder):
    """An open project: 0.png to 2.png are accepted, 3.png to 5.png are new."""
    with Project.open(toy_folder) as project:
        yield project


@pytest.fixture
def trained(toy):
    toy.set_model(toy.build_job().run())
    return toy
