"""Turning whatever goes wrong while a file is read into one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError


@contextmanager
def blaming(path: str | Path, what: str = "file") -> Iterator[None]:
    """Errors in the block become `InputError`s that start with `path`. Decoders raise every kind of error."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith(str(path)):
            error.args = (f"{path}: {error}",)
        raise
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror}") from error
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path}: damaged or truncated {what} ({detail})") from error
