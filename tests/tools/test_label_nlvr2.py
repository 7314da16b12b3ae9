"""The NLVR2 labeller, run once as a user runs it, on made-up programs."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# A statement, its program with spaces for line breaks, and its steps or None for no label.
CASES = [
    (
        "If there are no more than two red kites.",
        "less_equal .count ..filter[1,6] ...find[7] .2[5]",
        "kites;#1 that are red;number of #2;if #3 is at most two",
    ),
    (
        "If the otter in the image on the left is asleep.",
        "exist .filter[8,9] ..in_left_image ...find[1]",
        "left image;otter in #1;if #2 is asleep",
    ),
    (
        "If an image shows a goat with a curly tail.",
        "exist .with_relation ..find[4] ..filter[7] ...project[8] ....find[4]",
        "goat;tail of #1;#1 where #2 is curly;if #3 is in an image",
    ),
    (
        "If each image contains three kites.",
        "in_each_image .equal ..count ...find[4] ..3[3]",
        "kites;images;number of #1 for each #2;#2 where #3 is equal to three;"
        "number of #2;number of #4;if #5 is equal to #6",
    ),
    (
        "If one image shows two kites and the other image shows six kites.",
        "and .equal ..count ...find[4] ..2[3] .equal ..count ...find[4] ..6[10]",
        "one image;kites in #1;number of #2;if #3 is equal to two;other image;kites in #5;"
        "number of #6;if #7 is equal to six;if both #4 and #8 are true",
    ),
    ("If there are two red kites.", "equal .count ..find[4] .2[2]", None),
    ("If there are two kites.", "equal .count ..find[3] .5", None),
    ("If there is a kite.", "exist .find", None),
    ("If there is a kite.", "exist .find[30]", None),
]


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nlvr2")
    rows = [{"question_text": q, "module_program": p.replace(" ", "\n")} for q, p, _ in CASES]
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, ROOT / "tools/label_nlvr2.py", "in.jsonl", "--output", "out.csv"]
    subprocess.run(command, cwd=folder, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    with (folder / "out.csv").open(newline="") as file:
        return {row["question_id"]: row["decomposition"] for row in csv.DictReader(file)}


@pytest.mark.parametrize("number", range(len(CASES)))
def test_a_statement_gets_the_usual_steps_or_no_label(labels, number):
    steps = CASES[number][2]
    expected = steps and " ;".join(f"return {step}" for step in steps.split(";"))
    assert labels.get(f"NLVR2_program_{number}") == expected
