"""Set everything up in .venv, then open the demo or run the checks. Needs only Python 3.14.

python scripts/run.py demo
python scripts/run.py test [PYTEST ARGUMENTS]
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LINUX = sys.platform == "linux"
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / ("python.exe" if os.name == "nt" else "python")

QT_LIBRARIES = """
    libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-0 libdbus-1-3 libfontconfig1 fonts-dejavu-core
    libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-image0 libxcb-render-util0
    libxcb-randr0 libxcb-xinerama0
"""
VIRTUAL_SCREEN = "xvfb xauth"
# These open every dock and paint every aid. For all: QT_API=pyside6 python scripts/run.py test tests/ui
UNDER_PYSIDE = (
    "tests/ui/test_whole_loop.py",
    "tests/ui/docks/test_groups_tab.py",
    "tests/ui/docks/test_review.py",
    "tests/ui/plugin/test_plain_napari.py",
    "tests/ui/tools/test_seeing.py",
)

Command = list[str | Path]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=("demo", "test"))
    options, rest = parser.parse_known_args()
    try:
        return demo() if options.command == "demo" else test(rest)
    except subprocess.CalledProcessError as error:
        sys.exit(f"Setting up failed at: {' '.join(map(str, error.cmd))}")
    except KeyboardInterrupt:
        return 130


def demo() -> int:
    install_system_packages(QT_LIBRARIES.split())
    install("qt")
    if is_headless():
        sys.exit(f"Everything is installed, but the demo needs a screen and DISPLAY is not set. Try {BIN}/patchaam -h")
    return run(BIN / "patchaam", "demo", check=False)


def test(pytest_arguments: list[str]) -> int:
    # On Linux the tests always get a screen of their own, where the user's mouse and focus cannot disturb them.
    install_system_packages((QT_LIBRARIES + VIRTUAL_SCREEN).split())
    install("qt,test")
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24"] if LINUX and shutil.which("xvfb-run") else []
    os.environ |= binding(os.environ.get("QT_API", "pyqt6"))
    if screen:
        os.environ["QT_QPA_PLATFORM"] = "xcb"
    elif is_headless():
        sys.exit("The tests need a screen or xvfb-run; install Xvfb with this system's package manager.")
    if pytest_arguments:
        return run(*screen, PYTHON, "-m", "pytest", *pytest_arguments, check=False)
    pytest: Command = [*screen, PYTHON, "-m", "pytest", "-p", "no:cacheprovider"]
    checks: dict[str, Command] = {
        "docks": [*pytest, "tests/ui"],
        "ruff check": [BIN / "ruff", "check", "."],
        "ruff format": [BIN / "ruff", "format", "--check", "."],
        "mypy": [BIN / "mypy"],
        "lint-imports": [BIN / "lint-imports"],
        "library": [*pytest, "--ignore=tests/ui"],
        "PySide6": [*pytest, *UNDER_PYSIDE],
        "installs": [*screen, PYTHON, "scripts/check_install.py"],
    }
    # Two at a time, where each can have a screen of its own. The docks take about as long as all the rest.
    with ThreadPoolExecutor(2 if screen else 1) as pool:
        passed = list(pool.map(check, checks, checks.values()))
    failed = [name for name, result in zip(checks, passed, strict=True) if not result]
    print(f"\nFailed: {', '.join(failed)}" if failed else f"\nPassed: {', '.join(checks)}")
    return 1 if failed else 0


def check(name: str, command: Command) -> bool:
    """Prints when it ends, so that checks which run together do not mix their lines."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        environment = os.environ | {"PYTEST_DEBUG_TEMPROOT": scratch}
        environment |= binding("pyside6") if name == "PySide6" else {}
        result = subprocess.run(
            command, cwd=ROOT, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    print("\n$", *command, f"  # {name}, {time.monotonic() - start:.0f} s\n{result.stdout}", flush=True)
    return not result.returncode


def binding(name: str) -> dict[str, str]:
    return {"QT_API": name, "PYTEST_QT_API": name}


def install(extras: str) -> None:
    """Make .venv and install into it, unless that was done with this pyproject.toml in this folder."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    receipt = VENV / f"installed-{extras}"
    if PYTHON.exists() and receipt.exists() and receipt.read_text() == wanted:
        return
    make_environment()
    run(PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--editable", f".[{extras}]")
    run(PYTHON, "-m", "compileall", "-q", "napari_patchaam")  # as pip does for an install that is not editable
    run(PYTHON, "-m", "napari_patchaam.project.warming")  # compiles the fitter, so that the first fit need not
    receipt.write_text(wanted)


def make_environment() -> None:
    """With the Python of .python-version, for which every library has a build, whichever runs this script."""
    version = (ROOT / ".python-version").read_text().strip()
    if PYTHON.exists() and f"version = {version}." in (VENV / "pyvenv.cfg").read_text():
        return
    python = sys.executable if sys.version.startswith(f"{version}.") else shutil.which(f"python{version}")
    if python is None:
        sys.exit(f"Python {version} is needed, and this is {sys.version.split()[0]}.")
    if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode:
        install_system_packages([f"python{version}-venv"])  # Debian ships its Python without it
    run(python, "-m", "venv", "--clear", VENV)


def install_system_packages(packages: list[str]) -> None:
    """On Debian and its relatives; other desktops have what Qt needs."""
    if not (LINUX and shutil.which("apt-get")):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"]
    lines = subprocess.run(query, capture_output=True, text=True).stdout.replace(",", " ").splitlines()
    present = {word for line in lines if line.startswith("installed ") for word in line.split()}
    if not (missing := [package for package in packages if package not in present]):
        return
    if os.geteuid() and not shutil.which("sudo"):
        sys.exit(f"Ask an administrator to run: apt-get install {' '.join(missing)}")
    apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    run(*apt, "update", check=False)  # one unreachable source need not stop the rest
    run(*apt, "install", "--yes", "--no-install-recommends", *missing)


def is_headless() -> bool:
    return LINUX and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def run(*command: str | Path, check: bool = True) -> int:
    print("\n$", *command, flush=True)
    return subprocess.run(command, cwd=ROOT, check=check).returncode


if __name__ == "__main__":
    sys.exit(main())
