"""The device mesh: a batch's rows are split over it, and each device has all the weights."""

from typing import Any

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec


def make_mesh() -> Mesh:
    return jax.make_mesh((jax.device_count(),), ("data",), axis_types=(AxisType.Auto,))


def replicate(tree: Any, mesh: Mesh) -> Any:
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec()))


def split_rows(batch: Any, mesh: Mesh) -> Any:
    return jax.device_put(batch, NamedSharding(mesh, PartitionSpec("data")))
