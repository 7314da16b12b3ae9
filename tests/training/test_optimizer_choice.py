"""RMSProp and Adagrad, as the baselines' published configs set them, against their formulas."""

import numpy as np
import pytest

from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.optimizer import make_optimizer

GRADIENTS = (0.5, -1.0, 0.25)


@pytest.mark.parametrize(
    ("spec", "squares", "kept", "added", "rates"),
    [
        ("cwq_seq2seq", 0.0, 0.95, 0.05, np.linspace(0.01, 0.01 * 0.98**75, 4)),
        ("cwq_pointer_generator", 0.1, 1.0, 1.0, [0.15] * 3),
    ],
)
def test_a_step_is_the_gradient_over_the_root_of_its_squares(spec, squares, kept, added, rates):
    optimizer = make_optimizer(load_config(spec).train, len(GRADIENTS), lambda _: False)
    state = optimizer.init(params := {"weight": np.float32(0)})
    for gradient, rate in zip(GRADIENTS, rates, strict=False):
        updates, state = optimizer.update({"weight": np.float32(gradient)}, state, params)
        squares = kept * squares + added * gradient**2
        assert updates["weight"] == pytest.approx(-rate * gradient / squares**0.5, rel=1e-4)
