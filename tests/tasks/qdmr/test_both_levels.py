import csv

from qdmr_jax.models.small_transition.task import BothLevelsTask
from qdmr_jax.training.config_loading import load_config


def write(path, numbers, step):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        rows = ([f"DROP_{step}_{n}", f"what is item {n}?", f"return {step} {n}"] for n in numbers)
        csv.writer(file).writerows([["question_id", "question_text", "decomposition"], *rows])


def test_a_question_that_either_level_holds_out_is_trained_on_at_neither(tmp_path):
    for folder, step in {"QDMR": "low", "QDMR-high-level": "high"}.items():
        write(tmp_path / folder / "train.csv", range(40), step)
        write(tmp_path / folder / "dev.csv", range(40, 45), step)
    tasks = {}
    for level in ("low", "high"):
        config = load_config("break_small")
        config.data.dir, config.data.level = str(tmp_path), level
        tasks[level] = BothLevelsTask(config)
    held_out = {row.question for task in tasks.values() for row in task.validation}
    trained = [(row.question, row.level or "low", row.graph) for row, _ in tasks["low"].epoch]
    assert len(held_out) > 8
    assert len(trained) == 2 * (40 - len(held_out))
    assert held_out.isdisjoint(question for question, _, _ in trained)
    assert all(graph.steps[0].startswith(level) for _, level, graph in trained)
