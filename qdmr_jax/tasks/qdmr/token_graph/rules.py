"""The rules of a well-formed token graph, as an integer program over the edges that it may have."""

import collections
from collections.abc import Mapping, Sequence

from qdmr_jax.metrics.lf.vocabulary import ignored_words
from qdmr_jax.tasks.qdmr.token_graph.graph import DUP, DUPLICATE, MARKERS, SPAN, Edge, Tag
from qdmr_jax.tasks.qdmr.token_graph.program import Program

_ByTag = dict[Tag, list[int]]  # a token's variables

_SPAN, _DUPLICATE = Tag.read(SPAN), Tag.read(DUPLICATE)
_ANY_NUMBER = ("union-sub", "boolean-sub")
_AT_MOST_ONE = ("aggregate-arg", "superlative-attribute")
_NEVER_ONE = ("union-sub", "comparison-arg", "intersection-intersection")
# A token that sends one of these must send all of the set. A content word may stand in for one.
_SETS = {
    f"{operator}-{trigger}": arguments.split()
    for operator, triggers, arguments in (
        ("arithmetic", "left right", "left right"),
        ("discard", "sub exclude", "sub exclude"),
        ("group", "key value", "key value"),
        ("superlative", "sub attribute", "sub attribute"),
        ("comparative", "sub attribute", "sub attribute"),
        ("comparative", "condition", "sub attribute condition"),
        ("filter", "condition", "sub condition"),
        ("boolean", "condition", "sub condition"),
        ("intersection", "projection", "projection intersection"),
        ("sort", "order", "sub order"),
    )
    for trigger in triggers.split()
}


def is_possible(tokens: Sequence[str], edge: Edge) -> bool:
    source, target, tag = edge
    if tag == DUPLICATE:
        return tokens[source] == DUP and tokens[target] not in MARKERS
    return source < target if tag == SPAN else source != target


def add_rules(program: Program, tokens: Sequence[str], edges: Sequence[Edge]) -> None:
    """The program's first variables choose the `edges`. Two of them may join the same pair."""
    sent: list[_ByTag] = [collections.defaultdict(list) for _ in tokens]
    received: list[_ByTag] = [collections.defaultdict(list) for _ in tokens]
    for variable, (source, target, tag) in enumerate(edges):
        sent[source][Tag.read(tag)].append(variable)
        received[target][Tag.read(tag)].append(variable)
    content: dict[int, int] = {}  # can be 1 only if the token's node has a content word so far
    roots = []
    for token in sorted({token for edge in edges for token in edge[:2]}):
        roots.append(_place_rules(program, tokens[token], sent[token], received[token]))
        content[token] = program.variable()
        if not _is_content(tokens[token]):
            copies = sent[token].get(_DUPLICATE, ())
            reasons = [v for v in copies if _is_content(tokens[edges[v].target])]
            for span in received[token].get(_SPAN, ()):
                reasons.append(program.only_with_both(span, content[edges[span].source]))
            program.require([content[token]], reasons, most=0)
        arguments = {tag: variables for tag, variables in sent[token].items() if tag.argument}
        _argument_rules(program, arguments, sent[token].get(_SPAN, []), content[token])
    program.require(roots, least=1, most=1)


def _is_content(token: str) -> bool:
    return token not in MARKERS and token.lower() not in ignored_words("select", ())


def _place_rules(program: Program, token: str, sent: _ByTag, received: _ByTag) -> int:
    """Spans are chains, entered only at their ends. Returns whether the token is a root."""
    span_out, span_in = sent.get(_SPAN, []), received.get(_SPAN, [])
    leaving = [v for variables in sent.values() for v in variables]
    entering = [v for tag, variables in received.items() if tag != _SPAN for v in variables]
    is_in_node, is_entered = program.any_of(leaving + span_in), program.any_of(entering)
    program.require(span_in, most=1)
    if token == DUP:
        program.require(copies := sent.get(_DUPLICATE, []), most=1)
        program.require([is_in_node], copies, most=0)
        program.require([is_entered], copies, most=0)
    is_root = program.variable()
    program.require(states := [is_root, is_entered, *span_out], most=1)
    program.require(states, [is_in_node], least=0)
    program.require([is_root], [is_in_node], most=0)
    return is_root


def _argument_rules(program: Program, sent: _ByTag, span_out: list[int], content: int) -> None:
    """A token sends a span, or the arguments that one operator needs."""
    sends = {tag: program.any_of(variables) for tag, variables in sent.items()}
    kinds = collections.defaultdict(list)
    for tag, variables in sent.items():
        kinds[tag.operator, tag.properties].append(sends[tag])
        if tag.name in _AT_MOST_ONE or (tag.argument == "sub" and tag.name not in _ANY_NUMBER):
            program.require(variables, most=1)
        if tag.name in _NEVER_ONE:
            program.require(variables, [sends[tag]] * 2, least=0)
        if needed := [tag._replace(argument=name) for name in _SETS.get(tag.name, ())]:
            found = [sends[other] for other in needed if other in sends]
            program.require([content, *found], [sends[tag]] * len(needed), least=0)
    program.require([*span_out, *map(program.any_of, kinds.values())], most=1)


def obeys_rules(tokens: Sequence[str], edges: Sequence[Edge]) -> bool:
    if not edges or not all(is_possible(tokens, edge) for edge in edges):
        return False
    program = Program()
    program.require([program.variable() for _ in edges], least=len(edges))
    add_rules(program, tokens, edges)
    return program.solve() is not None


def best_edges(tokens: Sequence[str], gains: Mapping[Edge, float]) -> tuple[Edge, ...] | None:
    """Of these possible edges, one to a pair, those that obey the rules and gain the most."""
    program, pairs = Program(), collections.defaultdict(list)
    for edge, gain in gains.items():
        pairs[edge[:2]].append(program.variable(-gain))
    for variables in pairs.values():
        program.require(variables, most=1)
    add_rules(program, tokens, list(gains))
    values = program.solve() if gains else None
    return None if values is None else tuple(e for e, v in zip(gains, values, strict=False) if v)
