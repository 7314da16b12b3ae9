"""EM: the same text, apart from case, spacing and the word "return"."""

from qdmr_jax.metrics.steps import TextOrParse, printed, raw_steps, text_of


def exact_match(prediction: TextOrParse, gold: TextOrParse) -> float:
    """1.0 if the two decompositions have the same text, else 0.0."""
    found, wanted = (printed(raw_steps(text_of(each))).lower() for each in (prediction, gold))
    return float(found == wanted)
