import asyncio
import contextlib
import contextvars
import csv
import pickle
import random
import threading

import pytest
from parses import CHAIN, CONTEST, FACTS, STEPS, parse_of

from qdmr_jax import Decomposition, InputError, StepAnswer, StepError


@pytest.fixture(params=["run", "arun"])
def run(request):
    def with_coroutine(result, answer, **limits):
        async def reply(question):
            await asyncio.sleep(0)
            return answer(question)

        return asyncio.run(result.arun(reply, **limits))

    return Decomposition.run if request.param == "run" else with_coroutine


def test_each_step_has_its_question_as_asked_and_its_answer(run):
    answers = run(parse_of(STEPS[CHAIN], CHAIN), FACTS.get)
    asked = "Where was Steven Spielberg born?"
    assert answers.final == "Cincinnati"
    assert answers.steps[1] == StepAnswer(2, asked, "Cincinnati", ((asked, "Cincinnati"),))
    assert str(answers).splitlines()[1] == f"  2. {asked} -> Cincinnati"


def test_an_answer_stays_text(run):
    result = parse_of("hit ;b ;c ;link of #1 to #2")
    answers = run(result, lambda question: r"#2 \1 # 3" if question == "What is the hit?" else "x")
    assert answers.steps[3].question == r"What is the link of #2 \1 # 3 to x?"


def test_a_number_sign_in_the_question_is_no_reference(run):
    result = parse_of("author of Geek # 1 ;age of #1", "How old is the author of Geek #1?")
    assert run(result, lambda _: "x").steps[0].question == "Who is the author of Geek #1?"
    assert run(parse_of("Geek # 1", "Who is Geek #1?"), str.upper).final == "WHO IS GEEK #1?"


def test_a_name_is_not_looked_up(run):
    answers = run(parse_of("Jaws ;director of #1", "Who directed Jaws?"), FACTS.__getitem__)
    assert [step.answer for step in answers.steps] == ["Jaws", "Steven Spielberg"]


def test_a_list_fans_out_up_to_a_bound(run):
    result = parse_of("films ;director of #1")
    facts = FACTS | {"What are the films?": ["Jaws", "Alien", "Jaws"]}
    answers = run(result, facts.get, max_fan_out=2)
    assert answers.final == ["Steven Spielberg", "Ridley Scott"]
    assert len(answers.steps[1].calls) == 2
    with pytest.raises(StepError, match=r"step 2 .* more than 1 .* max_fan_out") as caught:
        run(result, facts.get, max_fan_out=1)
    assert len(caught.value.answers.steps) == 1


def test_items_are_asked_about_with_their_own_answers(run):
    facts = FACTS | {"What are the films?": ["Jaws", "Alien"]}
    answers = run(parse_of("films ;director of #1 ;fee of #2 for #1"), lambda q: facts.get(q, "1"))
    assert [question for question, _ in answers.steps[2].calls] == [
        "What is the fee of Steven Spielberg for Jaws?",
        "What is the fee of Ridley Scott for Alien?",
    ]


@pytest.mark.parametrize("empty", ["", " ", None, [], [""]])
def test_an_empty_answer_names_its_step_and_stops_only_what_needs_it(run, empty):
    facts = FACTS | {"Who is the director of Jaws?": empty}
    with pytest.raises(StepError, match=r"step 1 \('Who is the director of Jaws\?'\)") as caught:
        run(parse_of(STEPS[CONTEST], CONTEST), facts.__getitem__)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.step, error.answers.final) == (1, None)
    assert [step.answer for step in error.answers.steps] == ["Ridley Scott", "1937"]


def test_an_exception_names_its_step_and_keeps_the_answers(run):
    with pytest.raises(StepError, match=r"step 2 .* KeyError") as caught:
        run(parse_of("director of Jaws ;wife of #1"), FACTS.__getitem__)
    assert isinstance(caught.value.__cause__, KeyError)
    assert [step.answer for step in caught.value.answers.steps] == ["Steven Spielberg"]


def test_mistakes_in_the_call_are_named(run):
    with pytest.raises(StepError, match="not dict"):
        run(parse_of("a"), lambda _: {"answer": "x"})
    with pytest.raises(InputError, match="max_concurrency"):
        run(parse_of("a"), str, max_concurrency=0)


def test_run_points_a_coroutine_to_arun():
    with pytest.raises(StepError, match="arun"):
        parse_of("a").run(lambda _: asyncio.sleep(0))


def test_threads_run_side_by_side_under_the_limit():
    barrier, threads, user = threading.Barrier(2, timeout=30), set(), contextvars.ContextVar("user")

    def answer(_):
        threads.add(threading.current_thread())
        barrier.wait()
        return user.get()

    user.set("x")
    assert parse_of("a ;b ;#1 , #2").run(answer, max_concurrency=2).final == ["x"]
    assert len(threads) == 2
    threads.clear()
    result = parse_of("a ;b ;c ;d ;e")
    result.run(lambda _: threads.add(threading.current_thread()) or "x", max_concurrency=1)
    assert threads == {threading.current_thread()}


def test_coroutines_run_side_by_side_under_the_limit():
    counts = [0]

    async def answer(_):
        counts.append(counts[-1] + 1)
        await asyncio.sleep(0)
        counts.append(counts[-1] - 1)
        return "x"

    asyncio.run(parse_of("a ;b ;c ;d ;e").arun(answer, max_concurrency=3))
    assert max(counts) == 3


def test_a_cancellation_names_its_step_and_leaves_no_task_behind():
    async def main():
        async def answer(question):
            if question.startswith("Who"):
                return FACTS[question]
            timeout.reschedule(0)
            await asyncio.Event().wait()

        with pytest.raises(TimeoutError) as caught:
            async with asyncio.timeout(None) as timeout:
                await parse_of(STEPS[CHAIN], CHAIN).arun(answer)
        assert len(asyncio.all_tasks()) == 1
        return caught.value.__cause__

    cancellation = asyncio.run(main())
    assert (cancellation.step, cancellation.answers.steps[0].answer) == (2, "Steven Spielberg")
    assert "step 2" in cancellation.__notes__[0]


def test_ctrl_c_names_its_step():
    def answer(question):
        if question.startswith("Where"):
            raise KeyboardInterrupt
        return FACTS[question]

    with pytest.raises(KeyboardInterrupt) as caught:
        parse_of(STEPS[CHAIN], CHAIN).run(answer)
    assert (caught.value.step, len(caught.value.answers.steps)) == (2, 1)


@pytest.mark.parametrize("level", ["QDMR", "QDMR-high-level"])
def test_gold_graphs_run_on_any_answers(shared_data, level):
    replies = ["1999", "12 May 1943", "yes", "Gull", "a and b", ["Gull", "Tern"], ["3", "45"], "0"]
    choose, finished = random.Random(0).choice, 0
    with (shared_data / "break" / level / "train.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[::60]
    for row in rows:
        with contextlib.suppress(InputError):  # a few are no valid graphs
            result = Decomposition.from_dict(row)
            answers = result.run(lambda _: choose(replies), max_concurrency=1, max_fan_out=999)
            finished += len(answers.steps) == len(result.steps)
    assert finished > 0.95 * len(rows)
