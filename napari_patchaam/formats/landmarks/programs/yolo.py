"""YOLO pose: a line for each object, of class, box and key points, all as fractions of the image's sides."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.files.tables import TableRow
from napari_patchaam.formats.files.text import read_text
from napari_patchaam.formats.images.pixels import kept_while_unchanged
from napari_patchaam.formats.landmarks.conventions import UPRIGHT
from napari_patchaam.formats.landmarks.provenance import Declaration, Status
from napari_patchaam.formats.landmarks.records import LandmarkFile, Record, without_placeholders

CONVENTIONS = replace(UPRIGHT, unit="fraction")
DESCRIPTION = "data.yaml"
BOX_MARGIN = 0.05
"""Around the key points, as a share of their longer extent."""
PREDICTED = "1.999"
"""The visibility of a point that no one has accepted. Training heeds only whether it is 0."""
BOX_SLACK = 0.02
"""By which a key point on the edge of its box may miss it, as a share of the image's sides."""


def claims_table(rows: list[TableRow]) -> bool:
    return _key_points(rows[0].cells) is not None


def parse_table(path: Path, rows: list[TableRow]) -> LandmarkFile:
    file = LandmarkFile(path, "YOLO pose", CONVENTIONS, states_unit=True)
    names = _names_near(path)
    for line, cells in rows:
        with file.sparing(f"line {line}"):
            if (points := _key_points(cells)) is None:
                raise InputError("it is not a class, a box and key points, all from 0 to 1")
            flags = points[:, 2] if points.shape[1] == 3 else np.ones(len(points))
            xy = without_placeholders(np.where(flags[:, None] > 0, points[:, :2], np.nan))
            known = names.get(int(float(cells[0])), ())
            # A network writes its confidence in place of the visibility.
            declared = Declaration(Status.PREDICTED) if (flags != flags.round()).any() else None
            file.add(Record(xy, known if len(known) == len(xy) else (), declared=declared))
    return file


def _key_points(cells: list[str]) -> np.ndarray | None:
    """(K, 3) with visibilities or confidences, or (K, 2). Only the numbers can tell which, and that they are YOLO's."""
    try:
        kind, *values = map(float, cells)
    except ValueError:
        return None
    box, rest = np.array(values[:4]), np.array(values[4:])
    if not kind.is_integer() or len(rest) < 3 or not ((box >= 0) & (box <= 1)).all() or not np.abs(rest).max() <= 2:
        return None
    if len(rest) % 3 == 0 and np.isin(rest[2::3], (0, 1, 2)).all():
        return rest.reshape(-1, 3)
    if len(values) % 2 == 0 and _is_outline(np.reshape(values, (-1, 2))):
        return None
    # A prediction may end in the confidence of its box.
    readings = [rest[: len(rest) // 3 * 3].reshape(-1, 3)] if len(rest) % 3 < 2 else []
    readings += [rest.reshape(-1, 2)] if len(rest) % 2 == 0 else []
    best = max(readings, key=lambda points: (_share_in_box(points, box), points.shape[1] == 2), default=None)
    return best if best is not None and _share_in_box(best, box) > 0.75 else None


def _is_outline(xy: np.ndarray) -> bool:
    """A line of YOLO's segmentations has no box: its first four numbers are vertices, in step with the others."""
    steps = np.linalg.norm(np.diff(xy, axis=0), axis=1)
    usual = np.median(steps[2:])
    return bool(steps[:2].max() <= 3 * usual and usual < np.ptp(xy[2:], axis=0).max() / 4)


def _share_in_box(points: np.ndarray, box: np.ndarray) -> float:
    xy = points[points[:, :2].any(axis=1), :2]
    inside = (np.abs(xy - box[:2]) <= box[2:] / 2 + BOX_SLACK).all(axis=1)
    return float(inside.mean()) if len(xy) else 0.0


def _names_near(path: Path) -> dict[int, tuple[str, ...]]:
    """By class. The data set's description lies up to two folders above its labels."""
    described = (folder / DESCRIPTION for folder in Path(os.path.normpath(path.absolute())).parents[:3])
    return next((_names(each) for each in described if each.is_file()), {})


@kept_while_unchanged
def _names(description: Path) -> dict[int, tuple[str, ...]]:
    import yaml

    try:
        listed = yaml.safe_load(read_text(description))["kpt_names"]
        return {int(kind): tuple(map(str, names)) for kind, names in listed.items()}
    except yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError:
        return {}  # The points are then taken in order.


def write(records: Sequence[Record]) -> bytes:
    return "".join(map(_line, records)).encode()


def _line(record: Record) -> str:
    if record.size is None:
        raise InputError("YOLO's coordinates are fractions of the image's sides: give --image")
    sides = np.array(record.size[::-1])
    xy = record.xy / sides
    seen = ((xy >= 0) & (xy <= 1)).all(axis=1)  # Ultralytics drops a whole image for one point beyond its edge.
    if not seen.any():
        raise InputError("none of its landmarks lies in the image")
    margin = max(BOX_MARGIN * np.ptp(record.xy[seen], axis=0).max(), 1) / sides
    low, high = (xy[seen].min(axis=0) - margin).clip(0, 1), (xy[seen].max(axis=0) + margin).clip(0, 1)
    box = " ".join(f"{value:.8f}" for value in (*(low + high) / 2, *(high - low)))
    flags = np.where(record.provenance.predicted, PREDICTED, "2")
    if not (record.provenance.accepted or (flags[seen] == PREDICTED).any()):
        flags = np.full(len(xy), PREDICTED)
    triples = (f"{x:.8f} {y:.8f} {flag}" for (x, y), flag in zip(xy.tolist(), flags, strict=True))
    points = " ".join(triple if known else "0 0 0" for triple, known in zip(triples, seen, strict=True))
    return f"0 {box} {points}\n"


def description(train: str, val: str, names: Sequence[str], flips: Sequence[int] | None) -> bytes:
    """The paths start at its own folder. Without `flip_idx`, Ultralytics trains without flips."""
    import yaml

    fields = {"train": train, "val": val, "names": {0: "object"}, "kpt_shape": [len(names), 3]}
    fields |= {"kpt_names": {0: [*names]}} | ({} if flips is None else {"flip_idx": [*flips]})
    return yaml.safe_dump(fields, encoding="utf-8", allow_unicode=True, sort_keys=False, default_flow_style=None)
