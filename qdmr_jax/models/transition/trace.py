"""Everything that `qdmr-jax explain` shows, taken from one run of the real search."""

import dataclasses
from typing import NamedTuple

import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.metrics.lf_em import logical_form_key
from qdmr_jax.models.transition.decoding import TransitionDecoder
from qdmr_jax.models.transition.searcher import Outcome, Path
from qdmr_jax.models.transition.symbols import FIRST_REFERENCE, FIRST_TOKEN
from qdmr_jax.models.transition.trace_actions import (
    Action,
    Proposals,
    action_ends,
    read_actions,
    read_proposals,
)
from qdmr_jax.models.transition.trace_gold import Verdict, find_blame, find_fall
from qdmr_jax.outputs import Decomposition
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.graph import Graph


class Pointer(NamedTuple):
    target: int  # the step that the reference names, from 1
    probabilities: list[float]  # of each earlier step (Eq. 5)


class Focus(NamedTuple):
    """What the decider looked at while it wrote one step."""

    attention: list[float]  # on each word of the question; the rest is on <s> and </s>
    pointers: list[Pointer]


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A finished graph."""

    result: Decomposition
    path: Path
    rank: int | None  # from 1; None for a gold graph that the search did not return
    is_gold: bool
    focus: list[Focus]  # a step each
    meaning: str | None  # what LF-EM compares

    def is_equivalent_to(self, other: "Candidate") -> bool:
        return self.meaning is not None and self.meaning == other.meaning


@dataclasses.dataclass(frozen=True)
class Explanation:
    settings: Settings
    candidates: list[Candidate]  # by rank
    actions: list[Action]
    verdict: Verdict | None  # None without a gold graph
    hit_limit: bool
    top_1: Decomposition  # what the same search returns when it is asked for one graph


def _result(
    decoder: TransitionDecoder, question: str, outcome: Outcome, given: Graph | None = None
) -> Decomposition:
    result = decoder.result(question, outcome, given)
    if result.error:
        raise InputError(result.error)
    return result


def _focus(decoder: TransitionDecoder, result: Decomposition) -> list[Focus]:
    question, graph = result.question_text, Graph.from_text(str(result))
    inspection, symbols = decoder.inspect(question, graph), decoder.codec.encode_graph(graph)
    lengths = [len(decoder.codec.tokens(" " + word)) for word in question.split()]
    on_words = inspection.attention[:, 1:-1] @ np.eye(len(lengths)).repeat(lengths, axis=0)
    ends = action_ends(tuple(symbols))
    return [
        Focus(
            attention=on_words[start : end - 1].mean(axis=0).tolist(),
            pointers=[
                Pointer(symbols[at] - FIRST_REFERENCE + 1, inspection.edges[at, :earlier].tolist())
                for at in range(start, end)
                if FIRST_REFERENCE <= symbols[at] < FIRST_TOKEN
            ],
        )
        for earlier, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
    ]


def _judge(
    decoder: TransitionDecoder, proposals: Proposals, best: Candidate, gold: Candidate, graph: Graph
) -> Verdict:
    unknown = decoder.vocabulary.unknown_words(best.result.question_text, graph)
    blame = find_blame(
        is_best=gold is best,
        is_equivalent=gold.is_equivalent_to(best),
        is_writable=not unknown,
        lead=gold.path.scores[-1] - best.path.scores[-1],
    )
    codec = decoder.codec.for_question(best.result.question_text)
    fall = None if gold.rank else find_fall(codec, proposals, tuple(gold.path.symbols))
    return Verdict(blame, fall, tuple(sorted(word.strip() for word in unknown)))


def explain(
    decoder: TransitionDecoder, question: str, settings: Settings, gold: Graph | None = None
) -> Explanation:
    """Raises InputError if the question or the gold graph is refused."""
    request = decoder.request(question)
    gold_symbols = decoder.codec.encode_graph(gold) if gold else None
    outcome, tree = decoder.trace(request, settings)
    best, proposals = _result(decoder, question, outcome), read_proposals(tree, request.trie)

    def candidate(result: Decomposition, path: Path, rank: int | None) -> Candidate:
        is_gold, focus = path.symbols == gold_symbols, _focus(decoder, result)
        meaning = logical_form_key(str(result), result.question_text)
        return Candidate(result, path, rank, is_gold, focus, meaning)

    results = zip((best, *best.alternatives), outcome.paths, strict=True)
    candidates = [candidate(*found, rank) for rank, found in enumerate(results, start=1)]
    gold_path = verdict = None
    if gold:
        wanted = next((found for found in candidates if found.is_gold), None)
        if wanted is None:
            scored = decoder.search_one(
                decoder.request(question, gold, may_continue=False), settings
            )
            wanted = candidate(_result(decoder, question, scored, gold), scored.paths[0], rank=None)
            candidates.append(wanted)
        gold_path, verdict = wanted.path, _judge(decoder, proposals, candidates[0], wanted, gold)

    codec = decoder.codec.for_question(question)
    actions = read_actions(codec, proposals, outcome.paths, gold_path, settings.inner)
    top_1 = decoder.result(
        question, decoder.search_one(request, dataclasses.replace(settings, top_k=1))
    )
    return Explanation(settings, candidates, actions, verdict, outcome.hit_limit, top_1)
