import shutil
from pathlib import Path

import pytest
from training.toy import contents, final_bits, losses, train_toy

from qdmr_jax.errors import InputError
from qdmr_jax.storage.checkpoints import read_best
from qdmr_jax.storage.progress import saved_steps


def largest_file(folder):
    return max(filter(Path.is_file, folder.rglob("*")), key=lambda path: path.stat().st_size)


def truncate(checkpoint):
    path = largest_file(checkpoint / "params")
    path.write_bytes(path.read_bytes()[:100])


def flip_a_bit(checkpoint):
    data = bytearray((path := largest_file(checkpoint / "optimizer")).read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def change_the_step(checkpoint):
    path = checkpoint / "progress" / "metadata"
    path.write_text(path.read_text().replace('"step": 12', '"step": 13'))


def empty_every_file(checkpoint):
    for path in filter(Path.is_file, checkpoint.rglob("*")):
        path.write_bytes(b"")


def lose_the_optimizer(checkpoint):
    shutil.rmtree(checkpoint / "optimizer")


@pytest.fixture
def workdir(tmp_path, calm_toy):
    return shutil.copytree(calm_toy, tmp_path / "run")


@pytest.mark.parametrize(
    "damage", [truncate, flip_a_bit, change_the_step, empty_every_file, lose_the_optimizer]
)
def test_a_damaged_checkpoint_is_set_aside_for_the_one_before(workdir, calm_toy, caplog, damage):
    damage(workdir / "checkpoints" / "12")
    evidence = contents(workdir / "checkpoints" / "12")
    train_toy(workdir)
    assert "set it aside as 12.damaged-1" in caplog.text
    assert contents(workdir / "checkpoints" / "12.damaged-1") == evidence
    assert (losses(workdir), final_bits(workdir)) == (losses(calm_toy), final_bits(calm_toy))


def test_nothing_is_touched_when_every_checkpoint_is_damaged(workdir):
    for checkpoint in (workdir / "checkpoints").iterdir():
        truncate(checkpoint)
    before = contents(workdir)
    for use in (train_toy, read_best):
        with pytest.raises(InputError, match=r"every checkpoint .* is damaged"):
            use(workdir)
    assert contents(workdir) == before


def test_loading_passes_over_damage_and_finds_the_earlier_best(tmp_path, caplog):
    train_toy(tmp_path, scores=[0.5, 0.1, 0.9])
    truncate(tmp_path / "checkpoints" / "12")
    assert read_best(tmp_path)[1]["step"] == 4
    assert "12 is damaged" in caplog.text
    assert saved_steps(tmp_path) == [4, 8, 12]


def test_the_best_scores_are_not_claimed_for_other_weights(tmp_path):
    train_toy(tmp_path, scores=[0.5, 0.1, 0.2])
    truncate(tmp_path / "checkpoints" / "4")
    assert read_best(tmp_path)[1] == {"step": 12, "validation": {}}


def test_loading_a_sound_checkpoint_is_silent(calm_toy, caplog):
    assert read_best(calm_toy)[1]["step"] == 12
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_chosen_step_is_loaded_with_no_scores_but_its_own(tmp_path):
    train_toy(tmp_path, scores=[0.5, 0.1, 0.2])
    params, chosen = read_best(tmp_path, 8)
    assert chosen == {"step": 8, "validation": {}}
    assert params["kernel"].tobytes() == final_bits(tmp_path, 8)[1][0]
    assert read_best(tmp_path, 4)[1]["validation"]["logical_form_em"] == 0.5


def test_a_chosen_step_that_is_gone_or_damaged_is_refused(workdir):
    with pytest.raises(InputError, match=r"no checkpoint of step 4; choose from 8, 12$"):
        read_best(workdir, 4)
    truncate(workdir / "checkpoints" / "8")
    with pytest.raises(InputError, match="8 is damaged in its params; restore it"):
        read_best(workdir, 8)


def test_a_checkpoint_that_was_half_removed_goes_at_the_next_save(workdir):
    (workdir / "checkpoints" / "4" / "params").mkdir(parents=True)
    train_toy(workdir, {"train.max_steps": 13})
    assert saved_steps(workdir) == [12, 13]


def test_a_half_written_checkpoint_is_cleared_away(workdir):
    checkpoints = workdir / "checkpoints"
    (checkpoints / "12").rename(checkpoints / "12.orbax-checkpoint-tmp")
    train_toy(workdir)
    assert sorted(path.name for path in checkpoints.iterdir()) == ["12", "8"]
