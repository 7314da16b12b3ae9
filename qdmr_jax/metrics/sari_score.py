"""SARI: credit for the question's n-grams that are rightly kept or deleted, and for new ones."""

from qdmr_jax.metrics.steps import TextOrParse, printed, raw_steps, text_of

_Ngrams = set[tuple[str, ...]]
_LONGEST_NGRAM = 4


def sari(prediction: TextOrParse, gold: TextOrParse, question: str) -> float:
    """From 0 to 1. Give the question as the gold file has it: a trailing space counts."""
    texts = question, *(printed(raw_steps(text_of(each))) for each in (prediction, gold))
    token_lists = [text.split(" ") for text in texts]
    total = 0.0
    for n in range(1, _LONGEST_NGRAM + 1):
        source, found, wanted = (_ngrams(tokens, n) for tokens in token_lists)
        total += _f1(source & found, source & wanted)
        total += _f1(found - source, wanted - source)
        total += _precision(source - found, source - wanted)
    return total / (3 * _LONGEST_NGRAM)


def _ngrams(tokens: list[str], n: int) -> _Ngrams:
    return set(zip(*(tokens[start:] for start in range(n)), strict=False))


def _precision(proposed: _Ngrams, wanted: _Ngrams) -> float:
    return len(proposed & wanted) / len(proposed) if proposed else 1.0


def _f1(proposed: _Ngrams, wanted: _Ngrams) -> float:
    precision, recall = _precision(proposed, wanted), _precision(wanted, proposed)
    return 2 * precision * recall / (precision + recall) if precision and recall else 0.0
