"""What the first release promised: its names and values, and whatever it stored."""

import inspect
import json
import shutil
from pathlib import Path

import pytest
from training.toy import losses

import qdmr_jax
from qdmr_jax import Parser, metrics
from qdmr_jax.backbones import choice
from qdmr_jax.cli.main import main
from qdmr_jax.tasks.cwq.task import TINY_DATA as CWQ_ROWS
from qdmr_jax.training.config_loading import flatten, load_config

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"
HALF_TRAINED = json.loads((FORMAT_1 / "half_trained" / "expected.json").read_bytes())
CONFIGS = json.loads((FORMAT_1 / "configs.json").read_bytes())

FLAGS = json.loads((FORMAT_1 / "flags.json").read_bytes())
ARGUMENTS = {
    Parser.load: "path * level precision",
    Parser.warmup: "self search",
    Parser.parse: "self question search top_k prefix * beams",
    Parser.parse_batch: "self questions search top_k * beams progress",
    Parser.score: "self question decomposition",
    qdmr_jax.Step: "text references operator log_prob",
    qdmr_jax.Decomposition: "* question_id question_text decomposition log_prob confidence error "
    "steps alternatives",
    qdmr_jax.SemanticParse: "* question_text sub_questions question_type predicates sparql",
    metrics.exact_match: "prediction gold",
    metrics.normalized_exact_match: "prediction gold",
    metrics.logical_form_em: "prediction gold question",
    metrics.sari: "prediction gold question",
    metrics.ged: "prediction gold",
}


@pytest.mark.parametrize("function", ARGUMENTS, ids=lambda function: function.__name__)
def test_a_released_call_is_still_accepted(function):
    in_order, _, by_name = (names.split() for names in ARGUMENTS[function].partition("*"))
    signature = inspect.signature(function)
    assert list(signature.parameters)[: len(in_order)] == in_order
    signature.bind(*in_order, **dict.fromkeys(by_name))


def test_a_result_keeps_its_methods():
    names = ["to_dict", "to_logical_form", "to_dot", "to_svg", "pretty"]
    assert [name for name in names if not hasattr(qdmr_jax.Decomposition, name)] == []
    assert issubclass(qdmr_jax.InputError, ValueError)


@pytest.mark.parametrize("command", FLAGS)
def test_a_released_flag_is_still_offered(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    offered = capsys.readouterr().out.split()
    assert [flag for flag in FLAGS[command] if flag not in offered] == []


@pytest.mark.parametrize("name", CONFIGS)
def test_every_released_variant_and_key_is_accepted_and_edition_1_has_its_values(name):
    values = CONFIGS[name]["values"]
    for variant, changes in {"": {}, **CONFIGS[name]["variants"]}.items():
        assert values.keys() <= flatten(load_config(f"{name}:{variant}").to_dict()).keys()
        first = flatten(load_config(f"{name}:{variant}", edition=1).to_dict()) | {"data.dir": None}
        assert {key: first[key] for key in values} == values | changes
        assert first.get("eval.holdout_rows", 1000) == 1000
    given = flatten(load_config(name, {key: str(value) for key, value in values.items()}).to_dict())
    assert {key: given[key] for key in values} == values


@pytest.mark.parametrize(
    ("module", "function", "variant"),
    [("configs", "break_config", "lora"), ("hsp_configs", "cwq_hsp_config", "no_sr")],
)
def test_a_copy_of_a_released_config_file_gives_what_it_gave(module, function, variant, tmp_path):
    source = f"from qdmr_jax.training.{module} import {function} as get_config"
    (tmp_path / "mine.py").write_text(source)
    released = CONFIGS[function.removesuffix("_config")]
    found = flatten(load_config(f"{tmp_path / 'mine.py'}:{variant}").to_dict())
    assert (released["values"] | released["variants"][variant]).items() <= found.items()


@pytest.mark.parametrize("folder", ["model", "workdir"])
@pytest.mark.parametrize("kind", HALF_TRAINED)
@pytest.mark.heavy
def test_a_stored_model_of_each_kind_parses_as_it_did(kind, folder):
    expected = HALF_TRAINED[kind]
    parser = Parser.load(FORMAT_1 / "half_trained" / kind / folder, precision="float32")
    result = parser.parse(expected["question"], "greedy")
    assert str(result) == expected["parse"]
    assert result.log_prob == pytest.approx(expected["log_prob"], abs=1e-4)


@pytest.mark.parametrize("kind", HALF_TRAINED)
@pytest.mark.heavy
def test_a_half_trained_run_resumes_under_its_old_command(kind, tmp_path, monkeypatch):
    """The transition parser's has the variant `lora`, whose rate has changed since."""
    monkeypatch.setattr(choice, "_SMALL_WIDTH", 16)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_1 / "half_trained" / kind / "workdir", "run")
    shutil.copytree(FORMAT_1 / "data", "data")
    shutil.copytree(CWQ_ROWS, "cwq")
    assert main(["train", "--workdir=run", *HALF_TRAINED[kind]["flags"]]) == 0
    expected = [
        (step, pytest.approx(loss, abs=2e-3)) for step, loss in HALF_TRAINED[kind]["losses"]
    ]
    assert losses(Path("run")) == expected


@pytest.mark.parametrize("folder", ["model", "workdir"])
@pytest.mark.heavy
def test_format_1_parses_as_it_did(folder):
    parser = Parser.load(FORMAT_1 / folder, precision="float32")
    result = parser.parse("How many goats are white?", "greedy")
    assert str(result) == "return goats ;return #1 that are white ;return number of #2"
    assert result.log_prob == pytest.approx(-2.87048, abs=1e-4)


@pytest.mark.heavy
def test_a_format_1_workdir_resumes_as_it_did(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "_SMALL_WIDTH", 16)
    workdir = shutil.copytree(FORMAT_1 / "workdir", tmp_path / "run")
    flags = [f"--config.data.dir={FORMAT_1 / 'data'}", "--config.train.max_steps=410"]
    assert main(["train", "--config=tiny", f"--workdir={workdir}", *flags]) == 0
    assert losses(workdir)[:4] == losses(FORMAT_1 / "workdir")
    assert losses(workdir)[4:] == [(410, pytest.approx(2.01745, abs=1e-4))]


@pytest.mark.heavy
def test_a_format_1_hsp_model_parses_as_it_did():
    parser = Parser.load(FORMAT_1 / "hsp_model", precision="float32")
    result = parser.parse("Which brown goats live at Zed?", "greedy")
    assert result.sub_questions == ("which goats live at zed", "is brown")
    assert result.predicates == ("farm.goats", "goat.colour")
    assert result.log_prob == pytest.approx(-1.23089, abs=1e-4)
