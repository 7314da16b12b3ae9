"""The loss and its gradients from a script of your own, and one step down them.

python examples/own_training_step.py [MODEL_FOLDER]
"""

import sys

import jax

from qdmr_jax import Network

PAIRS = [
    ("How many tickets are open?", "return tickets ;return #1 that are open ;return number of #2"),
    ("When was ticket 7 opened?", "return ticket 7 ;return created_at of #1"),
]

network = Network.load(*sys.argv[1:])  # network.module is the Flax module
batch = network.batch(PAIRS)
loss_and_gradients = jax.jit(jax.value_and_grad(network.loss))
loss, gradients = loss_and_gradients(network.params, network.frozen, batch)
params = jax.tree.map(lambda value, slope: value - 1e-3 * slope, network.params, gradients)
print(f"loss {loss:.3f}, then {loss_and_gradients(params, network.frozen, batch)[0]:.3f}")
