"""`--size small`. The mock Hub has nothing and refuses all, so these pass only with no download."""

import json
import pickle

import pytest

from qdmr_jax import InputError, Parser
from qdmr_jax.cli.main import main
from qdmr_jax.models.loading import load_model, shipped_model
from qdmr_jax.training.config_loading import INCIDENTAL_KEYS, flatten, load_config

QUESTION = "Where was the director of Amélie born?"


@pytest.fixture(autouse=True)
def _no_downloads(hub):
    hub.refusal = 403, {}


@pytest.fixture(scope="module")
def parser():
    return Parser.load(level="high", size="small", precision="float32")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_it_is_within_30_mb_and_the_package_within_pypis_100():
    folder = shipped_model("low", "small").parent
    assert size_of(folder) <= 30_000_000
    assert size_of(folder.parents[1]) <= 100_000_000


@pytest.mark.parametrize("level", ["low", "high"])
def test_its_config_still_means_the_same_run(level):
    description = json.loads((shipped_model(level, "small") / "model.json").read_bytes())
    stored = flatten(description["provenance"]["config"])
    named = flatten(load_config("break_small:shipped").to_dict())
    # Two names of the second stage: the run read it from the package.
    starts = stored.pop("train.start_from"), named["train.start_from"]
    assert starts == ("small_low", "break_small:second_stage")
    # Two files that the user must make, and the final decode, which changes no weight.
    apart = {"data.extra", "data.other_extra", "report.max_examples"}
    assert {key for key in stored if stored[key] != named[key]} <= INCIDENTAL_KEYS | apart
    assert description["architecture"]["level"] == level


def test_the_base_models_error_names_it(capsys):
    assert main(["parse", QUESTION]) == 2
    assert "--size small" in capsys.readouterr().err
    with pytest.raises(InputError, match="base or small"):
        Parser.load(size="tiny")


@pytest.mark.heavy
def test_one_set_of_weights_writes_both_levels(capsys):
    steps = {}
    for level in ("low", "high"):
        assert main(["parse", QUESTION, "--size=small", f"--level={level}", "--json"]) == 0
        steps[level] = [step["text"] for step in json.loads(capsys.readouterr().out)["steps"]]
    assert steps["low"][:2] == ["Amélie", "director of #1"]
    assert steps["high"] == ["the director of Amélie", "where was #1 born"]


@pytest.mark.heavy
def test_runners_up_prefix_and_score(parser):
    best = parser.parse(QUESTION, "paper", top_k=3)
    assert len({str(graph) for graph in (best, *best.alternatives)}) == 3
    assert parser.score(QUESTION, best).log_prob == pytest.approx(best.log_prob, abs=1e-3)
    assert (
        parser.parse(QUESTION, prefix=["AMÉLIE's film-maker"]).steps[0].text
        == "AMÉLIE's film-maker"
    )
    lacking = parser.score(QUESTION, ["the Director", "where was #1 born"])
    assert (lacking.steps[0].text, lacking.omitted) == ("the Director", ("Amélie",))
    assert 0 < lacking.confidence < best.confidence < 1
    assert str(pickle.loads(pickle.dumps(parser)).parse(QUESTION, "paper")) == str(best)


@pytest.mark.heavy
def test_a_title_keeps_its_punctuation_unless_the_user_wrote_the_step(parser):
    question = "Where was the director of Star Trek: First Contact born?"
    best = parser.parse(question, "paper", top_k=5)
    assert best.steps[0].text.endswith("director of Star Trek: First Contact")
    graphs = [str(graph) for graph in (best, *best.alternatives)]
    assert len(set(graphs)) == len(graphs)
    given = "director of Star Trek First Contact"
    assert parser.parse(question, "paper", prefix=[given]).steps[0].text == given


@pytest.mark.heavy
def test_it_is_explained(tmp_path):
    page, flags = tmp_path / "page.html", ["--size=small", "--level=high", "--precision=float32"]
    assert main(["explain", QUESTION, *flags, f"--output={page}"]) == 0
    assert "director of Amélie" in page.read_text()


@pytest.mark.heavy
def test_it_is_exported_and_fine_tuned(parser, tmp_path):
    exported, tuned, rows = tmp_path / "model", tmp_path / "run", tmp_path / "rows.csv"
    assert main(["export", str(shipped_model("high", "small")), f"--output={exported}"]) == 0
    assert str(Parser.load(exported, precision="float32").parse(QUESTION)) == str(
        parser.parse(QUESTION)
    )

    graph = "return Amélie ;return CrewList of #1"
    rows.write_text(f"question_text,decomposition\n{QUESTION},{graph}\n", encoding="utf-8")
    flags = {"data.dir": rows, "data.distilled": 0, "eval.max_examples": 0, "train.batch_size": 2}
    flags |= {"train.max_steps": 12, "train.learning_rate": 5e-4}
    overrides = [f"--config.{key}={value}" for key, value in flags.items()]
    assert (
        main(["train", "--config=break_small:finetune_high", f"--workdir={tuned}", *overrides]) == 0
    )
    assert load_model(tuned).config.level == "high"
    assert str(Parser.load(tuned, precision="float32").parse(QUESTION)) == graph
