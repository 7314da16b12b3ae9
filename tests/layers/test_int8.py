import jax
import numpy as np
import pytest

from qdmr_jax.layers import backend
from qdmr_jax.layers.int8 import frozen, frozen_product, int8_product, quantized

RANDOM = np.random.default_rng(0)
WEIGHTS, INPUTS = (RANDOM.normal(size=(rows, 96)).astype("float32") for rows in (40, 7))


@pytest.fixture(params=[True, False], ids=["unsigned", "signed"])
def multiply(request, monkeypatch):
    monkeypatch.setattr(backend, "has_int8", lambda: request.param)
    return jax.jit(lambda weights, inputs: int8_product(weights, inputs))


def relative_error(found, inputs, weights):
    wanted = inputs @ weights.T
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def test_whole_numbers_up_to_127_multiply_exactly(multiply):
    weights, inputs = (np.round(30 * part).clip(-127, 127) for part in (WEIGHTS, INPUTS))
    weights[:, 0], inputs[:, 0], inputs[0], weights[0] = 127, -127, 127, -127
    np.testing.assert_array_equal(multiply(quantized(weights), inputs), inputs @ weights.T)


def test_each_row_has_its_own_scale_and_zeros_stay_zeros(multiply):
    inputs = INPUTS * np.float32([1, 1e-6, 1e6, 1, 1, 1, 0])[:, None]
    found = multiply(quantized(WEIGHTS), inputs)
    for row in range(6):
        assert relative_error(found[row], inputs[row], WEIGHTS) < 0.015
    assert not found[6].any()
    np.testing.assert_array_equal(found[0], multiply(quantized(WEIGHTS), INPUTS)[0])


def test_naming_an_outlying_input_saves_the_others(multiply):
    sizes = np.float32([200] + [1] * 95)
    weights, inputs = WEIGHTS / sizes, INPUTS * sizes
    assert relative_error(multiply(quantized(weights), inputs), inputs, weights) > 0.1
    assert relative_error(multiply(quantized(weights, sizes), inputs), inputs, weights) < 0.015


def test_a_frozen_kernel_multiplies_forwards_and_backwards():
    cotangent = RANDOM.normal(size=(7, 40)).astype("float32")
    outputs, backwards = jax.vjp(lambda inputs: frozen_product(frozen(WEIGHTS.T), inputs), INPUTS)
    assert relative_error(outputs, INPUTS, WEIGHTS) < 0.015
    assert relative_error(backwards(cotangent)[0], cotangent, WEIGHTS.T) < 0.015


def test_it_also_runs_outside_jit():
    assert relative_error(int8_product(quantized(WEIGHTS), INPUTS), INPUTS, WEIGHTS) < 0.015


def test_the_unsigned_product_is_not_widened(monkeypatch):
    monkeypatch.setattr(backend, "has_int8", lambda: True)
    text = jax.jit(lambda x: int8_product(quantized(WEIGHTS), x)).lower(INPUTS).as_text()
    assert "(tensor<7x96xui8>, tensor<40x96xi8>) -> tensor<7x40xi32>" in text
