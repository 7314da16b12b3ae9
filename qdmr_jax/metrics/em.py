"""EM: the same text, apart from case, spacing and the word "return"."""

from qdmr_jax.metrics.steps import printed, raw_steps


def exact_match(prediction: str, gold: str) -> float:
    """1.0 if the two decompositions have the same text, else 0.0."""
    return float(printed(raw_steps(prediction)).lower() == printed(raw_steps(gold)).lower())
