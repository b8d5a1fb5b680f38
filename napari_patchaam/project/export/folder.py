"""Writing a project's tables, masks and pictures into a folder."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import joblib
import numpy as np
from PIL.Image import Image as Picture

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.shape.masks import filled
from napari_patchaam.formats.images.overlay import TILE, contact_sheet, draw_overlay, picture_bytes
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.importing.folders import IGNORE_MARKER, file_name, sidecar_stems
from napari_patchaam.formats.landmarks.label_masks import mask_bytes
from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.formats.storage.journal import Journal
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.references import mean_of, objects_of, reference_among
from napari_patchaam.project.store.snapshot import Snapshot

from .convert import Report
from .tables import ExportedCase, landmark_table, measurement_table, shape_tables

PARTS = {
    "landmarks": "Landmark table",
    "measurements": "Measurement table",
    "shapes": "Shape table",
    "masks": "Masks",
    "overlays": "Overlay pictures",
}
TILES_PER_SHEET = 48


def check_parts(parts: Collection[str]) -> None:
    if unknown := set(parts).difference(PARTS):
        raise InputError(f"there is no part {min(unknown)!r} to export; choose from: {', '.join(PARTS)}")


def export_project(
    project: Project | Snapshot,
    folder: str | Path,
    parts: Collection[str] = tuple(PARTS),
    *,
    accepted_only: bool = False,
    whole_image: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Every case that has landmarks. A file that no export wrote, or that was edited since, is never replaced.

    In a worker, pass `project.snapshot()`. `jobs` is the number of threads that draw the pictures. These show
    only the object unless `whole_image` is asked for, as names are often burnt into the corners.
    """
    check_parts(parts)
    snapshot = project if isinstance(project, Snapshot) else project.snapshot()
    objects = list(_objects(snapshot, accepted_only))
    if not objects:
        raise InputError(f"no case {'is accepted' if accepted_only else 'has landmarks'} yet", snapshot.folder)
    export = _Export(snapshot, Path(folder), set(parts), whole_image)
    with joblib.Parallel(jobs, require="sharedmem") as parallel:
        # In rounds, so that pictures do not pile up in memory in front of a slow disk.
        size = 4 * joblib.effective_n_jobs(jobs)
        for start in range(0, len(objects), size):
            if progress:
                progress(start, len(objects))
            for drawn in parallel(map(joblib.delayed(export.draw), objects[start : start + size])):
                export.add(drawn)
    export.finish()
    if progress:
        progress(len(objects), len(objects))
    return export.report


class _Object(NamedTuple):
    reference: list[str]
    """The markings that stand for it: the best there is if none is accepted."""
    by_hand: list[str]
    name: str
    """What tells it from the other objects of its case."""


def _objects(snapshot: Snapshot, accepted_only: bool) -> Iterator[_Object]:
    summaries, taken = snapshot.summaries, set[tuple[str, str]]()
    for markings in objects_of(summaries):
        by_hand = [id for id in markings if summaries[id].has_hand_work]
        reference = reference_among(markings, summaries)
        if accepted_only:
            by_hand = [id for id in by_hand if summaries[id].status is Status.ACCEPTED]
        if reference or not accepted_only:
            reference = reference or (by_hand or markings)[:1]
            case, name = summaries[reference[0]].case, snapshot.object_name(reference[0])
            # Two observers may have given different objects one number.
            name = next(each for each in chain([name], (f"{name}({n})" for n in count(2))) if (case, each) not in taken)
            taken.add((case, name))
            yield _Object(reference, by_hand, name)


@dataclass
class _Drawn:
    row: ExportedCase
    markings: list[ExportedCase]
    files: dict[str, bytes] = field(default_factory=dict)
    tiles: list[tuple[Picture, str]] = field(default_factory=list)
    incomplete: int = 0


class _Export:
    def __init__(self, snapshot: Snapshot, folder: Path, parts: set[str], whole_image: bool) -> None:
        inside = folder.resolve().is_relative_to(snapshot.folder.resolve())
        if inside and not (folder / IGNORE_MARKER).exists() and any(folder.glob("[!.]*")):
            raise InputError("it holds the project's own files; export to a new or empty folder", folder)
        folder.mkdir(parents=True, exist_ok=True)
        if inside or not any(folder.iterdir()):  # The marker must not hide anything but our output.
            (folder / IGNORE_MARKER).touch()
        self.snapshot, self.template, self.topology = snapshot, snapshot.template, snapshot.template.topology
        self.journal, self.parts, self.report = Journal(folder), parts, Report()
        self.whole_image = whole_image
        self.stems = sidecar_stems(Path(summary.image) for summary in snapshot.summaries.values())
        self.rows: list[ExportedCase] = []
        self.markings: list[ExportedCase] = []
        self.tiles: list[tuple[Picture, str]] = []
        self.locked: set[Path] = set()
        self.sheets = 0
        self.incomplete = 0

    def draw(self, shown: _Object) -> _Drawn | InputError:
        """All that an object adds, or why it cannot. It may run on any thread."""
        snapshot, summary = self.snapshot, self.snapshot.summary(shown.reference[0])
        try:
            markings = {id: snapshot.case(id) for id in dict.fromkeys([*shown.reference, *shown.by_hand])}
            case = mean_of([markings[id] for id in shown.reference])
            if problem := next(filter(None, (markings[id].problem for id in shown.reference)), None):
                return InputError(f"not exported: {problem}", case.path)
            each = [ExportedCase.of(snapshot, [marking]) for marking in markings.values() if not marking.problem]
            row = (
                each[0]
                if len(shown.reference) == 1
                else ExportedCase.of(snapshot, [markings[id] for id in shown.reference])
            )
            drawn = _Drawn(row, each)
            stem = self.stems[Path(case.image)] + ("" if summary.case == case.image else f"_frame{case.frame}")
            stem += f"_{shown.name}" * bool(shown.name)
            name = PurePosixPath(case.status.value, case.image).with_name(stem)
            if "masks" in self.parts and not case.absent:
                self._masks(case, f"masks/{name}", drawn)
            if "overlays" in self.parts and not case.absent:
                self._overlay(case, f"overlays/{name}.png", drawn)
        except (InputError, OSError) as error:
            return InputError.of(error, snapshot.folder / summary.image)
        return drawn

    def add(self, drawn: _Drawn | InputError) -> None:
        if isinstance(drawn, InputError):
            self.report.problems.append(str(drawn))
            return
        self.rows.append(drawn.row)
        self.markings += drawn.markings
        self.incomplete += drawn.incomplete
        for name, content in drawn.files.items():
            self._write(name, content)
        self.tiles += drawn.tiles
        if len(self.tiles) == TILES_PER_SHEET:
            self._sheet()

    def finish(self) -> None:
        if self.tiles:
            self._sheet()
        if "landmarks" in self.parts:
            self._write("landmarks.csv", landmark_table(self.markings, self.snapshot))
        if "measurements" in self.parts:
            self._write("measurements.csv", measurement_table(self.rows, self.template))
            if len(self.markings) > len(self.rows):
                self._write("markings.csv", measurement_table(self.markings, self.template, by_observer=True))
            if not self.template.measurements:
                self.report.notes.append("measurements.csv: the template defines no measurements")
        if "shapes" in self.parts:
            for name, content in shape_tables(self.rows, self.snapshot, self.report.notes):
                self._write(name, content)
        if "masks" in self.parts and not any(contour.closed for contour in self.template.contours):
            self.report.notes.append("there are no masks, as the template has no closed contours")
        if self.incomplete:
            self.report.notes.append(f"{self.incomplete} contours have no mask, as they have missing landmarks")
        self._remove_outdated()

    def _masks(self, case: Case, folder: str, drawn: _Drawn) -> None:
        taken, shape = set(), image_info(case.path).shape
        for number, (contour, ring) in enumerate(zip(self.template.contours, self.topology.chains, strict=True), 1):
            name = file_name(contour.name)
            name += f" ({number})" * (name.casefold() in taken)
            taken.add(name.casefold())
            outline = case.points[list(ring.indices)]
            if ring.closed and np.isfinite(outline).all():
                drawn.files[f"{folder}/{name}.png"] = mask_bytes(filled(outline, shape).view(np.uint8) * np.uint8(255))
            else:
                drawn.incomplete += ring.closed

    def _overlay(self, case: Case, name: str, drawn: _Drawn) -> None:
        image = self.snapshot.image(case)
        error = self.snapshot.expected_error(case)
        expected = f", about {error} off" if error else ""
        reason = "" if case.found else f": {case.why_not_found}"
        caption = f"{self.snapshot.title(case.id)}\n{case.status.value}{expected}{reason}"
        draw = partial(draw_overlay, image, self.topology, case.points, whole_image=self.whole_image)
        drawn.files[name] = picture_bytes(draw(caption=caption))
        drawn.tiles.append((draw(side=TILE), caption))

    def _sheet(self) -> None:
        self.sheets += 1
        self._write(f"overlays/contact_sheet_{self.sheets}.png", picture_bytes(contact_sheet(self.tiles)))
        self.tiles.clear()

    def _write(self, name: str, content: bytes) -> None:
        path = self.journal.folder / name
        try:
            if self.journal.may_write(name):
                self.journal.put(name, content)
                self.report.written.append(path)
            else:
                self.report.problems.append(f"{path}: left as it is, since it was edited or is not from an export")
        except PermissionError as error:
            self.report.problems.append(f"{InputError.of(error, path)}; is it open in another program?")
            self.locked.add(path)

    def _remove_outdated(self) -> None:
        """A case that has been accepted since the last export must not linger among the predicted."""
        written = set(self.report.written) | self.locked
        for name in self.journal.files():
            path = self.journal.folder / name
            ours = name.endswith(".png") and name.partition("/")[0] in self.parts
            if ours and path not in written and self.journal.current(name):
                path.unlink()
                for parent in path.parents[: name.count("/")]:
                    if not any(parent.iterdir()):
                        parent.rmdir()
        self.journal.compact()
