"""Time the product beside menpofit and dlib on the chest set, in one run, and print the table of docs/speed.md.

    python benchmarks/speed.py --peer-python ENV/bin/python

ENV is the peers' own environment: see ../shared/README.md. All get the same decoded images and training cases.
Fit times are medians over images, and build times medians over repeats; builds by peers at 123 cases run once.
"""

import argparse
import shutil
import subprocess
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from accuracy import score
from growth import seconds
from papers import chosen_parts, load, table

import napari_patchaam as pa
from napari_patchaam.project.warming import warm_up

FEW = 15
REPEATS = 3
PEERS = {
    "menpofit Patch-AAM": "--engine peers.menpofit_fitters",
    "menpofit CLM": "--engine peers.menpofit_fitters --preset clm",
    "dlib": "--engine peers.dlib_trees",
}
YARDSTICK = "menpofit Patch-AAM"


def median_time(jobs: Iterable[Callable[[], Any]]) -> float:
    return float(np.median([seconds(job) for job in jobs]))


def ratio(time: float, against: str, other: float) -> str:
    times = f"{other / time:.1f} times as fast" if time <= other else f"{time / other:.1f} times as slow"
    return f"{times} as {against} ({other * 1000:,.0f} ms)"


def row(what: str, time: float, against: tuple[str, float] | None, error: float | None = None) -> list[str]:
    compared = ratio(time, *against) if against else ""
    return [what, f"{time * 1000:,.0f}", compared, "" if error is None else f"{error:.3f}"]


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.data = args, load("chest")
        self.tests = {case: self.data.source.image(case) for case in self.data.source.test[: args.limit]}

    def peer(self, name: str, size: int, draws: int = 1, limit: int = 1) -> dict[str, Any]:
        return score(f"chest --train {size} --draws {draws} --limit {limit} {PEERS[name]}", self.args.peer_python)

    def cases(self, size: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        train = self.data.source.split(size, 0)[0]
        return [self.data.source.image(case) for case in train], [self.data.points(case) for case in train]

    def error(self, model: pa.Model) -> float:
        return float(np.mean([self.data.error(model.fit(image).points, case) for case, image in self.tests.items()]))

    def refits(self, model: pa.Model) -> Iterator[Callable[[], Any]]:
        """On an image that is already open, after its worst landmark was dragged home."""
        for case, pixels in self.tests.items():
            image, true = model.prepare(pixels), self.data.points(case)
            start = model.fit(image).points
            worst = int(self.data.source.misses(start, true).argmax())
            yield partial(model.fit, image, start, {worst: true[worst]})

    def fits(self) -> Iterator[list[str]]:
        peers = {name: self.peer(name, FEW, limit=self.args.limit) for name in PEERS}
        yardstick = YARDSTICK, peers[YARDSTICK]["fit_ms"] / 1000
        for name, result in peers.items():
            against = None if name == YARDSTICK else yardstick
            yield row(f"Fit, {name}", result["fit_ms"] / 1000, against, result["error"])
        for preset in "asm", "aam", "paper-l-aam":
            model = pa.build_model(*self.cases(FEW), self.data.template, preset)
            time = median_time(partial(model.fit, image) for image in self.tests.values())
            yield row(f"Fit, `{preset}`", time, yardstick, self.error(model))
            if preset == "asm":
                yield row("Refit after a drag", median_time(self.refits(model)), yardstick)

    def build_time(self, size: int) -> float:
        return median_time([partial(pa.build_model, *self.cases(size), self.data.template)] * REPEATS)

    def builds(self) -> Iterator[list[str]]:
        many = len(self.data.source.train)
        for size in FEW, many:
            time, other = self.build_time(size), self.peer(YARDSTICK, size, REPEATS)["build_s"]
            yield row(f"Build, {size} cases", time, (YARDSTICK, other))
        images, shapes = self.cases(many)
        learn = partial(pa.build_model(images[:-1], shapes[:-1], self.data.template).learn, images[-1], shapes[-1])
        learned, full = self.error(learn()), self.error(pa.build_model(images, shapes, self.data.template))
        what = f"Learn case {many}; error {learned / full - 1:+.1%} against a full build"
        yield row(what, median_time([learn] * REPEATS), ("a full build", time), learned)

    def slow_build(self) -> Iterator[list[str]]:
        many = len(self.data.source.train)
        other = self.peer("dlib", many)["build_s"]
        yield row(f"Build, {many} cases", self.build_time(many), ("dlib", other))

    def help(self) -> Iterator[list[str]]:
        command = [shutil.which("patchaam", path=sysconfig.get_path("scripts")), "--help"]
        time = median_time([partial(subprocess.run, command, capture_output=True, check=True)] * REPEATS)
        yield row("`patchaam --help`", time, None)


PARTS = {"fit": Bench.fits, "build": Bench.builds, "help": Bench.help, "dlib-build": Bench.slow_build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (the slowest); default: all")
    parser.add_argument("--peer-python", required=True, help="the Python that has menpofit and dlib")
    parser.add_argument("--limit", type=int, default=20, help="fit the first LIMIT test cases")
    args = parser.parse_args()
    parts = chosen_parts(parser, args.parts, PARTS)
    warm_up()
    bench = Bench(args)
    rows = (row for name in parts for row in PARTS[name](bench))
    table(["What", "Time (ms)", "Ratio", "Error (mm)"], rows)


if __name__ == "__main__":
    main()
