"""The nested beam search of Algorithm 1, over fixed shapes and a batch of questions.

Inner beam: each of a question's K2 graphs extends its open actions by a symbol and keeps the best
K1 extensions. Those that end in NEXT_STEP or END move to a pool of its K1 best closed actions.
Outer beam: once no action is open, the best K2 closed actions become the next graphs, and those
that end in END move to the pool of finished graphs.

Both beams advance in one loop, so that no question waits for another's long action. Only live
hypotheses reach the model. Each is given a slot in a tree that all questions share, and the model
keeps its cache by slot.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.search.closing import END, NEXT_STEP

ROOT = -1  # the parent of the empty graph


class Sizes(NamedTuple):
    """What fixes the shapes."""

    inner: int  # K1
    outer: int  # K2
    slots: int  # hypotheses that can be scored in all
    chunk: int  # hypotheses that the model scores at once
    symbols: int  # in the longest graph
    steps: int  # likewise
    is_nested: bool = True  # if not, only END closes, and the inner beam is a flat one
    chunks: int = 4  # in a round, at most; if 1, the chunk must hold K1 x K2 hypotheses


class Bounds(NamedTuple):
    """What is dropped, for each question. These are traced, so a change compiles nothing."""

    wanted: Int[Array, " questions"]  # finished graphs that will be read
    floor: Float[Array, " questions"]  # the lowest score of interest; +inf skips the question
    margin: Float[Array, " questions"]  # how far to trail the `wanted`-th best; inf is exact
    symbols: Int[Array, " questions"]
    kept: Int[Array, " questions"]  # at least `wanted`: those past it are read too, if found


class Hypotheses(NamedTuple):
    """Sequences, each known by its last symbol and the slot of the rest. -inf marks a vacancy."""

    score: Any
    parent: Any
    symbol: Any
    position: Any  # of the symbol; [A1] is at 0
    step: Any  # that the symbol is in, from 0

    def keep(self, mask: Array) -> "Hypotheses":
        return self._replace(score=jnp.where(mask, self.score, -jnp.inf))

    def best(self, count: int, *others: "Hypotheses") -> "Hypotheses":
        """The top `count` along the last axis, of these and the others."""
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), self, *others)
        _, index = jax.lax.top_k(joined.score, count)
        return jax.tree.map(lambda part: jnp.take_along_axis(part, index, axis=-1), joined)

    def reshape(self, *shape: int) -> "Hypotheses":
        return jax.tree.map(lambda part: part.reshape(shape), self)


class Rows(NamedTuple):
    """A chunk of hypotheses for the model to score."""

    question: Int[Array, " rows"]
    symbol: Int[Array, " rows"]
    position: Int[Array, " rows"]
    step: Int[Array, " rows"]
    history: Int[Array, "rows symbols"]  # the slots of the positions before this one
    is_padding: Bool[Array, " rows"]  # its scores will not be read
    first_slot: Int[Array, ""]  # the rows' own slots count up from here


# (cache, rows) -> (the log-probability of each next symbol, the cache with these rows written)
StepFunction = Callable[[Any, Rows], tuple[Float[Array, "rows symbols"], Any]]


class Tree(NamedTuple):
    """Every hypothesis that was scored, by slot: the search's trace."""

    nodes: Hypotheses
    path: Int[Array, "slots symbols"]
    next_symbol: Int[Array, "slots inner"]
    next_log_prob: Float[Array, "slots inner"]
    end_log_prob: Float[Array, " slots"]
    size: Int[Array, ""]


class Beams(NamedTuple):
    """Each has a leading axis of questions, except within `_advance`."""

    open: Hypotheses  # [outer, inner]
    closed: Hypotheses  # [outer, inner]
    finished: Hypotheses  # [outer], best first
    best_ending: Hypotheses  # [1]: the best of all scored hypotheses with END, kept or not
    cut_score: Array  # of the best hypothesis that a length limit ended


def _whose_turn(beam: Hypotheses, tree: Tree, sizes: Sizes) -> Bool[Array, "questions 1 1"]:
    """The first questions, as many as fill whole chunks. The rest wait for rows to come free."""
    live = (beam.score > -jnp.inf).sum(axis=(1, 2), keepdims=True)
    so_far = jnp.cumsum(live, axis=0)
    # Rounds shrink as the slots fill, since a question left half done has to start again.
    most = sizes.chunks - 2 * sizes.chunks * tree.size // sizes.slots
    chunks = jnp.maximum(1, jnp.minimum(so_far[-1] // sizes.chunk, most))
    return (so_far <= chunks * sizes.chunk) | (so_far == live)


def _score_live(
    step: StepFunction, cache: Any, tree: Tree, beam: Hypotheses, sizes: Sizes
) -> tuple[Any, Tree, Int[Array, "questions outer inner"]]:
    """Gives each live hypothesis a slot, and writes its best continuations there."""
    flat, chunk = beam.reshape(-1), sizes.chunk
    is_live = flat.score > -jnp.inf
    (live,) = jnp.nonzero(is_live, size=is_live.size)
    count, first_slot = is_live.sum(), tree.size

    def score_chunk(index: Array, carry: tuple[Any, Tree]) -> tuple[Any, Tree]:
        cache, tree = carry
        # The last chunk repeats a row to fill up. The next round overwrites those slots.
        rank = index * chunk + jnp.arange(chunk)
        chosen = live[jnp.minimum(rank, count - 1)]
        nodes = jax.tree.map(lambda part: part[chosen], flat)
        start = first_slot + index * chunk
        history = tree.path[jnp.maximum(nodes.parent, 0)]
        question = chosen // beam.score[0].size
        rows = Rows(
            question, nodes.symbol, nodes.position, nodes.step, history, rank >= count, start
        )
        log_probs, cache = step(cache, rows)
        next_log_prob, next_symbol = jax.lax.top_k(log_probs, beam.score.shape[-1])
        path = history.at[jnp.arange(chunk), nodes.position].set(start + jnp.arange(chunk))
        scored = (nodes, path, next_symbol, next_log_prob, log_probs[:, END])
        written = write_slots(tree[:-1], scored, start)
        return cache, Tree._make((*written, first_slot + count))

    if sizes.chunks == 1:
        cache, tree = score_chunk(jnp.array(0), (cache, tree))
    else:
        cache, tree = jax.lax.fori_loop(0, -(-count // chunk), score_chunk, (cache, tree))
    return cache, tree, (first_slot + jnp.cumsum(is_live) - 1).reshape(beam.score.shape)


def write_slots(store: Any, rows: Any, first_slot: Array) -> Any:
    return jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, first_slot, 0), store, rows
    )


def _extensions(beam: Hypotheses, slot: Array, symbol: Array, log_prob: Array) -> Hypotheses:
    """Each hypothesis with each of these next symbols, along a new last axis."""
    return Hypotheses(
        *jnp.broadcast_arrays(
            beam.score[..., None] + log_prob,
            slot[..., None],
            symbol,
            beam.position[..., None] + 1,
            beam.step[..., None] + (symbol == NEXT_STEP),
        )
    )


def _prune(beams: Beams, bounds: Bounds, sizes: Sizes) -> Beams:
    """Drops open hypotheses. Scores only fall, so the margin alone can change the result."""

    def kth_best(k: Array | int, *pools: Hypotheses) -> Array:
        scores = jnp.concatenate([pool.score.ravel() for pool in pools])
        return jax.lax.top_k(scores, sizes.outer)[0][k - 1]

    closed = beams.closed
    # While K1 >= K2, whatever displaces a closed action outranks those below it in the outer beam.
    ending = closed.keep((closed.symbol == END) & (sizes.inner >= sizes.outer))
    thresholds = (
        bounds.floor,
        closed.score[:, -1:],
        kth_best(sizes.outer, closed),
        kth_best(bounds.kept, beams.finished, ending),
        kth_best(bounds.wanted, beams.finished, closed, beams.open) - bounds.margin,
    )
    alive = beams.open.keep(beams.open.score >= functools.reduce(jnp.maximum, thresholds))
    fits = (alive.position < bounds.symbols) & (alive.step < sizes.steps)
    cut_score = jnp.maximum(beams.cut_score, alive.keep(~fits).score.max())
    return beams._replace(open=alive.keep(fits), cut_score=cut_score)


def _inner_step(beams: Beams, extensions: Hypotheses, sizes: Sizes) -> Beams:
    """Algorithm 1, line 18."""
    kept = extensions.reshape(sizes.outer, -1).best(sizes.inner)
    closes = (kept.symbol == END) | ((kept.symbol == NEXT_STEP) & sizes.is_nested)
    closed = beams.closed.best(sizes.inner, kept.keep(closes))
    return beams._replace(open=kept.keep(~closes), closed=closed)


def _outer_step(beams: Beams, sizes: Sizes) -> Beams:
    """Algorithm 1, line 24."""
    kept = beams.closed.reshape(-1).best(sizes.outer)
    graphs = jax.tree.map(lambda part: jnp.repeat(part[:, None], sizes.inner, axis=1), kept)
    return beams._replace(
        open=graphs.keep((graphs.symbol != END) & (jnp.arange(sizes.inner) == 0)),
        closed=graphs.keep(jnp.array(False)),
        finished=beams.finished.best(sizes.outer, kept.keep(kept.symbol == END)),
    )


def _either(is_first: Bool[Array, ""], first: Beams, second: Beams) -> Beams:
    return jax.tree.map(functools.partial(jnp.where, is_first), first, second)


def _advance(beams: Beams, extensions: Hypotheses, bounds: Bounds, sizes: Sizes) -> Beams:
    """Moves one question on by a symbol and, if that closes its last action, by a step."""
    beams = _prune(_inner_step(beams, extensions, sizes), bounds, sizes)
    stepped = _prune(_outer_step(beams, sizes), bounds, sizes)
    return _either((beams.open.score > -jnp.inf).any(), beams, stepped)


def _vacant(*shape: int) -> Hypotheses:
    zeros = jnp.zeros(shape, jnp.int32)
    return Hypotheses(
        jnp.full(shape, -jnp.inf, jnp.float32), zeros + ROOT, zeros + NEXT_STEP, zeros, zeros
    )


class Sequences(NamedTuple):
    """Hypotheses written out, with the score after each symbol. Each has `position` symbols."""

    symbols: Int[Array, "questions count symbols"]
    scores: Float[Array, "questions count symbols"]


def _written_out(ended: Hypotheses, tree: Tree) -> Sequences:
    slots = jnp.roll(tree.path[jnp.maximum(ended.parent, 0)], -1, axis=-1)  # without [A1]
    is_last = jnp.arange(1, slots.shape[-1] + 1) == ended.position[..., None]
    return Sequences(
        jnp.where(is_last, ended.symbol[..., None], tree.nodes.symbol[slots]),
        jnp.where(is_last, ended.score[..., None], tree.nodes.score[slots]),
    )


class Result(NamedTuple):
    finished: Hypotheses  # [questions, outer]; the first `wanted` are final
    best_ending: Hypotheses  # [questions, 1]: a last resort, if the beams go in circles
    cut_score: Float[Array, " questions"]
    is_done: Bool[Array, " questions"]  # false where the slots ran out first
    finished_sequences: Sequences
    best_ending_sequences: Sequences
    tree: Tree  # far larger than the rest, and only a trace needs it


def nested_search(
    step: StepFunction, cache: Any, bounds: Bounds, sizes: Sizes
) -> tuple[Result, Any]:
    """Returns the best graphs of each question, and the cache, whose memory can be used again."""
    if sizes.chunks == 1 and sizes.chunk < sizes.inner * sizes.outer:
        raise ValueError(f"a round's one chunk cannot hold a question's hypotheses: {sizes}")
    questions = len(bounds.floor)
    vacant = _vacant(questions, sizes.outer, sizes.inner)
    start = vacant.score.at[:, 0, 0].set(jnp.where(bounds.floor <= 0, 0, -jnp.inf))
    finished = _vacant(questions, sizes.outer)
    beams = Beams(
        vacant._replace(score=start), vacant, finished, _vacant(questions, 1), finished.score[:, 0]
    )
    tree = Tree(
        nodes=_vacant(sizes.slots),
        path=jnp.zeros((sizes.slots, sizes.symbols), jnp.int32),
        next_symbol=jnp.zeros((sizes.slots, sizes.inner), jnp.int32),
        next_log_prob=jnp.zeros((sizes.slots, sizes.inner)),
        end_log_prob=jnp.zeros(sizes.slots),
        size=jnp.array(0),
    )

    def can_go_on(state: tuple[Beams, Tree, Any]) -> Array:
        beams, tree, _ = state
        live = (beams.open.score > -jnp.inf).sum(where=_whose_turn(beams.open, tree, sizes))
        return (live > 0) & (tree.size + live + sizes.chunk <= sizes.slots)

    def go_on(state: tuple[Beams, Tree, Any]) -> tuple[Beams, Tree, Any]:
        beams, tree, cache = state
        has_turn = _whose_turn(beams.open, tree, sizes)
        scored = beams.open.keep(has_turn)
        cache, tree, slot = _score_live(step, cache, tree, scored, sizes)
        advance = jax.vmap(functools.partial(_advance, sizes=sizes))
        extensions = _extensions(scored, slot, tree.next_symbol[slot], tree.next_log_prob[slot])
        endings = _extensions(scored, slot, jnp.array(END), tree.end_log_prob[slot][..., None])
        best_ending = beams.best_ending.best(1, endings.reshape(questions, -1))
        advanced = advance(beams._replace(best_ending=best_ending), extensions, bounds)
        return jax.vmap(_either)(has_turn.ravel(), advanced, beams), tree, cache

    beams, tree, cache = jax.lax.while_loop(can_go_on, go_on, (beams, tree, cache))
    is_done = (beams.open.score == -jnp.inf).all(axis=(1, 2))
    ended = beams.finished, beams.best_ending
    written = (_written_out(hypotheses, tree) for hypotheses in ended)
    return Result._make((*ended, beams.cut_score, is_done, *written, tree)), cache
