import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qdmr_jax import Decomposition, metrics
from qdmr_jax.metrics import graph_matching
from qdmr_jax.metrics.edit_distance import distance
from qdmr_jax.metrics.english import tagger
from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.metrics.lf_em import logical_form_key
from qdmr_jax.metrics.normalized_em import normal_form

QUESTION = "How many red cubes are there?"
GOLD = "return cubes ;return #1 that are red ;return number of #2"


def all_scores(prediction, gold=GOLD, question=QUESTION):
    return (
        metrics.exact_match(prediction, gold),
        metrics.normalized_exact_match(prediction, gold),
        metrics.logical_form_em(prediction, gold, question),
        metrics.sari(prediction, gold, question),
        metrics.ged(prediction, gold),
    )


def test_the_gold_gets_full_marks():
    assert all_scores(GOLD) == (1, 1, 1, 1, 0)


@pytest.mark.parametrize(
    ("prediction", "verdicts"),
    [
        ("CUBES;#1  that are red; number of #2", (1, 1, 1)),
        ("return the cubes ;return #1 that are red ;return the number of #2", (0, 1, 1)),
        ("return red cubes ;return count of #1", (0, 0, 1)),
        ("return cubes ;return #1 that are blue ;return number of #2", (0, 0, 0)),
        (GOLD.replace("return", "Return"), (0, 0, 0)),
        (GOLD + " ;", (0, 0, 0)),
        (GOLD.replace("#2", "#9"), (0, 0, 0)),
        ("", (0, 0, 0)),
        ("return", (0, 0, 0)),
    ],
)
def test_each_match_forgives_more_than_the_one_before(prediction, verdicts):
    assert all_scores(prediction)[:3] == verdicts


def test_every_metric_takes_a_parsers_result():
    text = "return red cubes ;return count of #1"
    found, wanted = (Decomposition(question_text=QUESTION, decomposition=t) for t in (text, GOLD))
    assert all_scores(found) == all_scores(text, wanted) == all_scores(text)
    refused = Decomposition(question_text="", error="the question is empty")
    assert all_scores(refused) == all_scores("return")
    with pytest.raises(TypeError, match="not list"):
        metrics.exact_match(["cubes"], GOLD)


def test_forms_of_a_comparison():
    text = "cylinders ;cubes ;the number of #1 ;the number of #2 ;which is highest of #3 , #4"
    assert normal_form(text, tagger.shipped()).split(" @@SEP@@ ") == [
        "cube",
        "cylinder",
        "AGGREGATE[COUNT](@@1@@)",
        "AGGREGATE[COUNT](@@2@@)",
        "COMPARISON[MAX](@@4@@,@@3@@)",
    ]
    assert logical_form_key(text, "Are there more cylinders or cubes?").split("; ") == [
        "SELECT[]{cube}",
        "SELECT[]{cylinder}",
        "AGGREGATE[count](1, aggregate-arg){}",
        "AGGREGATE[count](2, aggregate-arg){}",
        "COMPARISON[max](3, comparison-arg),(4, comparison-arg){}",
    ]


def test_the_order_of_filters_does_not_matter():
    one, other = (
        "cubes ;#1 that are red ;#2 that are big",
        "cubes ;#1 that are big ;#2 that are red",
    )
    assert all_scores(one, other)[:3] == (0, 1, 1)


def test_inflections_are_equal_only_if_the_question_has_one():
    assert metrics.logical_form_em("cube", "cubes", "which cubes?") == 1
    assert metrics.logical_form_em("cube", "cubes", "which blocks?") == 0


def test_sari_by_hand():
    # Unigrams: keep 2/3, add 1, delete 0. Bigrams: keep 0, add 1, delete 0. Longer ones: all 1.
    assert metrics.sari("a", "a b", "a b") == pytest.approx((2 / 3 + 1 + 0 + 0 + 1 + 0 + 6) / 12)


def test_sari_counts_the_questions_trailing_space():
    assert metrics.sari("a", "b", "b ") != metrics.sari("a", "b", "b")


def test_ged_counts_the_space_that_return_leaves():
    assert metrics.ged("cubes", "return cubes") == pytest.approx(1 / 3)
    assert metrics.ged("return cubes", GOLD) == pytest.approx(4 / 5)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("(@@1@@'s) e-mail,", "( @@1@@ 's ) e - mail ,"),
        ("20-yard 3-4 $5 10%", "20-yard 3 - 4 $ 5 10 %"),
        ("id isn't 5pm u.s. a.m.", "i d is n't 5 pm u.s . a.m."),
    ],
)
def test_tokens_are_cut_as_spacy_cuts_them(text, tokens):
    assert tokenize(text) == tokens.split()


def test_tagging_together_equals_tagging_alone():
    texts = ["objects that are red", "color of the objects", "objects", "word " * 300 + "end"]
    together, alone = tagger.Tagger(tagger.TABLES), tagger.Tagger(tagger.TABLES)
    together.prepare(texts)
    assert [together(text) for text in texts] == [alone(text) for text in texts]
    assert [word.lemma for word in alone(texts[0])] == ["object", "that", "be", "red"]


def test_the_tables_are_compact():
    assert max(file.stat().st_size for file in tagger.TABLES.iterdir()) < 500_000


def random_graphs(seed, sizes):
    rng = np.random.default_rng(seed)
    first, second = ((rng.random((n, n)) < 0.4) * (1 - np.eye(n)) for n in sizes)
    return 1 + rng.random(sizes), first, second


@pytest.mark.parametrize("seed", range(30))
def test_the_search_finds_what_enumeration_finds(seed):
    savings, first, second = random_graphs(seed, (1 + seed % 5, 5))
    best = max(
        savings[range(len(first)), images].sum()
        + 2 * (first * second[np.ix_(images, images)]).sum()
        for images in itertools.permutations(range(5), len(first))
    )
    assert graph_matching.best_match(savings, first, second) == (pytest.approx(best), True)
    assert graph_matching.best_match(savings.T, second, first) == (pytest.approx(best), True)


def test_a_search_out_of_work_gives_an_upper_bound(monkeypatch):
    texts = "a ;b ;#1 #2 ;#3 ;#3 #1 ;#5 #4", "a ;#1 ;#1 ;#2 #3 ;#4 ;#5 #2"
    exact = distance(*texts)
    monkeypatch.setattr(graph_matching, "WORK_BOUND", 0)
    bounded = distance(*texts)
    assert exact.is_exact and not bounded.is_exact
    assert bounded.value >= exact.value


WORDS = """; ; ; ; #1 #1 #2 #2 #3 #4 #5 #0 #9 #01 # #1's @@2@@ @@ return the that are is if where of
    both and or , not besides for each sum difference which highest number sorted by red cubes
    left holding any there - ( İ"""
STEP_LIKE = st.lists(st.sampled_from(WORDS.split()), max_size=25).map(" ".join)
FILTERS = st.lists(
    st.builds("#{} {}".format, st.integers(0, 7), st.sampled_from(["red", "in #1", "on #4", ""])),
    max_size=6,
).map(lambda filters: ";".join(["cubes", *filters]))
TEXTS = STEP_LIKE | FILTERS | st.text(st.characters(exclude_categories=()))


def assert_in_range(scores):
    assert set(scores[:3]) <= {0, 1}
    assert 0 <= scores[3] <= 1
    assert 0 <= scores[4] <= 2 and math.isfinite(scores[4])


@settings(max_examples=500)
@given(TEXTS, TEXTS, TEXTS)
def test_any_text_gets_a_score(prediction, gold, question):
    assert_in_range(all_scores(prediction, gold, question))


HARD_TEXTS = {
    "doubling": "a;" + ";".join(f"#{n} in #{n}" for n in range(1, 90)),
    "dense": "a;" + ";".join(" ".join(f"#{k}" for k in range(1, n + 1)) for n in range(1, 45)),
    "circle": ";".join(f"#{n % 99 + 1} red #{n * 7 % 99 + 1}" for n in range(1, 100)),
    "missing steps": " ".join(f"#{n}" for n in range(900)),
    "long step": "a;" + "the red cube of #1 " * 250,
    "long compound": "cube " * 990,
    "long word": "(" * 4999,
    "long number": "a;#" + "9" * 4900,
    "many steps": "a;" * 5000,
    "huge": "red cubes " * 20_000,
}


@pytest.mark.parametrize("text", HARD_TEXTS.values(), ids=HARD_TEXTS)
def test_texts_that_could_blow_up_are_misses(text):
    scores = all_scores(text)
    assert_in_range(scores)
    assert scores[:3] == (0, 0, 0)


def test_importing_loads_no_metric():
    check = "import sys, qdmr_jax.metrics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
