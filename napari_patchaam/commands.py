"""What each `patchaam` command does. Each imports only what it needs, and returns the exit status."""

import glob
import json
import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from .core.errors import InputError, Progress
from .formats.landmarks.conventions import Conventions
from .formats.landmarks.provenance import Status
from .formats.template import Template

if TYPE_CHECKING:
    from .project.project import Project


def demo(options: Namespace) -> int:
    _launcher().demo(options.anatomy)
    return 0


def gui(options: Namespace) -> int:
    if options.folder and not options.folder.is_dir():
        raise InputError("no such folder", options.folder)
    _launcher().gui(options.folder)
    return 0


def build(options: Namespace) -> int:
    _check_model_target(options.output)
    project = _open(options)
    if options.preset:
        project.configure(preset=options.preset)
    project.configure(options=project.settings.options | {name: _value(text) for name, text in options.option})
    _require_annotations(project)
    job = project.build_job(rebuild=True)
    assert job is not None
    with _bar("Building") as progress:
        built = job.run(progress)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    built.model.save(options.output)
    if absent := [name for name in project.template.landmarks if name not in set(built.model.template.landmarks)]:
        built.skipped.append(f"{options.folder}: no case has these landmarks, so the model lacks them: {absent}")
    print(f"{options.output}: {built.model.preset} model {built.model.id} from {_of(built.model.case_count, 'case')}")
    return _status(project.problems + built.skipped)


def fit(options: Namespace) -> int:
    from .project.batch.run import fit_files
    from .project.processes import exit_quickly

    exit_quickly()
    inputs = [path for given in options.inputs for path in _expanded(given)]
    with _bar("Fitting") as progress:
        report = fit_files(options.model, inputs, options.output, jobs=options.jobs, progress=progress)
    _tell("not found", (f"{image}: {reason}" for image, reason in report.why_not_found.items()))
    status = _status(report.problems)
    if report.summary:
        counts = {"done before": report.up_to_date, "not found": len(report.not_found), "skipped": len(report.problems)}
        others = "".join(f", {number} {what}" for what, number in counts.items() if number)
        print(f"{report.summary}: {_of(report.fitted, 'image')} fitted{others}")
    return status


def evaluate(options: Namespace) -> int:
    from .project.evaluation.cross_validation import evaluate_project
    from .project.evaluation.image_cache import ImageCache
    from .project.evaluation.report import write_report

    project = _open(options)
    _require_annotations(project)
    sizes: Any = "auto" if "auto" in options.sizes else options.sizes
    cache = ImageCache()
    with _bar("Evaluating") as progress:
        evaluation = evaluate_project(
            project,
            options.preset,
            folds=options.folds,
            sizes=sizes,
            seed=options.seed,
            jobs=options.jobs,
            progress=progress,
            cache=cache,
        )
    print(evaluation)
    output = options.output or Path("patchaam-evaluation")
    written = write_report(evaluation, output, whole_image=options.whole_image, jobs=options.jobs, cache=cache)
    print(f"{written[0].parent}: {_of(len(written), 'file')} written")
    return _status([*project.problems, *evaluation.problems])


def agreement(options: Namespace) -> int:
    from .project.agreement.report import write_agreement
    from .project.agreement.study import agreement

    options.folder = options.inputs[0]
    project = _open(options) if len(options.inputs) == 1 and options.folder.is_dir() else None
    with _bar("Holding out") as progress:
        study = agreement(
            project or options.inputs,
            _template(options),
            spacing=options.spacing,
            conventions=_conventions(options),
            image_height=options.image_height,
            model=not options.no_model,
            jobs=options.jobs,
            progress=progress,
        )
    print(study)
    _tell("note", study.ratings.notes)
    written = write_agreement(study, options.output or Path("patchaam-agreement"))
    print(f"{written[0].parent}: {_of(len(written), 'file')} written")
    return _status([*(project.problems if project else ()), *study.problems])


def compare(options: Namespace) -> int:
    from .project.groups.comparison import compare_shapes
    from .project.groups.report import write_comparison

    project = _open(options)
    problems = _set_up_study(project, options)
    with _bar("Comparing") as progress:
        comparison = compare_shapes(project, permutations=options.permutations, seed=options.seed, progress=progress)
    print(comparison)
    written = write_comparison(comparison, options.output or Path("patchaam-groups"))
    print(f"{written[0].parent}: {_of(len(written), 'file')} written")
    return _status([*project.problems, *problems, *comparison.problems])


def covariates(options: Namespace) -> int:
    from .project.project import Project

    problems = []
    with Project.open(options.folder) as project:
        for path in options.tables:
            table = project.load_covariates(path)
            print(f"{path}: rows for {len(table.cases)} of {_of(len(project.case_ids), 'case')}")
            problems += table.problems
    return _status(problems)


def merge(options: Namespace) -> int:
    from .project.project import Project

    with Project.open(options.folder) as project:
        for copy in options.copies:
            print(f"{copy}: {_of(project.merge(copy), 'marking')} taken in")
    return _status(project.problems)


def export(options: Namespace) -> int:
    from .project.export.folder import USUAL_PARTS, check_parts, export_project

    check_parts(parts := options.only or USUAL_PARTS)
    project = _open(options)
    problems = _set_up_study(project, options)
    with _bar("Exporting") as progress:
        report = export_project(
            project,
            options.output,
            parts,
            accepted_only=options.accepted_only,
            whole_image=options.whole_image,
            figure_format=options.figure_format,
            dpi=options.dpi,
            key=options.codes,
            predictions=bool(options.predictions),
            validation=options.validation,
            jobs=options.jobs,
            progress=progress,
        )
    _tell("note", report.notes)
    print(f"{options.output}: {_of(len(report.written), 'file')} written")
    return _status([*project.problems, *problems, *report.problems])


def report(options: Namespace) -> int:
    from .project.study_report.page import write_study_report

    project = _open(options)
    problems = _set_up_study(project, options)
    with _bar("Reporting") as progress:
        outcome = write_study_report(project, options.output, jobs=options.jobs, progress=progress)
    _tell("note", outcome.notes)
    print(options.output)
    return _status([*project.problems, *problems, *outcome.problems])


def convert(options: Namespace) -> int:
    from .project.export.convert import convert

    report = convert(
        options.source,
        options.target,
        template=_template(options),
        conventions=_conventions(options),
        image=options.image,
        image_height=options.image_height,
        spacing=options.spacing,
        format=options.format,
        predictions=options.predictions,
    )
    _tell("note", report.notes)
    for path in report.written:
        print(path)
    return _status(report.problems)


def _expanded(given: Path) -> list[str] | list[Path]:
    """Windows leaves wildcards to the program."""
    return [given] if given.exists() else sorted(glob.glob(str(given))) or [given]  # noqa: PTH207


def _launcher() -> Any:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InputError("the viewer needs a screen, and DISPLAY is not set")  # Qt would abort
    try:
        import qtpy  # noqa: F401
    except ImportError as error:
        raise InputError(f"the viewer needs Qt ({error}); install napari-patchaam[qt]") from error
    from .ui.plugin import launch

    return launch


def _open(options: Namespace) -> Project:
    """Read-only, so that it leaves nothing in the folder and works while the viewer has the project open."""
    from .project.processes import exit_quickly
    from .project.project import Project

    exit_quickly()
    with _bar("Reading") as progress:
        project = Project.open(
            options.folder,
            _template(options),
            read_only=True,
            conventions=_conventions(options),
            spacing=options.spacing,
            progress=progress,
        )
    _tell("note", project.notes)
    if set(_statuses(project)) <= {Status.NEW}:  # The command is about to fail, and this is why.
        _status([*project.problems, *project.other_files])
    if not project.ids:
        raise InputError("no images in this folder", options.folder)
    return project


def _set_up_study(project: Project, options: Namespace) -> list[str]:
    """Returns the problems of the table of covariates."""
    problems = project.load_covariates(options.covariates).problems if options.covariates else []
    given = {name: getattr(options, name) for name in type(project.comparison).model_fields}
    project.configure_comparison(**{name: value for name, value in given.items() if value is not None})
    return problems


def _statuses(project: Project) -> Counter[Status]:
    """Of all observers' markings."""
    return Counter(summary.status for summary in project.snapshot().summaries.values())


def _require_annotations(project: Project) -> None:
    counts = _statuses(project)
    unaccepted = counts[Status.PREDICTED] + counts[Status.EDITED]
    left_out = f"{_of(unaccepted, 'case')} with predictions or edits that no one has accepted"
    if not counts[Status.ACCEPTED]:
        _status([*project.problems, *project.other_files] if unaccepted else [])
        hint = f", only {left_out}" if unaccepted else ""
        raise InputError(f"no annotated images{hint}", project.folder)
    if unaccepted:
        _tell("note", [f"left out {left_out}"])


def _check_model_target(path: Path) -> None:
    from .project.model import load_model

    if path.is_dir():
        raise InputError(f"is a folder; name the model file, such as {path / 'model.paam'}", path)
    if path.exists() and path.suffix.lower() != ".paam" and path.stat().st_size:
        try:
            load_model(path)
        except InputError:
            raise InputError("not overwritten, as it is not a model", path) from None


def _template(options: Namespace) -> Template | None:
    return Template.load(options.template) if options.template else None


def _conventions(options: Namespace) -> Conventions:
    y_up = None if options.y is None else options.y == "up"
    named_alike = (field.name for field in fields(Conventions) if field.name != "y_up")
    return Conventions(y_up=y_up, **{name: getattr(options, name) for name in named_alike})


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


@contextmanager
def _bar(title: str) -> Iterator[Progress]:
    # In a log file a bar would bury the messages, so there it shows only for long jobs, and seldom.
    pace = {} if sys.stderr.isatty() else {"delay": 30, "mininterval": 30, "maxinterval": 60}
    with tqdm(desc=title, leave=bool(pace), unit="", **pace) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress


def _tell(kind: str, lines: Iterable[str]) -> None:
    for line in dict.fromkeys(lines):
        print(f"patchaam: {kind}:", *line.splitlines(), file=sys.stderr)


def _status(problems: Sequence[str]) -> int:
    _tell("skipped", problems)
    return 1 if problems else 0


def _of(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
