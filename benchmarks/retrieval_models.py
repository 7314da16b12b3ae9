"""The retrievers, the reader and the language model of `retrieval.py`. Slow results are cached."""

import copy
import functools
import hashlib
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bm25s
import numpy as np
import Stemmer
import torch
import transformers

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
READER = "distilbert/distilbert-base-cased-distilled-squad"
HITS = 10
LONGEST_ANSWER = 15  # tokens
SURE = 0.5  # with this probability in the best passage, the reader looks no further

Search = Callable[[str], list[str]]

INSTRUCTION = (
    "Split the question into simple questions, one a line. Write #1 for the answer to the first."
)
SHOTS = {
    "Where was the director of the film Jaws born?": (
        "Who directed the film Jaws?",
        "Where was #1 born?",
    ),
    "Which magazine was founded first, Punch or Vogue?": (
        "When was Punch founded?",
        "When was Vogue founded?",
        "Which is the earliest of #1, #2?",
    ),
    "What river flows through the capital of the country where Fiat is based?": (
        "In which country is Fiat based?",
        "What is the capital of #1?",
        "What river flows through #2?",
    ),
    "Do the films Alien and Ran have directors from the same country?": (
        "Who directed Alien?",
        "Who directed Ran?",
        "What country is #1 from?",
        "What country is #2 from?",
        "Is #3 the same as #4?",
    ),
    "The author of Dracula managed which London theatre?": (
        "Who is the author of Dracula?",
        "Which London theatre did #1 manage?",
    ),
}


class Cache:
    """Values by key, appended to a file as they come, so that a stopped run loses nothing."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f"{name}.jsonl"
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.values: dict[str, Any] = dict(map(json.loads, lines))

    def add(self, key: str, value: Any) -> None:
        self.values[key] = value
        with self.path.open("a") as file:
            print(json.dumps([key, value]), file=file)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


@functools.cache
def load(name: str, auto_class: str) -> tuple[Any, Any]:
    model = getattr(transformers, auto_class).from_pretrained(name, dtype=torch.float32)
    return transformers.AutoTokenizer.from_pretrained(name), model.eval()


def bm25(passages: Sequence[str], _folder: Path) -> Search:
    # The default stop list keeps "who" and "when", which are half of a short sub-question.
    tokenize = functools.partial(
        bm25s.tokenize,
        stopwords="en_plus",
        stemmer=Stemmer.Stemmer("english"),
        return_ids=False,
        show_progress=False,
    )
    index = bm25s.BM25()
    index.index(tokenize(list(passages)), show_progress=False)

    def search(query: str) -> list[str]:
        (words,) = tokenize([query])
        return _best(passages, index.get_scores(words)) if words else []

    return search


def dense(passages: Sequence[str], folder: Path) -> Search:
    path = folder / f"embeddings-{digest(EMBEDDER, passages)}.npy"
    if not path.exists():
        np.save(path, np.stack([_embed(passage) for passage in passages]))
    embeddings = np.load(path)
    return functools.cache(lambda query: _best(passages, embeddings @ _embed(query)))


def _best(passages: Sequence[str], scores: np.ndarray) -> list[str]:
    return [passages[at] for at in np.argsort(-scores, kind="stable")[:HITS]]


@torch.inference_mode()
def _embed(text: str) -> np.ndarray:
    tokenizer, model = load(EMBEDDER, "AutoModel")
    inputs = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
    mean = model(**inputs).last_hidden_state[0].float().mean(0)
    return (mean / mean.norm()).numpy()


class Reader:
    """Picks a span of the first passage or, if it is unsure of that, the best span of any."""

    def __init__(self, folder: Path) -> None:
        self.cache = Cache(folder, f"spans-{digest(READER, LONGEST_ANSWER)}")

    def __call__(self, question: str, passages: Sequence[str]) -> str:
        if not passages:
            return ""
        span = self._span(question, passages[0])
        if span["probability"] < SURE:
            span = max((self._span(question, p) for p in passages), key=lambda s: s["logit"])
        return span["text"]

    def _span(self, question: str, passage: str) -> dict[str, Any]:
        key = digest(question, passage)
        if key not in self.cache.values:
            self.cache.add(key, _best_span(question, passage))
        return self.cache.values[key]


@torch.inference_mode()
def _best_span(question: str, passage: str) -> dict[str, Any]:
    tokenizer, model = load(READER, "AutoModelForQuestionAnswering")
    inputs = tokenizer(question, passage, truncation=True, max_length=384, return_tensors="pt")
    outputs = model(input_ids=inputs["input_ids"])
    inside = [at for at, part in enumerate(inputs.sequence_ids()) if part == 1]
    start, end = outputs.start_logits[0, inside].float(), outputs.end_logits[0, inside].float()
    allowed = torch.ones(len(inside), len(inside), dtype=torch.bool).triu().tril(LONGEST_ANSWER - 1)
    logits = (start[:, None] + end).masked_fill(~allowed, -torch.inf)
    first, last = divmod(int(logits.argmax()), len(inside))
    words = [
        inputs.word_to_chars(inputs.token_to_word(inside[at]), None, 1) for at in (first, last)
    ]
    return {
        "text": passage[words[0].start : words[1].end],
        "logit": float(logits[first, last]),
        "probability": float(start.softmax(0)[first] * end.softmax(0)[last]),
    }


def decompose(questions: Sequence[str], name: str, folder: Path) -> list[list[str]]:
    """The lines that an instruction-tuned model writes for each question, after a few examples."""
    cache = Cache(folder, f"decompositions-{digest(name, INSTRUCTION, SHOTS)}")
    missing = sorted(set(questions) - set(cache.values), key=len)
    for at in range(0, len(missing), 16):
        batch = missing[at : at + 16]
        for question, text in zip(batch, _generate(batch, name), strict=True):
            cache.add(question, text)
    return [re.findall(r"^(?:\d+\. )?(.+\?)\s*$", cache.values[q], re.MULTILINE) for q in questions]


@functools.cache
def _examples(name: str) -> tuple[list[dict[str, str]], torch.Tensor, Any]:
    """The turns that every prompt starts with, their tokens, and their keys and values."""
    tokenizer, model = load(name, "AutoModelForCausalLM")
    turns = [{"role": "system", "content": INSTRUCTION}]
    for question, steps in SHOTS.items():
        turns.append({"role": "user", "content": question})
        turns.append({"role": "assistant", "content": "\n".join(steps)})
    text = tokenizer.apply_chat_template(turns, tokenize=False)
    tokens = tokenizer(text, return_tensors="pt")["input_ids"]
    return turns, tokens, model(tokens, use_cache=True, logits_to_keep=1).past_key_values


@torch.inference_mode()
def _generate(questions: Sequence[str], name: str) -> list[str]:
    tokenizer, model = load(name, "AutoModelForCausalLM")
    turns, shared, state = _examples(name)
    prompts = tokenizer.apply_chat_template(
        [[*turns, {"role": "user", "content": question}] for question in questions],
        tokenize=False,
        add_generation_prompt=True,
    )
    skipped = len(tokenizer.apply_chat_template(turns, tokenize=False))
    own = tokenizer(
        [p[skipped:] for p in prompts], padding=True, padding_side="left", return_tensors="pt"
    )
    shared, state = shared.expand(len(questions), -1), copy.deepcopy(state)
    state.batch_repeat_interleave(len(questions))
    tokens = torch.cat([shared, own["input_ids"]], dim=1)
    written = model.generate(
        tokens,
        attention_mask=torch.cat([torch.ones_like(shared), own["attention_mask"]], dim=1),
        cache=state,
        do_sample=False,
        max_new_tokens=64,
    )
    return tokenizer.batch_decode(written[:, tokens.shape[1] :], skip_special_tokens=True)
