import itertools
import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qdmr_jax import Decomposition, InputError
from qdmr_jax.cli.parse_output import open_output
from qdmr_jax.tasks.qdmr.drawing.layout import lay_out

SVG = "{http://www.w3.org/2000/svg}"
STEPS = ("boats", "age of #1", "#1 where #2 is highest")
MARKUP = ("<b>&lt</b>", '"]} \\N \\', "]]><!--", "Ñandú 東京 می\u200cخواهم")
CONTROLS = "a\x1b[2J\x00\x7f\x9b\u202e\udcff\uffff"
CONTROLS_SHOWN = r"a\u001b[2J\u0000\u007f\u009b\u202e\udcff\uffff"


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter(SVG + "text")]


def test_pretty_numbers_the_steps_of_each_alternative(decomposition_of):
    other = decomposition_of("boats", confidence=0.125)
    result = decomposition_of(*STEPS, confidence=0.75, alternatives=(other,))
    assert result.pretty().splitlines() == [
        "Why?",
        " [1] confidence 0.750",
        "  1. boats",
        "  2. age of #1",
        "  3. #1 where #2 is highest",
        " [2] confidence 0.125",
        "  1. boats",
    ]
    assert other.pretty() == "Why?\n  1. boats"


def test_ipython_prints_the_numbered_steps(decomposition_of):
    printed = []
    decomposition_of("boats")._repr_pretty_(SimpleNamespace(text=printed.append), False)
    assert printed == ["Why?\n  1. boats"]


def test_logical_form(decomposition_of):
    assert decomposition_of(*STEPS).to_logical_form() == (
        "select(sub=boats)",
        "project(projection=age of #REF; sub=#1)",
        "superlative[max](sub=#1; attribute=#2)",
    )


def test_dot_has_an_edge_for_each_step_used(decomposition_of):
    dot = decomposition_of(*STEPS, "sum of #3 and #3").to_dot()
    assert re.findall(r"(\d) -> (\d)", dot) == [("1", "2"), ("1", "3"), ("2", "3"), ("3", "4")]
    assert r'2 [label="2. age of #1\nproject"]' in dot


def test_a_notebook_gets_each_step_and_arrow(decomposition_of):
    svg = decomposition_of(*STEPS)._repr_svg_()
    assert texts(svg)[::2] == ["#1 select", "#2 project", "#3 superlative"]
    assert tuple(texts(svg)[1::2]) == STEPS
    assert len(ElementTree.fromstring(svg).findall(f".//{SVG}path[@fill='none']")) == 3


@pytest.mark.parametrize("convert", ["to_dot", "to_svg", "to_logical_form"])
def test_a_refused_question_has_no_graph(convert):
    refused = Decomposition(question_text="?", error="too long")
    assert refused._repr_svg_() is None
    assert refused.pretty() == "?\n  refused: too long"
    with pytest.raises(InputError, match="refused: too long"):
        getattr(refused, convert)()


@given(st.data(), st.lists(st.tuples(st.integers(40, 240), st.integers(40, 90)), min_size=1))
def test_edges_run_down_through_gaps_between_boxes(data, sizes):
    sources = [
        data.draw(st.sets(st.integers(0, step - 1), max_size=3)) if step else set()
        for step in range(len(sizes))
    ]
    layout = lay_out(sources, sizes)
    assert set(layout.edges) == {(j, i) for i, used in enumerate(sources) for j in used}
    for route in layout.edges.values():
        for upper, lower in itertools.pairwise(route):
            assert upper.top + upper.height < lower.top
            assert not any(upper.top < box.top < lower.top for box in layout.steps)
    boxes = set(layout.steps).union(*layout.edges.values())
    for one, other in itertools.combinations(boxes, 2):
        assert one.top != other.top or abs(one.x - other.x) > (one.width + other.width) / 2
    for box in boxes:
        assert box.width / 2 - 1e-6 <= box.x <= layout.width - box.width / 2 + 1e-6
        assert box.top + box.height <= layout.height


def test_svg_keeps_text_as_text(decomposition_of):
    question = "</title><script>&amp;" + CONTROLS
    svg = decomposition_of(*MARKUP, "\x1b\x00\udcff", question=question).to_svg()
    root = ElementTree.fromstring(svg)
    assert texts(svg)[1::2] == [*MARKUP, r"\u001b\u0000\udcff"]
    assert root.find(SVG + "title").text == "</title><script>&amp;" + CONTROLS_SHOWN
    tags = {element.tag.removeprefix(SVG) for element in root.iter()}
    assert tags == {"svg", "title", "g", "rect", "text"}


def test_dot_escapes_quotes_backslashes_and_entities(decomposition_of):
    dot = decomposition_of("boats", question='"\\N &lt; \x1b').to_dot()
    assert r'label="\"\\N &amp;lt; \\u001b";' in dot


@pytest.mark.skipif(not shutil.which("dot"), reason="there is no Graphviz on PATH")
def test_graphviz_draws_text_as_it_was_typed(decomposition_of):
    dot = decomposition_of(*MARKUP, question="&amp; " + CONTROLS).to_dot()
    drawn = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    steps = [f"{number}. {step}" for number, step in enumerate(MARKUP, start=1)]
    assert set(texts(drawn.stdout)) == {"&amp; " + CONTROLS_SHOWN, "select", *steps}


def test_the_terminal_gets_no_controls(decomposition_of, capsys):
    result = decomposition_of(CONTROLS, MARKUP[-1], question=CONTROLS)
    with open_output(None, as_json=False) as output:
        output.write([], [result])
    expected = f"{CONTROLS_SHOWN}\n  1. {CONTROLS_SHOWN}\n  2. {MARKUP[-1]}\n"
    assert capsys.readouterr().out == expected

    with open_output(None, as_json=True) as output:
        output.write([], [result])
    line = capsys.readouterr().out
    assert CONTROLS_SHOWN in line and MARKUP[-1] in line
    assert json.loads(line) == result.to_dict()


def test_drawing_loads_no_heavy_library():
    script = (
        "import sys; from qdmr_jax import Decomposition, Step;"
        "Decomposition(question_text='?', steps=(Step('a', (), 'select', 0),)).to_svg();"
        "print(*{'jax', 'numpy', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
