import jax
import numpy as np
import pytest

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.interaction import Interaction

WIDTH = 6
LENGTHS = [(3, 5), (19, 11)]  # of each question and its graph


def attend(query, states, side):
    scores = np.array([query @ (state @ side["key"]["kernel"]) for state in states]) / WIDTH**0.5
    weights = np.exp(scores - scores.max())
    return weights / weights.sum() @ (states @ side["value"]["kernel"])


def plain_loop(params, question, graph, literal):
    asks, builds = params["question_side"], params["graph_side"]
    for t in range(len(graph)):
        earlier = range(t + 1) if literal else [t]
        eq_1 = [attend(graph[s] @ builds["query"]["kernel"], question, asks) for s in earlier]
        eq_2 = [
            attend(token @ asks["query"]["kernel"], graph[: t + 1], builds) for token in question
        ]
        eq_3 = np.max(eq_1 + eq_2, axis=0)
        yield eq_3 if literal else graph[t] + eq_3 @ params["output"]["kernel"]


# At the larger scale, a maximum shared with later positions would make earlier weights underflow.
@pytest.mark.parametrize("scale", [1, 12])
@pytest.mark.parametrize("kind", ["residual", "literal"])
@pytest.mark.usefixtures("each_backend")
def test_the_layer_equals_a_plain_loop_over_the_equations(kind, scale):
    random = np.random.default_rng(0)
    questions = pack_sequences([[[0] * length for length, _ in LENGTHS]], 25)
    graphs = pack_sequences([[[0] * length for _, length in LENGTHS]], 18)
    asked, built = (random.normal(0, scale, (1, n, WIDTH)).astype("float32") for n in (25, 18))
    layer = Interaction(ModelConfig(BartConfig(1, WIDTH, 1, 1, 1, 1, 1, 1), interaction=kind))
    inputs = (asked, questions, built, graphs)
    shapes = jax.eval_shape(layer.init, jax.random.key(0), *inputs)
    params = jax.tree.map(lambda like: random.normal(0, 0.5, like.shape).astype("float32"), shapes)

    (final,) = jax.jit(layer.apply)(params, *inputs)
    for owner in range(len(LENGTHS)):
        question, graph = asked[questions.owner == owner], built[graphs.owner == owner]
        expected = list(plain_loop(params["params"], question, graph, kind == "literal"))
        np.testing.assert_allclose(final[graphs.owner[0] == owner], expected, atol=1e-4 * scale)
