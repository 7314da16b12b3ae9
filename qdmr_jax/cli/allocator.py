"""Settings of the whole process, which is why the commands make them and the library does not."""

import contextlib
import ctypes
import gc
import platform
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Stops glibc from returning freed memory to the system. Call it before threads start.

    XLA on CPU allocates a training step's scratch, over 1 GB, anew at each step, and faulting
    those pages in again takes up to a fifth of the step.
    """
    if platform.libc_ver()[0] == "glibc":
        # Only the first arena can hold blocks that large without mmap.
        for option, value in {_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: -1}.items():
            ctypes.CDLL(None).mallopt(option, value)


@contextlib.contextmanager
def making_lasting_objects() -> Iterator[None]:
    """Keeps the garbage collector from searching what the block makes, during it and at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
