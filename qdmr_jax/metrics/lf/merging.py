"""Folds filters and projections into the steps that they narrow, as one bag of words."""

import collections

from qdmr_jax.metrics import steps
from qdmr_jax.metrics.lf.reading import NoLogicalFormError, Step

_ABSORBS = {"filter": ("filter", "select"), "project": ("select",)}
# Only filters that refer to each other in a circle get this far.
_MOST_MERGES = steps.MAX_STEPS**2
_MOST_EDGES = steps.MAX_CHARACTERS


def merged(nodes: dict[int, Step]) -> dict[int, Step]:
    """The graph after all merges. A step that has other users stays for them."""
    nodes = dict(nodes)
    queue = collections.deque(nodes)
    merges = 0
    while queue:
        number = queue.popleft()
        target = _absorbed(nodes, number)
        if target is None:
            continue
        outer, inner = nodes[number], nodes[target]
        edges = inner.edges + tuple(edge for edge in outer.edges if edge[0] != target)
        merges += 1
        if target == number or merges > _MOST_MERGES or len(edges) > _MOST_EDGES:
            raise NoLogicalFormError
        operator = outer.operator if edges else "select"
        nodes[number] = Step(operator, (), edges, outer.words | inner.words)
        if not _users(nodes, target):
            del nodes[target]
        queue += [number, *_users(nodes, number)]
    return nodes


def _absorbed(nodes: dict[int, Step], number: int) -> int | None:
    if number in nodes and (operator := nodes[number].operator) in _ABSORBS:
        for target, name in nodes[number].edges:
            if name == f"{operator}-sub" and nodes[target].operator in _ABSORBS[operator]:
                return target
    return None


def _users(nodes: dict[int, Step], number: int) -> list[int]:
    return list({user: None for user, step in nodes.items() for n, _ in step.edges if n == number})
