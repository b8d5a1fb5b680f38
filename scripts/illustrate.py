"""Make the pictures in docs/images, by working through the tutorial on the synthetic images, and docs/keys.md.

xvfb-run -a -s "-screen 0 1920x1080x24" python scripts/illustrate.py
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import napari
import numpy as np
from PIL import ImageQt
from viewer_user import User, wait

import napari_patchaam as pa
from napari_patchaam.project.samples import copy_samples, sample_folder
from napari_patchaam.ui.canvas.napari_internals import layer_panels
from napari_patchaam.ui.docks.common.help import LEGEND
from napari_patchaam.ui.tools.actions import help_tables

ROOT = Path(__file__).parent.parent
TEMPLATE = pa.Template.load(sample_folder() / "template.json")
CORNERS = {"right lung": (0, 21, 29), "left lung": (0, 21, 27)}


def write_keys() -> None:
    text = (
        "# Mouse and keys\n\n"
        "The **Keys** button shows these tables in the viewer. They apply while a project is open, unless a field "
        "is being typed in or a layer of your own is active and uses the same key. On macOS, Ctrl is Command.\n"
    )
    for title, table in (help_tables() | {"Marks": LEGEND}).items():
        text += f"\n## {title}\n\n| {title} | Meaning |\n|---|---|\n"
        text += "".join(f"| {key} | {meaning} |\n" for key, meaning in table.items())
    text += "\n`scripts/illustrate.py` writes this page from the table in `ui/tools/actions.py`.\n"
    (ROOT / "docs" / "keys.md").write_text(text, encoding="utf-8")


def shoot(user: User, name: str, whole: bool = False) -> None:
    user.workspace.messages.say("")
    wait(200)
    picture = ImageQt.fromqpixmap(user.window.grab()).convert("RGB")
    if not whole:
        corner = user.canvas.mapTo(user.window, user.canvas.rect().topLeft())
        picture = picture.crop((corner.x(), corner.y(), picture.width, corner.y() + user.canvas.height()))
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    picture.save(ROOT / "docs" / "images" / name, optimize=True, quality=85)


def draw_lungs(user: User) -> None:
    dock = user.docks["Landmarks"]
    truth = pa.read_landmarks(sample_folder() / "synthetic_01.csv", TEMPLATE)
    for (name, corners), chain in zip(CORNERS.items(), TEMPLATE.topology.chains, strict=False):
        user.push(dock.add_contour)
        user.type(name)
        for position, index in enumerate(chain.indices):
            if position in corners or position % 3 == 0:
                user.click(truth[index], "Shift" if position in corners else "")
        if name == "left lung":
            shoot(user, "draw.jpg")
        user.press("Enter")


def main() -> None:
    write_keys()
    user = User(napari.Viewer(), size=(1200, 768))
    for panel in layer_panels(user.viewer):
        panel.hide()
    with tempfile.TemporaryDirectory() as scratch:
        for path in sample_folder().glob("*.png"):
            shutil.copy(path, scratch)
        state = user.open(scratch)
        state.project.configure(annotator="script")
        draw_lungs(user)
        user.press("Enter")
        user.press("D")
        user.press("Z")
        shoot(user, "correct.jpg")
        user.press("Enter")
        user.reveal(user.docks["Fit"])
        user.press("Shift+F")
        user.press("Enter")
        shoot(user, "batch.jpg")
        user.workspace.opener.close()
        user.settle()
    with tempfile.TemporaryDirectory() as scratch:
        user.open(copy_samples(scratch))
        user.press("Shift+F")
        user.drag(state.case.points[21], state.case.points[21] + np.array([3.0, 0.0]))
        shoot(user, "screenshot.png", whole=True)
        user.workspace.opener.close()
        user.settle()
    with tempfile.TemporaryDirectory() as scratch:
        user.open(copy_samples(scratch, "spine"))
        user.workspace.browser.show(state.project.accepted_ids()[-1])
        user.reveal(user.docks["Study"].measurements)
        user.settle()
        shoot(user, "measure.jpg")
        user.close()


if __name__ == "__main__":
    main()
