"""Attention over a cache that is only ever appended to.

A row names its keys by their slots, so hypotheses share what they have in common and nothing is
reordered. So that the cost follows the true length and not the limit, a CPU reads the slots a block
at a time up to the longest row. An accelerator reads all at once, after `over_short_spans`.
"""

import functools
import math
import mmap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.layers import backend
from qdmr_jax.layers.attention import MASKED, Attention, KeysValues
from qdmr_jax.layers.matmul import product

BLOCK = 8
_CPU_GROUP = 4
_FEW_ROWS = 64  # an accelerator reads their whole spans as quickly as short ones

T = TypeVar("T")


def stored_type(dtype: str) -> str:
    """On a CPU the cache holds bits, since XLA widens a whole bfloat16 array to update a slice."""
    if backend.current().is_plain:
        return dtype
    return {"bfloat16": "uint16", "float32": "uint32"}[dtype]


def zeros(shape: tuple[int, ...], dtype: str, device: jax.Device | None) -> Array:
    if backend.current().is_plain or device is None:
        return jnp.zeros(shape, dtype, device=device)
    # JAX would compile a program for each shape, which is a tenth of a command's start.
    # Fresh pages take no memory until they are used, which is after the search has compiled.
    pages = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return jax.device_put(np.frombuffer(pages, dtype).reshape(shape), device)


def to_stored(tree: Any, dtype: str) -> Any:
    return jax.tree.map(lambda array: array.astype(dtype).view(stored_type(dtype)), tree)


def fetch(stored: Array, slots: Array) -> Array:
    """Those slots' values, in float32, of which a bfloat16 is the upper half."""
    found = stored.at[slots].get(mode="promise_in_bounds")
    if backend.current().is_plain:
        return found.astype(jnp.float32)
    return (found.astype(jnp.uint32) << (32 - 8 * stored.dtype.itemsize)).view(jnp.float32)


class DeferredWrite(NamedTuple):
    """A step's records are written as the next begins: XLA copies an array that is read first."""

    cache: Any
    records: Any
    first_slot: Array

    @classmethod
    def start(cls, cache: Any, rows: int) -> "DeferredWrite":
        nothing = jax.tree.map(lambda part: jnp.zeros_like(part[:rows]), cache)
        return cls(cache, nothing, jnp.array(0))


def inner_product(left: Array, right: Array) -> Array:
    """Along the last axis. XLA on CPU vectorises the halving, but not a long sum along it."""
    terms = left * right
    while not backend.current().is_plain and terms.shape[-1] > 16 and terms.shape[-1] % 2 == 0:
        half = terms.shape[-1] // 2
        terms = terms[..., :half] + terms[..., half:]
    return terms.sum(axis=-1)


class Span(NamedTuple):
    """The cache slots that each row sees: the first `length` of its `slots`."""

    slots: Int[Array, "rows limit"]
    length: Int[Array, " rows"]

    @property
    def is_seen(self) -> Bool[Array, "rows limit"]:
        return jnp.arange(self.slots.shape[1]) < self.length[:, None]

    def fold(self, combine: Callable[[T, Array, Array], T], initial: T) -> T:
        """Folds `combine(carry, slots, is_seen)` over blocks of slots, each [rows, block]."""
        if backend.current().is_plain:
            return combine(initial, self.slots, self.is_seen)
        # A slice that ran past the end would be moved back, onto slots that were already read.
        whole_blocks = jnp.pad(self.slots, ((0, 0), (0, -self.slots.shape[1] % BLOCK)))

        def next_block(index: Array, carry: T) -> T:
            slots = jax.lax.dynamic_slice_in_dim(whole_blocks, index * BLOCK, BLOCK, axis=1)
            return combine(carry, slots, index * BLOCK + jnp.arange(BLOCK) < self.length[:, None])

        return jax.lax.fori_loop(0, -(-self.length.max() // BLOCK), next_block, initial)


def over_short_spans(
    function: Callable[..., T], spans: Sequence[Span], cuts: Sequence[Sequence[int]]
) -> T:
    """`function(*spans)`. An accelerator first cuts them to the first of these sizes that fits."""
    if not backend.current().is_plain or len(spans[0].length) <= _FEW_ROWS:
        return function(*spans)

    def cut_to(sizes: Sequence[int]) -> T:
        pairs = zip(spans, sizes, strict=True)
        return function(*(Span(span.slots[:, :size], span.length) for span, size in pairs))

    longest = jnp.stack([span.length.max() for span in spans])
    too_short = (longest > jnp.array(cuts)).any(axis=1).sum()
    whole = [span.slots.shape[1] for span in spans]
    return jax.lax.switch(too_short, [functools.partial(cut_to, at) for at in (*cuts, whole)])


def in_groups(function: Callable[..., T], *per_row: Any) -> T:
    """On a CPU, applies `function` to a few rows at a time, so that a long row slows no others."""
    rows = len(jax.tree.leaves(per_row)[0])
    if backend.current().is_plain or rows <= _CPU_GROUP or rows % _CPU_GROUP:
        return function(*per_row)
    groups = jax.tree.map(lambda part: part.reshape(-1, _CPU_GROUP, *part.shape[1:]), per_row)
    results = jax.lax.map(lambda group: function(*group), groups)
    return jax.tree.map(lambda part: part.reshape(rows, *part.shape[2:]), results)


class _Softmax(NamedTuple):
    """A softmax-weighted mean in progress: the running maximum and sums."""

    peak: Float[Array, "rows heads"]
    total: Float[Array, "rows heads"]
    weighted: Float[Array, "rows heads width"]

    def add(self, queries: Array, source: KeysValues, seen: Bool[Array, "rows keys"]) -> "_Softmax":
        scores = inner_product(queries[:, None], source.keys)
        scores = jnp.where(seen[..., None], scores, MASKED)
        peak = jnp.maximum(self.peak, scores.max(axis=1))
        weights, decay = jnp.exp(scores - peak[:, None]), jnp.exp(self.peak - peak)
        weighted = (weights[..., None] * source.values).sum(axis=1)
        return _Softmax(
            peak,
            self.total * decay + weights.sum(axis=1),
            self.weighted * decay[..., None] + weighted,
        )


def _attend_in_blocks(
    queries: Array, span: Span, own: KeysValues | None, stored: KeysValues
) -> Array:
    zero = jnp.zeros(queries.shape[:2])
    softmax = _Softmax(zero + MASKED, zero, jnp.zeros_like(queries))
    if own is not None:
        values = jnp.broadcast_to(own.values, queries.shape)
        softmax = _Softmax(inner_product(queries, own.keys), zero + 1, values)

    def add_block(softmax: _Softmax, slots: Array, is_seen: Array) -> _Softmax:
        return softmax.add(queries, KeysValues(*(fetch(part, slots) for part in stored)), is_seen)

    softmax = span.fold(add_block, softmax)
    return softmax.weighted / softmax.total[..., None]


def _attend_at_once(
    queries: Array, span: Span, own: KeysValues | None, stored: KeysValues
) -> Array:
    """Two matrix products. The queries of a group share one of the cache's heads."""
    keys, values = (part.at[span.slots].get(mode="promise_in_bounds") for part in stored)
    grouped = queries.reshape(len(queries), keys.shape[2], -1, queries.shape[-1])
    scores = product("rhgd,rkhd->rhgk", grouped, keys, keys.dtype.name)
    scores = jnp.where(span.is_seen[:, None, None], scores, MASKED)
    if own is not None:
        own_score = inner_product(grouped, own.keys[:, :, None])
        scores = jnp.concatenate([scores, own_score[..., None]], axis=-1)
    weights = jax.nn.softmax(scores)
    attended = product("rhgk,rkhd->rhgd", weights[..., : keys.shape[1]], values, keys.dtype.name)
    if own is not None:
        attended += weights[..., -1:] * own.values[:, :, None]
    return attended.reshape(queries.shape)


@jax.jit
def attend(
    queries: Float[Array, "rows heads width"],
    stored: KeysValues,
    span: Span,
    own: KeysValues | None = None,
) -> Float[Array, "rows heads width"]:
    """Attends over a span, and over each row's `own` key, which is not in the cache yet."""
    if backend.current().is_plain:
        return _attend_at_once(queries, span, own, stored)
    return in_groups(functools.partial(_attend_in_blocks, stored=stored), queries, span, own)


class SourceReader(NamedTuple):
    """Cross-attention: the keys and values are all in the cache."""

    span: Span

    def __call__(self, layer: Attention, queries: Array, source: KeysValues) -> Array:
        return attend(queries, source, self.span)


class HistoryReader(NamedTuple):
    """Self-attention: the cached past, and the position being decoded."""

    past: KeysValues
    span: Span

    def __call__(self, layer: Attention, queries: Array, source: KeysValues) -> Array:
        return attend(queries, self.past, self.span, own=source)
