"""What the aids to seeing, and live measurements, add to each frame of a drag.

    python benchmarks/frames.py [--only aids measurements] [--sides 1024 6325] [--rounds 3]

It needs a display (`xvfb-run -a -s "-screen 0 1920x1080x24"` on a server). Both sides of a ratio are measured in turn,
several times, in one window. A side of 6,325 pixels gives 40 megapixels.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from viewer import User, compare, drag_frame, napari

import napari_patchaam as pa
from napari_patchaam.formats.importing.single_file import write_landmarks


def open_proposal(user: User, folder: Path, picture: Image.Image, template: pa.Template, points: np.ndarray) -> None:
    """The same picture twice: marked, to learn from, and unmarked."""
    folder.mkdir()
    template.save(folder / "template.json")
    write_landmarks(folder / "marked.csv", points, template)
    for name in "marked", "unmarked":
        picture.save(folder / f"{name}.tif")
    state = user.open(folder)
    state.project.configure(spacing=(0.1, 0.1))
    user.settle()
    assert state.case.id == "unmarked.tif" and state.case.placed.all(), user.workspace.messages.warning


def sample(anatomy: str, height: int) -> tuple[Image.Image, pa.Template, np.ndarray]:
    marks = min(pa.sample_folder(anatomy).glob("*_01.csv"))
    template, picture = pa.Template.load(marks.with_name("template.json")), Image.open(marks.with_suffix(".png"))
    scale = height / picture.height
    points = (pa.read_landmarks(marks, template) + 0.5) * scale - 0.5
    return picture.resize((round(scale * picture.width), height)), template, points


def landmark_drag(user: User) -> float:
    points = user.state.case.points
    frame = drag_frame(user, points[len(points) // 12])
    assert user.state.case.pins, "no landmark was dragged"
    user.press("Ctrl+Z")
    return frame


def bare_pan(user: User) -> float:
    """With the image as napari's only visible layer."""
    canvas = user.workspace.canvas
    user.press("H")
    frame = drag_frame(user, np.array(canvas.image.data.shape) / 2)
    user.press("H")
    user.press("0")
    return frame


def aids(user: User, scratch: Path, args: argparse.Namespace) -> None:
    for side in args.sides:
        picture, template, points = sample("chest", side)
        open_proposal(user, scratch / str(side), picture, template.changed(measurements=()), points)
        for smooth in False, True:
            contours = [contour.model_copy(update={"smooth": smooth}) for contour in template.contours]
            user.state.project.set_template(user.state.project.template.changed(contours=contours))
            user.settle()
            times = []
            for _ in range(args.rounds):
                pan = bare_pan(user)
                for key in "IC":
                    user.press(key)
                times.append((landmark_drag(user), pan))
                for key in "IC":
                    user.press(key)
            drag, pan = np.median(times, axis=0)
            title = f"Drag frame with names, magnifier and enhancement, {side}² pixels" + ", smooth contours" * smooth
            compare(title, drag, "panning the bare image", pan)


def measurements(user: User, scratch: Path, args: argparse.Namespace) -> None:
    picture, _, corners = sample("spine", 2000)
    head = pa.starter_templates()["Lateral cephalogram"]
    sketch = np.array([head.note_on(name).at[::-1] for name in head.landmarks])
    chest = sample("chest", 2000)[0]  # Any picture will do under the sketch's landmarks.
    starters = {
        "Spine": (picture, corners),
        "Lateral cephalogram": (chest, 400 + (sketch - sketch.min(axis=0)) / np.ptp(sketch, axis=0).max() * 1200),
    }
    for title, (picture, points) in starters.items():
        template, times = pa.starter_templates()[title], []
        open_proposal(user, scratch / title, picture, template, points)
        user.reveal(user.docks["Study"])
        for _ in range(args.rounds):
            for each in template, template.changed(constructions=(), measurements=()):
                user.state.project.set_template(each)
                user.settle()
                assert bool(user.workspace.canvas.sheet.labels) == bool(each.measurements)
                times.append(landmark_drag(user))
        on, off = np.median(np.reshape(times, (-1, 2)), axis=0)
        compare(f"Drag frame with the {title} starter's live measurements", on, "without them", off)


def main() -> None:
    parts = {"aids": aids, "measurements": measurements}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sides", nargs="+", type=int, default=[1024, 6325], help="of the images, in pixels")
    parser.add_argument("--rounds", type=int, default=3, help="drags of 40 frames for each figure")
    args = parser.parse_args()
    user = User(napari.Viewer())
    print("| What | Ours | Beside | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only:
            parts[name](user, Path(scratch), args)
        user.close()


if __name__ == "__main__":
    main()
