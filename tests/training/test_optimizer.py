import jax
import numpy as np
import optax
import pytest
from ml_collections import ConfigDict

from qdmr_jax.training.optimizer import _clipping, make_optimizer, rate_schedule

OPTIONS = {
    "learning_rate": 0.5,
    "backbone_learning_rate": 0.1,
    "clip_norm": 1.0,
    "adam_beta2": 0.999,
    "adam_epsilon": 1e-8,
    "schedule": "linear",
    "warmup_fraction": 0.5,
}


def test_the_rate_rises_from_its_floor_and_falls_back_to_it():
    rates = rate_schedule("linear", 6, 1 / 3, floor=0.2)(np.arange(7))
    np.testing.assert_allclose(rates, [0.2, 0.6, 1, 0.8, 0.6, 0.4, 0.2], rtol=1e-6)


def test_weight_decay_bypasses_adam_and_follows_each_groups_rate():
    options = ConfigDict(OPTIONS | {"weight_decay": 0.01, "rate_floor": 0.25})
    optimizer = make_optimizer(options, 4, "old".__eq__)
    params = {"old": np.float32(3), "new": np.float32(7)}
    gradients = {"old": np.float32(0), "new": np.float32(-0.2)}
    updates, _ = jax.jit(optimizer.update)(gradients, optimizer.init(params), params)
    np.testing.assert_allclose(updates["old"], -0.25 * 0.1 * 0.03, rtol=1e-4)
    np.testing.assert_allclose(updates["new"], -0.25 * 0.5 * (-1 + 0.07), rtol=1e-4)


@pytest.mark.parametrize("size", [0, 1e-3, 50])
def test_clipping_is_optaxs(size):
    random = np.random.default_rng(0)
    gradients = [size * random.normal(size=shape) for shape in [(), (7,), (3, 48)]]
    ours, theirs = (
        jax.jit(clipping.update)(gradients, optax.EmptyState())[0]
        for clipping in (_clipping(2.0), optax.clip_by_global_norm(2.0))
    )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5)
