"""Worker processes that never outlive their parent."""

import atexit
import gc
import os
import threading
import time
from contextlib import suppress
from typing import Any

import joblib
import psutil


def pool(jobs: int | None, **options: Any) -> joblib.Parallel:
    return joblib.Parallel(jobs, initializer=_serve, initargs=(os.getpid(),), **options)


def _serve(parent_id: int) -> None:
    """Run in each new local process: it ends with its parent, even one that is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    exit_quickly()


def exit_quickly() -> None:
    """Spare the process a last collection of all that numba and SciPy have made, which the user would wait for."""
    atexit.register(gc.freeze)
