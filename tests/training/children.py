"""Runs `qdmr-jax train` in real processes, forked from a server that has done the slow imports."""

import functools
import multiprocessing
import os
import resource
import signal
import socket
import sys
import time

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",
        "qdmr_jax.training.loop",
        "qdmr_jax.models.transition.family",
        "qdmr_jax.tasks.qdmr.dataset",
    ]
)
_PATIENCE_SECONDS = 600


def _hang_in_save(patch, step):
    """When its arrays are written, and its folder does not have its final name yet."""
    from orbax.checkpoint import PyTreeCheckpointHandler

    finalize = PyTreeCheckpointHandler.finalize

    def hang(handler, folder):
        if folder.parent.name.startswith(f"{step}."):
            time.sleep(_PATIENCE_SECONDS)
        finalize(handler, folder)

    patch.setattr(PyTreeCheckpointHandler, "finalize", hang)


def _train(
    flags, log, is_last, devices=1, toy=False, largest_file=None, hang_in_save=None, stop_at=None
):
    """The toy is too quick to catch from outside, so a child arranges its own mishaps."""
    import jax
    import pytest
    from jax._src.lib import _jax
    from training.toy import put_behind_the_commands, signal_at

    from qdmr_jax.cli.main import main

    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    # Gloo would listen on whatever address the host's name has.
    _jax.make_gloo_tcp_collectives = functools.partial(
        _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
    )
    if largest_file:
        jax.config.update("jax_persistent_cache_min_entry_size_bytes", 2**40)  # write none
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    patch = pytest.MonkeyPatch()
    if toy:
        put_behind_the_commands(patch, tamper=is_last and signal_at(stop_at, signal.SIGTERM))
    if hang_in_save:
        _hang_in_save(patch, hang_in_save)
    status = main(["train", *flags])
    jax.distributed.shutdown()  # a forked process skips `atexit`
    sys.exit(status)


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Training:
    """The processes of one attempt at a tiny run. Leaving the `with` block kills what is left."""

    def __init__(self, workdir, settings, processes=1, **options):
        flags = ["--config=tiny", f"--workdir={workdir}"]
        flags += [f"--config.{key}={value}" for key, value in settings.items()]
        if processes > 1:
            address = f"127.0.0.1:{_free_port()}"
            flags += [f"--coordinator-address={address}", f"--num-processes={processes}"]
        self._logs = [workdir.with_suffix(f".{index}.log") for index in range(processes)]
        self.processes = []
        for index, log in enumerate(self._logs):
            own_flags = [*flags, f"--process-id={index}"] if processes > 1 else flags
            arguments = (own_flags, log, index == processes - 1)
            process = _CONTEXT.Process(target=_train, args=arguments, kwargs=options)
            process.start()
            self.processes.append(process)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.join()

    def output(self, index=0):
        return self._logs[index].read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            assert self.processes[0].is_alive() and time.monotonic() < deadline, self.output()
            time.sleep(0.002)

    def expect(self, status):
        with self:
            for index, process in enumerate(self.processes):
                process.join(_PATIENCE_SECONDS)
                assert process.exitcode == status, self.output(index)
        return self
