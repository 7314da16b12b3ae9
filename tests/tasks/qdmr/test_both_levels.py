import csv

from qdmr_jax.models.small_transition.task import BothLevelsTask
from qdmr_jax.training.config_loading import load_config


def write(path, numbers, step):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        rows = ([f"DROP_{step}_{n}", f"what is item {n}?", f"return {step} {n}"] for n in numbers)
        csv.writer(file).writerows([["question_id", "question_text", "decomposition"], *rows])


def make_task(data, level, validated=None):
    for folder, step in {"QDMR": "low", "QDMR-high-level": "high"}.items():
        write(data / folder / "train.csv", range(40), step)
        write(data / folder / "dev.csv", range(40, 45), step)
    config = load_config("break_small")
    config.data.dir, config.data.level, config.eval.max_examples = str(data), level, validated
    return BothLevelsTask(config)


def test_validating_on_fewer_rows_does_not_change_what_is_trained_on(tmp_path):
    assert make_task(tmp_path, "low", validated=1).epoch == make_task(tmp_path, "low").epoch


def test_a_question_that_either_level_holds_out_is_trained_on_at_neither(tmp_path):
    tasks = {level: make_task(tmp_path, level) for level in ("low", "high")}
    held_out = {row.question for task in tasks.values() for row in task.validation}
    trained = [(row.question, row.level or "low", row.graph) for row, _ in tasks["low"].epoch]
    assert len(held_out) > 8
    assert len(trained) == 2 * (40 - len(held_out))
    assert held_out.isdisjoint(question for question, _, _ in trained)
    assert all(graph.steps[0].startswith(level) for _, level, graph in trained)
