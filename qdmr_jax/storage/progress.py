"""Where a run stands. It is saved with each checkpoint, so that a resumed run stops alike."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

CHECKPOINTS = "checkpoints"


@dataclasses.dataclass
class Progress:
    step: int = 0
    steps_per_epoch: int | None = None
    elapsed_seconds: float = 0.0
    best_step: int | None = None
    best_scores: dict[str, float] = dataclasses.field(default_factory=dict)
    validations_since_best: int = 0

    def record_validation(self, scores: dict[str, Any], metric: str | None) -> None:
        """A tie goes to the later checkpoint, but still uses up patience.

        With no metric, the newest checkpoint is the best.
        """
        if metric is None:
            self.best_step, self.best_scores = self.step, scalars(scores)
            return
        score, best = scores[metric], self.best_scores.get(metric, -float("inf"))
        self.validations_since_best = 0 if score > best else self.validations_since_best + 1
        if score >= best:
            self.best_step, self.best_scores = self.step, scalars(scores)

    def is_out_of_patience(self, patience: int | None) -> bool:
        return patience is not None and self.validations_since_best >= patience

    def is_over(self, config: Mapping[str, Any]) -> bool:
        """Whether a run with this flattened config has nothing left to do."""
        last = config["train.max_steps"] or config["train.epochs"] * (self.steps_per_epoch or 0)
        return 0 < last <= self.step or self.is_out_of_patience(config["eval.patience"])


def scalars(scores: dict[str, Any]) -> dict[str, float]:
    """Leaves out the breakdowns."""
    return {name: value for name, value in scores.items() if not isinstance(value, dict)}


def checkpoint_folder(workdir: Path, step: int) -> Path:
    return workdir.resolve() / CHECKPOINTS / str(step)  # Orbax needs absolute paths


def saved_steps(workdir: Path) -> list[int]:
    """A checkpoint's folder has a number for a name only while it is whole."""
    names = (path.name for path in (workdir / CHECKPOINTS).glob("*"))
    return sorted(int(name) for name in names if name.isdecimal())


def read_json_item(workdir: Path, step: int, item: str) -> Any:
    """Reads an Orbax JSON item without Orbax, which is slow to import."""
    return json.loads((checkpoint_folder(workdir, step) / item / "metadata").read_bytes())


def read_progress(workdir: Path, step: int) -> Progress | None:
    """None if the record is damaged."""
    try:
        return Progress(**read_json_item(workdir, step, "progress"))
    except (OSError, ValueError, TypeError):
        return None


def newest_progress(workdir: Path) -> Progress | None:
    records = (read_progress(workdir, step) for step in reversed(saved_steps(workdir)))
    return next(filter(None, records), None)
