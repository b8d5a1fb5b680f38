"""Writing a file so that it is either whole or as it was."""

import os
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PAUSES = (0.005, 0.015, 0.05) if os.name == "nt" else ()
"""Windows refuses to replace a file while anything reads it: a worker, a virus scanner or a syncing service."""


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block has ended without an error."""
    path = Path(path)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with naming(path):
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _put_in_place(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """An OSError in the block is of this file. That of a full disk names none, and a draft's name says nothing."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


def _put_in_place(draft: Path, path: Path) -> Path:
    for pause in PAUSES:
        with suppress(PermissionError):
            return draft.replace(path)
        time.sleep(pause)
    return draft.replace(path)


def write_whole(path: str | Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_each(paths: Sequence[Path], contents: Sequence[bytes]) -> Iterator[None]:
    """Yields as each file in turn is safe. Several wait for the disk at once, which then serves them together."""
    with ThreadPoolExecutor(8) as pool:
        yield from (pool.map if len(paths) > 1 else map)(write_whole, paths, contents)
