import json
import re

import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from qdmr_jax import Decomposition, InputError, SemanticParse, Slot
from qdmr_jax.tasks.cwq.names import name_spans
from qdmr_jax.tasks.cwq.sparql import normalise, query_tokens, restore

NS = "http://rdf.freebase.com/ns/"
FARMS = rdflib.Graph().parse(
    data=f"""@prefix ns: <{NS}> .
    ns:m.hill ns:farm.goats ns:m.ba, ns:m.bo ; ns:farm.owner ns:m.ann .
    ns:m.dale ns:farm.goats ns:m.bu ; ns:farm.owner ns:m.joe .
    ns:m.ba ns:goat.breed ns:m.boer . ns:m.bu ns:goat.breed ns:m.boer .
    ns:m.bo ns:goat.breed ns:m.alpine .""",
    format="turtle",
)
IDS = {"Hill Farm": "m.hill", "Boer": "/m/boer", "Old Bu": f"{NS}m.bu"}
OF_BREED = "#filter_entity# #entity# ns:farm.goats ?x . ?x ns:goat.breed #entity# ."
OWNER = "#filter_variable# ?c ns:farm.goats #entity# . ?c ns:farm.owner ?x ."


def parse(question, query, *sub_questions):
    return SemanticParse(question_text=question, sparql=restore(query), sub_questions=sub_questions)


def words(*arguments):
    return [slot.words for slot in parse(*arguments).slots]


@pytest.mark.parametrize(
    ("question", "query", "answer"),
    [
        ("Which goats of the breed Boer does Hill Farm keep?", OF_BREED, "m.ba"),
        ("Which of Hill Farm's goats have the breed Boer?", OF_BREED, "m.ba"),
        ('Who owns the farm where "Old Bu" grazes?', OWNER, "m.joe"),
    ],
)
def test_a_query_that_a_linker_has_filled_finds_the_answer(question, query, answer):
    filled = parse(question, query).fill(lambda slot: IDS[slot.words])
    assert [str(row.x) for row in FARMS.query(filled)] == [NS + answer]


def test_ids_can_be_given_by_name_and_slots_survive_json():
    result = parse("Which goats of the breed Boer does Hill Farm keep?", OF_BREED)
    assert result.slots == (
        Slot("ENTITY_1", "Hill Farm", "farm.goats", is_subject=True),
        Slot("ENTITY_2", "Boer", "goat.breed", is_subject=False),
    )
    filled = result.fill({"ENTITY_1": "ns:m.hill", "ENTITY_2": "m.alpine"})
    assert [str(row.x) for row in FARMS.query(filled)] == [f"{NS}m.bo"]
    saved = json.loads(json.dumps(result.to_dict()))
    assert saved["slots"][1]["words"] == "Boer"
    assert Decomposition.from_dict(saved).slots == result.slots


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("Who directed Jaws?", ["Jaws"]),
        ("Taylor Swift's films, by the Board of Canada.", ["Taylor Swift", "Board of Canada"]),
        ("Who wrote “of mice, and men” and 'A Tale'?", ["of mice, and men", "A Tale"]),
        ("Did Łódź host the 1960 Olympics on 28 May 1981?", ["Łódź", "1960 Olympics"]),
        ("Where should I go with J.R.R. Tolkien in 1950?", ["J.R.R. Tolkien"]),
        ("what did angelina jolie direct?", []),
    ],
)
def test_names_keep_the_questions_spelling(question, names):
    assert [question[start:end] for start, end in name_spans(question)] == names


def test_sub_questions_settle_which_name_is_which():
    question = "Which Boer goats live at Hill Farm?"
    found = words(question, OF_BREED, "which goats live at hill farm", "is a boer")
    assert found == ["Hill Farm", "Boer"]


def test_a_topic_is_repeated_and_a_class_or_an_unseen_name_gets_no_words():
    union = "{ #entity# ns:farm.goats ?x . } union { #entity# ns:farm.kids ?x . } "
    query = union + "?x ns:common.topic.notable_types #entity# ."
    assert words("Which Goats does Hill Farm keep?", query) == ["Hill Farm", "Hill Farm", None]
    assert words("who owns old bu?", OWNER) == [None]


@pytest.mark.parametrize(
    "given_id",
    ["m.ba . ?x ?p ?o", "m.ba }", "m.ba\n", "m.ba#", "m.", "m.b.a", "m.ENTITY_1", "?x", "Q42", 7],
)
def test_only_an_id_fills_a_slot(given_id):
    with pytest.raises(InputError, match="is not a Freebase id"):
        parse("Who owns Bu?", OWNER).fill({"ENTITY_1": given_id})


def test_a_missing_id_an_unknown_slot_and_no_query_are_named():
    result = parse("Who owns Bu?", OWNER)
    with pytest.raises(InputError, match=r"ENTITY_1 \('Bu'\) has no id"):
        result.fill(lambda _: None)
    with pytest.raises(InputError, match="no slot 'Bu'"):
        result.fill({"Bu": "m.bu"})
    with pytest.raises(TypeError, match="as a dict"):
        result.fill(["m.bu"])
    refused = SemanticParse(question_text="", error="the question is empty")
    assert refused.slots == ()
    with pytest.raises(InputError, match="no query to fill: the question is empty"):
        refused.fill({})


def test_slot_10_is_not_slot_1_and_a_string_is_no_slot():
    query = restore("?x ns:goat.kid #entity# . " * 10) + ' # ns:m.ENTITY_1\n"ns:m.ENTITY_1"'
    filled = SemanticParse(question_text="?", sparql=query).fill(lambda s: f"m.k{s.name[7:]}x")
    assert re.findall(r"m\.k(\d+)x", filled) == [str(number) for number in range(1, 11)]
    assert filled.count("ENTITY") == 2


@given(
    st.text() | st.text("AB a'\"“”’.,?:1"),
    st.lists(st.sampled_from([*OF_BREED.split(), '"', "{"])).map(" ".join),
)
def test_words_are_the_questions_and_filling_changes_only_slots(question, query):
    result = parse(question, query)
    assert all(slot.words is None or slot.words in question for slot in result.slots)
    before, after = map(query_tokens, (result.sparql, result.fill(lambda _: "m.0a")))
    assert after == ["ns:m.0a" if token.startswith("ns:m.ENTITY") else token for token in before]


def test_filling_the_gold_ids_gives_back_each_training_querys_entities(shared_data):
    def ids(query):
        return [token for token in query_tokens(query) if token.startswith("ns:m.")]

    rows = json.loads((shared_data / "cwq" / "ComplexWebQuestions_train.json").read_bytes())
    for row in rows[::10]:
        result, gold = parse(row["question"], normalise(row["sparql"])), ids(row["sparql"])
        by_name = {slot.name: at for slot, at in zip(result.slots[::-1], gold[::-1], strict=False)}
        assert ids(result.fill(by_name)) == gold
