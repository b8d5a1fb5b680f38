"""Writing a project's tables, masks and pictures into a folder."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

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
from napari_patchaam.formats.storage.project_file import CaseDetails
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case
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
    wanted = {Status.ACCEPTED} if accepted_only else set(Status) - {Status.NEW}
    ids = [id for id, summary in snapshot.summaries.items() if summary.status in wanted]
    if not ids:
        raise InputError(f"no case {'is accepted' if accepted_only else 'has landmarks'} yet", snapshot.folder)
    export = _Export(snapshot, Path(folder), set(parts), whole_image)
    with joblib.Parallel(jobs, require="sharedmem") as parallel:
        # In rounds, so that pictures do not pile up in memory in front of a slow disk.
        size = 4 * joblib.effective_n_jobs(jobs)
        for start in range(0, len(ids), size):
            if progress:
                progress(start, len(ids))
            for drawn in parallel(map(joblib.delayed(export.draw), ids[start : start + size])):
                export.add(drawn)
    export.finish()
    if progress:
        progress(len(ids), len(ids))
    return export.report


@dataclass
class _Drawn:
    row: ExportedCase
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
        self.tiles: list[tuple[Picture, str]] = []
        self.locked: set[Path] = set()
        self.sheets = 0
        self.incomplete = 0

    def draw(self, id: str) -> _Drawn | InputError:
        """All that a case adds, or why it cannot. It may run on any thread."""
        try:
            case = self.snapshot.case(id)
            if case.problem:
                return InputError(f"not exported: {case.problem}", case.path)
            details, calibration = CaseDetails(**case.details()), self.snapshot.calibration(case)
            drawn = _Drawn(ExportedCase(id, details, case.points.round(6), case.provenance, calibration))
            stem = self.stems[Path(case.image)] + ("" if case.id == case.image else f"_frame{case.frame}")
            name = PurePosixPath(case.status.value, case.image).with_name(stem)
            if "masks" in self.parts:
                self._masks(case, f"masks/{name}", drawn)
            if "overlays" in self.parts:
                self._overlay(case, f"overlays/{name}.png", drawn)
        except (InputError, OSError) as error:
            return InputError.of(error, self.snapshot.folder / self.snapshot.summary(id).image)
        return drawn

    def add(self, drawn: _Drawn | InputError) -> None:
        if isinstance(drawn, InputError):
            self.report.problems.append(str(drawn))
            return
        self.rows.append(drawn.row)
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
            self._write("landmarks.csv", landmark_table(self.rows, self.template))
        if "measurements" in self.parts:
            self._write("measurements.csv", measurement_table(self.rows, self.template))
            if not self.template.measurements:
                self.report.notes.append("measurements.csv: the template defines no measurements")
        if "shapes" in self.parts:
            for name, content in shape_tables(self.rows, self.template, self.report.notes):
                self._write(name, content)
        if "masks" in self.parts and not any(chain.closed for chain in self.topology.chains):
            self.report.notes.append("there are no masks, as the template has no closed contours")
        if self.incomplete:
            self.report.notes.append(f"{self.incomplete} contours have no mask, as they have missing landmarks")
        self._remove_outdated()

    def _masks(self, case: Case, folder: str, drawn: _Drawn) -> None:
        taken, shape = set(), image_info(case.path).shape
        for number, (contour, chain) in enumerate(zip(self.template.contours, self.topology.chains, strict=True), 1):
            name = file_name(contour.name)
            name += f" ({number})" * (name.casefold() in taken)
            taken.add(name.casefold())
            outline = case.points[list(chain.indices)]
            if chain.closed and np.isfinite(outline).all():
                drawn.files[f"{folder}/{name}.png"] = mask_bytes(filled(outline, shape).view(np.uint8) * np.uint8(255))
            else:
                drawn.incomplete += chain.closed

    def _overlay(self, case: Case, name: str, drawn: _Drawn) -> None:
        image = self.snapshot.image(case)
        doubt = "" if case.doubt is None or case.status is Status.ACCEPTED else f", doubt {case.doubt:.2f}"
        caption = f"{case.id}\n{case.status.value}{doubt}{'' if case.found else f': {case.why_not_found}'}"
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
