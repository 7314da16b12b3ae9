import csv

import pytest

from qdmr_jax.tasks.qdmr.language import looks_english


@pytest.mark.parametrize(
    "question",
    [
        "法国的首都是什么",
        "iPhone 是谁发明的",
        "Кто написал этот роман?",
        "من هو مؤلف هذا الكتاب",
        "भारत की राजधानी क्या है",
        "¿Cuál es la capital de Francia?",
        "cuantos empleados trabajan en ventas",
        "Wer ist der Regisseur von Titanic?",
        "Was ist die Hauptstadt von Peru?",
        "Zeige alle Kunden in Berlin",
        "Quelle est la population de Lyon ?",
        "Qui a écrit Les Misérables ?",
        "Chi ha dipinto la Gioconda?",
        "Quem descobriu o Brasil?",
        "Wat is de hoofdstad van Spanje?",
        "Kto jest prezydentem Polski?",
        "Türkiye'nin başkenti neresidir?",
        "Thủ đô của Việt Nam là gì?",
        "Siapa presiden pertama Indonesia?",
    ],
)
def test_other_languages_are_told_from_english(question):
    assert not looks_english(question)


@pytest.mark.parametrize(
    "question",
    [
        "Who wrote Cien años de soledad?",
        'Who directed "Y tu mamá también"?',
        "What does 你好 mean?",
        "Rio de Janeiro population",
        "Los Angeles Lakers",
        "las vegas to los angeles",
        "São Paulo mayor",
        "kubernetes pod eviction thresholds",
        "MIT alumni",
        "café prices",
        "2 + 2",
        "",
    ],
)
def test_foreign_names_and_keywords_are_english(question):
    assert looks_english(question)


@pytest.mark.parametrize("folder", ["QDMR", "QDMR-high-level"])
def test_training_questions_are_english(shared_data, folder):
    with (shared_data / "break" / folder / "train.csv").open(encoding="utf-8", newline="") as file:
        questions = [row["question_text"] for row in csv.DictReader(file)][::5]
    assert sum(not looks_english(question) for question in questions) <= len(questions) / 1000
