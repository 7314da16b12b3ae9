import dataclasses

import pytest

from qdmr_jax.cli.main import main
from qdmr_jax.models.transition.trace import explain
from qdmr_jax.search.settings import search_settings
from qdmr_jax.viz.explain_page import render

QUESTION = "How many red boats go to Lima?"
STEPS = ["boats", "#1 that are red", "#2 to Lima", "number of #3"]


@pytest.fixture
def write_page(tiny_workdir, tmp_path):
    def write(*arguments, status=0):
        path = tmp_path / "page.html"
        model = [f"--model={tiny_workdir}", "--precision=float32"]
        assert main(["explain", f"--output={path}", *model, *arguments]) == status
        return path

    return write


def shown(page, selector):
    return page.locator(selector).filter(visible=True).all_inner_texts()


def test_a_reader_follows_each_graph_through_the_search(write_page, open_page, tiny_parser):
    best = tiny_parser.parse(QUESTION, top_k=5)
    page = open_page(write_page(QUESTION))
    assert shown(page, "h1") == [QUESTION]
    assert shown(page, "#tree .on-path .text") == STEPS

    results = (best, *best.alternatives)
    for row, result in zip(page.locator(".candidate").all(), results, strict=True):
        row.click()
        steps = [step.text for step in result.steps]
        assert shown(page, "#tree .on-path .text") == shown(page, ".graph .text") == steps
        assert tuple(shown(page, ".graph code")) == result.to_logical_form()
        assert len(shown(page, ".drawing rect")) == len(steps)
        assert page.locator("#branches .on-path").count() == len(steps)
        assert shown(page, ".attention span") == QUESTION.split() * len(steps)
        targets = [f"#{target}" for step in result.steps for target in step.references]
        assert [text.split()[0] for text in shown(page, ".pointer .target")] == targets
        total = shown(page, "#tree .on-path b")[-1].replace("−", "-")
        assert float(total) == pytest.approx(result.log_prob, abs=0.006)


def test_a_reader_opens_dropped_actions_and_tokens(write_page, open_page):
    page = open_page(write_page(QUESTION))
    at_first = len(shown(page, "#tree .action"))
    assert page.locator("#branches path").count() == at_first
    page.get_by_label("all dropped actions").check()
    assert page.locator("#branches path").count() == len(shown(page, "#tree .action")) > at_first

    page.locator("button.on-path").nth(1).click()
    assert shown(page, "#tokens dt:first-child") == ["#1", "that", "are", "red", "[A3]"]
    assert len(shown(page, "#tokens dt")) == 5 * 5


def test_a_lost_gold_graph_is_shown_where_it_fell(write_page, open_page):
    gold = ["boats", "#1 to Lima", "#2 that are red", "number of #3"]
    page = open_page(write_page(QUESTION, "--search=greedy", "--gold=" + " ;".join(gold)))
    assert shown(page, "#verdict p") == [
        "The best graph is equivalent to the gold one: LF-EM counts it as right.",
        "The gold graph fell out of the beam in step 2. "
        "After #1, to was not among the symbols that the search tried.",
    ]
    badges = ["equivalent to gold", "equivalent to 1", "gold, not found"]
    assert shown(page, ".candidate .badge") == badges
    page.locator(".candidate").last.click()
    assert shown(page, "#tree .on-path .text") == shown(page, ".graph .text") == gold
    assert shown(page, "#tree .unseen .text") == gold[1:]


@pytest.mark.parametrize(
    ("gold", "verdict"),
    [(" ;".join(STEPS), "The best graph is the gold one."), ("Lima", "The model is to blame.")],
)
def test_the_verdict_is_named(write_page, gold, verdict):
    assert verdict in write_page(QUESTION, f"--gold={gold}").read_text(encoding="utf-8")


def test_markup_in_the_question_and_the_gold_stays_text(write_page, open_page):
    markup = "</title><img src=x> \"'&amp; Ñ"  # short, so that no larger program is compiled
    gold = ["</script><u>{{7*7}}", "#1 </svg><u> " + "W" * 26]
    page = open_page(write_page(markup + "\x1b", "--gold=" + " ;".join(gold)))
    question = markup + r"\u001b"
    assert [page.title()] == shown(page, "h1") == [question]
    page.locator(".candidate").last.click()
    page.locator("button.on-path").first.click()
    assert shown(page, "#tree .on-path .text") == shown(page, ".graph .text") == gold
    assert "The vocabulary is to blame." in page.inner_text("#verdict")
    assert page.locator("img, u").count() == 0
    assert page.locator("script").count() == 1

    for box in page.locator(".drawing g:has(> rect)").filter(visible=True).all():
        with_text, outline = box.bounding_box(), box.locator("rect").bounding_box()
        assert with_text == pytest.approx(outline, abs=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "the question is empty"),
        ([QUESTION, "--gold=boats ;#2 that are red"], "--gold: step 2 refers to #2"),
        ([QUESTION, "--gold="], "--gold: step 1 is empty"),
        ([QUESTION, "--search=flat"], "a flat search keeps no beam of actions"),
        ([QUESTION, "--top-k=6"], "top-k must be from 1 to the beam's width"),
    ],
)
def test_a_mistake_gets_one_line_and_spares_the_old_page(
    write_page, tmp_path, capsys, arguments, cause
):
    (tmp_path / "page.html").write_text("old")
    assert write_page(*arguments, status=2).read_text() == "old"
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_page_says_when_plain_parse_returns_another_graph(tiny_parser):
    explanation = explain(tiny_parser.decoder, QUESTION, search_settings("fast", top_k=5))
    assert str(explanation.top_1) == str(tiny_parser.parse(QUESTION))
    other = tiny_parser.score(QUESTION, "return <ships>")
    assert "Asked for one graph" not in render(explanation, "fast")
    assert "return &lt;ships&gt;" in render(dataclasses.replace(explanation, top_1=other), "fast")
