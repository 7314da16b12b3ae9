"""How this package's programs are compiled, and kept between runs."""

import contextlib
import ctypes
import functools
import itertools
import pickle
import platform
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from qdmr_jax.cache_folder import cache_dir
from qdmr_jax.layers import backend, executables, program_keys, program_store
from qdmr_jax.layers.executables import Entry

Result = TypeVar("Result")


class Program(Generic[Result]):
    """`jax.jit` on first use: the options depend on the device, which importing must not claim."""

    def __init__(
        self,
        function: Callable[..., Result],
        on_one_core: bool = False,
        runs_long: bool = False,
        **jit_arguments: Any,
    ) -> None:
        self._function, self._jit_arguments = function, jit_arguments
        self._options = functools.partial(backend.compiler_options, on_one_core, runs_long)

    @functools.cached_property
    def jitted(self) -> Any:
        @functools.wraps(self._function)
        def traced(*arguments: Any) -> Result:
            # An accelerator would round float32 operands, to TF32 or to bfloat16.
            exact = jax.default_matmul_precision("highest")
            with exact if backend.current().is_plain else contextlib.nullcontext():
                return self._function(*arguments)

        return jax.jit(traced, compiler_options=self._options(), **self._jit_arguments)

    def __call__(self, *arguments: Any) -> Result:
        return self.jitted(*arguments)


_eras = itertools.count()


@jax.jit
def _era() -> np.ndarray:
    """Its shape changes whenever JAX would trace anew, as after `jax.clear_caches`."""
    return np.empty((next(_eras), 0), np.int32)


class StoredProgram(Program[Result]):
    """A program for one device, which is kept on disk. Its first `static` arguments are static.

    The executable is stored under the digest of its lowered text. For the package's own code, a
    shortcut leads there from the source, so that a later process need not even trace.
    """

    def __init__(self, function: Callable[..., Result], static: int, **jit_arguments: Any) -> None:
        # Without `keep_unused`, the text would not tell which of the arguments are read.
        super().__init__(function, static_argnums=range(static), keep_unused=True, **jit_arguments)
        self._static = static
        self.executables: dict[Any, Any] = {}
        self._compiling: dict[Any, threading.Lock] = {}

    def __call__(self, *arguments: Any) -> Result:
        static, traced = arguments[: self._static], arguments[self._static :]
        leaves, tree = jax.tree.flatten(traced)
        is_traced = any(isinstance(at, jax.core.Tracer) for at in leaves)
        if is_traced or jax.config.jax_disable_jit:  # type: ignore[attr-defined]
            return self._function(*arguments)
        # JAX refuses arguments that are committed to different devices, so the first one tells.
        placed = (at for at in leaves if isinstance(at, jax.Array) and at.committed)
        devices = next((tuple(at.devices()) for at in placed), ())
        if len(devices) > 1:
            return self.jitted(*arguments)
        signature = (tree, tuple(map(jax.typeof, leaves)), devices)
        key = (_era.eval_shape().shape, static, signature)
        if key not in self.executables:
            device = devices[0] if devices else jax.device_put(0).device
            with self._compiling.setdefault(key, threading.Lock()):
                if key not in self.executables:
                    self.executables[key] = self._executable(arguments, signature, device)
        return self.executables[key](*traced)

    def _executable(self, arguments: tuple[Any, ...], signature: Any, device: jax.Device) -> Any:
        inputs = jax.tree.structure((arguments[self._static :], {}))
        options = self._options(), self._jit_arguments
        setting = (program_keys.environment(device), signature, *options)
        code = program_keys.code(self._function, arguments[: self._static])
        shortcut = code and program_keys.digest(*setting, code)
        if shortcut and (found := program_store.read(shortcut)):
            key, outputs = pickle.loads(found)
            if executable := executables.load(Entry(key, inputs, outputs), device):
                return executable

        lowered = self.jitted.lower(*arguments)
        text, outputs = lowered.as_text(), lowered.out_tree
        if "callback" in text:  # it calls Python, as `jax.debug.print` does
            return lowered.compile()
        key = program_keys.digest(*setting, text)
        if not (executable := executables.load(Entry(key, inputs, outputs), device)):
            executable = _compile(lowered)
            if _jax_has_a_cache():  # which may have supplied it; XLA cannot store such a one again
                return executable
            executables.store(key, executable)
        if shortcut:
            program_store.write(shortcut, pickle.dumps((key, outputs)))
        return executable


def _release_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _compile(lowered: jax.stages.Lowered) -> Any:
    """The compiler frees more memory than the small parser needs, and glibc would keep it."""
    _release_freed_memory()
    executable = lowered.compile()
    _release_freed_memory()
    return executable


def _jax_has_a_cache() -> bool:
    values = jax.config.values
    return bool(values["jax_compilation_cache_dir"] and values["jax_enable_compilation_cache"])


def keep_compiled_programs() -> None:
    """Turns on JAX's own cache, for training. It is the whole process's, so only commands do."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        program_store.trim(folder := cache_dir() / "compiled")
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
