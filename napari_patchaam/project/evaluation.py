"""Cross-validation: fit each annotated case with models that have not seen it, nor any case of its group."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, starmap
from pathlib import Path
from typing import Any, Literal

import joblib
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..core.alignment import placed
from ..core.errors import Cancelled, InputError
from ..core.image import Image
from ..core.presets import settle_options
from ..formats.images import image_info, read_image
from ..formats.template import Template
from .case import Case
from .catalogue import Progress
from .evaluation_results import Evaluation, Example, Outcome
from .messages import naming_file
from .model import Model, build_model
from .project import Project
from .snapshot import Snapshot, mirror_points

Presets = str | Iterable[str] | Mapping[str, Mapping[str, Any]]
Sizes = Iterable[int] | Literal["auto"]


def evaluate(
    images: Sequence[np.ndarray | Image | str | Path],
    shapes: Sequence[np.ndarray],
    template: Template,
    presets: Presets = ("asm",),
    *,
    names: Sequence[str] | None = None,
    groups: Sequence[object] | None = None,
    folds: int = 5,
    sizes: Sizes = (),
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Cross-validate presets, side by side, on the same folds.

    `images` given as paths are read one at a time. `presets` are names, or `{label: {"preset": name, **options}}`.
    Cases with equal `groups` stay in one fold; None is no group. `sizes` are numbers of training cases to try besides
    all those of the other folds; "auto" is 1, 2, 4, 8 and so on. `progress(done, total)` may raise `Cancelled`.
    `jobs` is the number of folds to work on at once, each in a thread, from which `progress` is then called.
    """
    for what, values in ("shapes", shapes), ("names", names), ("groups", groups):
        if values is not None and len(values) != len(images):
            raise InputError(f"there are {len(images)} images but {len(values)} {what}")

    def load(index: int) -> Image:
        image = read_image(source) if isinstance(source := images[index], str | Path) else source
        return image if isinstance(image, Image) else Image(np.asarray(image))

    examples = []
    for index, shape in enumerate(shapes):
        if names is None:
            name = Path(source).name if isinstance(source := images[index], str | Path) else f"case {index + 1}"
        else:
            name = names[index]
        if np.shape(shape) != (expected := (len(template.landmarks), 2)):
            raise InputError(f"{name}: its shape is an array of {np.shape(shape)}, but the template needs {expected}")
        group = f"case {index}" if groups is None or groups[index] is None else f"group {groups[index]}"
        examples.append(Example(name, group, np.asarray(shape, float), partial(load, index)))
    return _cross_validate(examples, template, presets, folds, sizes, seed, jobs, progress)


def evaluate_project(
    project: Project | Snapshot,
    presets: Presets | None = None,
    *,
    folds: int = 5,
    sizes: Sizes = (),
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """`evaluate` a project's accepted cases, by default with its own preset. In a worker, pass a snapshot."""
    snapshot = project.snapshot() if isinstance(project, Project) else project
    if presets is None:
        presets = {snapshot.settings.preset: {"preset": snapshot.settings.preset, **snapshot.settings.options}}

    def example(case: Case, group: str) -> Example:
        shape = mirror_points(case.points, image_info(case.path).shape[1]) if case.mirrored else case.points
        return Example(case.id, group, shape, lambda: snapshot.oriented(case)[0])

    def problem_of(case: Case) -> str | None:
        if progress:
            progress(0, len(cases))
        try:
            snapshot.oriented(case)
        except (InputError, OSError) as error:
            return naming_file(case.path, error)
        return None

    cases = snapshot.training_cases()
    problems = joblib.Parallel(jobs, require="sharedmem")(map(joblib.delayed(problem_of), cases))
    cases = [case for case, problem in zip(cases, problems, strict=True) if problem is None]
    if len(cases) < 2 and any(problems):
        raise InputError(next(filter(None, problems)))
    examples = list(map(example, cases, linked_groups([(case.path, case.group) for case in cases])))
    evaluation = _cross_validate(examples, snapshot.template, presets, folds, sizes, seed, jobs, progress)
    return replace(evaluation, problems=tuple(filter(None, problems)))


def linked_groups(cases: Sequence[tuple[object, str | None]]) -> list[str]:
    """A group for each (file, user's group or None), such that cases which share either one share it."""
    links = DisjointSet([("file", file) for file, _ in cases] + [("group", group) for _, group in cases])
    for file, group in cases:
        if group is not None:
            links.merge(("file", file), ("group", group))
    return [repr(links["file", file]) for file, _ in cases]


def assign_folds(groups: Sequence[str], folds: int, random: np.random.Generator) -> np.ndarray:
    """Each case's fold. Groups stay whole, so there are no more folds than groups."""
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {folds}")
    if len(members) < 2:
        raise InputError(
            f"cross-validation needs annotated cases from at least 2 files or groups, and there are {len(members)}"
        )
    whole = list(members.values())
    assigned, filled = np.empty(len(groups), int), np.zeros(min(folds, len(whole)), int)
    for indices in sorted((whole[i] for i in random.permutation(len(whole))), key=len, reverse=True):
        assigned[indices] = fold = filled.argmin()
        filled[fold] += len(indices)
    return assigned


def _cross_validate(
    examples: list[Example],
    template: Template,
    presets: Presets,
    folds: int,
    sizes: Sizes,
    seed: int,
    jobs: int | None,
    progress: Progress | None,
) -> Evaluation:
    recipes, random, topology = _recipes(presets), np.random.default_rng(seed), template.topology
    examples = [example for example in examples if placed(example.shape).sum() >= 2]
    fold_of = assign_folds([example.group for example in examples], folds, random)
    pools = [random.permutation(np.flatnonzero(fold_of != fold)) for fold in range(fold_of.max() + 1)]
    limits = _training_limits(sizes, [len(pool) for pool in pools])
    steps = len(recipes) * sum(len(examples) + sum(len(pool[:limit]) for pool in pools) for limit in limits.values())
    done, turn, stopped = count(1), threading.Lock(), threading.Event()

    def advance() -> None:
        if stopped.is_set():
            raise Cancelled
        if progress:
            with turn:
                progress(next(done), steps)

    def held_out(fold: int, pool: np.ndarray) -> list[Outcome]:
        outcomes = []
        models = {
            (label, size, fold): _build([examples[i] for i in pool[:limit]], template, recipe, advance)
            for label, recipe in recipes.items()
            for size, limit in limits.items()
        }
        for index in np.flatnonzero(fold_of == fold):
            image = examples[index].load()
            prepared = Model.prepare(image)
            for key, model in models.items():
                outcomes.append(Outcome.of(examples[index], key, model.fit(prepared), image, topology))
                advance()
        return outcomes

    try:
        results = joblib.Parallel(jobs, require="sharedmem")(starmap(joblib.delayed(held_out), enumerate(pools)))
    finally:
        stopped.set()  # joblib cannot stop the other threads when one fails
    outcomes = chain.from_iterable(results)
    order = {example: index for index, example in enumerate(examples)}
    return Evaluation(template, tuple(sorted(outcomes, key=lambda outcome: order[outcome.example])))


def _recipes(presets: Presets) -> Mapping[str, Mapping[str, Any]]:
    if not isinstance(presets, Mapping):
        presets = {name: {"preset": name} for name in ([presets] if isinstance(presets, str) else presets)}
    if not presets:
        raise InputError("name at least one preset to evaluate")
    for recipe in presets.values():  # a mistake in the last one should not wait for the others' builds
        options = dict(recipe)
        settle_options(options.pop("preset", "asm"), options)
    return presets


def _training_limits(sizes: Sizes, pools: list[int]) -> dict[int, int | None]:
    """For each size to report, how many of a fold's training cases to use; None for all."""
    full = round(np.mean(pools))
    if isinstance(sizes, str):
        if sizes != "auto":
            raise InputError(f"sizes must be numbers of cases or 'auto', not {sizes!r}")
        sizes = [2**power for power in range(min(pools).bit_length())]
    limits: dict[int, int | None] = {}
    for size in sorted(sizes):
        if not 1 <= size <= min(pools):
            raise InputError(f"cannot train on {size} cases: the folds leave from 1 to {min(pools)} for training")
        limits[size] = size
    return limits | {full: None}


def _build(
    examples: list[Example], template: Template, recipe: Mapping[str, Any], advance: Callable[[], None]
) -> Model:
    def images() -> Iterator[Image]:
        for example in examples:
            yield example.load()
            advance()

    return build_model(images(), [example.shape for example in examples], template, **recipe)
