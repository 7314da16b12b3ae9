import concurrent.futures
import json
import logging
import math
import multiprocessing
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from teacher_forcing import teacher_forced

import qdmr_jax
from qdmr_jax import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition import programs
from qdmr_jax.models.transition.requests import Request, batch_shape
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.qdmr.graph import Graph

TINY = Path(qdmr_jax.__file__).parent / "tasks" / "qdmr" / "tiny"
LEARNT, UNSEEN = (list(read_rows(TINY / name, [])) for name in ("train.csv", "dev.csv"))
ODD = ["Où sont les chèvres brunes?", "goats #1; hens </s>", "?", "goats " * 60]
QUESTIONS = [row.question_text for row in LEARNT[::4] + UNSEEN] + ODD


def summary(result):
    return [
        (graph.decomposition, pytest.approx(graph.log_prob, abs=1e-4))
        for graph in (result, *result.alternatives)
    ]


@pytest.mark.parametrize("search", ["greedy", "fast", "paper"])
def test_the_tiny_model_recalls_its_examples(tiny_parser, search):
    results = tiny_parser.parse_batch([row.question_text for row in LEARNT], search)
    assert [str(result) for result in results] == [row.decomposition for row in LEARNT]


def test_a_result_has_the_documented_fields(tiny_parser):
    result = tiny_parser.parse("  Which goats\tare brown? ", top_k=3)
    assert result.question_text == "Which goats are brown?"
    assert [(step.text, step.references, step.operator) for step in result.steps] == [
        ("goats", (), "select"),
        ("#1 that are brown", (1,), "filter"),
    ]
    assert sum(step.log_prob for step in result.steps) == pytest.approx(result.log_prob)
    assert result.confidence == pytest.approx(math.exp(result.log_prob))
    scores = [graph.log_prob for graph in (result, *result.alternatives)]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    assert json.loads(json.dumps(result.to_dict())) == result.to_dict()


def test_every_graph_of_a_wide_search_has_its_teacher_forced_score(tiny_parser, tiny_workdir):
    model = load_model(tiny_workdir)
    for result in tiny_parser.parse_batch([row.question_text for row in UNSEEN], "paper", top_k=5):
        assert len({str(graph) for graph in (result, *result.alternatives)}) == 5
        for graph in (result, *result.alternatives):
            expected = teacher_forced(model, result.question_text, Graph.from_text(str(graph)))
            assert graph.log_prob == pytest.approx(expected.sum(), abs=1e-3)


@pytest.mark.parametrize("search", ["fast", "paper"])
def test_padding_and_batch_neighbours_change_no_result(tiny_parser, search):
    together = tiny_parser.parse_batch(QUESTIONS, search, top_k=2)
    crowded = tiny_parser.parse_batch(QUESTIONS[::-1] * 15, search, top_k=2)[::-1]
    for question, result, other in zip(QUESTIONS, together, crowded, strict=False):
        (alone,) = tiny_parser.parse_batch([question], search, top_k=2)
        assert summary(result) == summary(alone) == summary(other)


@pytest.mark.parametrize("top_k", [1, 3])
def test_the_scouted_paper_search_equals_a_single_plain_pass(tiny_parser, top_k):
    decoder, settings = tiny_parser.decoder, search_settings("paper", top_k)
    results = tiny_parser.parse_batch(QUESTIONS, "paper", top_k)
    for question, result in zip(QUESTIONS, results, strict=True):
        plain, _ = decoder.trace(decoder.request(question), settings)
        assert summary(result) == summary(decoder.result(question, plain))


def test_a_batch_that_runs_out_of_slots_is_finished_in_parts(tiny_parser):
    decoder, settings = tiny_parser.decoder, search_settings("paper", top_k=5)
    requests = [decoder.request(row.question_text) for row in UNSEEN] * 8
    roomy = dict(decoder.search_many(requests, settings))
    assert sum(len(path.symbols) for found in roomy.values() for path in found.paths) > 2048
    shape = batch_shape(settings)._replace(slots=1024)
    cramped = dict(decoder.search_many(requests, settings, shape))
    for index, outcome in roomy.items():
        assert [path.symbols for path in cramped[index].paths] == [p.symbols for p in outcome.paths]


@pytest.mark.parametrize("length", [23, 24, 25, 48])
def test_a_lone_question_is_read_whole_whichever_row_it_takes(tiny_parser, length):
    decoder, settings = tiny_parser.decoder, search_settings("fast")
    request = decoder.request("Which goats are brown?")
    request = request._replace(tokens=(list(request.tokens) * length)[:length])
    alone = decoder.search_one(request, settings).paths[0]
    in_batch = dict(decoder.search_many([request] * 4, settings))[0].paths[0]
    assert alone.symbols == in_batch.symbols
    assert alone.scores == pytest.approx(in_batch.scores, abs=1e-4)


def test_nothing_compiles_after_warmup(tiny_parser):
    tiny_parser.warmup()
    compiled = [len(program.executables) for program in (programs.encode, programs.search)]
    random = np.random.default_rng(0)
    words = ["which", "goats", "hens", "are", "brown", "in", "the", "barn", "how", "many"]
    for count in (1, 2, 5, 40, 250):
        questions = [" ".join(random.choice(words, random.integers(1, 70))) for _ in range(count)]
        tiny_parser.parse_batch(questions, str(random.choice(["fast", "paper"])), count % 3 + 1)
    many_words = " ".join(f"{first}x{second}'s" for first in "bcdfghj" for second in "bcdfg")
    assert len(tiny_parser.decoder.request(many_words).trie.token) > 384
    schema = [
        f"{first}{second}_{third}q"
        for first in "bcdfghj"
        for second in "aeiou"
        for third in "klmnpqrstv"
    ]
    for words in (None, schema):
        tiny_parser.parse_batch([many_words] * 4, words=words)
        tiny_parser.parse("Show the goats.", words=words)
    tiny_parser.score("Show the goats.", "return goats")
    tiny_parser.parse("Show the goats.", prefix="return hens")
    assert [len(program.executables) for program in (programs.encode, programs.search)] == compiled


@pytest.mark.heavy
def test_a_second_process_traces_no_search_and_sets_nothing_of_jaxs(tiny_workdir, tmp_path):
    script = f"""
import jax, qdmr_jax
before, lower, lowered = jax.config.values, jax.stages.Lowered.as_text, []
jax.stages.Lowered.as_text = lambda self: lowered.append(1) or lower(self)
print(qdmr_jax.Parser.load({str(tiny_workdir)!r}).parse("Show the goats.", "greedy"), len(lowered))
assert jax.config.values["jax_compilation_cache_dir"] is before["jax_compilation_cache_dir"] is None
"""
    env = os.environ | {"QDMR_JAX_CACHE": str(tmp_path)}
    env.pop("JAX_COMPILATION_CACHE_DIR", None)
    for expected in ("return goats 2\n", "return goats 0\n"):
        run = subprocess.run(
            [sys.executable, "-c", script], env=env, capture_output=True, text=True
        )
        assert run.stdout == expected and run.returncode == 0, run.stderr


def test_scoring_a_parse_gives_its_own_scores(tiny_parser):
    parsed = tiny_parser.parse(UNSEEN[-1].question_text)
    for given in (parsed, str(parsed), [step.text for step in parsed.steps]):
        assert summary(tiny_parser.score(parsed.question_text, given)) == summary(parsed)


def test_any_valid_decomposition_has_a_finite_score(tiny_parser):
    text = "return Ziegen ;return hens ;return #1, #2 in 東京"
    scored = tiny_parser.score("Which goats are brown?", text)
    assert str(scored) == text
    assert all(-math.inf < step.log_prob < 0 for step in scored.steps)


@pytest.mark.parametrize("prefix", ["return llamas", ["llamas"], "llamas ;#1 that are Ziegen"])
def test_the_search_goes_on_from_a_prefix(tiny_parser, prefix):
    given = Graph.from_text(prefix if isinstance(prefix, str) else prefix[0]).steps
    result = tiny_parser.parse("Which goats are brown?", top_k=2, prefix=prefix)
    for graph in (result, *result.alternatives):
        assert tuple(step.text for step in graph.steps[: len(given)]) == given
    assert summary(tiny_parser.score(result.question_text, result)) == summary(result)[:1]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (" \n", "empty"),
        ("goats " * 255, "255 subword tokens and the limit is 254"),
        ("x" * 10**6, "1000000 characters and the limit is 2000"),
        ("caf\udce9", "not valid Unicode"),
        (None, "must be text"),
    ],
    ids=["empty", "long", "huge", "undecodable", "none"],
)
def test_a_refused_question_keeps_its_row_or_raises(tiny_parser, question, cause):
    before, refused, after = tiny_parser.parse_batch(
        ["Show the goats.", question, "Show the barns."]
    )
    assert (str(before), str(refused), str(after)) == ("return goats", "return", "return barns")
    assert cause in refused.error and refused.log_prob is None
    with pytest.raises(InputError, match=cause):
        tiny_parser.parse(question)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"search": "best"}, "unknown search"),
        ({"top_k": 0}, "top-k"),
        ({"search": "greedy", "top_k": 2}, "top-k"),
        ({"beams": (0, 5)}, "beams"),
        ({"prefix": "return #1"}, "not an earlier step"),
        ({"prefix": ["goats"] * 49}, "49 steps and the limit is 48"),
    ],
)
def test_bad_arguments_are_named(tiny_parser, arguments, cause):
    with pytest.raises(InputError, match=cause):
        tiny_parser.parse("Show the goats.", **arguments)


def test_a_search_that_hits_the_length_limit_says_so(tiny_parser):
    decoder = tiny_parser.decoder
    request = decoder.request("Show the goats.", Graph(("goats",) * 48))
    never_ending = request._replace(forced=[*request.forced[:-1], 0])
    outcome = decoder.search_one(never_ending, search_settings("fast"))
    assert "length limit" in decoder.result("Show the goats.", outcome).error


def test_a_search_that_ends_no_graph_in_time_warns_and_gives_a_shorter_one(
    tiny_parser, monkeypatch, caplog
):
    monkeypatch.setattr(logging.getLogger("qdmr_jax"), "propagate", True)
    with monkeypatch.context() as patch:
        patch.setattr(Request, "symbol_limit", 3)
        result = tiny_parser.parse("How many goats are white?", "greedy")
    assert str(result) == "return goats" and "length limit" in caplog.text
    assert summary(tiny_parser.score(result.question_text, result)) == summary(result)


def test_threads_can_share_a_parser(tiny_parser):
    jobs = [QUESTIONS[start : start + count] for start in range(8) for count in (1, 6)]
    expected = [tiny_parser.parse_batch(job) for job in jobs]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tiny_parser.parse_batch, jobs)) == expected


def test_batches_are_shared_among_the_devices(tiny_workdir):
    script = f"""
import qdmr_jax
parser = qdmr_jax.Parser.load({str(tiny_workdir)!r}, precision="float32")
results = parser.parse_batch({[row.question_text for row in LEARNT]!r} * 10, "greedy")
assert list(map(str, results)) == {[row.decomposition for row in LEARNT]!r} * 10
print([searcher.hypotheses_scored > 0 for searcher in parser.decoder.pool.copies])
"""
    two_devices = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=two_devices, text=True)
    assert printed == "[True, True]\n"


def test_an_accent_apart_from_its_letter_changes_nothing(tiny_parser):
    assert tiny_parser.parse("Show the che\u0300vres.") == tiny_parser.parse("Show the chèvres.")


def test_steps_that_are_given_are_normalised_as_questions_are(tiny_parser):
    question, apart, joined = "Show the chèvres.", "che\u0300vres", "chèvres"
    assert tiny_parser.score(question, apart) == tiny_parser.score(question, [joined])
    assert tiny_parser.parse(question, prefix=[apart]) == tiny_parser.parse(question, prefix=joined)


def test_a_results_own_steps_are_a_prefix(tiny_parser):
    result = tiny_parser.parse("Which goats are brown?")
    assert str(tiny_parser.parse(result.question_text, prefix=result.steps[:1])) == str(result)


def test_extra_words_can_be_written(tiny_parser):
    question, graph = "Show them.", Graph(("goats created_at",))
    assert tiny_parser.decoder.vocabulary.unknown_words(question, graph)
    extended = tiny_parser.decoder.with_words(("created_at", "goats"))
    assert not extended.vocabulary.unknown_words(question, graph)
    plain, given = (tiny_parser.parse(question, words=words) for words in (None, ["goats hens"]))
    assert plain.log_prob != given.log_prob
    for words, cause in {("a;b",): "cannot hold", tuple(map(str, range(1001))): "limits"}.items():
        with pytest.raises(InputError, match=cause):
            tiny_parser.parse(question, words=words)


def test_a_level_beside_a_model_is_not_ignored_in_silence(tiny_workdir, caplog):
    qdmr_jax.Parser.load(tiny_workdir, level="high")
    assert "no effect" in caplog.text


def test_a_pickle_is_small_and_parses_alike(tiny_parser):
    pickled = pickle.dumps(tiny_parser)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).parse(QUESTIONS[0]) == tiny_parser.parse(QUESTIONS[0])
    changed = pickle.loads(pickled.replace(tiny_parser.fingerprint[:8].encode(), b"00000000"))
    with pytest.raises(InputError, match="has changed"):
        changed.parse(QUESTIONS[0])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_gets_an_error_and_does_not_hang(tiny_parser):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answer = pool.apply_async(tiny_parser.parse, [QUESTIONS[0]])
        with pytest.raises(RuntimeError, match="spawn"):
            answer.get(timeout=60)


def test_a_lost_constraint_is_named_and_lowers_the_confidence(tiny_parser):
    scored = tiny_parser.score("Which goats were brown last year?", "goats ;#1 that are brown")
    assert scored.omitted == ("last", "year") and "omitted: last, year" in scored.pretty()
    assert scored.confidence < math.exp(scored.log_prob)
    assert tiny_parser.parse("Which goats are brown?").omitted == ()


def test_text_that_is_not_english_gets_a_warning_and_a_low_confidence(tiny_parser, caplog):
    result = tiny_parser.parse("哪些山羊是棕色的")
    assert result.confidence <= 0.01 * math.exp(result.log_prob) and "English" in caplog.text


def test_a_tables_questions_are_parsed_and_not_its_column_names(tiny_parser):
    table = {"id": [1], "question": QUESTIONS[:1]}
    assert tiny_parser.parse_batch(table) == tiny_parser.parse_batch(QUESTIONS[:1])
    with pytest.raises(TypeError, match="takes a list"):
        tiny_parser.parse_batch("Who?")
    with pytest.raises(TypeError, match="as a list"):
        tiny_parser.parse("Who?", words="goats")
