"""Which symbols may come next. It only removes candidates, so scores stay the model's own.

The search's symbols are the graph's, except that FIRST_TOKEN + i means node i of the trie.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from qdmr_jax.models.transition.examples import FIRST_TOKEN_NODE, REFERENCE_NODE
from qdmr_jax.models.transition.symbols import FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP
from qdmr_jax.models.transition.vocabulary import ANY_TOKEN, WORD_START, Trie
from qdmr_jax.search.nested import Rows

# Values of Grammar.forced that are not symbols.
FREE = -1
CLOSE = -2  # NEXT_STEP or END


class Grammar(NamedTuple):
    trie: Trie  # [tries, nodes]: one for each question, or one for all
    forced: Int[Array, "questions symbols"]  # what must follow each position

    def trie_of(self, rows: Rows) -> Int[Array, " rows"]:
        return rows.question if len(self.trie.token) > 1 else jnp.zeros_like(rows.question)


def graph_symbols(grammar: Grammar, rows: Rows) -> Int[Array, " rows"]:
    """Each row's last symbol, as the decider knows it."""
    node = rows.symbol - FIRST_TOKEN
    token = grammar.trie.token[grammar.trie_of(rows), jnp.maximum(node, 0)]
    return jnp.where(node < 0, rows.symbol, FIRST_TOKEN + token)


def next_log_probs(
    grammar: Grammar,
    rows: Rows,
    nodes: Float[Array, "rows nodes"],
    edges: Float[Array, "rows steps"],
) -> Float[Array, "rows symbols"]:
    """Joins the log-probabilities of Eq. 4 and Eq. 5, with -inf for what may not come next."""
    trie, own, node = grammar.trie, grammar.trie_of(rows), rows.symbol - FIRST_TOKEN
    in_word = (node >= 0)[:, None]
    between_words = ~in_word | trie.ends_word[own, jnp.maximum(node, 0)][:, None]

    may_close = between_words & (rows.symbol != NEXT_STEP)[:, None]
    target = jnp.arange(edges.shape[1])
    is_chosen = target == edges.argmax(axis=1, keepdims=True)
    may_refer = between_words & is_chosen & (target < rows.step[:, None])
    parent = trie.parent[own]
    continues = in_word & ((parent == node[:, None]) | (parent == ANY_TOKEN))
    may_write = continues | (between_words & (parent == WORD_START))
    allowed = jnp.concatenate([may_close, may_close, may_refer, may_write], axis=1)

    forced = grammar.forced[rows.question, rows.position][:, None]
    symbol = jnp.arange(allowed.shape[1])
    is_forced = (symbol == forced) | ((forced == CLOSE) & (symbol < FIRST_REFERENCE))
    references = nodes[:, REFERENCE_NODE, None] + edges
    log_probs = [nodes[:, :REFERENCE_NODE], references, nodes[:, FIRST_TOKEN_NODE:]]
    return jnp.where(
        jnp.where(forced == FREE, allowed, is_forced), jnp.concatenate(log_probs, axis=1), -jnp.inf
    )
