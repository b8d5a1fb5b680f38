"""Cross-validation: fit each annotated case with models that have not seen it, nor any case of its group."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, compress, count, starmap
from pathlib import Path
from typing import Any, Literal

import joblib
import numpy as np

from napari_patchaam.core.errors import Cancelled, InputError, Progress
from napari_patchaam.core.image.image import Image
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.core.model.presets import settle_options
from napari_patchaam.core.shape.plausibility import check_shape, comparable
from napari_patchaam.core.shape.procrustes import placed
from napari_patchaam.core.statistics.linking import linked_groups
from napari_patchaam.formats.files.blame import blaming
from napari_patchaam.formats.images.reading import read_image
from napari_patchaam.formats.template import Template
from napari_patchaam.project.model import NOTHING_IN_COMMON, Model, build_model
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case
from napari_patchaam.project.store.snapshot import Snapshot, oriented_points

from .image_cache import ImageCache
from .results import Evaluation, Example, Outcome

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

    `images` may be paths, of which only so many stay in memory.
    `presets` are names, or `{label: {"preset": name, **options}}`.
    Cases with equal `groups` stay in one fold; None is no group. So do identical images.
    `sizes` are numbers of training cases to try besides
    all those of the other folds; "auto" is 1, 2, 4, 8 and so on. `progress(done, total)` may raise `Cancelled`.
    `jobs` is the number of cores to keep busy. Each fold then has a thread, from which `progress` is called.
    """
    for what, values in ("shapes", shapes), ("names", names), ("groups", groups):
        if values is not None and len(values) != len(images):
            raise InputError(f"there are {len(images)} images but {len(values)} {what}")

    def load(index: int) -> Image:
        image = read_image(source) if isinstance(source := images[index], str | Path) else source
        return image if isinstance(image, Image) else Image(np.asarray(image))

    examples, ties, cache = [], [], ImageCache()
    for index, shape in enumerate(shapes):
        if names is None:
            name = Path(source).name if isinstance(source := images[index], str | Path) else f"case {index + 1}"
        else:
            name = names[index]
        if np.shape(shape) != (expected := (len(template.landmarks), 2)):
            raise InputError(f"its shape is an array of {np.shape(shape)}, but the template needs {expected}", name)
        example = Example(name, "", np.asarray(shape, float), partial(load, index))
        with blaming(name):
            image, _ = cache.get(example.load)
            if placed(example.shape).sum() >= 2:
                check_shape(example.shape, image.pixels.shape)
        group = None if groups is None or groups[index] is None else str(groups[index])
        ties.append((content_of(image), group))
        examples.append(example)
    examples = [replace(example, group=group) for example, group in zip(examples, linked_groups(ties), strict=True)]
    return _cross_validate(examples, cache, template, presets, folds, sizes, seed, jobs, progress)


def evaluate_project(
    project: Project | Snapshot,
    presets: Presets | None = None,
    *,
    folds: int = 5,
    sizes: Sizes = (),
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
    cache: ImageCache | None = None,
) -> Evaluation:
    """`evaluate` a project's accepted cases, by default with its own preset. In a worker, pass a snapshot.

    A `cache` keeps the images for `write_report`.
    """
    cache = cache or ImageCache()
    snapshot: Snapshot = project.snapshot() if isinstance(project, Project) else project
    if presets is None:
        presets = {snapshot.settings.preset: {"preset": snapshot.settings.preset, **snapshot.settings.options}}

    def example(case: Case, group: str) -> Example:
        whose = case.id, snapshot.summary(case.id).case, case.side
        return Example(snapshot.title(case.id), group, oriented_points(case), loaders[case], *whose)

    def load(case: Case) -> Image:
        return snapshot.oriented(case)[0]

    def content_or_problem(case: Case) -> bytes | InputError:
        if progress:
            progress(0, len(cases))
        try:
            image, _ = cache.get(loaders[case])
            if case.placed.sum() >= 2:
                check_shape(case.points, image.pixels.shape)
        except (InputError, OSError) as error:
            return InputError.of(error, case.path)
        return content_of(case.mirror().image(image))

    cases = snapshot.training_cases()
    loaders = {case: partial(load, case) for case in cases}
    contents = joblib.Parallel(jobs, require="sharedmem")(map(joblib.delayed(content_or_problem), cases))
    problems = [content for content in contents if isinstance(content, InputError)]
    usable = {case: content for case, content in zip(cases, contents, strict=True) if isinstance(content, bytes)}
    if len(usable) < 2 and problems:
        raise problems[0]
    groups = linked_groups([(case.path, case.group, content) for case, content in usable.items()])
    examples = list(map(example, usable, groups, strict=True))
    evaluation = _cross_validate(examples, cache, snapshot.template, presets, folds, sizes, seed, jobs, progress)
    return replace(evaluation, problems=(*map(str, problems), *evaluation.problems))


def content_of(image: Image) -> bytes:
    """The same for identical images, whatever their names and file formats."""
    pixels = image.pixels
    if pixels.dtype != np.uint8:
        small = pixels.clip(0, 255).astype(np.uint8)
        pixels = small if np.array_equal(small, pixels) else pixels.astype(np.float32)
    return hashlib.sha1(np.ascontiguousarray(pixels).data, usedforsecurity=False).digest()


def assign_folds(groups: Sequence[str], folds: int, random: np.random.Generator) -> np.ndarray:
    """Each case's fold. Groups stay whole, so there are no more folds than groups."""
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    if folds < 2:
        raise InputError(f"cross-validation needs at least 2 folds, not {folds}")
    if len(members) < 2:
        raise InputError(
            f"cross-validation needs cases from at least 2 different images or patients, not {len(members)}"
        )
    whole = list(members.values())
    assigned, filled = np.empty(len(groups), int), np.zeros(min(folds, len(whole)), int)
    for indices in sorted((whole[i] for i in random.permutation(len(whole))), key=len, reverse=True):
        assigned[indices] = fold = filled.argmin()
        filled[fold] += len(indices)
    return assigned


def _cross_validate(
    examples: list[Example],
    cache: ImageCache,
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
    joined = comparable(np.array([example.shape for example in examples])) if examples else ()
    apart = [f"{example.name}: {NOTHING_IN_COMMON}" for example, kept in zip(examples, joined, strict=True) if not kept]
    examples = list(compress(examples, joined))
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
            (label, size, fold): _build([examples[i] for i in pool[:limit]], cache, template, recipe, advance)
            for label, recipe in recipes.items()
            for size, limit in limits.items()
        }
        for index in np.flatnonzero(fold_of == fold):
            image, pyramid = cache.get(examples[index].load)
            for key, model in models.items():
                outcomes.append(Outcome.of(examples[index], key, model.fit(pyramid), image, topology))
                advance()
        return outcomes

    # A fold that would be left over runs beside the others, or all cores but one would wait for it.
    threads = joblib.effective_n_jobs(jobs)
    threads += threads > 1 and len(pools) % threads == 1
    try:
        results = joblib.Parallel(threads, require="sharedmem")(starmap(joblib.delayed(held_out), enumerate(pools)))
    finally:
        stopped.set()  # joblib cannot stop the other threads when one fails
    outcomes = chain.from_iterable(results)
    order = {example: index for index, example in enumerate(examples)}
    return Evaluation(template, tuple(sorted(outcomes, key=lambda outcome: order[outcome.example])), tuple(apart))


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
    examples: list[Example],
    cache: ImageCache,
    template: Template,
    recipe: Mapping[str, Any],
    advance: Callable[[], None],
) -> Model:
    # The case that joined two others may be among those held out.
    examples = list(compress(examples, comparable(np.array([example.shape for example in examples]))))

    def images() -> Iterator[Pyramid]:
        for example in examples:
            yield cache.get(example.load)[1]
            advance()

    # Nothing that is scored depends on the calibration.
    return build_model(images(), [example.shape for example in examples], template, calibrate=False, **recipe)
