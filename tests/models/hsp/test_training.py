import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import toy_cwq

from qdmr_jax import InputError, Parser
from qdmr_jax.cli.main import main
from qdmr_jax.models.cwq_shared.vocabulary import EOS
from qdmr_jax.models.hsp.network import WORD_EMBEDDING
from qdmr_jax.tasks.cwq.sparql import normalise
from qdmr_jax.tasks.cwq.task import TINY_DATA
from qdmr_jax.training.config_loading import flatten, load_config
from qdmr_jax.training.experiment import Experiment
from qdmr_jax.training.metrics_log import read_metrics
from qdmr_jax.training.optimizer import rate_schedule
from qdmr_jax.training.recipes import built_in

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def data():
    return TINY_DATA


def train(data, workdir, *flags):
    config = f"--config={ROOT / 'configs' / 'cwq_hsp.py'}:tiny"
    return main(["train", config, f"--workdir={workdir}", f"--config.data.dir={data}", *flags])


@pytest.fixture(scope="module")
def workdir(trained):
    return trained("cwq_hsp:tiny")


def test_every_stage_is_learnt_and_an_unseen_name_is_copied(workdir, tmp_path):
    assert read_metrics(workdir)[-1]["logical_form_accuracy"] == 1
    assert main(["export", str(workdir), f"--output={tmp_path / 'model'}"]) == 0
    parser, row = (
        Parser.load(tmp_path / "model", precision="float32"),
        toy_cwq.composition("Dvořák"),
    )
    result = parser.parse(row["question"], "greedy")
    assert result.sub_questions == ("the farm of dvořák", "who owns #entity#")
    assert (result.question_type, result.predicates) == (
        "composition",
        ("farm.goats", "farm.owner"),
    )
    assert normalise(result.sparql) == normalise(row["sparql"])
    assert "  1. the farm of dvořák" in result.pretty() and "?c ns:farm.owner" in result.pretty()
    with pytest.raises(InputError, match="no prefix"):
        parser.parse("Who?", prefix=["goats"])


def test_bfloat16_writes_the_same_query(workdir):
    row = toy_cwq.composition("Dvořák")
    result = Parser.load(workdir, precision="bfloat16").parse(row["question"], "greedy")
    assert normalise(result.sparql) == normalise(row["sparql"])


def test_sub_questions_that_follow_sr_still_copy_from_the_question(data, tmp_path):
    assert train(data, tmp_path, "--config.model.stages=sr,dr") == 0
    parser = Parser.load(tmp_path, precision="float32")
    result = parser.parse(toy_cwq.composition("Dvořák")["question"], "greedy")
    assert result.sub_questions == ("the farm of dvořák", "who owns #entity#")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_parse_and_evaluate_take_cwq_files(data, workdir, tmp_path, name):
    gold, output, scores = data / "ComplexWebQuestions_dev.json", tmp_path / name, tmp_path / "m"
    flags = [f"--model={workdir}", "--search=greedy", "--precision=float32"]
    assert main(["parse", *flags, f"--input={gold}", f"--output={output}"]) == 0
    assert (
        main(["evaluate", f"--gold={gold}", f"--predictions={output}", f"--output={scores}"]) == 0
    )
    found = json.loads(scores.read_text())
    assert [found[key] for key in ("logical_form_accuracy", "bleu_4", "rouge_l")] == [1, 1, 1]


def test_a_refused_question_keeps_its_row(workdir, tmp_path):
    flags = [f"--model={workdir}", "--precision=float32", f"--output={tmp_path / 'out.csv'}"]
    assert main(["parse", *flags, "goat " * 128, " "]) == 1
    long, empty = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert "the limit is 127" in long["error"] and long["sparql"] == ""
    assert empty["error"] == "the question is empty"


def test_the_other_commands_know_an_hsp_run(data, workdir, tmp_path, capsys):
    workdir = shutil.copytree(workdir, tmp_path / "run")
    assert train(data, workdir) == 0
    assert "already over" in capsys.readouterr().err
    assert train(data, workdir, "--config.model.stages=sr,lf") == 2
    assert "model.stages = ['dr', 'sr', 'lf'], not ['sr', 'lf']" in capsys.readouterr().err
    assert main(["explain", "Who?", f"--model={workdir}", f"--output={tmp_path / 'a.html'}"]) == 2
    assert main(["report", str(workdir), f"--output={tmp_path / 'report.html'}"]) == 0
    assert "| LF accuracy |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("variants", "stages"),
    [
        ("", "dr sr lf"),
        ("switch", "sr dr lf"),
        ("small+no_sr", "dr lf"),
        ("no_dr", "sr lf"),
        ("transformer", "lf"),
        ("decomposer", "sr dr"),
        ("no_sr+decomposer", "dr"),
    ],
)
def test_variants_choose_the_stages(variants, stages):
    config = load_config(f"cwq_hsp:{variants}")
    assert config.model.stages == tuple(stages.split())
    assert config.train.loss_weights.dr == (0.1 if len(stages.split()) == 2 else 0.3)


def test_table_3_removes_one_more_part_in_each_row():
    variants, changed = "decomposer", []
    for part in ("no_sr", "no_pos", "no_glove", "no_copy"):
        before = flatten(load_config(f"cwq_hsp:{variants}").model.to_dict())
        variants += f"+{part}"
        after = flatten(load_config(f"cwq_hsp:{variants}").model.to_dict())
        changed.append({key: value for key, value in after.items() if value != before[key]})
    assert changed == [{"stages": ["dr"]}, {"pos_width": 0}, {"glove": False}, {"copy": False}]


def test_noise_changes_only_what_later_stages_read():
    calm, noised = (
        Experiment(load_config("cwq_hsp:tiny", {"train.stage_noise": rate})) for rate in "01"
    )
    moved = np.zeros(3, bool)
    for batches in zip(calm.batches(0, 4), noised.batches(0, 4), strict=True):
        for stage, (old, new) in enumerate(zip(*batches, strict=True)):
            np.testing.assert_equal(old[1:], new[1:])
            np.testing.assert_equal(old.source.tokens.ids == EOS, new.source.tokens.ids == EOS)
            moved[stage] |= (old.source.tokens.ids != new.source.tokens.ids).any()
    assert moved.tolist() == [False, True, True]
    np.testing.assert_equal(*(list(noised.batches(start, 4))[-1] for start in (0, 3)))


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("model.stages=lf,dr", "model.stages is"),
        ("model.stages=dr,dr,lf", "model.stages is"),
        ("model.heads=5", "a multiple of model.heads"),
        ("data.dir=none", "pass its folder as --config.data.dir"),
        ("data.glove=absent.txt", "cannot read absent.txt"),
        ("report.files=absent.json", "has no file absent.json"),
        ("report.files=other/test.json", "names of files in data.dir"),
    ],
)
def test_a_mistake_is_one_line(data, tmp_path, capsys, flag, cause):
    assert train(data, tmp_path, f"--config.{flag}") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_rows_without_machine_question_train_only_without_dr(tmp_path):
    rows = [row | {"machine_question": None} for row in toy_cwq.rows("abcd")]
    for split in ("train", "dev"):
        (tmp_path / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = {"data.dir": str(tmp_path)}
    assert Experiment(load_config("cwq_hsp:tiny+no_dr", settings), 1).steps_per_epoch == 1
    with pytest.raises(InputError, match="use the variant no_dr"):
        Experiment(load_config("cwq_hsp:tiny", settings), 1)


def test_glove_sets_the_first_embeddings(data, tmp_path):
    glove = tmp_path / "glove.txt"
    glove.write_bytes("\ufeffgoats 1 2 3 4\r\nyak 0 0 0 0\r\n\r\nfarm -4 -3 -2 -1 \r\n".encode())
    settings = {"data.dir": str(data), "data.glove": str(glove)}
    task = Experiment(load_config("cwq_hsp:tiny+sp_unit+no_pos+no_copy", settings), 1)
    params, _ = task.initial_params()
    assert not [path for path in params if "copy" in path or "tags" in path]
    rows = params[WORD_EMBEDDING][[task.model.words.index(word) for word in ("goats", "farm")]]
    np.testing.assert_allclose(rows / rows[0, 0], [[1, 2, 3, 4], [-4, -3, -2, -1]], rtol=1e-5)
    with pytest.raises(InputError, match="line 1 has 4 numbers, not 5"):
        Experiment(
            load_config("cwq_hsp:tiny", settings | {"model.word_width": "5"}), 1
        ).initial_params()


def test_the_papers_rate_peaks_at_step_8000_and_falls_as_a_square_root():
    options = load_config("cwq_hsp").train
    rate = rate_schedule(options.schedule, options.max_steps, options.warmup_fraction)
    rates = [float(rate(step)) for step in (4000, 8000, 18_000)]
    assert rates == pytest.approx([0.5, 1, 2 / 3], rel=1e-3)


def test_the_docs_name_every_key_and_variant():
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("training.md", "hsp.md"))
    names = [*flatten(load_config("cwq_hsp").to_dict()), *built_in("cwq_hsp")["VARIANTS"]]
    assert [name for name in names if f"`{name}`" not in pages] == []


def test_as_many_results_as_the_beam_is_wide_can_be_asked_for(workdir):
    parser, question = (
        Parser.load(workdir, precision="float32"),
        toy_cwq.composition("Zed")["question"],
    )
    assert len(parser.parse(question, top_k=10).alternatives) == 9
    with pytest.raises(InputError, match="top-k"):
        parser.parse(question, top_k=17)
