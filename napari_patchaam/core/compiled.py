"""How the inner loops are compiled, and how many threads the linear algebra gets."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

# Without the GIL, so that a fit in a worker does not stall the viewer. Kernels copy with loops, since one
# assignment to a slice adds seconds to the first compilation.
_compile = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy")
inlined = numba.njit(inline="always")
"""For a part of a kernel whose loops unroll once its constant arguments are known."""

_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_users = 0


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return _compile(function, cache=True)
    except RuntimeError:  # Neither the installation nor the user's home can be written to.
        return _compile(function)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small, so threads only slow them down. The limit is process-wide: the last user lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
