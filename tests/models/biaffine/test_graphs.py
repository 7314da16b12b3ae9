"""The integer program, against a plain reading of the rules on every subset of a few edges."""

import itertools
import math
import random

import numpy as np
import pytest

from qdmr_jax.models.biaffine import graphs
from qdmr_jax.tasks.qdmr.token_graph.graph import Edge, Tag
from qdmr_jax.tasks.qdmr.token_graph.rules import best_edges, is_possible, obeys_rules

TOKENS = ("red", "of", "hens", "[DUP]", "[DUM]")
CONTENT = {0, 2}
TAGS = [
    ["filter-sub", "filter-condition", "project-sub"],
    ["union-sub", "aggregate-arg[count]", "aggregate-arg[sum]"],
    ["comparative-sub", "comparative-attribute", "comparative-condition"],
    ["superlative-sub[max]", "superlative-attribute[max]", "superlative-attribute[min]"],
    ["intersection-projection", "intersection-intersection", "boolean-sub"],
]
NEEDS = {
    "filter-condition": {"sub", "condition"},
    "comparative-condition": {"sub", "attribute", "condition"},
    "intersection-projection": {"projection", "intersection"},
} | {
    f"{o}-{a}": {"sub", "attribute"}
    for o in ("comparative", "superlative")
    for a in ("sub", "attribute")
}


def has_content(token, edges):
    return token in CONTENT or any(
        (tag == "span" and j == token and has_content(i, edges))
        or (tag == "duplicate" and i == token and j in CONTENT)
        for i, j, tag in edges
    )


def is_well_formed(edges):
    roots = 0
    for token, text in enumerate(TOKENS):
        out = [tag for i, _, tag in edges if i == token]
        into = [tag for _, j, tag in edges if j == token]
        tags = [Tag.read(tag) for tag in out if tag != "duplicate"]
        names, arguments = [tag.name for tag in tags], {tag.argument for tag in tags}
        subs = [name for name in names if name.endswith("-sub")]
        is_entered = any(tag != "span" for tag in into)
        roots += bool(out or into) and "span" not in out and not is_entered
        faults = [
            max(out.count("span"), into.count("span")) > 1,
            text == "[DUP]" and (out or into) and out.count("duplicate") != 1,
            len({(tag.operator, tag.properties) for tag in tags}) > 1,
            "span" in out and is_entered,
            len([name for name in subs if name not in ("union-sub", "boolean-sub")]) > 1,
            max(names.count("aggregate-arg"), names.count("superlative-attribute")) > 1,
            1 in (names.count("union-sub"), names.count("intersection-intersection")),
            any(len(NEEDS.get(n, set()) - arguments) > has_content(token, edges) for n in names),
        ]
        if any(faults):
            return False
    return roots == 1


def random_gains(seed):
    rng = random.Random(seed)
    tags = ["span", "duplicate", *TAGS[seed % len(TAGS)]]
    edges = itertools.starmap(Edge, itertools.product(range(5), range(5), tags))
    possible = [edge for edge in edges if is_possible(TOKENS, edge)]
    weights = [3 if edge.tag in tags[:2] else 1 for edge in possible]
    return {edge: rng.gauss(-1, 5) for edge in rng.choices(possible, weights, k=9)}


@pytest.mark.parametrize("seed", range(40))
def test_the_program_finds_the_best_well_formed_graph(seed):
    gains = random_gains(seed)
    subsets = [s for size in range(len(gains)) for s in itertools.combinations(gains, size + 1)]
    good = [s for s in subsets if is_well_formed(s)]
    allowed = [s for s in good if len({edge[:2] for edge in s}) == len(s)]
    best = max(allowed, key=lambda s: sum(map(gains.get, s)), default=None)
    assert best_edges(TOKENS, gains) == best
    choice = graphs.best_choice(TOKENS, gains)
    assert set(choice.edges) == set(best) if best else choice is None
    for edges in good[-3:] + random.Random(seed).sample(subsets[:60], 5):
        assert obeys_rules(TOKENS, edges) == is_well_formed(edges)


@pytest.mark.parametrize(
    "edge", [(2, 0, "span"), (0, 0, "filter-sub"), (0, 2, "duplicate"), (3, 4, "duplicate")]
)
def test_some_edges_are_never_allowed(edge):
    assert not obeys_rules(TOKENS, [Edge(*edge)])


NAMES = ("filter-sub", "project-sub", "span", "group-key&group-value")


def scores_of(logits, classes):
    edge_logits, ranked = np.full((5, 5), -20.0), np.tile([2, 0], (5, 5, 1))
    for pair, logit in logits.items():
        edge_logits[pair], ranked[pair] = logit, classes.get(pair, [2, 0])
    return graphs.PairScores(edge_logits, np.log(np.tile([0.75, 0.25], (5, 5, 1))), ranked)


def test_only_a_graph_that_breaks_a_rule_is_changed():
    fine = scores_of({(4, 2): 1.0, (0, 0): 9.0}, {(4, 2): [3, 0]})
    assert graphs.constrained(fine, NAMES, TOKENS).edges == (
        (4, 2, "group-key"),
        (4, 2, "group-value"),
    )
    two_roots = scores_of({(0, 1): 5.0, (4, 2): 6.0, (1, 2): -1.0}, {(4, 2): [1, 0]})
    assert graphs.thresholded(two_roots, NAMES).edges == ((0, 1, "span"), (4, 2, "project-sub"))
    mended = graphs.constrained(two_roots, NAMES, TOKENS)
    assert sorted(mended.edges) == [(0, 1, "span"), (1, 2, "span"), (4, 2, "project-sub")]
    chance = math.prod(0.75 / (1 + math.exp(-logit)) for logit in (5, 6, -1))
    assert graphs.log_prob(two_roots, mended) == pytest.approx(math.log(chance))


def test_the_thresholded_graph_stands_if_none_obeys_the_rules():
    assert graphs.constrained(scores_of({}, {}), NAMES, TOKENS) == ((), 0)
