"""Install from a built wheel and from a local git URL, and run the command line and the demo outside the checkout.

Run it on a screen, real or virtual. The git URL installs the last commit. Each install goes into a new environment,
which borrows this one's dependencies unless --clean asks to download them all.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

LOCATE = """
import sys, npe2, napari_patchaam
from napari_patchaam.project.samples import copy_samples
assert napari_patchaam.__file__.startswith(sys.prefix), napari_patchaam.__file__
assert npe2.PluginManifest.from_distribution("napari-patchaam").contributions.widgets
copy_samples("cases")
"""

# The real command, with a timer that closes the viewer once the demo is ready to fit.
DEMO = """
import napari
from napari.qt import get_qapp
from qtpy.QtCore import QTimer
from napari_patchaam.cli import main
from napari_patchaam.ui.workspace import Workspace

ready = []
def look():
    viewer = napari.current_viewer()
    state = viewer and Workspace.of(viewer).state
    if state and state.model is not None and state.image is not None:
        ready.append(True)
        timer.stop()
        viewer.close()
        application.quit()

application = get_qapp()
timer = QTimer(timeout=look)
timer.start(500)
assert main(["demo"]) == 0 and ready
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clean", action="store_true", help="install the dependencies afresh too")
    clean = parser.parse_args().clean
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, stdout=subprocess.DEVNULL)
        sources = {"wheel": next(folder.glob("*.whl")).as_uri()}
        if (ROOT / ".git").exists():
            sources["git"] = f"git+{ROOT.as_uri()}"
        for name, url in sources.items():
            check(url, folder / name, clean)
            print(f"{name}: the command line and the demo run")


def check(url: str, folder: Path, clean: bool) -> None:
    venv.create(folder / "env", with_pip=clean, symlinks=os.name != "nt")  # as `python -m venv` does
    paths = sysconfig.get_paths("venv", {"base": str(folder / "env"), "platbase": str(folder / "env")})
    python, patchaam = Path(paths["scripts"], "python"), Path(paths["scripts"], "patchaam")
    # Keeps the demo's copy of the samples, and napari's settings, out of the user's own.
    private = {name: str(folder / "user") for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME")}

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=folder, env=os.environ | private, check=True, timeout=1800)

    if not clean:
        Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="locale")
    dependencies = ["napari[pyqt6]"] if clean else ["--no-deps", "--ignore-installed"]
    run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *dependencies, url)
    run(python, "-c", LOCATE)
    run(patchaam, "build", "cases", "-o", "chest.paam")
    run(patchaam, "fit", "chest.paam", "cases/synthetic_17.png", "-o", "fits")
    if not (folder / "fits" / "synthetic_17.csv").read_text(encoding="utf-8-sig").startswith("name,x,y"):
        sys.exit(f"{url}: patchaam fit wrote no landmarks")
    run(python, "-c", DEMO)


if __name__ == "__main__":
    main()
