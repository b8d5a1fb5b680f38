"""How time and memory grow when a job is ten times its usual size.

    python benchmarks/growth.py [--quick] [PART ...]

Each measurement runs in a process of its own, on the synthetic sample images. `--quick` only shows that it all runs.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import psutil
from PIL import Image

import napari_patchaam as pa
from napari_patchaam.core.shape.correspondence import resample
from napari_patchaam.project.evaluation.cross_validation import evaluate_project
from napari_patchaam.project.export.folder import export_project
from napari_patchaam.project.project import Project
from napari_patchaam.project.samples import sample_folder
from napari_patchaam.project.warming import warm_up

TEMPLATE = pa.Template.load(sample_folder() / "template.json")
FILES = [path.with_suffix(".png") for path in sorted(sample_folder().glob("*.csv"))]


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes():
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def sample_shapes():
    return [pa.read_landmarks(file.with_suffix(".csv"), TEMPLATE) for file in FILES]


def sample_model():
    return pa.build_model(map(pa.read_image, FILES[1:]), sample_shapes()[1:], TEMPLATE)


def fill(folder, count, annotated, anatomy="chest"):
    """Many cases that take the disk space of a few."""
    source = sample_folder(anatomy)
    files = [path for path in sorted(source.glob("*.png")) if path.with_suffix(".csv").exists()]
    originals = shutil.copytree(source, folder.with_name(f"{folder.name}-originals"))
    folder.mkdir()
    shutil.copy(source / "template.json", folder)
    for number, file in enumerate(islice(cycle(files), count)):
        # Some file systems allow a file no more than 1,023 links.
        if number % (1000 * len(files)) == 0 and number:
            originals = shutil.copytree(source, folder.with_name(f"{folder.name}-originals-{number}"))
        for ending in (".png", ".csv") if number < annotated else (".png",):
            os.link((originals / file.name).with_suffix(ending), folder / f"{number}{ending}")
    return folder


def landmarks(count, folder):
    factor = count // len(TEMPLATE.landmarks)
    chains = TEMPLATE.topology.chains
    contours = tuple(
        pa.Contour(
            name=c.name, closed=c.closed, landmarks=tuple(f"{c.name}_{i}" for i in range(factor * len(c.landmarks)))
        )
        for c in TEMPLATE.contours
    )
    template = pa.Template(landmarks=sum((contour.landmarks for contour in contours), ()), contours=contours)
    shapes = [
        np.vstack([resample(shape[list(chain.indices)], factor * len(chain.indices), chain.closed) for chain in chains])
        for shape in sample_shapes()
    ]
    images = folder / "images"
    images.mkdir()
    for file in FILES:
        shutil.copy(file, images)
    with Project.open(images, template) as project:
        first, *others = project.ids
        for id, shape in zip(others, shapes[1:], strict=True):
            project.move(id, shape)
            project.accept(id)
        times = {"build": seconds(lambda: project.set_model(project.build_job().run()))}
        view = project.fit_job(first).prepare()
        times["fit"] = seconds(lambda: project.apply_fit(project.fit_job(first).run(view)), 3)
        target, move = project.case(first).points[0] + 5, project.follow(first, 0)
        times["start a drag"] = seconds(lambda: project.follow(first, 0), 5)
        times["one mouse move"] = seconds(lambda: move(target), 200)
        times["save a drag"] = seconds(lambda: project.place(first, 0, project.case(first).points[0] + 1), 5)
        times["refit"] = seconds(lambda: project.fit_job(first, refit=True).run(view), 3)
        times["load the model"] = seconds(lambda: pa.load_model(next(project.home.glob("models/*"))), 3)
    return times


def training(count, folder):
    images = [pa.read_image(file) for file in FILES]
    random, path = np.random.default_rng(0), folder / "model.paam"
    shapes = [shape + random.normal(0, 0.5, shape.shape) for shape in islice(cycle(sample_shapes()), count)]
    times = {"build": seconds(lambda: pa.build_model(islice(cycle(images), count), shapes, TEMPLATE).save(path))}
    times["load the model"] = seconds(lambda: pa.load_model(path), 3)
    model = pa.load_model(path)
    return times | {"fit": seconds(lambda: model.fit(images[0]), 5)}


def megapixels(count, folder):
    side, model = round((count * 1e6) ** 0.5), sample_model()
    pixels = np.asarray(Image.open(FILES[0]).resize((side, side), Image.Resampling.BILINEAR)).astype(np.uint16) * 16
    iio.imwrite(folder / "large.tif", pixels)
    return {
        "read the file": seconds(lambda: pa.read_image(folder / "large.tif"), 3),
        "fit": seconds(lambda: model.fit(pixels), 5),
    }


def open_and_list(images):
    with Project.open(images) as project:
        return [project.summary(id) for id in project.ids]


def cases(count, folder):
    """A tenth of them come with a landmark file."""

    images = fill(folder / "images", count, annotated=count // 10)
    work = partial(open_and_list, images)
    times = {"first opening, with import": seconds(work), "open and list": seconds(work, 2)}
    with Project.open(images) as project:
        rows = iter(range(99))
        times["one edit"] = seconds(lambda: project.place(project.ids[-1], 0, (next(rows), 1)), 10)
        times["start to relearn"] = seconds(project.build_job, 3)
    return times


def markings(count, folder):
    """So many images, with every marking accepted: one of each, beside two sides by three observers."""
    times = {}
    for name, kind, observers in ("one marking", "one", [""]), ("six markings", "pair", ["", "B", "C"]):
        images, shape = fill(folder / kind, count, annotated=0), sample_shapes()[0]
        with Project.open(images) as project:
            project.set_template(TEMPLATE.changed(objects_per_image=kind))
            for observer in observers:
                if observer:
                    project.work_as(observer)
                for id in project.ids:
                    project.move(id, shape)
                    project.accept(id)
        open_and_list(images)
        times[f"open and list, {name}"] = seconds(partial(open_and_list, images), 3)
    return times


def tables(count, folder):
    images = fill(folder / "images", count, annotated=count)
    times = {"import": seconds(lambda: Project.open(images).close())}
    project = Project.open(images, read_only=True)
    times["export"] = seconds(lambda: export_project(project, folder / "export"))
    times["export, two threads"] = seconds(lambda: export_project(project, folder / "export-2", jobs=2))
    times["evaluate"] = seconds(lambda: evaluate_project(project))
    return times | {"evaluate, two threads": seconds(lambda: evaluate_project(project, jobs=2))}


def study(count, folder):
    """Spines with the starter's measurements. A fifth are predictions, whose values have an uncertainty."""
    accepted = count * 4 // 5
    with Project.open(fill(folder / "images", count, accepted, "spine")) as project:
        first = project.ids[:12]
        model = pa.build_model(map(project.image, first), [project.case(id).points for id in first], project.template)
        project.set_model(project.adopt_job(model).run())
        for id in project.ids[accepted:]:
            project.apply_fit(project.fit_job(id).run())
        return {
            "tables": seconds(lambda: export_project(project, folder / "out", ["landmarks", "measurements", "shapes"])),
            "report": seconds(lambda: pa.write_study_report(project, folder / "report.html", jobs=2)),
        }


def sheets(count, folder):
    with Project.open(fill(folder / "images", count, count, "spine")) as project:
        return {
            f"on {jobs} cores": seconds(partial(export_project, project, folder / str(jobs), ["sheets"], jobs=jobs))
            for jobs in (1, 2)
        }


def sitting(count, folder):
    """Open, fit, drag, refit and accept one case after another."""

    def work():
        for id in project.ids[len(FILES) :]:
            view = project.fit_job(id).prepare()
            project.apply_fit(project.fit_job(id).run(view))
            project.place(id, 0, project.case(id).points[0] + 2)
            project.apply_fit(project.fit_job(id, refit=True).run(view))
            project.accept(id)

    with Project.open(fill(folder / "images", count + len(FILES), annotated=len(FILES))) as project:
        project.set_model(project.build_job().run())
        return {"step through": seconds(work)}


def measure(part, size):
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        return part(size, Path(folder)), peak_megabytes()


def compare(part, usual, large):
    results = []
    for size in (usual, large):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            results.append(pool.submit(measure, part, size).result())
    (before, small_peak), (after, large_peak) = results
    print(f"\n{part.__name__}: {usual:,} to {large:,}, {large / usual:.3g} times the size")
    for name, taken in after.items():
        print(f"  {name:28}{taken / before[name]:7.2f} times as long ({taken:.3g} s)")
    print(f"  {'peak memory':28}{small_peak:7.0f} MB to {large_peak:.0f} MB", flush=True)


def run_fit(folder, images, jobs):
    """The real command's time, start-up included, and the peak memory of its processes together."""
    command = [sys.executable, "-m", "napari_patchaam.cli", "fit", folder / "model.paam", images, "-j", str(jobs)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*command, "-o", f"{images}-{jobs}"], stdout=subprocess.DEVNULL)
    while True:
        try:
            status = process.wait(0.5)
        except psutil.TimeoutExpired:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        else:
            if status:
                sys.exit(f"patchaam fit failed with status {status}")
            return time.perf_counter() - start, peak / 1e6


def batch(usual, large):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        warm_up()
        sample_model().save(folder / "model.paam")
        few, many = fill(folder / "few", usual, 0), fill(folder / "many", large, 0)
        (_, few_peak), (one, one_peak) = run_fit(folder, few, 1), run_fit(folder, many, 1)
        two, two_peak = run_fit(folder, many, 2)
        halves = [fill(folder / name, large // 2, 0) for name in "ab"]
        with ThreadPoolExecutor(2) as pool:
            apart, _ = max(pool.map(lambda half: run_fit(folder, half, 1), halves))
        single, _ = run_fit(folder, fill(folder / "single", 1, 0), 1)
    print(f"\nbatch: patchaam fit on {large:,} images")
    print(f"  {'two cores against one':28}{one / two:7.2f} times the rate ({two:.3g} s against {one:.3g} s)")
    print(f"  {'for comparison':28}{one / apart:7.2f} times, by two separate commands on half of the images each")
    print(f"  {'one image, with start-up':28}{single:7.2f} s")
    print(
        f"  {'peak memory, one core':28}{few_peak:7.0f} MB for {usual:,} to {one_peak:.0f} MB; two: {two_peak:.0f} MB"
    )


# The usual size and the large one, in earnest and then for --quick.
PARTS = {
    landmarks: ((166, 1660), (166, 332)),
    training: ((123, 1230), (3, 12)),
    megapixels: ((4, 40), (0.25, 1)),
    cases: ((5000, 50000), (20, 200)),
    markings: ((500, 5000), (5, 10)),
    tables: ((50, 500), (5, 10)),
    study: ((500, 5000), (15, 30)),
    sheets: ((50, 500), (2, 4)),
    sitting: ((50, 500), (2, 4)),
    batch: ((100, 1000), (2, 50)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = [part.__name__ for part in PARTS]
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"any of: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts).difference(names):
        parser.error(f"there is no part {min(unknown)!r}")
    for part, sizes in PARTS.items():
        if part.__name__ in (options.parts or names):
            batch(*sizes[options.quick]) if part is batch else compare(part, *sizes[options.quick])
