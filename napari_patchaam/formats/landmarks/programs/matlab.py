"""A MATLAB file with one array of points: K × 2 or 2 × K, and a third axis for several images."""

import re
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.limits import MAX_TEXT_BYTES
from napari_patchaam.formats.files.text import listed
from napari_patchaam.formats.landmarks.conventions import AXIS_CONVENTIONS, Conventions
from napari_patchaam.formats.landmarks.records import LandmarkFile, NotLandmarks, Record, without_placeholders

NUMERIC = re.compile(r"double|single|u?int\d+")
BY_SCIPY = re.compile(rb"Platform: (posix|nt)\b")
"""MATLAB counts pixels from 1, and Python programs from 0."""


def read(path: Path) -> LandmarkFile:
    from scipy.io import matlab

    with path.open("rb") as stream:
        header = stream.read(116)
        if not header.startswith(b"MATLAB"):
            raise NotLandmarks("not a MATLAB file of version 5 or later")
        if header.startswith(b"MATLAB 7.3"):
            raise NotLandmarks("MATLAB's version 7.3 is not read; if it holds landmarks, save it with -v7")
        name = _array_of_points(matlab.whosmat(stream))
        array = matlab.loadmat(stream, variable_names=[name])[name]
    if np.iscomplexobj(array):
        raise NotLandmarks(f"its array {name} is complex")
    conventions = Conventions(origin=0 if BY_SCIPY.search(header) else 1, unit="px", y_up=False)
    file = LandmarkFile(path, "MATLAB", conventions, open=AXIS_CONVENTIONS, may_be_mm=True)
    for place, points in enumerate(np.moveaxis(np.atleast_3d(array), 2, 0), 1):
        with file.sparing(f"{name}(:, :, {place})"):
            file.add(Record(without_placeholders(points if points.shape[1] == 2 else points.T)))
    return file


def _array_of_points(variables: list[tuple[str, tuple[int, ...], str]]) -> str:
    shapes = {
        name: shape
        for name, shape, kind in variables
        if NUMERIC.fullmatch(kind) and len(shape) <= 3 and min(shape[:2]) == 2 < max(shape[:2])
    }
    if not shapes:
        held = listed(f"{name} ({' × '.join(map(str, shape))} {kind})" for name, shape, kind in variables)
        raise NotLandmarks(f"it has no array of K × 2 points, only {held or 'nothing'}")
    if len(shapes) > 1:
        raise InputError(f"it has {len(shapes)} arrays of points ({listed(shapes)}); save only one")
    ((name, shape),) = shapes.items()
    if 8 * np.prod(shape, dtype=float) > MAX_TEXT_BYTES:
        raise InputError(f"its array {name} is over the limit of {MAX_TEXT_BYTES // 2**20} MiB")
    return name
