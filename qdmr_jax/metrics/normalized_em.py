"""NormEM: exact match after rewriting both sides to a normal form (Wolfson et al. 2020)."""

from qdmr_jax.metrics import steps
from qdmr_jax.metrics.english import tagger
from qdmr_jax.metrics.english.tokens import Annotator
from qdmr_jax.metrics.normal_form import ordering
from qdmr_jax.metrics.normal_form.nodes import Rewriter
from qdmr_jax.metrics.normal_form.rules import apply_rules


def normalized_exact_match(prediction: steps.TextOrParse, gold: steps.TextOrParse) -> float:
    """1.0 if the two decompositions have the same normal form, else 0.0."""
    return float(forms_match(steps.text_of(prediction), steps.text_of(gold), tagger.shipped()))


def forms_match(prediction: str, gold: str, annotate: Annotator) -> bool:
    """NormEM's verdict under a given tagger."""
    wanted = normal_form(gold, annotate)
    if wanted is None:
        return False
    if steps.raw_steps(prediction) == steps.raw_steps(gold):
        return True
    found = normal_form(prediction, annotate)
    return found is not None and found.lower() == wanted.lower()


def normal_form(text: str, annotate: Annotator) -> str | None:
    """The text's normal form, or None if it has none."""
    if steps.is_oversized(text):
        return None
    written = steps.node_labels(steps.raw_steps(text))
    graph = Rewriter(written, annotate)
    apply_rules(graph)
    labels = {
        number: node.label or " ".join([token.lemma for token in node.tokens])
        for number, node in graph.nodes.items()
    }
    by_age = sorted(graph.nodes.items(), key=lambda item: item[1].linked_at)
    edges = {number: node.edges for number, node in by_age}
    try:
        ordering.sort_filter_chains(labels, edges)
        labels = ordering.renumbered(labels, edges)
    except ordering.OrderingError:
        labels = written
    numbers = sorted(labels)
    if numbers != list(range(1, len(labels) + 1)):
        return None
    return steps.printed([labels[number] for number in numbers])
