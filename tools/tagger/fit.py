"""Fits the tagger to en_core_web_sm 2.1.0's labels and writes its tables. See docs/metrics.md."""

import argparse
import collections
import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from recorded import Labels, held_out_texts, is_held_out, json_lines, words_of

from qdmr_jax.metrics.english import lemmas, network

WIDTH, WORD_WIDTH, SPELLING_WIDTH, HEAD_WIDTH = 128, 32, 32, 48
BATCH_TOKENS = 768
LONGEST_STEP = 20  # Each length is compiled apart, and longer steps are rare.
WORD_ROWS = 18_000
WORD_DROPOUT = 0.1  # Divided by a word's count: rare words teach the row of unknown ones.
LEARNING_RATE = 5e-3

Weights = dict[str, jax.Array]


def load_labels(data: Path, extra: list[Path], hold_out: bool) -> Labels:
    barred = held_out_texts(data) if hold_out else set()
    labels = {}
    for path in [*extra, data / "metrics" / "step_annotations.jsonl.gz"]:
        for row in json_lines(path):
            if hold_out and "question_id" in row and is_held_out(row["question_id"]):
                continue
            is_aligned = row["text"].split(" ") == [token[0] for token in row["tokens"]]
            if is_aligned and row["text"] not in barred:
                labels[row["text"]] = words_of(row)
    return labels


def count_lexicon(labels: Labels, counts: collections.Counter[str]) -> dict[str, Any]:
    words = sorted(word for word, _ in counts.most_common(WORD_ROWS))
    known = set(words)
    exceptions = {
        lemmas.exception_key(text, word.tag): word.lemma
        for step, analysis in labels.items()
        for text, word in zip(step.split(" "), analysis, strict=True)
        if word.lemma != lemmas.regular_lemma(text, word.tag, known)
    }
    tags = sorted({word.tag for analysis in labels.values() for word in analysis})
    return {"tags": tags, "words": words, "lemmas": dict(sorted(exceptions.items()))}


def arrays_by_length(labels: Labels, lexicon: dict[str, Any]) -> list[np.ndarray]:
    """For each length, (steps, length, 8): five features, then tag, modifier and head."""
    rows = {word: row for row, word in enumerate(lexicon["words"], start=1)}
    tags = {tag: index for index, tag in enumerate(lexicon["tags"])}
    groups = collections.defaultdict(list)
    for step, analysis in labels.items():
        groups[len(analysis)].append(
            [
                (*network.word_features(text, rows), tags[word.tag], word.is_modifier, word.head)
                for text, word in zip(step.split(" "), analysis, strict=True)
            ]
        )
    return [np.array(groups[n], np.int32) for n in sorted(groups) if n <= LONGEST_STEP]


def epoch(groups: list[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
    batches = []
    for group in groups:
        size = BATCH_TOKENS // group.shape[1]
        order = np.resize(rng.permutation(len(group)), (-(-len(group) // size), size))
        batches += [group[indices] for indices in order]
    random.Random(int(rng.integers(1 << 30))).shuffle(batches)
    return iter(batches)


def initial_weights(lexicon: dict[str, Any], rng: np.random.Generator) -> Weights:
    shapes = {
        "words": (len(lexicon["words"]) + 1, WORD_WIDTH),
        "spelling": (network.SPELLING_ROWS, SPELLING_WIDTH),
        "input": (WORD_WIDTH + SPELLING_WIDTH, WIDTH),
        **{f"layer{layer}": (3 * WIDTH, WIDTH) for layer in range(network.LAYERS)},
        "biases": (network.LAYERS, WIDTH),
        "labels": (WIDTH, len(lexicon["tags"]) + 1),
        "offsets": (WIDTH, 2 * network.FARTHEST_OFFSET + 1),
        "dependents": (WIDTH, HEAD_WIDTH),
        "heads": (WIDTH, HEAD_WIDTH),
    }
    spread = {"input": 1.0, "words": 0.05, "spelling": 0.05}
    return {
        name: jnp.asarray(rng.normal(0, spread.get(name, 0.03), shape), jnp.float32)
        for name, shape in shapes.items()
    }


def loss(weights: Weights, batch: jax.Array) -> jax.Array:
    tags, modifiers, heads = network.scores(jnp, weights, batch[..., :5])
    return (
        optax.softmax_cross_entropy_with_integer_labels(tags, batch[..., 5])
        + 0.5 * optax.sigmoid_binary_cross_entropy(modifiers, batch[..., 6])
        + 0.5 * optax.softmax_cross_entropy_with_integer_labels(heads, batch[..., 7])
    ).mean()


def fit(labels: Labels, epochs: int) -> tuple[dict[str, Any], Weights]:
    rng = np.random.default_rng(0)
    counts = collections.Counter(word for step in labels for word in step.split(" "))
    lexicon = count_lexicon(labels, counts)
    groups = arrays_by_length(labels, lexicon)
    dropout = WORD_DROPOUT / np.array([1] + [counts[word] for word in lexicon["words"]])
    updates = epochs * len(list(epoch(groups, rng)))
    schedule = optax.warmup_cosine_decay_schedule(0, LEARNING_RATE, updates // 30, updates)
    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=0.05))

    @jax.jit(donate_argnums=(0, 1))
    def update(weights: Weights, state: Any, batch: jax.Array) -> tuple[Weights, Any, jax.Array]:
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        changes, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, changes), state, value

    weights = initial_weights(lexicon, rng)
    state = optimizer.init(weights)
    for number in range(1, epochs + 1):
        values = []
        for batch in epoch(groups, rng):
            batch[..., 0] *= rng.random(batch.shape[:2]) > dropout[batch[..., 0]]
            weights, state, value = update(weights, state, batch)
            values.append(value)
        print(f"epoch {number}: loss {np.mean(values):.4f}", flush=True)
    return lexicon, weights


def quantised(name: str, matrix: jax.Array, levels: int) -> dict[str, Any]:
    scale = (np.abs(matrix).max(axis=1, keepdims=True) / levels + 1e-6).astype(np.float16)
    return {name: np.round(np.asarray(matrix) / scale).astype(np.int8), f"{name}_scale": scale}


def write_tables(folder: Path, lexicon: dict[str, Any], weights: Weights) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "lexicon.json.gz").write_bytes(gzip.compress(json.dumps(lexicon).encode(), mtime=0))
    np.savez_compressed(folder / "words.npz", **quantised("words", weights["words"], levels=24))
    rest: dict[str, Any] = {}
    for name in sorted(weights.keys() - {"words"}):
        rest |= quantised(name, weights[name], levels=120)
    np.savez_compressed(folder / "network.npz", **rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds break/ and metrics/")
    parser.add_argument("output", type=Path, help="the folder for the tables")
    parser.add_argument("--labels", type=Path, nargs="*", default=[], help="from label_steps.py")
    parser.add_argument("--hold-out", action="store_true", help="leave a fifth of the rows out")
    parser.add_argument("--epochs", type=int, default=16)
    args = parser.parse_args()
    labels = load_labels(args.data, args.labels, args.hold_out)
    print(f"fitting to {len(labels)} steps", flush=True)
    write_tables(args.output, *fit(labels, args.epochs))


if __name__ == "__main__":
    main()
