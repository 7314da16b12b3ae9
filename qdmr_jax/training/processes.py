"""The processes of one run, and how they agree. The first, the lead, does all the writing."""

import collections
import json
import logging
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from qdmr_jax.batching.packing import round_up
from qdmr_jax.errors import InputError
from qdmr_jax.training.slurm_devices import own_devices

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MESSAGE_BYTES = 4096  # messages are padded to a multiple, as each length is compiled


class Membership(NamedTuple):
    """Where a process finds the others, under the names of `jax.distributed.initialize`."""

    coordinator_address: str
    num_processes: int
    process_id: int


def join(membership: Membership | None) -> None:
    """Joins the named processes, or else the other tasks of this `srun`, if it has any."""
    if membership is None and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) == 1:
        return
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    if membership is None:
        jax.distributed.initialize(
            cluster_detection_method="slurm", local_device_ids=own_devices(os.environ)
        )
    else:
        address = membership.coordinator_address
        is_local = address.startswith(("localhost:", "127.", "[::1]:"))
        jax.distributed.initialize(
            **membership._asdict(),
            cluster_detection_method="deactivate",
            coordinator_bind_address=address if is_local else None,
        )
    counts = collections.Counter(device.process_index for device in jax.devices()).values()
    if min(counts) != max(counts):
        raise InputError(
            f"the processes have from {min(counts)} to {max(counts)} devices; give each as many"
        )
    gather(None)  # the first exchange has a short timeout, so make it while all are in step
    if not is_lead():
        logging.getLogger("qdmr_jax").setLevel(logging.ERROR)


def is_lead() -> bool:
    return jax.process_index() == 0


def gather(value: _Result) -> list[_Result]:
    """Each process's value, which must be JSON. Every process must make the call."""
    if jax.process_count() == 1:
        return [value]
    message = json.dumps(value).encode()
    longest = multihost_utils.process_allgather(np.int32(len(message))).max()
    padded = np.frombuffer(message.ljust(round_up(longest, _MESSAGE_BYTES)), np.uint8)
    return [json.loads(row.tobytes()) for row in multihost_utils.process_allgather(padded)]


def check_alike(what: str, value: Any) -> None:
    """Processes that disagree would hang, or train on a mixture."""
    first, *others = gather(value)
    if any(other != first for other in others):
        raise InputError(f"the processes have different {what}; give each the same")


def on_lead(action: Callable[..., _Result], *arguments: Any) -> _Result:
    """Runs on the lead alone. All get its result or its refusal, so none is left waiting."""
    if jax.process_count() == 1:
        return action(*arguments)
    outcome: dict[str, Any]
    try:
        outcome = {"result": action(*arguments) if is_lead() else None}
    except (InputError, OSError) as error:
        outcome = {"error": str(error)}
    outcome = gather(outcome)[0]
    if "error" in outcome:
        raise InputError(outcome["error"])
    return outcome["result"]


def share_out(
    work: Callable[[Sequence[_Item]], list[_Result]], items: Sequence[_Item]
) -> list[_Result]:
    """Gives each item to exactly one process, and all the results, in order, to every process."""
    count = jax.process_count()
    shares = gather(work(items[jax.process_index() :: count]))
    return [shares[at % count][at // count] for at in range(len(items))]
