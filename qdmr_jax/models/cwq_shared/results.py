"""From the words that a model wrote to the result that its user sees."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qdmr_jax.outputs import SemanticParse
from qdmr_jax.tasks.cwq import sparql
from qdmr_jax.tasks.cwq.representations import DR, LF, MAX_TOKENS, SR, split_parts

logger = logging.getLogger(__name__)


class Written(NamedTuple):
    words: Mapping[str, Sequence[str]]  # by representation
    log_prob: float


def semantic_parse(question: str, best: Written, *others: Written) -> SemanticParse:
    if any(len(words) >= MAX_TOKENS[kind] - 1 for kind, words in best.words.items()):
        logger.warning("The search hit its length limit on %r", question)
    text = {kind: " ".join(words) for kind, words in best.words.items()}
    question_type, *predicates = split_parts(text.get(SR, "")) or [None]
    return SemanticParse(
        question_text=question,
        decomposition=text.get(DR),
        sub_questions=split_parts(text.get(DR, "").replace(" 's", "'s")),
        question_type=question_type,
        predicates=tuple(str(predicate).removeprefix("ns:") for predicate in predicates),
        sparql=sparql.restore(text[LF]) if LF in text else None,
        log_prob=best.log_prob,
        confidence=math.exp(best.log_prob),
        alternatives=tuple(semantic_parse(question, other) for other in others),
    )
