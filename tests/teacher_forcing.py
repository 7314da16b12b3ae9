"""Scores whole graphs with the training path, as the reference for decoding."""

import functools

import jax
import numpy as np

from qdmr_jax.layers.params import variables
from qdmr_jax.models.transition.examples import EncodedExample, Widths, pack_batch


def batch_of(model, rows, widths=(64, 64, 320), keys=None):
    """Packs rows of (question, graph) pairs."""
    codec, vocabulary = model.codec, model.vocabulary
    encoded = [
        [
            EncodedExample(
                codec.encode_question(q), codec.encode_graph(g), vocabulary.own_tokens(q, g)
            )
            for q, g in row
        ]
        for row in rows
    ]
    widths = Widths(*widths[:2], widths[2] if model.lexicon else 0)
    return pack_batch(encoded, widths, vocabulary.shared_tokens, keys)


@functools.partial(jax.jit, static_argnames=("network", "train"))
def log_probs_of(network, params, batch, train=False):
    return network.apply(variables(params), batch, train)


def teacher_forced(model, question, graph):
    """The log-probability of each of the graph's symbols."""
    batch = batch_of(model, [[(question, graph)]])
    return np.asarray(log_probs_of(model.network, model.params, batch))[batch.weight > 0]
