"""Where a run stands. It is saved with each checkpoint, so that a resumed run stops alike."""

import dataclasses


@dataclasses.dataclass
class Progress:
    step: int = 0
    elapsed_seconds: float = 0.0
    best_step: int | None = None
    best_scores: dict[str, float] = dataclasses.field(default_factory=dict)
    validations_since_best: int = 0

    def record_validation(self, scores: dict[str, float], metric: str) -> None:
        """A tie goes to the later checkpoint, but still uses up patience."""
        score, best = scores[metric], self.best_scores.get(metric, -float("inf"))
        self.validations_since_best = 0 if score > best else self.validations_since_best + 1
        if score >= best:
            self.best_step, self.best_scores = self.step, scores

    def is_out_of_patience(self, patience: int | None) -> bool:
        return patience is not None and self.validations_since_best >= patience
