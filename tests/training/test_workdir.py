import shutil

import pytest
from training.toy import contents, train_toy

from qdmr_jax.cli.main import main
from qdmr_jax.errors import InputError


@pytest.mark.parametrize(
    ("settings", "task", "message"),
    [
        ({"model.pointer": False}, {}, "model.pointer = True, not False"),
        ({"seed": 1, "data.fraction": 0.5}, {}, "data.fraction = 1.0, not 0.5; seed = 0, not 1"),
        ({}, {"fingerprint": "new"}, r"other data files \(fingerprint toy, not new\)"),
        ({}, {"lexicon": "abd"}, "another lexicon"),
    ],
)
def test_another_run_is_refused_by_its_difference(calm_toy, settings, task, message):
    before = contents(calm_toy)
    with pytest.raises(InputError, match=message):
        train_toy(calm_toy, settings, **task)
    assert contents(calm_toy) == before


def test_a_run_can_be_made_longer(tmp_path, calm_toy):
    workdir = shutil.copytree(calm_toy, tmp_path / "run")
    assert train_toy(workdir, {"train.max_steps": 14, "train.microbatches": 2}).step == 14


def test_edited_data_is_noticed_under_the_same_path(tmp_path, tiny_workdir, capsys):
    from qdmr_jax.training.configs import tiny_config

    data = shutil.copytree(tiny_config().data.dir, tmp_path / "data")
    workdir = shutil.copytree(tiny_workdir, tmp_path / "run")
    command = ["train", "--config=tiny", f"--config.data.dir={data}", f"--workdir={workdir}"]
    assert main(command) == 0
    rows = (data / "train.csv").read_text().splitlines()
    (data / "train.csv").write_text("\n".join(rows[:-1]))
    assert main(command) == 2
    errors = capsys.readouterr().err
    assert "Training on 31 examples" in errors
    assert "other data files" in errors


@pytest.mark.parametrize(
    "name",
    [
        "config.json",
        "model.json",
        "tokenizer.json",
        "metrics.jsonl",
        "weights.safetensors",
        "checkpoints/1/notes.txt",
    ],
)
def test_a_file_that_would_be_overwritten_is_left_alone(tmp_path, name, capsys):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    assert main(["train", "--config=tiny", f"--workdir={tmp_path}"]) == 2
    assert "use another --workdir" in capsys.readouterr().err
    assert contents(tmp_path) == {name: b'{"mine": 1}'}


def test_other_files_may_share_the_workdir(tmp_path):
    (tmp_path / "train.log").write_text("mine")
    assert train_toy(tmp_path).step == 12
    assert (tmp_path / "train.log").read_text() == "mine"


def test_an_attempt_that_logged_nothing_can_be_replaced(tmp_path):
    def fail(*_):
        raise MemoryError

    with pytest.raises(MemoryError):
        train_toy(tmp_path, tamper=fail)
    assert train_toy(tmp_path, {"model.lora_rank": 2}, lexicon="other").step == 12
    assert "other" in (tmp_path / "model.json").read_text()
