"""Model files: a NumPy .npz archive of plain arrays, one of which holds a JSON header. Never a pickle."""

import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_MODEL_BYTES
from napari_patchaam.formats.files.atomic import replacing
from napari_patchaam.formats.template import Template

VERSION = 3


class Stamp(BaseModel):
    """What every version's header starts with."""

    format: Literal["patchaam-model"] = "patchaam-model"
    version: int


class Header(Stamp):
    version: int = VERSION
    template: Template
    preset: str
    options: dict[str, Any]
    case_count: int


def write_model(path: str | Path, header: Header, arrays: dict[str, np.ndarray]) -> None:
    """In today's version, also if it was read in an earlier one, since its template is written in today's."""
    text = header.model_copy(update={"version": VERSION}).model_dump_json()
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_model(path: str | Path) -> tuple[Header, dict[str, np.ndarray]]:
    with Path(path).open("rb") as file:
        try:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            with np.lib.npyio.NpzFile(file) as archive:
                if size > MAX_MODEL_BYTES:
                    raise InputError(f"the model unpacks to {size:,} bytes; the limit is {MAX_MODEL_BYTES:,}", path)
                header = archive["header"].tobytes()
                version = Stamp.model_validate_json(header).version
                if version > VERSION:
                    raise InputError(
                        f"the model is of format {version}, newer than this release's {VERSION}; "
                        "upgrade napari-patchaam",
                        path,
                    )
                return Header.model_validate_json(header), {name: archive[name] for name in archive if name != "header"}
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, NotImplementedError) as error:
            raise InputError(f"not a model, or a damaged one ({str(error).splitlines()[0]})", path) from error
