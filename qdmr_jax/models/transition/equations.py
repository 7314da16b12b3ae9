"""The paper's equations, each written once.

Training calls these. Decoding has a quicker form, in incremental.py, that works on a cache. Edit an
equation here, and the next run finds that the two disagree, says so, and decodes with these too.

A row of a batch holds several examples end to end, which the masks keep apart. `product` is an
einsum whose operands have the type `dtype`.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.layers.attention import MASKED
from qdmr_jax.layers.matmul import product


def attend_to_question(
    graph_queries: Float[Array, "rows graph width"],
    question_keys: Float[Array, "rows question width"],
    question_values: Float[Array, "rows question width"],
    in_question: Bool[Array, "rows graph question"],
    dtype: str,
) -> Float[Array, "rows graph width"]:
    """Each position t of the graph attends over its question (Eq. 1)."""
    scores = product("rtd,rqd->rtq", graph_queries, question_keys, dtype)
    weights = jax.nn.softmax(jnp.where(in_question, scores, MASKED))
    return product("rtq,rqd->rtd", weights, question_values, dtype)


def attend_to_graph(
    question_queries: Float[Array, "rows question width"],
    graph_keys: Float[Array, "rows graph width"],
    graph_values: Float[Array, "rows graph width"],
    own_tokens: Int[Array, "rows graph own"],
    up_to_t: Bool[Array, "rows graph graph"],
    dtype: str,
) -> Float[Array, "rows graph own width"]:
    """At each position t, each token of its question attends over the positions s <= t (Eq. 2)."""
    scores = product("rqd,rsd->rqs", question_queries, graph_keys, dtype)
    scores = jnp.take_along_axis(scores, own_tokens.swapaxes(1, 2), axis=1, mode="clip")
    weights = jax.nn.softmax(jnp.where(up_to_t[:, :, None], scores[:, None], MASKED))
    return product("rtqs,rsd->rtqd", weights, graph_values, dtype)


def pool(
    attended: Float[Array, "rows graph count width"], counts: Bool[Array, "rows graph count"]
) -> Float[Array, "rows graph width"]:
    """The maximum over the results of Eq. 1 and Eq. 2 (Eq. 3)."""
    return jnp.where(counts[..., None], attended, MASKED).max(axis=2)


def node_log_probs(
    final: Float[Array, "rows graph width"],
    embeddings: Float[Array, "*rows nodes width"],
    bias: Float[Array, "*rows nodes"],
    in_vocabulary: Bool[Array, "#rows #graph #nodes"],
    dtype: str,
) -> Float[Array, "rows graph nodes"]:
    """The softmax over this question's vocabulary (Eq. 4). All rows may share one table."""
    spec = "rtd,rvd->rtv" if embeddings.ndim == 3 else "rtd,vd->rtv"
    logits = product(spec, final, embeddings, dtype) + bias[..., None, :]
    return jax.nn.log_softmax(jnp.where(in_vocabulary, logits, MASKED))


def edge_logits(
    query: Float[Array, "rows graph width"],
    states: Float[Array, "rows graph width"],
    is_seen: Bool[Array, "rows graph graph"],
    in_step: Float[Array, "rows graph steps"],
    dtype: str,
) -> Float[Array, "rows graph steps"]:
    """Scores each step's mean state as the target of a reference (Eq. 5). `query` is W^ref h."""
    # The score against a step's mean state is the mean of the scores against its tokens.
    scores = product("rtd,rsd->rts", query, states, dtype)
    return (jnp.where(is_seen, scores, 0) @ in_step) / jnp.maximum(is_seen @ in_step, 1)


def edge_log_probs(
    logits: Float[Array, "*batch steps"], step: Int[Array, "*batch"]
) -> Float[Array, "*batch steps"]:
    """The softmax of Eq. 5, over the steps before `step`."""
    is_earlier = jnp.arange(logits.shape[-1]) < step[..., None]
    return jax.nn.log_softmax(jnp.where(is_earlier, logits, MASKED))


def summed_loss(
    log_probs: Float[Array, "rows graph"], weight: Float[Array, "rows graph"]
) -> Float[Array, ""]:
    """Eq. 7 over Eq. 6, summed over the examples. `weight` is 1 over each one's actions."""
    return -(log_probs * weight).sum()
