"""Measure the default preset's accuracy and how far its doubt can be trusted; print the tables of docs/accuracy.md.

python benchmarks/accuracy.py                        # everything
python benchmarks/accuracy.py flags --limit 5 --draws 1
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from papers import SHARED, chosen_parts, load, table

from napari_patchaam.project.warming import warm_up

RUNS = [
    "chest --train 1",
    "chest --train 3",
    "chest --train 5",
    "chest --train 15",
    "chest --train 123",
    "chest --train 15 --disturb",
    "cephalograms --train 1",
    "cephalograms --train 15",
    "cephalograms --train 150",
    "cardiac --train 10",
    "incisors --train 9",
    "chest --train 15 --draws 1 --correct 3",
    "chest --train 1 --unmarked 40 --suggest",
    "cephalograms --train 3",
    "cephalograms --train 1 --unmarked 40",
    "cephalograms --train 1 --unmarked 40 --suggest",
    "cardiac --train 1",
    "cardiac --train 3",
    "cardiac --train 1 --unmarked 40 --suggest",
    "incisors --train 1",
    "incisors --train 3",
    "ward --train 1",
    "ward --train 3",
    "ward --train 15",
    "ward --train 1 --unmarked 40 --suggest",
    "ward --train 3 --unmarked 40",
    "spine --train 1",
    "spine --train 3",
    "spine --train 20",
    "spine --train 20 --corrections 1",
    "spine --train 20 --corrections 2",
    "spine --train 20 --corrections 5",
]
"""The arguments of ../shared/score.py."""
SETS = list(dict.fromkeys(run.split()[0] for run in RUNS))
TRAINING = {"chest": 15, "cephalograms": 15, "cardiac": 10, "incisors": 9}
HIDDEN_SHARE = 1 / 5
RIGHT = 2
"""A changed image is fitted rightly if its error is at most this many times that of the original."""
CHANGES = {
    "Mirrored": lambda pixels, points: (np.fliplr(pixels), points * (1, -1) + (0, pixels.shape[1] - 1)),
    "Inverted": lambda pixels, points: (pixels.max() - pixels, points),
    "Quarter-turned": lambda pixels, points: (np.rot90(pixels), points[:, ::-1] * (-1, 1) + (pixels.shape[1] - 1, 0)),
}


def score(arguments: str, python: str = sys.executable) -> dict[str, Any]:
    command = [python, SHARED / "score.py", *arguments.split()]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()[-1])


def errors(args: argparse.Namespace) -> None:
    runs = [run for name in args.sets for run in RUNS if run.split()[0] == name]
    limit = f" --limit {args.limit}" if args.limit else ""
    # A run's own --draws comes later, and so wins.
    jobs = (delayed(score)(f"--draws {args.draws} {run}{limit}") for run in runs)
    results = Parallel(args.jobs, prefer="threads", return_as="generator")(jobs)
    columns = ["error", "median", "worst", "point_error", "coverage", "flagged", "doubt_rank_correlation"]

    remarks = []

    def row(run: str, result: dict[str, Any]) -> list[str]:
        if "drags" in result:
            remarks.append(f"`{run}`: {result['drags']:.1f} drags for each image")
        if "cobb_error" in result:
            remarks.append(f"`{run}`: best_offer {result['best_offer']:.1f}, cobb_error {result['cobb_error']:.1f}")
        return [f"`{run}`", result["unit"], *(f"{result[name]:.2f}" for name in columns)]

    table(["Arguments", "Unit", *(f"`{name}`" for name in columns)], map(row, runs, results, strict=True))
    print("", *remarks, sep="\n")


def trials(name: str, args: argparse.Namespace) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """A model, and an image with its true points that it has not seen."""
    data, size = load(name), TRAINING[name]
    for draw in range(args.draws):
        model = data.build(size, draw, {})
        for case in data.source.split(size, draw)[1][: args.limit]:
            yield model, data.source.image(case), data.points(case)


def covers(name: str, args: argparse.Namespace) -> list[str]:
    """A black rectangle of the image's proportions, anywhere inside it, with a fifth of its area."""
    random, misses, flagged, hiddens, found = np.random.default_rng(0), [], [], [], []
    for model, pixels, true in trials(name, args):
        sides = (np.array(pixels.shape) * HIDDEN_SHARE**0.5).astype(int)
        low = random.integers(pixels.shape - sides + 1)
        covered, high = pixels.copy(), low + sides
        covered[low[0] : high[0], low[1] : high[1]] = 0
        whole, partial = model.fit(pixels), model.fit(covered)
        misses.append([load(name).source.misses(fit.points, true) for fit in (whole, partial)])
        hiddens.append(((true >= low) & (true < high)).all(axis=1))
        flagged.append(partial.point_doubts > 1)
        found.append(partial.found)
    hidden, doubtful = np.array(hiddens), np.array(flagged)
    mostly_seen = hidden.mean(axis=1, keepdims=True) < 0.5
    errors = (np.swapaxes(misses, 0, 1)[:, chosen].mean(axis=1) for chosen in (~hidden, ~hidden & mostly_seen))
    shares = hidden.mean(), doubtful[hidden].mean(), doubtful[~hidden].mean(), 1 - np.mean(found)
    return [name, *(f"{after / before - 1:+.0%}" for before, after in errors), *(f"{share:.0%}" for share in shares)]


def flags(name: str, args: argparse.Namespace) -> list[str]:
    error, random = load(name).source.error, np.random.default_rng(0)
    others = [load(other).source for other in TRAINING if other != name]
    changed, alarms = [], []
    for number, (model, pixels, true) in enumerate(trials(name, args)):
        plain, other = model.fit(pixels), others[number % len(others)]
        strangers = other.image(random.choice(other.train)), np.zeros_like(pixels), random.random(pixels.shape, "f4")
        alarms.append([not plain.found, *(not model.fit(image).found for image in strangers)])
        for change in CHANGES.values():
            image, points = change(pixels, true)
            fit = model.fit(image)
            right = error(fit.points, points) <= RIGHT * error(plain.points, true)
            changed.append([not fit.found, fit.found and right, fit.found and not right])
    outcomes = np.reshape(changed, (-1, len(CHANGES), 3)).mean(axis=0)
    triples = (" / ".join(f"{share:.0%}" for share in shares) for shares in outcomes)
    return [name, str(len(alarms)), *(f"{share:.0%}" for share in np.mean(alarms, axis=0)), *triples]


def by_set(header: list[str], row: Callable[..., list[str]]) -> Callable[[argparse.Namespace], None]:
    def part(args: argparse.Namespace) -> None:
        jobs = (delayed(row)(name, args) for name in args.sets if name in TRAINING)
        table(["Data", *header], Parallel(args.jobs, backend="multiprocessing")(jobs))

    return part


PARTS = {
    "errors": errors,
    "covers": by_set(
        [
            "Error of visible landmarks",
            "The same, where most are visible",
            "Hidden",
            "Hidden ones doubtful",
            "Visible ones doubtful",
            "Images flagged",
        ],
        covers,
    ),
    "flags": by_set(
        ["Trials", "Ordinary flagged", "Other anatomy flagged", "Blank flagged", "Noise flagged"]
        + [f"{change}: flagged / right / quietly wrong" for change in CHANGES],
        flags,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, help="data sets")
    parser.add_argument("--draws", type=int, default=3, help="random training subsets to average over")
    parser.add_argument("--limit", type=int, help="test on the first LIMIT cases only")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    args = parser.parse_args()
    parts = chosen_parts(parser, args.parts, PARTS)
    warm_up()
    for name in parts:
        PARTS[name](args)


if __name__ == "__main__":
    main()
