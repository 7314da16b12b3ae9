"""Which of its node's GPUs a task of `srun` takes.

Left alone, JAX takes the one whose index is the task's rank on the node. That leaves GPUs idle if
there are fewer tasks, and names a GPU out of sight if Slurm has given each task its own.
"""

import logging
import re
from collections.abc import Mapping

logger = logging.getLogger(__name__)

_VISIBLE = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def own_devices(environment: Mapping[str, str]) -> list[int] | None:
    """As JAX's `local_device_ids`: empty for all that the task sees, and None for JAX's choice."""
    if environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    if (tasks := _tasks_on_node(environment)) == 1:
        return []
    listed = next(filter(None, map(environment.get, _VISIBLE)), None)
    if listed is None:
        return None
    visible = len(listed.split(","))
    on_node = int(environment.get("SLURM_GPUS_ON_NODE", visible))
    if visible < max(tasks, on_node) or visible == _gpus_per_task(environment):
        return []  # the other tasks' GPUs are hidden from this one
    (share, idle), rank = divmod(visible, tasks), int(environment["SLURM_LOCALID"])
    if idle and rank == 0:
        logger.warning(
            "%d GPUs do not divide among this node's %d tasks, which leaves %d idle; "
            "start one task for each node, or for each GPU",
            *(visible, tasks, idle),
        )
    return list(range(rank * share, (rank + 1) * share))


def _tasks_on_node(environment: Mapping[str, str]) -> int:
    """Slurm writes 2, 2, 2 and 1 tasks on four nodes as `2(x3),1`."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])
    counts = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    return counts[int(environment["SLURM_NODEID"])]


def _gpus_per_task(environment: Mapping[str, str]) -> int:
    """From `2` or `a100:2`; or, in a list of resources, from `cpu=8,gres/gpu=2`. Else 0."""
    resources = environment.get("SLURM_TRES_PER_TASK", "").split(",")
    gpus = environment.get("SLURM_GPUS_PER_TASK") or ",".join(r for r in resources if "gpu" in r)
    return sum(map(int, re.findall(r"(?:^|[:=])(\d+)(?=,|$)", gpus)))
