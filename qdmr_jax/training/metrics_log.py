"""metrics.jsonl and the TensorBoard events."""

import json
from pathlib import Path

from tensorboardX import SummaryWriter

from qdmr_jax.data.output import atomic_text

METRICS = "metrics.jsonl"


class MetricsLog:
    def __init__(self, workdir: Path, resumed_step: int) -> None:
        """Forgets the steps after `resumed_step`, which are about to be run again."""
        self._path = workdir / METRICS
        lines = self._path.read_text().splitlines(keepends=True) if self._path.exists() else []
        with atomic_text(self._path) as file:
            whole = (line for line in lines if line.endswith("\n"))
            file.writelines(line for line in whole if json.loads(line)["step"] <= resumed_step)
        self._board = SummaryWriter(str(workdir / "tensorboard"), purge_step=resumed_step + 1)

    def write(self, step: int, values: dict[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
        self._board.flush()

    def close(self) -> None:
        self._board.close()
