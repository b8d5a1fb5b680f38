"""Time `patchaam fit`, `evaluate` and `export` against an earlier release, in one run, and compare their results.

    python benchmarks/release.py [--against COMMIT] [PART ...]

Both releases run in this Python, on the cephalograms of ../shared, each with the model that it builds. They take
turns, after a first run that compiles. Times are medians, with start-up; processor time includes child processes.
"""

import argparse
import csv
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
from papers import SHARED, chosen_parts, table

ROOT = Path(__file__).resolve().parents[1]
RELEASE_0_2_0 = "0db7086"
MARKED, UNMARKED = 49, 70
PARTS = {
    "fit": ("fit model.paam ../unmarked", "[0-9]*.csv", ("x", "y")),
    "evaluate": ("evaluate ../marked --spacing 0.1", "cases.csv", ("error",)),
    "export": ("export ../marked --spacing 0.1", "landmarks.csv", ("x", "y")),
}
"""Each command, and the tables and columns by which its results are compared."""


def check_out(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit, "napari_patchaam"], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def copy_cases(folder: Path) -> None:
    source = SHARED / "data" / "cephalograms"
    images = sorted((source / "cases").glob("*.jpg"))
    marked = [*images[:MARKED], *(image.with_suffix(".csv") for image in images[:MARKED]), source / "template.json"]
    for name, files in ("marked", marked), ("unmarked", images[-UNMARKED:]):
        (folder / name).mkdir()
        for file in files:
            shutil.copyfile(file, folder / name / file.name)


class Release:
    def __init__(self, code: Path, folder: Path) -> None:
        self.folder, self.output = folder, folder / "output"
        self.environment = os.environ | {"PYTHONPATH": str(code), "PYTHONDONTWRITEBYTECODE": ""}
        folder.mkdir()
        self.run("build ../marked --spacing 0.1", folder / "model.paam")

    def run(self, arguments: str, output: Path) -> None:
        command = [sys.executable, "-m", "napari_patchaam.cli", *arguments.split(), "-o", output]
        subprocess.run(command, cwd=self.folder, env=self.environment, stdout=subprocess.DEVNULL, check=True)

    def seconds(self, arguments: str) -> tuple[float, float]:
        """On the clock, and of processor time."""
        shutil.rmtree(self.output, ignore_errors=True)
        start, before = time.perf_counter(), os.times()
        self.run(arguments, self.output)
        after = os.times()
        used = after.children_user + after.children_system - before.children_user - before.children_system
        return time.perf_counter() - start, used

    def results(self, pattern: str, columns: tuple[str, ...]) -> np.ndarray:
        tables = (path.read_text("utf-8-sig").splitlines() for path in sorted(self.output.glob(pattern)))
        return np.array([[row[name] for name in columns] for lines in tables for row in csv.DictReader(lines)], float)


def compare(part: str, releases: list[Release], repeats: int) -> list[str]:
    arguments, pattern, columns = PARTS[part]
    times = np.array([[release.seconds(arguments) for release in releases] for _ in range(1 + repeats)])[1:]
    (clock_before, used_before), (clock, used) = np.median(times, axis=0)
    ratios = times[:, 0, 0] / times[:, 1, 0]
    before, now = (release.results(pattern, columns) for release in releases)
    return [
        f"`patchaam {part}`",
        f"{clock_before:.1f} to {clock:.1f}",
        f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})",
        f"{used_before:.1f} to {used:.1f}",
        f"{np.abs(now - before).max():.2g} (mean {np.abs(now - before).mean():.2g}) in {' and '.join(columns)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--against", default=RELEASE_0_2_0, metavar="COMMIT", help="default: that of 0.2.0")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    parts = chosen_parts(parser, args.parts, PARTS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_cases(folder)
        releases = [Release(check_out(args.against, folder / "code"), folder / "before"), Release(ROOT, folder / "now")]
        header = ["Command", "Time (s)", "Times as fast (range)", "Processor time (s)", "Largest difference"]
        table(header, (compare(part, releases, args.repeats) for part in parts))


if __name__ == "__main__":
    main()
