import pytest
from parses import CONTEST, FACTS, STEPS, parse_of


def run(steps, *replies, question="Why?"):
    """Gives the replies in turn. Returns the final answer and the last question asked."""
    left, asked = list(replies), []

    def answer(sub_question):
        asked.append(sub_question)
        return left.pop(0)

    final = parse_of(steps, question).run(answer, max_concurrency=1).final
    assert left == []
    return final, asked[-1]


BOATS = ["Gull", "Tern", "Petrel"]
LENGTHS = (BOATS, "12 m", "9 m", "30 m")


@pytest.mark.parametrize(
    ("steps", "replies", "final"),
    [
        ("boats ;number of #1", [BOATS], "3"),
        ("boats ;number of #1", [[]], "0"),
        ("boats ;number of #1", ["Gull"], "1"),
        ("seasons that he played ;number of #1", ["five seasons"], "5"),
        ("boats ;#1 that are red ;#2 that are old ;number of #3", [BOATS, "none"], "0"),
        ("boats ;ports of #1 ;number of #2", [BOATS, "Oslo", "Lima", "Lima"], "2"),
        ("boats ;crews of #1 ;sum of #2", [BOATS, "3", "3", "four"], "10"),
        ("prices ;average of #1", [["$0.10", "$0.20"]], "0.15"),
        ("yards ;longest of #1", [["9 yards", "45 yards"]], "45 yards"),
        ("dates ;the earliest of #1", [["May 1999", "3 June 1943"]], "3 June 1943"),
        ("yards ;#1 that are longer than 40 yards", [["9", "45"]], ["45"]),
        ("boats ;lengths of #1 ;#1 where #2 is highest", LENGTHS, "Petrel"),
        ("boats ;lengths of #1 ;#1 where #2 is at most 12", LENGTHS, ["Gull", "Tern"]),
        ("boats ;lengths of #1 ;#1 sorted by #2", LENGTHS, ["Tern", "Gull", "Petrel"]),
        (
            "boats ;#1 that are white ;lengths of #2 ;#1 where #3 is lowest",
            [BOATS, "gull and Petrel", "12", "30"],
            "Gull",
        ),
        (
            "states ;rivers of #1 ;number of #2 for each #1 ;#1 where #3 is lowest",
            [["Ohio", "Utah", "Iowa"], ["a", "b"], [], ["a"]],
            "Utah",
        ),
        (
            "boats ;ports of #1 ;number of #1 for each #2 ;#2 where #3 is highest",
            [BOATS, "Oslo", "Lima", "Lima"],
            "Lima",
        ),
        ("a ;b ;#1 , #2", [["x", "y"], ["Y", "z"]], ["x", "y", "z"]),
        ("sports of A ;sports of B ;sport in both #1 and #2", [["x", "y"], ["Y", "z"]], ["y"]),
        ("sports of A ;sports of B ;sport in both #1 and #2", [["x"], ["z"]], []),
        ("a ;b ;#1 besides #2", [BOATS, "tern"], ["Gull", "Petrel"]),
        ("a ;b ;difference of #1 and #2", ["1,200", "3 thousand"], "1800"),
        ("a ;difference of 100 percent and #1", ["12.3%"], "87.7"),
        ("a ;b ;sum of #1 , #2", ["2", "2"], "4"),
        ("a ;b ;division of #1 and #2", ["1", "3"], "0.333333"),
        ("a ;multiplication of #1 and 100", ["0.25"], "25"),
        ("a ;b ;difference of #2 and #1 in days", ["28 Feb 2000", "March 1, 2000"], "2"),
        ("a ;b ;difference in years of #2 and #1", ["5 May 1990", "4 May 2000"], "9"),
        ("if a ;if b ;if both #1 and #2 are true", ["Yes", "no"], "no"),
        ("if a ;if b ;if either #1 or #2 is true", [True, "maybe"], "yes"),
        ("a ;b ;if #1 is the same as #2", ["France", "france"], "yes"),
        ("a ;b ;if #1 and #2 are the same", ["France", "Peru"], "no"),
        ("a ;b ;Is #2 greater than #1?", ["9", "10"], "yes"),
        ("a ;if #1 is at least two", ["1"], "no"),
        ("boats ;if there are any #1", [[]], "no"),
    ],
)
def test_what_can_be_read_is_done_in_code(steps, replies, final):
    assert run(steps, *replies)[0] == final


@pytest.mark.parametrize(
    ("steps", "replies", "asked"),
    [
        ("boats ;number of #1", ["Gull and Tern"], "What is the number of boats (Gull and Tern)?"),
        ("a ;b ;sum of #1 and #2", ["5 km", "2 miles"], "What is the sum of 5 km and 2 miles?"),
        ("a ;b ;division of #1 and #2", ["5", "0"], "What is the division of 5 and 0?"),
        ("a ;b ;if #1 is the same as #2", ["Italy", "Italian"], "Is Italy the same as Italian?"),
        ("a ;if #1 is red", ["Tern"], "Is Tern red?"),
        ("a ;the second longest of #1", [["1", "2"]], "What is the second longest of 1, 2?"),
        (
            "boats ;sizes of #1 ;#1 where #2 is highest",
            [["Gull", "Tern"], "big", "small"],
            "For which of Gull, Tern is big (Gull), small (Tern) the highest?",
        ),
        (
            "port of Gull ;port of Tern ;which is farther west of #1 , #2",
            ["Oslo", "Lima"],
            "Which is farther west: Gull (Oslo) or Tern (Lima)?",
        ),
        (
            "date of A ;date of B ;which is first of #1 , #2",
            ["1999", "May 1999"],
            "Which is first: A (1999) or B (May 1999)?",
        ),
    ],
)
def test_the_rest_goes_to_the_function(steps, replies, asked):
    assert run(steps, *replies, "its answer") == ("its answer", asked)


@pytest.mark.parametrize(
    ("question", "steps", "replies", "winner"),
    [
        (
            "Which came out first, The Base (Film) or The Rack (Film)?",
            "when was The Base ( Film ) released ;when was The Rack ( Film ) released "
            ";which is the lowest of #1 , #2",
            ["1999", "1915"],
            "The Rack (Film)",
        ),
        (
            "Who is older, David Dzakhov or David Luna?",
            "how old is David Dzakhov ;how old is David Luna ;which is highest of #1 , #2",
            ["6 October 1988", "February 27, 1975"],
            "David Luna",
        ),
        (
            "Who is older, David Dzakhov or David Luna?",
            "how old is David Dzakhov ;how old is David Luna ;which is highest of #1 , #2",
            ["38", "51 years"],
            "David Luna",
        ),
        (
            "Who is older, the director of Jaws or the director of Alien?",
            STEPS[CONTEST],
            ["Steven Spielberg", "Ridley Scott", "1946", "1937"],
            "Ridley Scott",
        ),
        (
            "Did DuBose have more cruisers or more destroyers?",
            "DuBose ;cruisers of #1 ;destroyers of #1 ;number of #2 ;number of #3 "
            ";which is highest of #4 , #5",
            ["four", "12"],
            "destroyers",
        ),
        (
            "In which year was the first prize higher, 1981 or 1978?",
            "the prize in 1981 ;the prize in 1978 ;which is higher of #1 , #2",
            ["1500", "1200"],
            "1981",
        ),
        (
            "Who used a pseudonym, Cummings or Barnes?",
            "if Cummings used a pseudonym ;if Barnes used a pseudonym ;which is true of #1 , #2",
            ["no", "yes"],
            "Barnes",
        ),
        ("A or B?", "size of A ;size of B ;which is more of #1 , #2", ["3", "three"], ["A", "B"]),
        (
            "Gull or Tern?",
            "port of Gull ;port of Tern ;which is farther west of #1 , #2",
            ["Oslo", "Lima", "Lima"],
            "Tern",
        ),
    ],
)
def test_a_comparison_answers_with_the_winning_thing(question, steps, replies, winner):
    assert run(steps, *replies, question=question)[0] == winner


def test_a_comparison_looks_back_through_a_chain():
    assert parse_of(STEPS[CONTEST], CONTEST).run(FACTS.get).final == "Alien"


def test_dates_are_apart_in_the_questions_unit():
    steps, question = "date of a ;date of b ;difference of #2 and #1", "How many months passed?"
    assert run(steps, "May 1999", "July 2000", question=question)[0] == "14"
    assert run(steps, "1999", "2000", "unsure", question=question)[0] == "unsure"
