"""How the viewer keeps up, each figure beside napari's own in the same window and run.

    python benchmarks/viewer.py [--only frames blocks large review memory] [--side 1024] [--density 1]

It needs a display (`xvfb-run -a -s "-screen 0 1920x1080x24"` on a server), and works on the synthetic chests.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import imageio.v3 as iio
import napari
import numpy as np
import psutil
import pytest
from form_user import answer_file_dialogs, select, unfold
from qtpy.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from skimage.transform import resize
from viewer_user import User, wait

import napari_patchaam as pa
from napari_patchaam.core.shape.correspondence import resample
from napari_patchaam.formats.importing.single_file import write_landmarks
from napari_patchaam.project.samples import sample_folder
from napari_patchaam.project.template_edits import rename_contour
from napari_patchaam.ui.docks.importing.dialog import import_landmarks
from napari_patchaam.ui.docks.review.window import ReviewWindow
from napari_patchaam.ui.layers.results import KINDS
from napari_patchaam.ui.tools.actions import ACTIONS

# In a process of its own, which has not yet loaded the plugin. The wait includes painting.
FIRST_DOCKS = """
import time, napari, numpy
from qtpy.QtCore import QEventLoop, QTimer
viewer, loop = napari.Viewer(), QEventLoop()
for name in None, "Fit":
    ticks, entries = [], []
    def tick():
        ticks.append(time.perf_counter())
        if len(ticks) == 5 and name:
            entries.append(viewer.window.add_plugin_dock_widget("napari-patchaam", name, tabify=True)[1])
        if ticks[-1] > ticks[0] + 2 and all(hasattr(entry.dock, "workspace") for entry in entries):
            loop.quit()
    timer = QTimer(interval=1, timeout=tick)
    timer.start()
    loop.exec()
    timer.stop()
    if name:
        print(f"| Longest block first opening the docks | {1000 * numpy.diff(ticks).max():.0f} ms | | |")
viewer.close()
"""


def make_folder(folder: Path, side: int, density: int, blank: int) -> Path:
    """The annotated samples at another size, with `density` times the landmarks, and `blank` unmarked cases."""
    folder.mkdir()
    source = pa.Template.load(sample_folder() / "template.json")
    contours = [
        pa.Contour(name=c.name, closed=c.closed, landmarks=[f"{c.name}_{i}" for i in range(density * len(c.landmarks))])
        for c in source.contours
    ]
    template = pa.Template(landmarks=[name for c in contours for name in c.landmarks], contours=contours)
    template.save(folder / "template.json")
    unmarked = []
    for path in sorted(sample_folder().glob("*.png")):
        pixels = iio.imread(path)
        iio.imwrite(folder / path.name, resize(pixels, (side, side), preserve_range=True).astype(np.uint8))
        if path.with_suffix(".csv").exists():
            points = (pa.read_landmarks(path.with_suffix(".csv"), source) + 0.5) * side / len(pixels) - 0.5
            chains = source.topology.chains
            dense = [resample(points[list(c.indices)], density * len(c.indices), c.closed) for c in chains]
            write_landmarks(folder / f"{path.stem}.csv", np.concatenate(dense), template)
        else:
            unmarked.append(folder / path.name)
    for number in range(blank):
        (folder / f"unmarked_{number}.png").hardlink_to(unmarked[number % len(unmarked)])
    return folder


def until_painted(user: User, action) -> float:
    """Milliseconds from the start of `action` until the canvas has shown its next frame."""
    frames = []
    connection = user.canvas.frameSwapped.connect(lambda: frames.append(time.perf_counter()))
    start = time.perf_counter()
    action()
    while not frames and time.perf_counter() < start + 30:
        QApplication.processEvents()
    user.canvas.frameSwapped.disconnect(connection)
    return 1000 * (frames[0] - start)


def drag_frame(user: User, start: np.ndarray) -> float:
    path = [user.on_screen(start) + QPoint(10 + step, 0) for step in range(40)]
    user.hold(start)
    times = []
    for position in path:
        wait(25)
        times.append(until_painted(user, lambda position=position: QTest.mouseMove(user.canvas, position)))
    user.release(start)
    return float(np.median(times))


def frames(user: User, folder: Path) -> None:
    state = user.open(folder)
    landmarks = len(state.case.points)
    drag = drag_frame(user, state.case.points[landmarks // 12])
    accepts = []
    for _ in range(9):
        shown = state.case.id
        accepts.append(until_painted(user, lambda: user.press("Enter", settle=False)))
        assert state.case.id != shown and state.case.placed.all(), "the next case was not ready"
        user.settle()

    user.workspace.opener.close()
    user.settle()
    images = [iio.imread(path) for path in sorted(folder.glob("synthetic*.png"))[:10]]
    layer = user.viewer.add_image(images[0], interpolation2d="linear")
    wait(200)
    swaps = []
    for image in images[1:]:
        swaps.append(until_painted(user, lambda image=image: setattr(layer, "data", image)))
        wait(100)
    pan = drag_frame(user, np.array(images[0].shape) / 2)
    layer.visible = False
    compare(f"Drag frame, {landmarks} landmarks following", drag, "panning the bare image", pan)
    compare("Accept and show the next case", np.median(accepts), "napari's swap of an image", np.median(swaps))


class PaintClock(QObject):
    """Adds up the time that a window spends painting, which depends on the graphics driver."""

    seconds = 0.0

    def eventFilter(self, window, event) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return False
        start = time.perf_counter()
        window.event(event)
        self.seconds += time.perf_counter() - start
        return True


def longest_block(user: User, name: str, action) -> None:
    """The longest that a 1 ms timer has to wait, apart from painting and with it."""
    painting = PaintClock()
    user.window.installEventFilter(painting)
    ticks = [(time.perf_counter(), 0.0)]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), painting.seconds)))
    timer.start()
    wait(5)
    action()
    user.settle()
    wait(50)
    timer.stop()
    user.window.removeEventFilter(painting)
    waits, paints = 1000 * np.diff(ticks, axis=0).T
    compare(f"Longest block {name}, apart from painting", (waits - paints).max(), "with painting", waits.max())


def blocks(user: User, folder: Path) -> None:
    """The daily work, on a small project."""
    subprocess.run([sys.executable, "-c", FIRST_DOCKS], check=True)
    workspace = user.workspace
    longest_block(user, "opening a folder", lambda: workspace.opener.open(folder))
    model = user.docks["Model"]
    saved = folder.with_suffix(".paam")
    for name, action in {
        "building": workspace.training.build,
        "fitting": lambda: user.press("F"),
        "fitting all": lambda: user.press("Shift+F"),
        "undoing that": lambda: user.press("Ctrl+Z"),
        "redoing it": lambda: user.press("Ctrl+Shift+Z"),
        "exporting": lambda: user.push(user.docks["Study"].export.export),
        "showing the Model dock": lambda: user.reveal(model),
        "saving a model": lambda: with_file(saved, lambda: user.push(model.save)),
        "loading a model": lambda: with_file(saved, lambda: user.push(model.load)),
        "listing suspect cases": lambda: unfold(user, model.suspects),
    }.items():
        longest_block(user, name, action)
    layer = user.viewer.add_image(iio.imread(folder / "unmarked_0.png"))
    unfold(user, model.fit_layer)
    for kind in KINDS:
        select(user, model.fit_layer.kind, kind)
        longest_block(user, f"fitting a layer, as {kind}", lambda: user.push(model.fit_layer.fit))
        result = user.viewer.layers[-1]
        assert type(result).__name__ == kind, workspace.messages.warning
        bare = type(result).create(*result.as_layer_data_tuple())
        longest_block(user, f"of napari alone, adding those {kind} again", partial(user.viewer.add_layer, bare))
    for each in user.viewer.layers[user.viewer.layers.index(layer) :]:
        each.visible = False


def large(user: User, folder: Path) -> None:
    """What touches every case, in a project of thousands."""
    workspace, state = user.workspace, user.state
    tables = folder.with_name("tables")
    tables.mkdir()
    for image in folder.glob("unmarked_*.png"):
        (tables / f"{image.stem}.csv").hardlink_to(folder / "synthetic_01.csv")
    longest_block(user, f"opening {len(list(folder.glob('*.png'))):,} cases", lambda: workspace.opener.open(folder))
    state.project.configure(proposals=False)  # or else each step would wait for a build from all of them
    fit, files = user.docks["Fit"], list(tables.iterdir())

    def bring_in() -> None:
        dialog = import_landmarks(workspace, fit, files)
        user.settle()
        user.push(dialog.confirm)
        assert len(state.project.accepted_ids()) > len(files), workspace.messages.warning

    def withdraw() -> None:
        user.reveal(fit.cases)
        user.settle()
        fit.cases.table.selectAll()
        fit.cases.table.customContextMenuRequested.emit(QPoint())
        user.choose(QApplication.activePopupWidget(), "Withdraw")

    def accept() -> None:
        shown = state.case.id
        user.press("Enter")
        assert state.case.id != shown, workspace.messages.message

    def rename() -> None:
        state.project.set_template(
            *rename_contour(state.project.template, state.project.template.contours[0], "renamed")
        )

    for name, action in {
        "importing landmarks for all": bring_in,
        "undoing that": lambda: workspace.actions.trigger(ACTIONS["undo"]),
        "redoing it": lambda: workspace.actions.trigger(ACTIONS["redo"]),
        "editing the template": rename,
        "showing the Model dock": lambda: user.reveal(user.docks["Model"]),
        "withdrawing acceptance of all": withdraw,
        "sorting them": lambda: workspace.browser.arrange(worst_first=True),
        "accepting one": accept,
        "looking for new images": lambda: user.choose(fit.bar.menu, "Look for"),
        "closing": workspace.opener.close,
        "reopening": lambda: workspace.opener.open(folder),
    }.items():
        longest_block(user, name, action)


def review(user: User, folder: Path) -> None:
    """The grid, in a project of thousands. Its painting is our own, and counts."""
    project = user.open(folder).project
    user.press("Shift+F", settle=False)
    user.until(lambda: not user.workspace.jobs.busy, timeout=3600)
    user.settle()
    longest_block(user, f"opening the grid of {len(project.ids):,} cases", lambda: user.press("V"))
    window = ReviewWindow.of(user.workspace)
    for name, action in {
        "showing 48 a page": lambda: select(user, window.page_size, "48"),
        "turning the page": lambda: user.push(window.next),
        "sorting by one landmark": lambda: select(user, window.subject, project.template.landmarks[3]),
        "accepting a page": lambda: user.push(window.accept),
    }.items():
        longest_block(user, name, action)


def with_file(path: Path, action) -> None:
    with pytest.MonkeyPatch.context() as patch:
        answer_file_dialogs(patch, path)
        action()


def memory(user: User, folder: Path) -> None:
    state = user.open(folder)
    sizes = {}
    for count in range(1, 501):
        shown = state.case.id
        user.press("N", settle=False)
        user.until(lambda shown=shown: state.case.id != shown and state.case.placed.all())
        if count in (100, 500):
            user.settle()
            gc.collect()
            sizes[count] = psutil.Process().memory_info().rss / 2**20
    compare("Memory after 500 cases", sizes[500], "after 100", sizes[100], "MB")


def compare(name: str, ours: float, baseline: str, theirs: float, unit: str = "ms") -> None:
    print(f"| {name} | {ours:.0f} {unit} | {baseline}: {theirs:.0f} {unit} | {ours / theirs:.2f} |", flush=True)


def main() -> None:
    parts = {
        "frames": (frames, 12),
        "blocks": (blocks, 40),
        "memory": (memory, 500),
        "large": (large, 1000),
        "review": (review, 1000),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--side", type=int, default=1024, help="of the images, in pixels")
    parser.add_argument("--density", type=int, default=1, help="10 gives 1,660 landmarks")
    parser.add_argument("--cases", type=int, help="unmarked cases, in place of each part's own number")
    arguments = parser.parse_args()
    user = User(napari.Viewer())
    print("| What | Ours | Beside | Ratio |\n|---|---|---|---|")
    user.show_docks()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            measure, blank = parts[name]
            measure(user, make_folder(Path(scratch, name), arguments.side, arguments.density, arguments.cases or blank))
            user.workspace.opener.close()
            user.settle()
    user.close()


if __name__ == "__main__":
    main()
