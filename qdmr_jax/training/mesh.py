"""The device mesh. A batch's rows are split over it; the weights are copied or split."""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from qdmr_jax.layers import backend

_AXIS = "data"


def make_mesh() -> Mesh:
    """In process order, so that each process's rows of a batch lie together."""
    devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
    mesh = Mesh(np.array(devices), (_AXIS,))
    if jax.process_count() > 1:
        # The devices' first exchange has a short timeout, which uneven compile times would exceed.
        join_rows(np.ones(jax.local_device_count(), np.float32), mesh).sum().block_until_ready()
    return mesh


def _sharding(shape: tuple[int, ...], mesh: Mesh, shard: bool) -> NamedSharding:
    """Splits a matrix along its longest axis that divides evenly. Vectors are not worth it."""
    axes = [axis for axis, size in enumerate(shape) if size % mesh.size == 0]
    if not shard or len(shape) < 2 or not axes:
        return NamedSharding(mesh, PartitionSpec())
    return NamedSharding(mesh, PartitionSpec(*[None] * max(axes, key=shape.__getitem__), _AXIS))


def weight_shardings(tree: Any, mesh: Mesh, shard: bool) -> Any:
    return jax.tree.map(lambda leaf: _sharding(leaf.shape, mesh, shard), tree)


def place_weights(tree: Any, mesh: Mesh, shard: bool) -> Any:
    """Puts arrays that every process holds in full onto the mesh."""

    def place(leaf: Any) -> jax.Array:
        sharding = _sharding(leaf.shape, mesh, shard)
        return jax.make_array_from_callback(leaf.shape, sharding, np.asarray(leaf).__getitem__)

    return jax.tree.map(place, tree)


def to_host(tree: Any) -> Any:
    """Whole NumPy arrays, with memory of their own.

    Split ones are gathered one at a time, so that no device has to hold them all.
    """
    # On a CPU a view shares the array's memory, which the next step is given to write in.
    own = np.array if backend.is_host() else np.asarray

    def fetch(leaf: jax.Array) -> np.ndarray:
        if leaf.is_fully_addressable or leaf.is_fully_replicated:
            return own(leaf)
        return multihost_utils.process_allgather(leaf, tiled=True)

    return jax.tree.map(fetch, tree)


def join_rows(own_rows: Any, mesh: Mesh) -> Any:
    """The global batch, from each process's own rows of it."""
    sharding = NamedSharding(mesh, PartitionSpec(_AXIS))

    def join(rows: np.ndarray) -> jax.Array:
        shape = (len(rows) * jax.process_count(), *rows.shape[1:])
        return jax.make_array_from_process_local_data(sharding, rows, shape)

    return jax.tree.map(join, own_rows)
