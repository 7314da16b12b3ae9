"""Puts rewritten nodes in one order: first each chain of filters, then the whole graph."""

import re

from qdmr_jax.metrics import steps

Labels = dict[int, str]
Edges = dict[int, list[int]]

_PLAIN_FILTER = re.compile(r"FILTER\(@@([0-9]+)@@,@@([0-9]+)@@\)")
_CALL = re.compile(r"[A-Z]+[\[(]")
# Expanding references can double a key's length at each step.
_KEY_LENGTH = 2000


class OrderingError(Exception):
    """The reference fails here, and falls back to the text as written."""


def _operands(label: str) -> tuple[int, int]:
    """A plain filter's input and condition."""
    match = _PLAIN_FILTER.fullmatch(label)
    if match is None:
        raise OrderingError
    return int(match[1]), int(match[2])


def _users(edges: Edges, node: int) -> list[int]:
    return [user for user, targets in edges.items() if node in targets]


def _substituted(label: str, texts: Labels) -> str:
    if "@" not in label:
        return label
    try:
        return steps.MARKED_REFERENCE.sub(lambda match: texts[int(match[1])], label)
    except KeyError:
        raise OrderingError from None


def sort_filter_chains(labels: Labels, edges: Edges) -> None:
    """Sorts each run of filters, one feeding the next, by their conditions. Works in place."""
    inputs = {n: _operands(text)[0] for n, text in labels.items() if _PLAIN_FILTER.fullmatch(text)}
    fed = set(inputs.values())
    # As in the reference, this is not updated, so a walk can stray into a chain already sorted.
    continued = [
        node
        for node in inputs
        if node in fed and len(users := _users(edges, node)) == 1 and inputs.get(users[0]) == node
    ]
    handled: set[int] = set()
    for node in continued:
        if node not in handled:
            chain = _chain_through(node, continued, labels, edges)
            handled.update(chain)
            # A walk that strays into another operator changes nothing; into plain words, it fails.
            if _PLAIN_FILTER.fullmatch(top := labels[chain[-1]]) or not _CALL.match(top):
                _sort_chain(chain, labels, edges)


def _chain_through(node: int, continued: list[int], labels: Labels, edges: Edges) -> list[int]:
    for _ in continued:
        if (below := _operands(labels[node])[0]) not in continued:
            break
        node = below
    chain = [node]
    while chain[-1] in continued:
        users = _users(edges, chain[-1])
        if not users:
            raise OrderingError
        if users[0] in chain:
            break
        chain.append(users[0])
    return chain


def _sort_chain(chain: list[int], labels: Labels, edges: Edges) -> None:
    operands = {member: _operands(labels[member]) for member in chain}
    levels = steps.levels(edges)
    if levels is None:
        return
    keys: Labels = {}
    for level in levels:
        for node in level:
            keys[node] = _substituted(labels[node], keys)[:_KEY_LENGTH]
    ordered = sorted(chain, key=lambda member: keys.get(operands[member][1], ""))

    def repoint(node: int, old: int, new: int) -> None:
        labels[node] = labels[node].replace(f"@@{old}@@", f"@@{new}@@")
        edges[node] = [*(target for target in edges[node] if target not in (old, new)), new]

    for user in _users(edges, chain[-1]):
        repoint(user, chain[-1], ordered[-1])
    for member, source in zip(ordered, [operands[chain[0]][0], *ordered], strict=False):
        repoint(member, operands[member][0], source)


def renumbered(labels: Labels, edges: Edges) -> Labels:
    """Merges equal nodes and numbers them by level, then by label."""
    levels = steps.levels(edges)
    if levels is None:
        return labels
    final: Labels = {}
    references: Labels = {}
    for level in levels:
        texts = {node: _substituted(labels[node], references) for node in level}
        numbers = {text: n for n, text in enumerate(sorted(set(texts.values())), len(final) + 1)}
        final.update((number, text) for text, number in numbers.items())
        references.update((node, f"@@{numbers[text]}@@") for node, text in texts.items())
    return {node: label for node, label in labels.items() if node not in references} | final
