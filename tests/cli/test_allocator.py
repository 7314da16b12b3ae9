import mmap
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or not Path("/sys/kernel/mm/transparent_hugepage").exists(),
    reason="needs glibc, and a Linux with huge pages",
)

# In a process of its own, since these settings cannot be undone.
PROGRAM = """
import resource
from pathlib import Path
from qdmr_jax.cli import allocator
{before}
allocator.keep_freed_memory()
allocator.use_huge_pages()
{after}
block = bytearray(2**24)
lines = Path("/proc/self/smaps").read_text().splitlines()
sizes = [int(line.split()[1]) for line in lines if line.startswith("Size")]
flags = [line.split() for line in lines if line.startswith("VmFlags")]
print(sum(size for size, own in zip(sizes, flags) if "hg" in own) > 2**19)  # kB
print(sum(int(line.split()[1]) for line in lines if line.startswith("Rss")) // 1024)
"""


def run(before="", after=""):
    command = [sys.executable, "-c", PROGRAM.format(before=before, after=after)]
    has_huge_pages, megabytes = subprocess.check_output(command, text=True).split()
    return has_huge_pages == "True", int(megabytes)


def test_the_heap_asks_for_huge_pages_and_takes_only_what_is_used():
    has_huge_pages, megabytes = run()
    assert has_huge_pages
    assert 16 <= megabytes < 200


def test_a_library_that_trims_the_heap_leaves_the_huge_pages():
    assert run(after="import ctypes; ctypes.CDLL(None).malloc_trim(0)")[0]


def test_a_limit_on_addresses_is_not_spent_on_unused_room():
    assert not run("resource.setrlimit(resource.RLIMIT_AS, (2**42, 2**42))")[0]


FREEING = """
from pathlib import Path
from qdmr_jax.cli import allocator
allocator.keep_freed_memory()
{then}
block = bytearray(b"x") * 2**27
del block
print(Path("/proc/self/statm").read_text().split()[1])
"""


def test_freed_memory_is_kept_until_it_is_to_be_returned():
    kept, returned = (
        int(subprocess.check_output([sys.executable, "-c", FREEING.format(then=then)]))
        for then in ("", "allocator.return_freed_memory()")
    )
    assert (kept - returned) * mmap.PAGESIZE > 2**26
