"""The optimiser under its schedule, and the compiled update."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.layers.compilation import Program
from qdmr_jax.layers.params import Params
from qdmr_jax.layers.reductions import global_norm
from qdmr_jax.storage.checkpoints import TrainState


class StepReport(NamedTuple):
    loss: Array
    gradient_norm: Array  # before clipping


def rate_schedule(
    kind: str, total_steps: int, warmup_fraction: float, floor: float = 0.0
) -> optax.Schedule:
    """Rises to 1 in a straight line, and falls. No step of the run has a rate of 0.

    With a `floor`, it rises from there, and a linear one falls back to it.
    """
    warmup = int(total_steps * warmup_fraction)
    rise = optax.linear_schedule(floor or 1 / (warmup + 1), 1, warmup)
    falls = {
        "linear": optax.linear_schedule(1, floor, total_steps - warmup),
        "inverse_sqrt": lambda since_peak: (1 + since_peak / (warmup + 1)) ** -0.5,
    }
    return optax.join_schedules([rise, falls[kind]], [warmup])


def _schedule(options: ConfigDict, total_steps: int) -> optax.Schedule:
    floor = options.get("rate_floor", 0.0)
    return rate_schedule(options.schedule, total_steps, options.warmup_fraction, floor)


def learning_rates(options: ConfigDict, total_steps: int) -> Callable[[int], dict[str, float]]:
    """The rates that a step used, by their config keys. The first step is 1."""
    schedule = jax.jit(_schedule(options, total_steps))
    keys = [key for key in ("learning_rate", "backbone_learning_rate") if key in options]
    return lambda step: {key: options[key] * float(schedule(step - 1)) for key in keys}


def _scaling(options: ConfigDict) -> optax.GradientTransformation:
    """Adam, unless the family offers another. RMSProp's smoothing is Adam's beta2."""
    smoothing, epsilon = options.adam_beta2, options.adam_epsilon
    return {
        "adam": optax.scale_by_adam(b2=smoothing, eps=epsilon),
        "rmsprop": optax.scale_by_rms(smoothing, epsilon, eps_in_sqrt=False),
        "adagrad": optax.scale_by_rss(initial_accumulator_value=0.1, eps=epsilon),
    }[options.get("optimizer", "adam")]


def _clipping(limit: float) -> optax.GradientTransformation:
    """`optax.clip_by_global_norm`, as a product, which XLA fuses into what reads it."""

    def clip(gradients: Any, _: Any) -> Any:
        return optax.tree.scale(jnp.minimum(1, limit / global_norm(gradients)), gradients)

    return optax.stateless(clip)


def make_optimizer(
    options: ConfigDict, total_steps: int, is_pretrained: Callable[[str], bool]
) -> optax.GradientTransformation:
    """Pretrained weights get a lower rate than adapters and heads, which start from nothing."""
    new, decay = options.learning_rate, options.get("weight_decay")
    rates = {"backbone": options.get("backbone_learning_rate", new), "new": new}
    return optax.chain(
        _clipping(options.clip_norm),
        _scaling(options),
        # AdamW. Without a decay the chain lacks this link, as its stored states do.
        *([optax.add_decayed_weights(decay)] if decay else []),
        optax.scale_by_schedule(_schedule(options, total_steps)),
        optax.partition(
            {group: optax.scale_by_learning_rate(rate) for group, rate in rates.items()},
            lambda params: {path: "backbone" if is_pretrained(path) else "new" for path in params},
        ),
    )


def _accumulate(evaluate: Callable[[Any], Any], batch: Any, parts: int) -> Any:
    """Sums `evaluate` over parts of the batch, holding one part's activations at a time."""
    if parts == 1:
        return evaluate(batch)

    def split(rows: Array) -> Array:
        # Taking every n-th row leaves each row on its device.
        return rows.reshape(len(rows) // parts, parts, *rows.shape[1:]).swapaxes(0, 1)

    def add(total: Any, part: Any) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, evaluate(part)), None

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(evaluate, batch))
    return jax.lax.scan(add, zeros, jax.tree.map(split, batch))[0]


def make_update(
    summed_loss: Callable[[Params, Any], Array],
    optimizer: optax.GradientTransformation,
    options: ConfigDict,
    like: TrainState,
) -> Callable[[TrainState, Params, Any], tuple[TrainState, StepReport]]:
    """Returns `update(state, frozen, batch) -> (state, report)`, which consumes the old state."""

    def update(state: TrainState, frozen: Params, batch: Any) -> tuple[TrainState, StepReport]:
        def share_of_loss(params: Params, rows: Any) -> Array:
            return summed_loss(params | frozen, rows) / options.batch_size

        evaluate = functools.partial(jax.value_and_grad(share_of_loss), state.params)
        loss, gradients = _accumulate(evaluate, batch, options.microbatches)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        return TrainState(params, optimizer_state), StepReport(loss, global_norm(gradients))

    return Program(
        update,
        runs_long=True,
        donate_argnames="state",
        out_shardings=(jax.tree.map(lambda leaf: leaf.sharding, like), None),
    )
