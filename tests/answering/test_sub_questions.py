import csv
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parses import parse_of

from qdmr_jax import Decomposition, InputError, SemanticParse, Step
from qdmr_jax.answering.phrasing import question_of
from qdmr_jax.tasks.qdmr.graph import references


@pytest.mark.parametrize(
    ("step", "question"),
    [
        ("director of Jaws", "Who is the director of Jaws?"),
        ("the 1967 film directed by Clavell", "What is the 1967 film directed by Clavell?"),
        ("players that scored #1", "Who are the players that scored #1?"),
        ("#1's father", "Who is #1's father?"),
        ("the date of birth of #1", "When was #1 born?"),
        ("where was #1 born", "Where was #1 born?"),
        ("when Ray Lampkin was born", "When was Ray Lampkin born?"),
        ("when the director of Ran died", "When did the director of Ran die?"),
        ("when Life is Beautiful was released", "When was Life is Beautiful released?"),
        ("which country #1 is from", "Which country is #1 from?"),
        ("who directed #2", "Who directed #2?"),
        ("if Waratah is native to Fiji", "Is Waratah native to Fiji?"),
        ("if Barnes wrote under a pseudonym", "Did Barnes write under a pseudonym?"),
        ("if #1 did die before 1815", "Did #1 die before 1815?"),
        ("if #1 did the voice of Bart", "Did #1 do the voice of Bart?"),
        ("if Kahlo was a Mexican painters", "Was Kahlo a Mexican painter?"),
        ("if Lost is a series", "Is Lost a series?"),
        ("the year Google was founded", "What is the year Google was founded?"),
        ("if both #1 and #2 are true", "Are both #1 and #2 true?"),
        ("if there are any #2", "Are there any #2?"),
        ("#1 that are red", "Which of #1 are red?"),
        ("#1 from boston", "Which of #1 are from boston?"),
        ("#1 that Rosemary Martin acted in", "Which of #1 did Rosemary Martin act in?"),
        ("#1 where #3 is highest", "For which of #1 is #3 the highest?"),
        ("number of #2", "What is the number of #2?"),
        ("which is the lowest of #3 , #4", "Which is the lowest: #3 or #4?"),
        ("Will Smith's age", "What is Will Smith's age?"),
        ("Is #2 greater than #1?", "Is #2 greater than #1?"),
    ],
)
def test_a_step_becomes_a_question(step, question):
    assert question_of(step) == question


def test_names_keep_the_questions_spelling():
    question = "When was the director of The Base (Film) or of Oh Billy, Behave born?"
    steps = "director of the Base ( Film ) ;director of Oh Billy , Behave ;when was #1 born"
    assert parse_of(steps, question).sub_questions == (
        "Who is the director of The Base (Film)?",
        "Who is the director of Oh Billy, Behave?",
        "When was #1 born?",
    )


def test_a_bracket_that_the_parse_left_open_is_closed():
    result = parse_of("singer of Low ( Song ;age of #1", "How old is the singer of Low (Song)?")
    assert result.sub_questions[0] == "Who is the singer of Low (Song)?"


def test_a_step_that_is_only_a_name_is_written_into_the_next():
    result = parse_of("Jaws ;director of #1 ;wife of #2", "Who is the wife of Jaws's director?")
    assert result.sub_questions[1:] == ("Who is the director of Jaws?", "Who is the wife of #2?")


def test_an_unsplit_question_is_itself_and_a_refused_one_gives_none():
    assert parse_of("who directed Jaws", "Jaws: by whom").sub_questions == ("Jaws: by whom",)
    refused = Decomposition(question_text="", error="the question is empty")
    assert refused.sub_questions == ()
    with pytest.raises(InputError, match="refused"):
        refused.run(str)


@pytest.mark.parametrize(
    ("step", "arguments"),
    [
        ("cubes", {"subject": "cubes"}),
        ("#1 that are red", {"subject": 1, "condition": "that are red"}),
        ("year of #2", {"subject": 2, "relation": "year of #2"}),
        ("number of #2", {"function": "count", "subject": 2}),
        ("sum of #2 for each #1", {"function": "sum", "value": 2, "key": 1}),
        ("#1 where #3 is highest", {"function": "max", "subject": 1, "attribute": 3}),
        ("#1 where #2 is over 5", {"subject": 1, "attribute": 2, "condition": "is over 5"}),
        ("#1 , #2", {"operands": (1, 2)}),
        ("sport in both #1 and #2", {"relation": "sport", "operands": (1, 2), "condition": None}),
        ("#1 besides #2", {"subject": 1, "exclude": 2}),
        ("#1 sorted by #2 in descending order", {"subject": 1, "key": 2, "descending": True}),
        (
            "if both #1 and #2 are true",
            {"function": "and", "operands": (1, 2), "expected": True, "condition": None},
        ),
        (
            "difference in days of 100 and #1",
            {"function": "difference", "operands": ("100", 1), "unit": "days"},
        ),
        ("which is lowest of #1 , #2", {"function": "min", "operands": (1, 2), "condition": None}),
    ],
)
def test_arguments_are_values(step, arguments):
    assert parse_of(step).steps[0].arguments == arguments


def test_from_dict_undoes_to_dict():
    result = parse_of("cubes ;number of #1", omitted=("red",), alternatives=(parse_of("a ;b"),))
    saved = json.loads(json.dumps(result.to_dict()))
    assert saved["sub_questions"] == ["What are the cubes?", "What is the number of #1?"]
    assert len(saved["alternatives"][0]["sub_questions"]) == 2
    assert Decomposition.from_dict(saved | {"a later field": 1}) == result
    hsp = SemanticParse(question_text="q", sub_questions=("a", "b"), predicates=("p",))
    assert Decomposition.from_dict(json.loads(json.dumps(hsp.to_dict()))) == hsp


def test_from_dict_reads_a_csv_row():
    row = {"question_text": "q", "decomposition": "return cubes ;return number of #1"}
    result = Decomposition.from_dict(row | {"log_prob": "-0.5", "confidence": "", "error": ""})
    assert (result.log_prob, result.confidence, result.error) == (-0.5, None, None)
    assert result.run(lambda _: ["a", "b"]).final == "2"


@pytest.mark.parametrize(
    "saved", ['{"question_text": "q"}', {}, {"question_text": "q", "steps": [{}]}]
)
def test_from_dict_names_what_is_wrong(saved):
    with pytest.raises(InputError, match="a saved"):
        Decomposition.from_dict(saved)


WORDS = (
    "#1 #2 #0 #99 # , ? ( 's if is the of and or where which when who both that number sum "
    "for each besides sorted by highest true Jaws died in difference"
)
TEXTS = st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join) | st.text(max_size=8)


@given(st.lists(TEXTS, max_size=4), TEXTS)
def test_to_dict_takes_any_steps(texts, question):
    steps = tuple(Step(text, (), "select", 0.0) for text in texts)
    saved = Decomposition(question_text=question, steps=steps).to_dict()
    assert len(saved["sub_questions"]) == len(steps)


@pytest.mark.parametrize("level", ["QDMR", "QDMR-high-level"])
def test_gold_steps_keep_their_references(shared_data, level):
    with (shared_data / "break" / level / "train.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[::25]
    for row in rows:
        for step in row["decomposition"].replace("return ", "").split(";"):
            assert set(references(question_of(step))) == set(references(step)), step


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, qdmr_jax; assert not {'numpy', 'asyncio', 'lemminflect'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
