"""Gathering a study's findings, and writing them as one HTML file. It names no image and no patient."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from natsort import natsorted

from napari_patchaam.core.errors import InputError, Progress
from napari_patchaam.formats.files.atomic import write_whole
from napari_patchaam.formats.images.printing import figure_of, printed
from napari_patchaam.formats.measurements import Value, number_text
from napari_patchaam.formats.storage.journal import digest
from napari_patchaam.project.agreement.ratings import ratings_of_project
from napari_patchaam.project.agreement.report import bland_altman
from napari_patchaam.project.agreement.study import AgreementStudy
from napari_patchaam.project.evaluation.cross_validation import evaluate_project
from napari_patchaam.project.export.convert import Report
from napari_patchaam.project.export.figures import drawing_of
from napari_patchaam.project.export.objects import ExportedObject, listed_objects
from napari_patchaam.project.export.tables import measured
from napari_patchaam.project.groups.comparison import MOST_GROUPS, ShapeComparison, compare_shapes
from napari_patchaam.project.groups.figures import comparison_figures
from napari_patchaam.project.groups.members import LeftOut, patient_of
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.snapshot import Snapshot

from .distributions import ACROSS, distributions, plot
from .methods import methods

MOST_HELD_OUT = 200
"""Images. More would take minutes, and change the estimate little."""
MOST_AGREEMENT_PLOTS = 6
EXAMPLE_DPI = 150
ALL, NO_GROUP = "all", "(no value)"
_SEAL = "<!-- napari-patchaam {} -->\n"


def write_study_report(
    project: Project | Snapshot, path: str | Path, *, jobs: int = -1, progress: Progress | None = None
) -> Report:
    """In place of an earlier report, but of no other file. In a worker, pass a snapshot."""
    snapshot, path = project if isinstance(project, Snapshot) else project.snapshot(), Path(path)
    if path.exists() and not (path.is_file() and _is_untouched(path.read_bytes())):
        raise InputError("not overwritten, as it is not a study report or was edited", path)
    study = _Study(snapshot, jobs, progress)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(number=number_text, source=_source)
    page = templates.get_template("page.html").render(study.findings()).encode(errors="replace") + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, page + _SEAL.format(digest(page)).encode())
    return Report([path], study.problems, study.notes)


def _is_untouched(content: bytes) -> bool:
    page = content[: content.rfind(b"\n", 0, -1) + 1]
    return content == page + _SEAL.format(digest(page)).encode()


def _source(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(printed(figure, 'svg', EXAMPLE_DPI)).decode()}"


class _Study:
    def __init__(self, snapshot: Snapshot, jobs: int, progress: Progress | None) -> None:
        self.snapshot, self.jobs, self.progress = snapshot, jobs, progress
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.listed = listed_objects(snapshot)
        self.rows, self.read = [], []
        for done, listed in enumerate(self.listed):
            if progress:
                progress(done, len(self.listed))
            try:
                self.rows.append(ExportedObject.read(snapshot, listed).row)
                self.read.append(listed)
            except (InputError, OSError) as error:
                self.problems.append(
                    str(InputError.of(error, snapshot.folder / snapshot.summary(listed.reference[0]).image))
                )
        self.counted = [number for number, row in enumerate(self.rows) if row.left_out is None]
        if not self.counted:
            raise InputError("no case takes part in statistics: none is accepted, or all are excluded", snapshot.folder)

    def findings(self) -> dict[str, Any]:
        snapshot, rows = self.snapshot, [self.rows[number] for number in self.counted]
        # All rows, as a side that is left out still serves the other. Only values are needed, not their uncertainty.
        every = measured([replace(row, covariances=None) for row in self.rows], snapshot.template)
        values, groups = [every[number] for number in self.counted], self._groups()
        names, spread = natsorted(set(groups)), distributions(values, groups)
        shapes: ShapeComparison | None = self._attempt(
            "shapes", lambda: compare_shapes(snapshot, progress=self.progress)
        )
        cases = {row.details.case for row in rows}
        agreement, accuracy = self._agreement(cases), self._attempt("accuracy", lambda: self._accuracy(cases))
        paragraph, papers = methods(snapshot, rows, shapes, bool(agreement), accuracy["folds"] if accuracy else 0)
        return {
            "today": date.today().isoformat(),
            "counts": self._counts(),
            "by": snapshot.comparison.by if names != [ALL] else None,
            "groups": [(name, groups.count(name), self._patients(groups, name)) for name in names],
            "distributions": spread,
            "plots": [plot(spread[start : start + ACROSS], names) for start in range(0, len(spread), ACROSS)],
            "example": self._attempt("example", lambda: self._example(values)),
            "shapes": shapes,
            "shape_figures": comparison_figures(shapes) if shapes else {},
            "agreement": agreement,
            "accuracy": accuracy,
            "methods": paragraph,
            "papers": papers,
        }

    def _attempt(self, section: str, work: Callable[[], Any]) -> Any:
        """A section that these data do not allow is left out. Why may name a file, so it is not put on the page."""
        try:
            return work()
        except InputError as error:
            self.notes.append(f"the report has no {section} section: {error}")
            return None

    def _groups(self) -> list[str]:
        groups = [self.snapshot.study_group(self.rows[number].details.case) for number in self.counted]
        if len(named := set(filter(None, groups))) > MOST_GROUPS:
            self.notes.append(
                f"{self.snapshot.comparison.by} has over {MOST_GROUPS} values, so the report has no groups"
            )
        return [group or NO_GROUP for group in groups] if 0 < len(named) <= MOST_GROUPS else [ALL] * len(groups)

    def _patients(self, groups: list[str], name: str) -> int:
        members = (self.rows[number] for number, group in zip(self.counted, groups, strict=True) if group == name)
        return len({patient_of(row.details) for row in members})

    def _counts(self) -> dict[str, Any]:
        cases = {summary.case for summary in self.snapshot.summaries.values()}
        marked = {self.snapshot.summary(each.reference[0]).case for each in self.listed}
        left_out = Counter(
            f"{row.left_out}: {row.exclusion}" if row.left_out is LeftOut.EXCLUDED else str(row.left_out)
            for row in self.rows
            if row.left_out
        )
        return {
            "images": len(cases),
            "unmarked": len(cases - marked),
            "objects": len(self.listed),
            "unreadable": len(self.listed) - len(self.rows),
            "left_out": left_out.most_common(),
            "counted": len(self.counted),
            "patients": len({patient_of(self.rows[number].details) for number in self.counted}),
            "several": len(self.listed) > len(marked),
        }

    def _example(self, values: list[list[Value]]) -> Figure:
        """The case with the median of the first measurement."""
        firsts = np.array([case[0].value if case else 0 for case in values])
        middle = np.argsort(firsts)[np.isfinite(firsts).sum() // 2]
        shown = ExportedObject.read(self.snapshot, self.read[self.counted[middle]])
        image, beside = self.snapshot.image(shown.case), shown.row.beside(shown.other_side(self.snapshot))
        return figure_of(drawing_of(image, self.snapshot.template, shown.case.points, *beside, EXAMPLE_DPI)[0])

    def _only(self, cases: Collection[str]) -> Snapshot:
        summaries = {id: summary for id, summary in self.snapshot.summaries.items() if summary.case in cases}
        return replace(self.snapshot, summaries=summaries)

    def _agreement(self, cases: set[str]) -> dict[str, Any] | None:
        snapshot = self._only(cases)
        if len({summary.seat for summary in snapshot.summaries.values() if summary.trains}) < 2:
            return None
        study = AgreementStudy(ratings_of_project(snapshot, model=False))
        if not study.pairs:
            return None
        whole = {key: pairs[np.isfinite(pairs).all(axis=1)] for key, pairs in study.values.items()}
        plotted = [(key, pairs) for key, pairs in whole.items() if len(pairs)][:MOST_AGREEMENT_PLOTS]
        return {
            "summary": study.summary(),
            "measurements": [row for row in study.measurements() if row["n"]],
            "notes": study.ratings.notes,
            "plots": [bland_altman(name, [(unit, raters, pairs)]) for (name, unit, raters), pairs in plotted],
        }

    def _accuracy(self, cases: set[str]) -> dict[str, Any]:
        accepted = sorted({summary.case for summary in self._only(cases).summaries.values() if summary.trains})
        chosen = set(np.random.default_rng(0).permutation(accepted)[:MOST_HELD_OUT].tolist())
        evaluation = evaluate_project(self._only(chosen), jobs=self.jobs, progress=self.progress)
        self.problems += evaluation.problems
        return {
            "folds": len({outcome.fold for outcome in evaluation.outcomes}),
            "summary": evaluation.summary(),
            "measurements": [row for row in evaluation.measurements() if row["cases"]],
            "sampled": len(chosen) < len(accepted) and len(chosen),
        }
