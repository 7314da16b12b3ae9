"""LF-EM: exact match between logical forms (Hasson and Berant 2021)."""

from typing import Any

from qdmr_jax.metrics import steps
from qdmr_jax.metrics.lf.merging import merged
from qdmr_jax.metrics.lf.reading import NoLogicalFormError, Step, read_step
from qdmr_jax.metrics.lf.synonyms import word_classes


def logical_form_em(prediction: steps.TextOrParse, gold: steps.TextOrParse, question: str) -> float:
    """1.0 if both decompositions have a logical form and it is the same one, else 0.0."""
    found, wanted = _key_of(prediction, question), _key_of(gold, question)
    return float(wanted is not None and found == wanted)


def _key_of(value: Any, question: str) -> str | None:
    if steps.writes_no_text(value):
        return value.logical_form
    return logical_form_key(steps.text_of(value), question)


def logical_form_key(decomposition: str, question: str) -> str | None:
    """What LF-EM compares, or None. Keys are comparable only for the same question."""
    if steps.is_oversized(decomposition):
        return None
    try:
        nodes = dict(enumerate(map(read_step, steps.raw_steps(decomposition)), start=1))
    except NoLogicalFormError:
        return None
    return key_of_nodes(nodes, question)


def key_of_nodes(nodes: dict[int, Step], question: str) -> str | None:
    """The same, from steps that are already read, by their numbers."""
    if any(target not in nodes for step in nodes.values() for target, _ in step.edges):
        return None
    try:
        nodes = merged(nodes)
    except NoLogicalFormError:
        return None
    levels = steps.levels({n: [target for target, _ in step.edges] for n, step in nodes.items()})
    if levels is None:
        return None
    classes = word_classes(question)
    numbers: dict[int, int] = {}

    def key(step: Step) -> str:
        edges = sorted(f"({numbers.get(target, target)}, {name})" for target, name in step.edges)
        words = sorted({min(classes.get(word, (word,))) for word in step.words})
        properties = ",".join(sorted(step.properties))
        return f"{step.operator.upper()}[{properties}]{','.join(edges)}{{{','.join(words)}}}"

    final: dict[int, str] = {}
    for level in levels:
        keys = {node: key(nodes[node]) for node in level}
        given = {text: n for n, text in enumerate(sorted(set(keys.values())), len(final) + 1)}
        final.update((number, text) for text, number in given.items())
        numbers.update((node, given[text]) for node, text in keys.items())
    final = {node: key(step) for node, step in nodes.items() if node not in numbers} | final
    return "; ".join(final[number] for number in sorted(final))
