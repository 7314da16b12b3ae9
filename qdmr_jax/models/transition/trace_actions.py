"""Reads the search's tree of symbols as a tree of actions (the paper's Figure 4)."""

import collections
import dataclasses
from typing import Literal, NamedTuple

import numpy as np

from qdmr_jax.models.transition.searcher import Path
from qdmr_jax.models.transition.symbols import END, FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP, Codec
from qdmr_jax.models.transition.vocabulary import Trie
from qdmr_jax.search.nested import ROOT, Tree

# A hypothesis, as its graph symbols after [A1].
Prefix = tuple[int, ...]


class Score(NamedTuple):
    log_prob: float  # of the last symbol
    total: float


# For each hypothesis that the search expanded, the next symbols that it proposed, best first.
Proposals = dict[Prefix, dict[int, Score]]


@dataclasses.dataclass(frozen=True)
class Token:
    text: str
    log_prob: float
    rivals: tuple[tuple[str, float], ...]  # the other symbols proposed there, with log-probs


@dataclasses.dataclass(frozen=True)
class Action:
    prefix: Prefix  # up to the symbol that closes it
    text: str
    tokens: tuple[Token, ...]
    total: float  # the log-probability of the graph so far
    # Kept: expanded or returned. Unseen: a step of the gold graph that the search never completed.
    fate: Literal["kept", "dropped", "unseen"]

    @property
    def log_prob(self) -> float:
        """The confidence of Eq. 6."""
        return sum(token.log_prob for token in self.tokens)

    @property
    def step(self) -> int:
        return len(action_ends(self.prefix))

    @property
    def parent(self) -> Prefix:
        return graph_before(self.prefix)

    @property
    def ends_graph(self) -> bool:
        return self.prefix[-1] == END


def action_ends(prefix: Prefix) -> list[int]:
    """The length of the prefix at the end of each of its closed actions."""
    return [index + 1 for index, symbol in enumerate(prefix) if symbol < FIRST_REFERENCE]


def graph_before(prefix: Prefix) -> Prefix:
    """The partial graph that the action of the last symbol extends."""
    return prefix[: max(action_ends(prefix[:-1]), default=0)]


def symbol_text(codec: Codec, prefix: Prefix) -> str:
    """The last symbol, in the paper's notation. A piece that continues a word has a hyphen."""
    symbol = prefix[-1]
    if symbol == END:
        return "[END]"
    if symbol == NEXT_STEP:
        return f"[A{len(action_ends(prefix)) + 1}]"
    if symbol < FIRST_TOKEN:
        return codec.decode_step([symbol])
    piece = codec.piece_text(symbol - FIRST_TOKEN)
    return (piece[1:] or "␣") if piece.startswith(" ") else "-" + piece


def read_proposals(tree: Tree, trie: Trie[np.ndarray]) -> Proposals:
    graph_symbol = [*range(FIRST_TOKEN), *(FIRST_TOKEN + trie.token).tolist()]
    prefixes: list[Prefix] = []
    proposals = {}
    for slot in range(int(tree.size)):  # a parent's slot is before its children's
        parent, symbol, total = (
            part[slot].item() for part in (tree.nodes.parent, tree.nodes.symbol, tree.nodes.score)
        )
        prefixes.append(() if parent == ROOT else (*prefixes[parent], graph_symbol[symbol]))
        best = zip(tree.next_symbol[slot].tolist(), tree.next_log_prob[slot].tolist(), strict=True)
        proposals[prefixes[slot]] = {
            graph_symbol[symbol]: Score(log_prob, total + log_prob)
            for symbol, log_prob in best
            if log_prob > -np.inf
        }
    return proposals


def read_actions(
    codec: Codec, proposals: Proposals, returned: list[Path], gold: Path | None, inner: int
) -> list[Action]:
    """Each kept graph's best `inner` actions, and any others that are kept or gold. Best first."""
    scores = {
        (*prefix, symbol): score
        for prefix, options in proposals.items()
        for symbol, score in options.items()
    }
    closed = {prefix for prefix in scores if prefix[-1] < FIRST_REFERENCE}
    kept = closed & {*proposals, *(tuple(path.symbols) for path in returned)}

    siblings = collections.defaultdict(list)
    for prefix in sorted(closed, key=lambda prefix: -scores[prefix].total):
        siblings[graph_before(prefix)].append(prefix)
    shown = kept.union(*(group[:inner] for group in siblings.values()))

    if gold:
        symbols = tuple(gold.symbols)
        shown.update(symbols[:end] for end in action_ends(symbols))
        for index, (before, after) in enumerate(
            zip([0.0, *gold.scores], gold.scores, strict=False)
        ):
            scores.setdefault(symbols[: index + 1], Score(after - before, after))

    def token(prefix: Prefix) -> Token:
        rivals = (
            (symbol_text(codec, (*prefix[:-1], symbol)), score.log_prob)
            for symbol, score in proposals.get(prefix[:-1], {}).items()
            if symbol != prefix[-1]
        )
        return Token(symbol_text(codec, prefix), scores[prefix].log_prob, tuple(rivals))

    def action(prefix: Prefix) -> Action:
        start = len(graph_before(prefix))
        return Action(
            prefix,
            codec.decode_step(prefix[start:-1]),
            tuple(token(prefix[: index + 1]) for index in range(start, len(prefix))),
            scores[prefix].total,
            "kept" if prefix in kept else "dropped" if prefix in closed else "unseen",
        )

    return sorted(map(action, shown), key=lambda action: -action.total)
