"""Dropout whose mask depends only on the example's key and the place within the example.

A run therefore does not change with the packing or the number of devices. The bits are an integer
hash, which XLA fuses into the surrounding arithmetic and which costs far less than Threefry.
"""

import zlib

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from qdmr_jax.batching.packing import Packed


def _mix(seed: UInt32[Array, "..."], counter: Array) -> UInt32[Array, "..."]:
    """MurmurHash3's finaliser, over a Weyl sequence."""
    bits = seed + counter.astype(jnp.uint32) * jnp.uint32(0x9E3779B9)
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


class Dropout(nn.Module):
    rate: float

    def __call__(
        self,
        values: Float[Array, "rows *heads length columns"],
        tokens: Packed | None,
        columns: Int[Array, "#rows *heads 1 columns"] | None = None,
    ) -> Float[Array, "rows *heads length columns"]:
        """Does nothing without `tokens`. `columns` numbers the last axis, by default 0, 1, ..."""
        if tokens is None or not self.rate:
            return values
        site = jnp.uint32(zlib.crc32("/".join(self.path).encode()))
        seed = _mix(_mix(tokens.dropout_key, site), tokens.position)
        seed = jnp.expand_dims(seed, (*range(1, values.ndim - 2), -1))
        bits = _mix(seed, jnp.arange(values.shape[-1]) if columns is None else columns)
        return jnp.where(bits >= jnp.uint32(self.rate * 2**32), values * (1 / (1 - self.rate)), 0)
