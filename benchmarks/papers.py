"""Rerun both papers' experiments, and print the tables of docs/papers.md.

    python benchmarks/papers.py                        # everything
    python benchmarks/papers.py chest --sizes 15 --draws 1

Splits and errors are those of ../shared/score.py, so each mean equals its `error` for the same arguments.
"""

import argparse
import importlib
import resource
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import napari_patchaam as pa
from napari_patchaam.core.compiled import one_blas_thread
from napari_patchaam.core.detection.detector import suppress_non_maxima
from napari_patchaam.core.detection.finder import QUICK_BEAM
from napari_patchaam.core.method import Start
from napari_patchaam.core.papers.local_search import TRAINING_SHIFT, learn_search
from napari_patchaam.core.papers.options import UnleashedOptions
from napari_patchaam.core.shape.procrustes import align, mean_shape, radius

SHARED = Path(__file__).resolve().parents[2] / "shared"
VARIANTS = {"P-AAM": "paper-p-aam", "L-SSM": "paper-l-ssm", "L-AAM": "paper-l-aam"}
FEATURES = {"grey": "gray", "SSC": "ssc"}
WILMS_SIZES = {"chest": (15, 30, 40, 70, 123), "cardiac": (5, 10, 15, 20)}
WILMS_TABLE_1 = {
    15: (4.34, 3.93, 3.66, 3.62, 2.84, 2.83),
    30: (3.28, 3.09, 2.89, 2.77, 2.41, 2.37),
    40: (3.06, 2.91, 2.77, 2.54, 2.28, 2.26),
    70: (2.73, 2.63, 2.54, 2.22, 2.12, 2.11),
    123: (2.65, 2.48, 2.44, 2.05, 2.02, 2.00),
}
ZHANG_CASES = 20
# Zhang et al. displace by 5 and 30 pixels; we take their objects to have a radius of about 100.
PATCH_DISPLACEMENT, SHAPE_DISPLACEMENT = 0.05, 0.3
SEARCH_SPACING, SEARCH_ITERATIONS = 1 / 48, 5
FAILURE = 1 / 12
"""A fit has failed if its error is above this many radii."""


class Data:
    """A data set of score.py, with each image decoded and reduced once."""

    def __init__(self, name: str) -> None:
        sys.path.insert(0, str(SHARED))
        self.source = importlib.import_module("score").Dataset(SHARED / "data" / name)
        self.template = pa.Template.load(self.source.folder / "template.json")
        self.scale, self.label = self.source.spacing or 1, f"{name} ({'mm' if self.source.spacing else 'px'})"
        self.image = cache(lambda case: pa.Model.prepare(self.source.image(case)))
        self.points = cache(self.source.points)

    def draws(self, size: int, most: int) -> range:
        return range(1 if size == len(self.source.train) else most)

    def build(self, size: int, draw: int, recipe: dict[str, Any]) -> pa.Model:
        train = self.source.split(size, draw)[0]
        return pa.build_model(map(self.image, train), map(self.points, train), self.template, **recipe)

    def error(self, points: np.ndarray, case: str) -> float:
        return self.source.error(points, self.points(case)) * self.scale


load = cache(Data)


def case_errors(name: str, size: int, draw: int, recipe: dict[str, Any]) -> list[float]:
    data = load(name)
    model = data.build(size, draw, recipe)
    return [data.error(model.fit(data.image(case)).points, case) for case in data.source.test]


def compare(name: str, size: int, recipes: list[dict[str, Any]], args: argparse.Namespace) -> np.ndarray:
    """(recipes, draws, cases) errors."""
    draws = load(name).draws(size, args.draws)
    jobs = (delayed(case_errors)(name, size, draw, recipe) for recipe, draw in product(recipes, draws))
    return np.reshape(Parallel(args.jobs, backend="multiprocessing")(jobs), (len(recipes), len(draws), -1))


def spread(values: np.ndarray) -> str:
    return f"{values.mean():.2f} ± {values.std():.2f}"


def gain(before: np.ndarray, after: np.ndarray) -> str:
    """A paired t-test over cases. Each case's draws are averaged first, since they are not independent."""
    p = stats.ttest_rel(before.mean(axis=0), after.mean(axis=0)).pvalue
    return f"{(after - before).mean():+.2f} (p {'< 0.001' if p < 0.001 else f'= {p:.3f}'})"


def table(header: list[str], rows: Iterable[list[Any]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def displacements(random: np.random.Generator, count: int, reach: float) -> np.ndarray:
    """(count, 2), uniform over a disc."""
    angles = random.uniform(0, 2 * np.pi, count)
    return reach * np.sqrt(random.random((count, 1))) * np.column_stack([np.cos(angles), np.sin(angles)])


def memory(args: argparse.Namespace) -> None:
    """It comes first, so that the process's peak is its own."""
    data = load("chest")
    cases = data.source.train
    pa.build_model(map(data.source.image, cases), map(data.points, cases), data.template, "paper-l-aam")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\nPeak memory of building paper-l-aam from {len(cases)} chest cases: {peak / 1e9:.2f} GB")


def wilms(name: str, args: argparse.Namespace) -> None:
    recipes = [{"preset": p, "features": f} for f in FEATURES.values() for p in VARIANTS.values()] + [{"preset": "aam"}]
    tests = []

    def rows() -> Iterator[list[Any]]:
        for size in args.sizes or WILMS_SIZES[name]:
            errors = compare(name, size, recipes, args)
            tests.append([size, *(gain(errors[column], errors[column + 1]) for column in (0, 1, 3, 4))])
            yield [size, *map(spread, errors)]
            if name == "cardiac":
                yield ["*median*", *(f"*{np.median(column):.2f}*" for column in errors)]
            elif size in WILMS_TABLE_1:
                yield ["*paper*", *(f"*{figure:.2f}*" for figure in WILMS_TABLE_1[size]), ""]

    table([f"Cases, {load(name).label}", *(f"{v} {f}" for f in FEATURES for v in VARIANTS), "`aam`"], rows())
    table(["Cases", *(f"Local {model}, {f}" for f in FEATURES for model in ("shape", "appearance"))], tests)


def search(args: argparse.Namespace) -> None:
    """Zhang's first experiment: each patch on its own, from a displaced start."""
    options = UnleashedOptions()

    def errors(data: Data, draw: int, kept: float) -> Iterator[list[float]]:
        train, random = data.source.split(ZHANG_CASES, draw)[0], np.random.default_rng(draw)
        reference = mean_shape(np.array([data.points(case) for case in train]), data.template.topology)
        frames = {
            case: align(reference, data.points(case)).matrix * SEARCH_SPACING for case in train + data.source.test
        }
        tiles = [
            data.image(c).sample(data.points(c), frames[c], (options.patch_size + 2 * TRAINING_SHIFT,) * 2)
            for c in train
        ]
        searcher = learn_search(np.array(tiles), np.ones((len(train), len(reference)), bool), kept)
        for case in data.source.test:
            true = data.points(case)
            points = start = true + displacements(random, len(true), PATCH_DISPLACEMENT * radius(true))
            for _ in range(SEARCH_ITERATIONS):
                moves, *_ = searcher.predict(data.image(case).sample(points, frames[case], (options.patch_size,) * 2))
                points = points + moves @ frames[case].T
            across = [data.error(shape, case) for shape in (start, points)]
            yield [*across, *np.linalg.norm([start - true, points - true], axis=-1).mean(axis=1) * data.scale]

    def rows(data: Data) -> Iterator[list[Any]]:
        plain, projected = (
            np.moveaxis([list(errors(data, draw, kept)) for draw in range(args.draws)], -1, 0)
            for kept in (0, options.appearance_variance)
        )
        for measure, start, end in ("contour", 0, 1), ("point", 2, 3):
            cells = map(spread, (plain[start], plain[end], projected[end]))
            yield [data.label, measure, *cells, gain(plain[end], projected[end])]

    header = ["Data", "Error", "Start", "Plain", "Projected out", "Change"]
    table(header, (row for name in WILMS_SIZES for row in rows(load(name))))


def constraints(args: argparse.Namespace) -> None:
    """Zhang's second experiment, with the paper's ρ and with our floor on it."""
    options = [{"constraint": "box"}, {"constraint": "ellipsoid"}, {"rho_floor": 0}, {}]
    recipes = [{"preset": "paper-asm", **each} for each in options]

    def row(name: str, size: int) -> list[Any]:
        box, ellipsoid, published, floored = compare(name, size, recipes, args)
        baseline = min(box, ellipsoid, key=np.mean)
        energies = spread(published), gain(baseline, published), spread(floored), gain(baseline, floored)
        return [load(name).label, size, spread(box), spread(ellipsoid), *energies]

    rows = (row(name, size) for name in WILMS_SIZES for size in args.sizes or (5, 10, 20, 40))
    table(["Data", "Cases", "Box", "Ellipsoid", "Energy, paper's ρ", "Change", "Energy, floor on ρ", "Change"], rows)


def schedules(args: argparse.Namespace) -> None:
    """Zhang's third experiment: the mean shape starts displaced from its best pose, with no object search."""
    recipes = {"Multi-scale": {}} | {
        f"Coarse to fine, {n} a level": {"schedule": "coarse-to-fine", "level_iterations": n} for n in (2, 3, 5)
    }

    def fits(data: Data, draw: int, options: dict[str, Any]) -> Iterator[list[float]]:
        model, random = data.build(ZHANG_CASES, draw, {"preset": "paper-asm", **options}), np.random.default_rng(draw)
        for case in data.source.test:
            true, mean = data.points(case), model.mean_shape
            start = align(mean, true)(mean) + displacements(random, 1, SHAPE_DISPLACEMENT * radius(true))
            steps = [fit.points for fit in model.iterate(data.image(case), start)]
            errors = [data.error(steps[:done][-1], case) for done in (2, 5, 10, None)]
            yield [*errors, len(steps), errors[-1] > FAILURE * radius(true) * data.scale]

    def row(data: Data, title: str) -> list[Any]:
        results = [fit for draw in range(args.draws) for fit in fits(data, draw, recipes[title])]
        *errors, iterations, failed = np.mean(results, axis=0)
        return [data.label, title, *(f"{error:.2f}" for error in errors), f"{iterations:.1f}", f"{failed:.1%}"]

    rows = (row(load(name), title) for name in WILMS_SIZES for title in recipes)
    table(["Data", "Schedule", "Error after 2", "After 5", "After 10", "At the end", "Iterations", "Failures"], rows)


def starts(args: argparse.Namespace) -> None:
    """What the presets owe to their start, which two levels of the default fitter have placed."""

    def errors(data: Data, draw: int, preset: str) -> Iterator[list[float]]:
        model = data.build(ZHANG_CASES, draw, {"preset": preset})
        engine = model._engine
        for case in data.source.test:
            image = data.image(case)
            best = suppress_non_maxima(engine.finder.detector.quick_scan(image), QUICK_BEAM)[0]
            with one_blas_thread():
                *_, bare = engine.fitter.steps(image, Start(best.pose(model.mean_shape), None), {})
            yield [data.error(bare.points, case), data.error(model.fit(image).points, case)]

    def row(preset: str) -> list[str]:
        bare, usual = np.moveaxis([list(errors(load("chest"), draw, preset)) for draw in range(args.draws)], -1, 0)
        return [f"`{preset}`", spread(bare), spread(usual), gain(bare, usual)]

    header = ["Preset", "From the detector", "From two levels of the default fitter", "Change"]
    table(header, map(row, ["aam", "paper-l-aam", "paper-asm"]))


PARTS = {
    "memory": memory,
    "chest": lambda args: wilms("chest", args),
    "cardiac": lambda args: wilms("cardiac", args),
    "search": search,
    "constraints": constraints,
    "schedules": schedules,
    "starts": starts,
}


def chosen_parts(parser: argparse.ArgumentParser, named: list[str], parts: dict[str, Any]) -> list[str]:
    if unknown := set(named).difference(parts):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(parts)}")
    if not (SHARED / "score.py").is_file():
        parser.error(f"{SHARED} is missing: it holds the research data, which may not be redistributed")
    return named or list(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--draws", type=int, default=3, help="random training subsets to average over")
    parser.add_argument("--sizes", type=int, nargs="+", help="numbers of training cases; default: the papers'")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    args = parser.parse_args()
    chosen = chosen_parts(parser, args.parts, PARTS)
    for name, part in PARTS.items():
        if name in chosen:
            part(args)


if __name__ == "__main__":
    main()
