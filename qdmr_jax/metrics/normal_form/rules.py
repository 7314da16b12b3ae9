"""The rules that cut a step by its grammar. Each sees the tokens as the one before left them."""

import itertools

from qdmr_jax.metrics.normal_form import guard, operator_rule
from qdmr_jax.metrics.normal_form.nodes import Node, Rewriter, Span, Token

# Overwritten nodes can send the rules round in circles. Any real text needs far fewer visits.
_MOST_VISITS = 5000


def apply_rules(graph: Rewriter) -> None:
    """Tries every rule on every node, first with the guard and then without."""
    for _ in range(_MOST_VISITS):
        if not graph.queue:
            return
        node = graph.nodes[graph.queue.popleft()]
        # Most nodes are single words, to which only the first rule can apply.
        rules = _RULES if len(node.tokens) > 1 else _RULES[:1]
        before = node.tokens
        for graph.is_guarded in (True, False):
            for rule in rules:
                if node.label is not None or not node.tokens:
                    break
                rule(graph, node)
            if node.tokens == before and not node.was_blocked:
                break  # The second pass would repeat the first.


def _subject_before(tokens: list[Token], at: int) -> int | None:
    """Where the reference is, if `at` is the X of "#1 be X" or "#1 that be X"."""
    if at >= 2 and tokens[at - 1].lemma == "be":
        if tokens[at - 2].is_reference:
            return at - 2
        if at >= 3 and tokens[at - 2].word_class == "DET" and tokens[at - 3].is_reference:
            return at - 3
    return None


def _opens_with_preposition(tokens: list[Token]) -> bool:
    return len(tokens) >= 3 and tokens[0].is_reference and tokens[1].word_class in ("ADP", "PART")


def _drop_determiners(graph: Rewriter, node: Node) -> None:
    node.tokens = [
        token
        for at, token in enumerate(node.tokens)
        if token.word_class != "DET"
        or token.analysis[token.word.head].lemma == "be"
        or graph.is_blocked(node, (at, at))
    ]


def _noun_predicate(graph: Rewriter, node: Node) -> None:
    tokens, last = node.tokens, len(node.tokens) - 1
    if tokens[last].word_class == "NOUN" and (
        (last == 1 and tokens[0].is_reference) or _subject_before(tokens, last) == 0
    ):
        graph.finish(node, "FILTER", "", [(0, 0), (last, last)])


def _noun_runs(graph: Rewriter, node: Node) -> None:
    spans: list[Span] = []
    for at, token in enumerate(node.tokens):
        if token.is_noun:
            continues = spans and spans[-1][1] == at - 1
            spans.append((spans.pop()[0] if continues else at, at))
    graph.extract(node, [(s, e) for s, e in spans if s < e or not node.tokens[s].is_reference])


def _leading_preposition(graph: Rewriter, node: Node) -> None:
    if _opens_with_preposition(node.tokens):
        nouns = itertools.takewhile(lambda token: token.is_noun, node.tokens[3:])
        graph.extract(node, [(0, 2 + len(list(nouns)))])


def _compounds(graph: Rewriter, node: Node) -> None:
    if not node.tokens[-1].is_noun:
        return
    if all(t.is_noun and not t.is_reference and t.word.is_modifier for t in node.tokens[:-1]):
        for length in range(len(node.tokens), 1, -1):
            made = graph.extract(node, [(1, length - 1)])
            if not made or length == 2:
                return
            node = graph.nodes[graph.queue[-1]]


def _adjective_phrases(graph: Rewriter, node: Node) -> None:
    tokens, spans = node.tokens, []
    for at, token in enumerate(tokens):
        if token.word_class == "ADJ":
            if at + 1 < len(tokens) and tokens[at + 1].is_reference:
                spans.append((at, at + 1))
            elif (subject := _subject_before(tokens, at)) is not None:
                spans.append((subject, at))
    if spans:
        graph.extract(node, spans)


def _inner_noun_predicates(graph: Rewriter, node: Node) -> None:
    spans = [
        (subject, at)
        for at in range(2, len(node.tokens))
        if node.tokens[at].is_noun and (subject := _subject_before(node.tokens, at)) is not None
    ]
    if spans:
        graph.extract(node, spans)


def _adjective_filter(graph: Rewriter, node: Node) -> None:
    tokens, last = node.tokens, len(node.tokens) - 1
    if last == 1 and tokens[0].word_class == "ADJ" and tokens[1].is_reference:
        graph.finish(node, "FILTER", "", [(1, 1), (0, 0)])
    elif tokens[last].word_class == "ADJ" and _subject_before(tokens, last) == 0:
        graph.finish(node, "FILTER", "", [(0, 0), (last, last)])


def _preposition_filter(graph: Rewriter, node: Node) -> None:
    if len(node.tokens) == 3 and _opens_with_preposition(node.tokens):
        graph.finish(node, "FILTER", "", [(0, 0), (1, 2)])


def _modifier_filter(graph: Rewriter, node: Node) -> None:
    if len(node.tokens) == 2 and node.tokens[0].is_noun and node.tokens[1].is_reference:
        graph.finish(node, "FILTER", "", [(1, 1), (0, 0)])


def _verb_filter(graph: Rewriter, node: Node) -> None:
    tokens = node.tokens
    if not tokens[0].is_reference:
        return
    for at, verb in enumerate(tokens):
        is_verb = verb.word_class == "VERB" and verb.lemma != "be"
        if is_verb and tokens[0].first <= verb.word.head <= tokens[0].last:
            if all(token.is_reference or token.descends_from(verb) for token in tokens[at + 1 :]):
                lemmas = [token.lemma for token in tokens[1:3]]
                start = 3 if lemmas == ["that", "be"] else 2 if lemmas[0] in ("that", "be") else 1
                # The reference's span ends one past the last token, which the guard notices.
                graph.finish(node, "FILTER", "", [(0, 0), (start, len(tokens))])
            return


def _bare_aggregate(graph: Rewriter, node: Node) -> None:
    tokens = node.tokens
    if len(tokens) == 2:
        at, word = 1, tokens[0]
    elif len(tokens) == 4 and (tokens[1].lemma, tokens[2].lemma) == ("that", "be"):
        at, word = 0, tokens[3]
    else:
        return
    if tokens[at].is_reference and word.text in guard.BARE_AGGREGATES:
        graph.finish(node, "AGGREGATE", operator_rule.aggregate_tag(word.text), [(at, at)])


def _existence(graph: Rewriter, node: Node) -> None:
    tokens, last = node.tokens, len(node.tokens) - 1
    if (
        tokens[0].lemma in ("be", "if")
        and tokens[last].is_reference
        and all(token.lemma in ("there", "be", "a", "an", "any") for token in tokens[1:last])
    ):
        graph.finish(node, "BOOLEAN", "EXIST", [(last, last)])


_RULES = (
    _drop_determiners,
    _noun_predicate,
    _noun_runs,
    _leading_preposition,
    _compounds,
    _adjective_phrases,
    _inner_noun_predicates,
    _adjective_filter,
    _preposition_filter,
    _modifier_filter,
    _verb_filter,
    _bare_aggregate,
    _existence,
    operator_rule.apply,
)
