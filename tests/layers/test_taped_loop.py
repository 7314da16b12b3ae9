import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.taped_loop import taped_unroll

RESTARTS = np.array([[1, 0, 1], [1, 0, 0]], bool)


class Cell(nn.Module):
    @nn.compact
    def __call__(self, state, given):
        inner = jnp.tanh(Dense(5, "float32", name="inner")(state * given))
        return (Dense(4, "float32", use_bias=False, name="outer")(inner),) * 2


class Loop(nn.Module):
    @nn.compact
    def __call__(self, start, inputs):
        return taped_unroll(Cell(name="cell"), Cell.__call__, start, inputs, RESTARTS, "float32")


def plain_loop(params, start, inputs):
    inner, outer = (params["params"]["cell"][name] for name in ("inner", "outer"))
    outputs = [start[:, 0]]
    for at in range(3):
        state = jnp.where(RESTARTS[:, at, None], start[:, at], outputs[-1])
        hidden = jnp.tanh(state * inputs[:, at] @ inner["kernel"] + inner["bias"])
        outputs.append(hidden @ outer["kernel"])
    return jnp.stack(outputs[1:], axis=1)


def test_the_value_and_every_gradient_are_those_of_a_plain_loop():
    random = np.random.default_rng(0)
    start, inputs, weights = random.normal(size=(3, 2, 3, 4)).astype("float32")
    shapes = jax.eval_shape(Loop().init, jax.random.key(0), start, inputs)
    params = jax.tree.map(lambda like: random.normal(size=like.shape).astype("float32"), shapes)

    def evaluated(loop):
        both = jax.value_and_grad(lambda given: (loop(*given) * weights).sum())
        return jax.tree.leaves(jax.jit(both)((params, start, inputs)))

    for found, expected in zip(evaluated(Loop().apply), evaluated(plain_loop), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
