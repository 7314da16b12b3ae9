import pytest

from qdmr_jax import InputError
from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.mixture import mix
from qdmr_jax.tasks.qdmr.model_labelled import model_labelled
from qdmr_jax.training.config_loading import load_config

HEADER = "question_id,question_text,decomposition\n"


@pytest.fixture
def folder(tmp_path):
    rows = (f"{name},Who is {name}?,return it\n" for name in ("DROP_1", "DROP_2", "ATIS_1", "7"))
    (tmp_path / "train.csv").write_text(HEADER + "".join(rows))
    (tmp_path / "dev.csv").write_text(HEADER + "DROP_3,Who won?,return who won\n")
    return tmp_path


def mixed(folder, **keys):
    keys = {f"data.{key.replace('__', '.')}": str(value) for key, value in keys.items()}
    config = load_config("tiny", {"data.dir": str(folder), **keys})
    data = load_break(config.data.level, str(folder))
    return mix(list(data.train), data, config)


def repeats(mixture):
    return {example.question_id: times for example, times in mixture.rows}


def test_rows_are_repeated_by_source_and_by_the_prerelease_list(folder):
    unlisted = mixed(folder, repeats__drop=3, repeats__atis=0, repeats__prerelease=0.5)
    assert repeats(unlisted) == {"DROP_1": 3, "DROP_2": 3, "7": 1}
    (folder / "Prerelease_ids.txt").write_bytes(b"\xef\xbb\xbfDROP_2 \r\n\r\n7\r\n")
    listed = mixed(folder, repeats__drop=3, repeats__atis=0, repeats__prerelease=0.5)
    assert repeats(listed) == {"DROP_1": 3, "DROP_2": 1.5, "7": 0.5}
    assert listed.fingerprint != unlisted.fingerprint == mixed(folder).fingerprint


def test_no_model_labelled_question_is_in_dev_or_test(folder):
    first, second = (example.question for example in model_labelled(2, []))
    (folder / "dev.csv").write_text(f'{HEADER}A_1,"{first}",return it\n')
    assert first not in {row.question for row, _ in mixed(folder, model_labelled=50).rows}
    (folder / "dev.csv").write_text(f"{HEADER}A_1,Who won?,return it\n")
    assert second in {row.question for row, _ in mixed(folder, model_labelled=2).rows}
    (folder / "test.csv").write_text(f'question_id,question_text\nA_2,"{second}"\n')
    mixture = mixed(folder, model_labelled=2)
    assert (len(mixture.rows), mixture.real_rows) == (6, 4)
    assert second not in {row.question for row, _ in mixture.rows}


def test_model_labelled_examples_are_refused_at_the_high_level(folder):
    with pytest.raises(InputError, match="are low-level"):
        mixed(folder, model_labelled=5, level="high")


def test_extra_rows_and_constraints_are_added_but_never_a_dev_question(folder):
    (extra := folder / "more.csv").write_text(
        f"{HEADER}X_1,who WON,return it\nX_2,Who lost?,return it\n"
    )
    mixture = mixed(folder, extra=extra, constraints=3)
    assert [row.question for row in mixture.added[3:]] == ["Who lost?"]
    assert (len(mixture.rows), mixture.real_rows) == (8, 4)
    assert mixture.fingerprint != mixed(folder, constraints=3).fingerprint
    extra.write_text(f"{HEADER}X_1,Who lost?,return #1\n")
    with pytest.raises(InputError, match="line 2: step 1 refers to #1"):
        mixed(folder, extra=extra)


def test_an_extra_row_may_relabel_a_training_question_but_no_held_out_or_test_one(folder):
    (folder / "test.csv").write_text("question_id,question_text\nA_2,Who lost?\n")
    questions = ("Who is DROP_1?", "who is drop_2", "Who lost?")
    rows = "".join(f"X_{at},{question},return them\n" for at, question in enumerate(questions))
    (extra := folder / "more.csv").write_text(HEADER + rows)
    config = load_config("tiny", {"data.dir": str(folder), "data.extra": str(extra)})
    data = load_break("low", str(folder))
    train = [row for row in data.train if row.question_id != "DROP_2"]
    assert [row.question for row in mix(train, data, config).added] == ["Who is DROP_1?"]
