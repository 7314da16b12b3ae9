"""Writes new questions in the style of each source, for teachers to parse. It needs PyTorch.

    python tools/invent_questions.py DATA --output FOLDER NLVR2=55000 DROP=30000

DistilGPT-2 is tuned on the training questions, without their labels, and sampled. It sees no
held-out, dev or test question, and any that it happens to write is left out. DATA holds break/,
unlabelled/ and multihop/. FOLDER gets one file a source, for `qdmr-jax parse`, though some of a
file's questions will be in another source's style.
"""

import argparse
import collections
import json
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm
from transformers import AutoTokenizer, GPT2LMHeadModel
from unlabelled_questions import unlabelled, unseen

from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.model_labelled import words_of

_MODEL = "distilbert/distilgpt2"
_DRAWS, _REPEATS = 5000, 3  # at most: from a source, and of a question
_BATCH, _RATE = 32, 3e-4
_SAMPLED_AT_ONCE, _MAX_TOKENS = 512, 48
_LEAST_SHARE = 0.003  # of the likeliest token's probability, below which none is drawn


class Writer:
    """The language model, cut down to the tokens of some questions, with one more for a source."""

    def __init__(self, questions: Mapping[str, Sequence[str]]) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(_MODEL)
        self._model = GPT2LMHeadModel.from_pretrained(_MODEL, attn_pdrop=0, resid_pdrop=0)
        texts = [" " + text for own in questions.values() for text in own]
        used = {token for row in self._tokenizer(texts).input_ids for token in row}
        # Row 0 ends a question, and each of the next begins one of a source.
        self._tokens = [self._tokenizer.eos_token_id] * (1 + len(questions)) + sorted(used)
        self._row_of = {token: row for row, token in enumerate(self._tokens)}
        self._start = {source: row for row, source in enumerate(questions, 1)}
        table = self._model.get_input_embeddings().weight.detach()[self._tokens]
        self._model.resize_token_embeddings(len(table))
        self._model.get_input_embeddings().weight.data.copy_(table)

    def _encode(self, source: str, question: str) -> Any:
        tokens = self._tokenizer(" " + question).input_ids[:_MAX_TOKENS]
        return torch.tensor([self._start[source], *map(self._row_of.get, tokens), 0])

    def tune(self, rows: Sequence[tuple[str, str]]) -> None:
        encoded = sorted((self._encode(*row) for row in rows), key=len)
        batches = [encoded[at : at + _BATCH] for at in range(0, len(encoded), _BATCH)]
        random.shuffle(batches)
        optimizer = torch.optim.AdamW(self._model.parameters(), _RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / 30, 1 - step / len(batches))
        )
        for batch in (bar := tqdm(batches, "tuning", mininterval=30)):
            labels = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True, padding_value=-100)
            with torch.autocast("cpu", torch.bfloat16):
                loss = self._model(labels.clamp(min=0), labels=labels, use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            bar.set_postfix(loss=loss.item(), refresh=False)
        self._model.to(torch.bfloat16)

    def sample(self, source: str) -> Iterator[str]:
        """A batch of questions, less those that do not end in time."""
        written, cache = torch.full((_SAMPLED_AT_ONCE, 1), self._start[source]), None
        while len(written) and written.shape[1] <= _MAX_TOKENS:
            with torch.no_grad():
                states = self._model.transformer(written[:, -1:], cache=cache)
                logits = self._model.lm_head(states.last_hidden_state[:, 0]).float()
            shares = logits.sub_(logits.amax(1, keepdim=True)).exp_()
            totals = torch.threshold_(shares, _LEAST_SHARE, 0).cumsum_(1)
            drawn = torch.searchsorted(totals, torch.rand(len(totals), 1) * totals[:, -1:])
            goes_on, cache = drawn[:, 0] > len(self._start), states.cache
            for row in written[~goes_on, 1:].tolist():
                yield " ".join(self._tokenizer.decode([self._tokens[at] for at in row]).split())
            written = torch.cat([written, drawn], 1)[goes_on]
            cache.batch_select_indices(goes_on.nonzero()[:, 0])


def questions_by_source(data: Path, barred: set[tuple[str, ...]]) -> dict[str, list[str]]:
    rows = [(row.source, row.question) for row in load_break("low", str(data / "break")).train]
    found = collections.defaultdict(list)
    for source, question in rows + unlabelled(data, "low"):
        if words_of(question) not in barred:
            found[source].append(question)
    return found


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("data", type=Path)
    flags.add_argument("counts", nargs="+", metavar="SOURCE=COUNT")
    flags.add_argument("--output", type=Path, required=True, metavar="FOLDER")
    options = flags.parse_args()
    counts = {name: int(count) for name, count in (pair.split("=") for pair in options.counts)}
    random.seed(0)
    torch.manual_seed(0)
    barred = unseen(options.data)
    questions = questions_by_source(options.data, barred)
    if unknown := counts.keys() - questions.keys():
        flags.error(f"there is no source {min(unknown)}; use {', '.join(questions)}")
    writer = Writer({source: questions[source] for source in counts})
    shuffled = {name: random.sample(own, len(own)) for name, own in questions.items()}
    writer.tune([(name, text) for name in counts for text in (shuffled[name] * _REPEATS)[:_DRAWS]])
    taken = barred | {words_of(text) for own in questions.values() for text in own}
    options.output.mkdir(parents=True, exist_ok=True)
    for source, count in counts.items():
        rows: list[dict[str, str]] = []
        while len(rows) < count:
            for text in writer.sample(source):
                if len(words := words_of(text)) > 2 and words not in taken and "\ufffd" not in text:
                    taken.add(words)
                    rows.append({"question_id": f"{source}_new_{len(rows)}", "question_text": text})
        lines = (json.dumps(row) + "\n" for row in rows[:count])
        (options.output / f"{source}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
