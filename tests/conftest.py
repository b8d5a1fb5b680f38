import errno
import os
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the research data in ../shared, which may not be redistributed")
    return folder


@pytest.fixture(scope="session")
def samples():
    """The synthetic chest images. Copy them before opening them as a project."""
    return ROOT / "sample_data" / "chest"


@pytest.fixture
def read_only_under(monkeypatch):
    """Permissions do not bind root, which CI runs as, so the refusal is made here."""

    def protect(root):
        def guarded(function, place):
            def call(*arguments, **keywords):
                if Path(place(*arguments, **keywords)).is_relative_to(root):
                    raise OSError(errno.EROFS, "Read-only file system")
                return function(*arguments, **keywords)

            return call

        monkeypatch.setattr(os, "mkdir", guarded(os.mkdir, lambda path, *_, **__: path))
        monkeypatch.setattr(tempfile, "TemporaryFile", guarded(tempfile.TemporaryFile, lambda dir: dir))

    return protect
