"""Settings of the whole process, which is why the commands make them and the library does not."""

import contextlib
import ctypes
import functools
import gc
import mmap
import os
import platform
from collections.abc import Iterator
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8  # from glibc's malloc.h
_HUGE_PAGES = 14  # Linux's MADV_HUGEPAGE
_OVERCOMMIT = Path("/proc/sys/vm/overcommit_memory")


def _set_options(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def keep_freed_memory() -> None:
    """Stops glibc from returning freed memory to the system. Call it before threads start.

    XLA on CPU allocates a training step's scratch, over 1 GB, anew at each step, and faulting
    those pages in again takes up to a fifth of the step.
    """
    # Only the first arena can hold blocks that large without mmap.
    _set_options({_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: -1})


def return_freed_memory() -> None:
    """Undoes `keep_freed_memory`, whose gaps would add a sixth to the small parser's memory."""
    _set_options({_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**18, _TRIM_THRESHOLD: 2**17})


def give_threads_own_heaps() -> None:
    """For a short job, whose threads would wait on the one heap. Call it before they start."""
    _set_options({_ARENA_MAX: 8})


def _unused_room_counts() -> bool:
    """Whether the process or the machine has a limit on addresses, as some clusters do."""
    import resource  # which Windows lacks

    limits = {resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)}
    is_strict = _OVERCOMMIT.exists() and _OVERCOMMIT.read_text().strip() == "2"
    return is_strict or limits != {resource.RLIM_INFINITY}


@functools.cache
def use_huge_pages() -> None:
    """Grows the heap that `keep_freed_memory` keeps, and asks Linux for 2 MB pages there.

    A training step sweeps more 4 kB pages than a processor can keep the addresses of. Memory is
    taken only where the heap is used.
    """
    if platform.libc_ver()[0] != "glibc" or _unused_room_counts():
        return
    libc, size = ctypes.CDLL(None), os.sysconf("SC_PHYS_PAGES") // 2 * mmap.PAGESIZE
    libc.valloc.restype = ctypes.c_void_p
    if start := ctypes.c_void_p(libc.valloc(ctypes.c_size_t(size))):
        libc.madvise(start, ctypes.c_size_t(size), _HUGE_PAGES)
        # An unused block after it keeps it from `malloc_trim`, which protobuf calls, as we do.
        libc.valloc(ctypes.c_size_t(size // 16))
        libc.free(start)


@contextlib.contextmanager
def making_lasting_objects() -> Iterator[None]:
    """Keeps the garbage collector from searching what the block makes, during it and at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
