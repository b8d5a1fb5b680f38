"""Writing a project's tables, masks and pictures into a folder."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

import joblib
import numpy as np
from PIL.Image import Image as Picture

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.core.shape.masks import filled
from napari_patchaam.core.shape.splines import outline
from napari_patchaam.formats.images.overlay import captioned, contact_sheet, painted, picture_bytes, tile
from napari_patchaam.formats.images.reading import image_info
from napari_patchaam.formats.importing.folders import IGNORE_MARKER, file_name, sidecar_stems
from napari_patchaam.formats.landmarks.label_masks import mask_bytes
from napari_patchaam.formats.storage.journal import Journal
from napari_patchaam.project.processes import pool
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.snapshot import Snapshot

from .codes import Codes
from .convert import Report
from .figures import DPI, check_figure, drawing_of, figure_bytes
from .objects import ExportedObject, Listed, listed_objects
from .programs import PROGRAMS, ProgramExport
from .tables import ExportedCase, landmark_table, measurement_table, shape_tables
from .training_sets import VALIDATION, check_validation

PARTS = {
    "landmarks": "Landmark table",
    "measurements": "Measurement table",
    "shapes": "Shape table",
    "masks": "Masks",
    "overlays": "Overlay pictures",
    "figures": "Figures for print",
    "sheets": "Case sheets",
}
FOR_PRINT = frozenset({"figures", "sheets"})
USUAL_PARTS = tuple(part for part in PARTS if part not in FOR_PRINT)
TILES_PER_SHEET = 48
SHEET_DPI = 200
PRINTS_WORTH_A_PROCESS, MOST_IMAGES_AT_ONCE = 12, 8
CODED_MARKER = ".patchaam-coded"


def check_parts(parts: Collection[str]) -> None:
    if unknown := set(parts).difference(PARTS, PROGRAMS):
        raise InputError(f"there is no part {min(unknown)!r} to export; choose from: {', '.join(PARTS | PROGRAMS)}")


def export_project(
    project: Project | Snapshot,
    folder: str | Path,
    parts: Collection[str] = USUAL_PARTS,
    *,
    accepted_only: bool = False,
    whole_image: bool = False,
    figure_format: str = "png",
    dpi: int = DPI,
    key: str | Path | None = None,
    predictions: bool = False,
    validation: float = VALIDATION,
    jobs: int = -1,
    progress: Progress | None = None,
) -> Report:
    """Every case that has landmarks. A file that no export wrote, or that was edited since, is never replaced.

    In a worker, pass `project.snapshot()`. `jobs` is the number of cores that draw, or all. Pictures show
    only the object unless `whole_image` is asked for, as names are often burnt into the corners.
    With `key`, codes replace the names of images and patients, and that file says which is which.
    Files for other programs hold only what is accepted, unless `predictions` are asked for. `validation` is the share
    of a training set that is held out.
    """
    check_parts(parts)
    check_figure(figure_format, dpi)
    check_validation(validation)
    snapshot, folder = project if isinstance(project, Snapshot) else project.snapshot(), Path(folder)
    _check_folder(folder, snapshot, key)
    codes = Codes(Path(key), snapshot.summaries.values()) if key else None
    objects = listed_objects(snapshot, accepted_only, codes)
    if not objects:
        raise InputError(f"no case {'is accepted' if accepted_only else 'has landmarks'} yet", snapshot.folder)
    export = _Export(snapshot, folder, set(parts), _Look(whole_image, figure_format, dpi), codes)
    # Matplotlib draws for print, and only processes let it use several cores.
    cores = joblib.effective_n_jobs(jobs)
    printers = min(cores, 1 + len(objects) // PRINTS_WORTH_A_PROCESS) if FOR_PRINT & {*parts} else 1
    readers = min(cores, MOST_IMAGES_AT_ONCE)
    with joblib.Parallel(readers, require="sharedmem") as threads, pool(printers) as processes:
        # In rounds, so that pictures do not pile up in memory in front of a slow disk.
        size = 4 * cores
        for start in range(0, len(objects), size):
            if progress:
                progress(start, len(objects))
            outcomes = threads(map(joblib.delayed(export.draw), objects[start : start + size]))
            prints = {name: job for each in outcomes if isinstance(each, _Drawn) for name, job in each.prints.items()}
            for drawn in outcomes:
                export.add(drawn)
            for name, content in zip(prints, processes(joblib.delayed(job)() for job in prints.values()), strict=True):
                export.write(name, content)
    programs = ProgramExport(parts, predictions and not accepted_only, validation, whole_image)
    programs.run(snapshot, codes, export.write, export.report, readers, progress)
    export.finish()
    if progress:
        progress(len(objects), len(objects))
    return export.report


def _check_folder(folder: Path, snapshot: Snapshot, key: str | Path | None) -> None:
    used = any(folder.glob("[!.]*"))
    if used and folder.resolve().is_relative_to(snapshot.folder.resolve()) and not (folder / IGNORE_MARKER).exists():
        raise InputError("it holds the project's own files; export to a new or empty folder", folder)
    if key and Path(key).resolve().is_relative_to(folder.resolve()):
        raise InputError("the key to the codes must be kept outside the export", key)
    coded = (folder / CODED_MARKER).exists()
    if coded != bool(key) and (used or Journal(folder).files()):
        held = "an export with codes" if coded else "files that may name the cases"
        raise InputError(f"it holds {held}; export to a new or empty folder", folder)


@dataclass(frozen=True)
class _Look:
    whole_image: bool
    figure_format: str
    dpi: int


@dataclass
class _Drawn:
    row: ExportedCase
    markings: list[ExportedCase]
    files: dict[str, bytes] = field(default_factory=dict)
    prints: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    """Files that are yet to be drawn, in another process."""
    tiles: list[tuple[Picture, str]] = field(default_factory=list)
    incomplete: int = 0


class _Export:
    def __init__(self, snapshot: Snapshot, folder: Path, parts: set[str], look: _Look, codes: Codes | None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # The marker must not hide anything but our output.
        if folder.resolve().is_relative_to(snapshot.folder.resolve()) or not any(folder.iterdir()):
            (folder / IGNORE_MARKER).touch()
        if codes:
            (folder / CODED_MARKER).touch()
        self.snapshot, self.template, self.topology = snapshot, snapshot.template, snapshot.template.topology
        self.journal, self.parts, self.report = Journal(folder), parts, Report()
        self.look, self.codes = look, codes
        self.stems = sidecar_stems(Path(summary.image) for summary in snapshot.summaries.values())
        self.rows: list[ExportedCase] = []
        self.markings: list[ExportedCase] = []
        self.tiles: list[tuple[Picture, str]] = []
        self.locked: set[Path] = set()
        self.sheets = 0
        self.incomplete = 0

    def draw(self, listed: Listed) -> _Drawn | InputError:
        """All that an object adds, or why it cannot. It may run on any thread."""
        try:
            shown = ExportedObject.read(self.snapshot, listed, self.codes)
            case, details, drawn = shown.case, shown.row.details, _Drawn(shown.row, shown.markings)
            stem = details.image if self.codes else self.stems[Path(case.image)]
            stem += "" if details.case == details.image else f"_frame{case.frame}"
            stem += f"_{listed.name}" * bool(listed.name)
            name = str(PurePosixPath(case.status.value, details.image).with_name(stem))
            if "masks" in self.parts and not case.absent:
                self._masks(case, f"masks/{name}", drawn)
            if self.parts & {"overlays", *FOR_PRINT} and not case.absent:
                self._pictures(shown, name, drawn)
        except (InputError, OSError) as error:
            return InputError.of(error, self.snapshot.folder / self.snapshot.summary(listed.reference[0]).image)
        return drawn

    def add(self, drawn: _Drawn | InputError) -> None:
        if isinstance(drawn, InputError):
            self.report.problems.append(str(drawn))
            return
        self.rows.append(drawn.row)
        self.markings += drawn.markings
        self.incomplete += drawn.incomplete
        for name, content in drawn.files.items():
            self.write(name, content)
        self.tiles += drawn.tiles
        if len(self.tiles) == TILES_PER_SHEET:
            self._sheet()

    def finish(self) -> None:
        if self.tiles:
            self._sheet()
        if "landmarks" in self.parts:
            self.write("landmarks.csv", landmark_table(self.markings, self.snapshot))
        if "measurements" in self.parts:
            self.write("measurements.csv", measurement_table(self.rows, self.template))
            if len(self.markings) > len(self.rows):
                self.write("markings.csv", measurement_table(self.markings, self.template, by_observer=True))
            if not self.template.measurements:
                self.report.notes.append("measurements.csv: the template defines no measurements")
        if "shapes" in self.parts:
            for name, content in shape_tables(self.rows, self.snapshot, self.report.notes):
                self.write(name, content)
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
            curve = outline(ring, case.points)
            if ring.closed and np.isfinite(curve).all():
                drawn.files[f"{folder}/{name}.png"] = mask_bytes(filled(curve, shape).view(np.uint8) * np.uint8(255))
            else:
                drawn.incomplete += ring.closed

    def _pictures(self, shown: ExportedObject, name: str, drawn: _Drawn) -> None:
        case, row, look = shown.case, shown.row, self.look
        inputs = self.snapshot.image(case), self.template, case.points, *row.beside(shown.other_side(self.snapshot))
        draw = partial(drawing_of, *inputs, whole_image=look.whole_image)
        if "overlays" in self.parts:
            error = self.snapshot.expected_error(case)
            expected = f", about {error} off" if error else ""
            reason = "" if case.found else f": {case.why_not_found}"
            caption, (drawing, _) = f"{shown.title}\n{case.status.value}{expected}{reason}", draw()
            drawn.files[f"overlays/{name}.png"] = picture_bytes(captioned(painted(drawing), caption))
            drawn.tiles.append((tile(drawing), caption))
        if "figures" in self.parts:
            figure = partial(figure_bytes, draw(look.dpi)[0], look.figure_format, look.dpi)
            drawn.prints[f"figures/{name}.{look.figure_format}"] = figure
        if "sheets" in self.parts:
            from .sheets import sheet_bytes  # matplotlib is slow to import

            drawn.prints[f"sheets/{name}.pdf"] = partial(sheet_bytes, shown.title, row, *draw(SHEET_DPI), SHEET_DPI)

    def _sheet(self) -> None:
        self.sheets += 1
        self.write(f"overlays/contact_sheet_{self.sheets}.png", picture_bytes(contact_sheet(self.tiles)))
        self.tiles.clear()

    def write(self, name: str, content: bytes) -> None:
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
            ours = "/" in name and name.partition("/")[0] in self.parts
            if ours and path not in written and self.journal.current(name):
                path.unlink()
                for parent in path.parents[: name.count("/")]:
                    if not any(parent.iterdir()):
                        parent.rmdir()
        self.journal.compact()
