"""The verdicts of `qdmr-jax explain` for many questions, from batched searches and no trace."""

from collections.abc import Callable, Sequence

from qdmr_jax.errors import InputError
from qdmr_jax.metrics.lf_em import logical_form_em
from qdmr_jax.models.decoder import RowVerdict
from qdmr_jax.models.transition.decoding import TransitionDecoder
from qdmr_jax.models.transition.trace_gold import find_blame
from qdmr_jax.outputs import Decomposition
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.graph import Graph


def _judge(
    decoder: TransitionDecoder, best: Decomposition, gold: Graph, gold_log_prob: float | None = None
) -> RowVerdict:
    """Without the gold's score, the search's faults are put down to the model."""
    if best.log_prob is None:
        return RowVerdict("refused", best, error=best.error)
    question, encode = best.question_text, decoder.codec.encode_graph
    try:
        is_best = encode(gold) == encode(Graph.from_text(str(best)))
    except InputError as error:
        return RowVerdict("refused", best, error=str(error))
    unknown = set() if is_best else decoder.vocabulary.unknown_words(question, gold)
    blame = find_blame(
        is_best=is_best,
        is_equivalent=not is_best and bool(logical_form_em(str(best), str(gold), question)),
        is_writable=not unknown,
        lead=0 if gold_log_prob is None else gold_log_prob - best.log_prob,
    )
    return RowVerdict(blame, best, gold_log_prob, tuple(sorted(word.strip() for word in unknown)))


def verdicts(
    decoder: TransitionDecoder,
    questions: Sequence[str],
    golds: Sequence[Graph],
    settings: Settings,
    progress: Callable[[], object] | None = None,
) -> list[RowVerdict]:
    """A gold graph is scored only where that decides between the search and the model."""
    results = decoder.parse_all(questions, settings, progress)
    found = [_judge(decoder, best, gold) for best, gold in zip(results, golds, strict=True)]
    undecided = [at for at, row in enumerate(found) if row.verdict == "model"]
    forced = [
        decoder.request(results[at].question_text, golds[at], may_continue=False)
        for at in undecided
    ]
    for index, scored in decoder.decode(forced, settings):
        at = undecided[index]
        if scored.error:
            found[at] = RowVerdict("refused", results[at], error=scored.error)
        else:
            found[at] = _judge(decoder, results[at], golds[at], scored.log_prob)
    return found
