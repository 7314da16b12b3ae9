"""Lets graphs that say the same thing add up their chances.

A decomposition that can be worded or ordered in many ways has its probability spread over them all,
so the likeliest graph need not be of the likeliest decomposition.
"""

from collections.abc import Sequence

import numpy as np

from qdmr_jax.tasks.qdmr.graph import Graph

_TIE = 1e-9  # sums of the same chances may differ by rounding


def winner(question: str, graphs: Sequence[Graph], chances: np.ndarray) -> int:
    """The graph likeliest to match a draw from `chances`, by NormEM and LF-EM together.

    `chances` sum to 1. Of graphs with equal support, the likeliest wins.
    """
    if chances.max() > 0.5 or len(graphs) < 3:  # no others can outvote it
        return int(chances.argmax())
    support = sum(_agreement(forms) @ chances for forms in _forms(question, graphs))
    return int(np.argmax(support + _TIE * chances))


def _forms(question: str, graphs: Sequence[Graph]) -> tuple[list[str], list[str]]:
    """What the two metrics compare. A graph with no such form agrees with itself alone."""
    # These load word tables, which a parse with a clear winner can do without.
    from qdmr_jax.metrics.english import tagger
    from qdmr_jax.metrics.lf_em import logical_form_key
    from qdmr_jax.metrics.normalized_em import normal_form

    texts = list(map(str, graphs))
    return (
        [(normal_form(text, tagger.shipped()) or text).lower() for text in texts],
        [logical_form_key(text, question) or text for text in texts],
    )


def _agreement(forms: Sequence[str]) -> np.ndarray:
    return np.array([[one == other for other in forms] for one in forms])
