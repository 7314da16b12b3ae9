"""The cells, over packed rows, against Flax's own on one sequence at a time."""

import flax.linen as nn
import jax
import numpy as np
import pytest

from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.layers.recurrent import Gru, Lstm, final_states

WIDTH = 3
TOKENS = pack_sequences([[[0, 0, 0], [0], [0, 0]], [[0, 0, 0, 0]]], 6)
SPANS = [(0, 0, 3), (0, 3, 4), (0, 4, 6), (1, 0, 4)]
INPUTS, START = np.random.default_rng(0).normal(size=(2, 2, 6, WIDTH)).astype("float32")


def flax_step(kind, params):
    def gates(layer, names):
        parts = {key: np.split(value, len(names), axis=-1) for key, value in params[layer].items()}
        return {name: {key: parts[key][at] for key in parts} for at, name in enumerate(names)}

    if kind is Lstm:
        own = gates("project", ["ii", "if", "ig", "io"]) | gates("recur", ["hi", "hf", "hg", "ho"])
        for gate in "ifgo":
            own[f"h{gate}"]["bias"] = own[f"i{gate}"].pop("bias")
        return lambda state, x: nn.LSTMCell(WIDTH).apply({"params": own}, state, x)
    own = gates("project", ["ir", "iz", "in"]) | gates("recur", ["hr", "hz", "hn"])
    for gate in "rz":
        own[f"i{gate}"]["bias"] = own[f"i{gate}"]["bias"] + own[f"h{gate}"].pop("bias")
    return lambda state, x: nn.GRUCell(WIDTH).apply({"params": own}, state, x)


@pytest.mark.parametrize(("kind", "reverse"), [(Lstm, False), (Lstm, True), (Gru, False)])
def test_each_packed_sequence_is_read_as_if_alone(kind, reverse):
    cell, random = kind(WIDTH, "float32"), np.random.default_rng(1)
    shapes = jax.eval_shape(cell.init, jax.random.key(0), INPUTS, TOKENS)
    params = jax.tree.map(lambda one: random.normal(size=one.shape).astype("float32"), shapes)
    start = jax.tree.map(lambda _: START, jax.eval_shape(lambda: cell.zeros(1)))
    states = jax.jit(cell.apply, static_argnums=4)(params, INPUTS, TOKENS, start, reverse)
    hidden = np.asarray(jax.tree.leaves(states)[0])
    final = np.asarray(final_states(hidden, TOKENS, TOKENS, reverse))
    step = jax.jit(flax_step(kind, params["params"]))
    for row, first, stop in SPANS:
        order = range(first, stop)[:: -1 if reverse else 1]
        state = (START[row, order[0]],) * 2 if kind is Lstm else START[row, order[0]]
        for at in order:
            state, expected = step(state, INPUTS[row, at])
            np.testing.assert_allclose(hidden[row, at], expected, atol=1e-5)
        np.testing.assert_allclose(final[row, first:stop], [expected] * len(order), atol=1e-5)
