"""Turning whatever goes wrong while a file is read into one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_patchaam.core.errors import InputError


@contextmanager
def blaming(path: str | Path, what: str = "file") -> Iterator[None]:
    """Errors in the block become `InputError`s of `path`. Decoders raise every kind of error."""
    try:
        yield
    except InputError as error:
        raise error.within(path) from error.__cause__
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{error.strerror}", path) from error
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"damaged or truncated {what} ({detail})", path) from error
