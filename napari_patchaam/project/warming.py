"""Getting the inner loops compiled before the first fit, without stalling this process."""

import hashlib
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
from platformdirs import user_cache_path

from napari_patchaam import core
from napari_patchaam.formats.template import Template

from .model import build_model


def warm_up() -> None:
    """Compiling holds the GIL for seconds, so a child process fills numba's cache, once for each installation."""
    sources = sorted(Path(core.__file__).parent.rglob("*.py"))
    state = repr([numba.__version__, sys.version, [(source, source.stat().st_mtime) for source in sources]])
    stamp = user_cache_path("napari-patchaam") / f"compiled-{hashlib.sha256(state.encode()).hexdigest()[:16]}"
    with suppress(OSError):  # With nowhere to keep a cache, a child process would compile in vain.
        stamp.parent.mkdir(parents=True, exist_ok=True)
        if not stamp.exists() and not subprocess.run([sys.executable, "-m", __name__], check=False).returncode:
            stamp.touch()
    _use_every_kernel()


def _use_every_kernel() -> None:
    pixels = np.random.default_rng(0).random((128, 128), np.float32)
    shape = np.array([[30, 30], [30, 100], [100, 64]])
    build_model([pixels], [shape], Template(landmarks=("a", "b", "c"))).fit(pixels)


if __name__ == "__main__":
    _use_every_kernel()
