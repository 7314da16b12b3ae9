import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdflib.plugins.sparql import prepareQuery
from toy_cwq import OPENING, composition, conjunction

from qdmr_jax.io.tables import Row, read_rows
from qdmr_jax.tasks.cwq.representations import decomposed, gold_representations, split_parts, words
from qdmr_jax.tasks.cwq.sparql import normalise, restore

DATED = OPENING.format("ns:m.0a") + (
    'ns:m.0a ns:goat.born ?num . # the {first} one\n?x ns:goat.name "Old #1"@en .'
    'FILTER (?num > "1841-02"^^xsd:dateTime) . \n}\nORDER BY DESC(xsd:integer(?num)) LIMIT 1'
)


def test_the_normal_form_has_no_frame_comment_case_or_entity():
    assert normalise(DATED) == (
        '#filter_entity# #entity# ns:goat.born ?num . ?x ns:goat.name " old #1 "@en . '
        'filter ( ?num > " 1841-02 "^^xsd:datetime ) . order by desc ( xsd:integer ( ?num ) ) '
        "limit 1"
    )
    assert normalise(composition("Ba")["sparql"]).startswith("#filter_variable# ?c ns:farm.goats")


def test_a_restored_query_is_standard_sparql_with_numbered_slots():
    restored = restore(normalise(DATED))
    prepareQuery(restored)
    assert '"1841-02"^^xsd:dateTime' in restored and "}\nORDER BY" in restored
    assert "ns:m.ENTITY_2" in restore(normalise(conjunction("Ba")["sparql"]))
    assert normalise(restored) == normalise(normalise(DATED)) == normalise(DATED)


@given(st.text() | st.lists(st.sampled_from([*normalise(DATED).split(), "{", "}"])).map(" ".join))
def test_any_text_is_normalised_and_restored(text):
    assert restore(normalise(text)).startswith("PREFIX ns:")


def test_every_shared_query_survives_the_round_trip(shared_data):
    files = sorted((shared_data / "cwq").glob("*.json"))
    forms = [normalise(row["sparql"]) for file in files for row in json.loads(file.read_text())]
    assert len(forms) == 7050
    assert [form for form in forms if normalise(restore(form)) != form] == []


@pytest.mark.parametrize(
    ("row", "dr", "sr"),
    [
        (composition, "the farm of ba # who owns #entity#", "ns:farm.goats # ns:farm.owner"),
        (conjunction, "which goats live at ba # is brown", "ns:farm.goats # ns:goat.colour"),
    ],
)
def test_the_representations_follow_table_1(row, dr, sr):
    row = {key: value for key, value in row("Ba").items() if key not in ("ID", "question")}
    found = gold_representations(Row(1, **row))
    assert (found["dr"], found["sr"]) == (dr, f"{row['compositionality_type']} # {sr}")
    assert split_parts(dr) == tuple(dr.split(" # "))


@pytest.mark.parametrize("kind", ["composition", "superlative"])
@pytest.mark.parametrize(("machine", "seed"), [("who is he", "who is he?"), ("", "who"), ("a", "")])
def test_a_row_that_shows_no_template_has_no_dr(machine, seed, kind):
    assert decomposed(machine, seed, kind) == ""


def test_all_but_four_shared_rows_have_a_dr(shared_data):
    files = (shared_data / "cwq").glob("ComplexWebQuestions_*.json")
    found = [gold_representations(row)["dr"] for file in files for row in read_rows(file, [])]
    assert (len(found), found.count("")) == (3531, 4)


def test_names_and_numbers_stay_whole():
    found = words("Did Zoë's दिल्ली have 1,200,000 on 1999-01-02, or not?")
    assert " ".join(found) == "Did Zoë 's दिल्ली have 1200000 on 1999-01-02 , or not ?"
