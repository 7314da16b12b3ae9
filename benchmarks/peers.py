"""The peers' side of the speed benchmark: plain BART-base, sequence to sequence.

They get length-sorted batches and write exactly 28 tokens, fewer than the 34 of an average dev
decomposition as plain text. PyTorch uses float32 where bfloat16 would be emulated, and slower.
"""

import functools
import os
from pathlib import Path
from typing import Any

import torch
import transformers
import workload
from tokenizers import Tokenizer, processors
from workload import Setup, seconds

OUTPUT_TOKENS = 28
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_DECODING_BATCH = 512 if DEVICE == "cuda" else 64


def _gflop(output_tokens: float) -> float:
    question = workload.QUESTION_TOKENS * workload.QUESTION_TOKEN
    return question + output_tokens * (workload.OUTPUT_TOKEN + workload.FULL_SOFTMAX)


def _batches(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def torch_device(_: Setup) -> dict[str, str]:
    return {"name": torch.cuda.get_device_name() if DEVICE == "cuda" else "cpu"}


def _random_bart(setup: Setup) -> tuple[Any, Any]:
    """Our stand-in's shape and tokenizer. It writes a fixed length, so it needs no training."""
    size = setup.size
    sizes = {"layers": size.layers, "attention_heads": size.heads, "ffn_dim": 4 * size.width}
    both = {f"{side}_{key}": sizes[key] for side in ("encoder", "decoder") for key in sizes}
    dropouts = {"attention_dropout": 0.1, "activation_dropout": 0.1}  # as in BART-base
    config = transformers.BartConfig(vocab_size=size.tokens, d_model=size.width, **both, **dropouts)
    learnt = Tokenizer.from_file(f"{setup.model}/tokenizer.json")
    learnt.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=learnt, pad_token="<pad>")
    return tokenizer, transformers.BartForConditionalGeneration(config).to(DEVICE)


@functools.cache
def _load(setup: Setup) -> tuple[Any, Any]:
    if setup.backbone is None:
        return _random_bart(setup)
    model: Any = transformers.BartForConditionalGeneration.from_pretrained(setup.backbone)
    return transformers.AutoTokenizer.from_pretrained(setup.backbone), model.to(DEVICE)


def pytorch_train(setup: Setup) -> dict[str, float]:
    tokenizer, model = _load(setup)
    optimizer = torch.optim.Adam(model.train().parameters(), 1e-5, fused=True)
    rows = sorted(setup.rows("train"), key=lambda row: len(tokenizer(*row).input_ids))
    batches = [
        tokenizer(
            [q for q, _ in rows],
            text_target=[d for _, d in rows],
            padding=True,
            return_tensors="pt",
        )
        for rows in workload.spread(_batches(rows, setup.size.batch_size), workload.TRAINING_STEPS)
    ]

    def run(batches: list[Any]) -> float:
        for batch in batches:
            with torch.autocast(DEVICE, torch.bfloat16, enabled=setup.has_bfloat16):
                loss = model(**batch.to(DEVICE)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()  # waits for the device

    # A GPU chooses its kernels for each new shape, which is not to be timed.
    first_call = seconds(lambda: run(batches if DEVICE == "cuda" else batches[:1]))
    labels = sum(batch.labels.ne(tokenizer.pad_token_id).sum().item() for batch in batches)
    examples = len(batches) * setup.size.batch_size
    rate = examples / seconds(lambda: run(batches))
    return {"rate": rate, "first_call": first_call, "gflop": 3 * _gflop(labels / examples)}


def pytorch(setup: Setup, beams: str) -> dict[str, float]:
    tokenizer, model = _load(setup)
    model = model.eval().to(torch.bfloat16 if setup.has_bfloat16 else torch.float32)
    lengths = {"min_new_tokens": OUTPUT_TOKENS, "max_new_tokens": OUTPUT_TOKENS}

    def run(questions: list[str]) -> None:
        by_length = sorted(questions, key=lambda question: len(tokenizer(question).input_ids))
        for batch in _batches(by_length, _DECODING_BATCH):
            inputs = tokenizer(batch, padding=True, return_tensors="pt").to(DEVICE)
            written = model.generate(
                **inputs, num_beams=int(beams), no_repeat_ngram_size=0, **lengths
            )
            tokenizer.batch_decode(written)

    questions = setup.dev_questions()
    first_call = seconds(lambda: run(questions[: _DECODING_BATCH if DEVICE == "cuda" else 4]))
    rate = len(questions) / seconds(lambda: run(questions))
    return {"rate": rate, "first_call": first_call, "gflop": _gflop(int(beams) * OUTPUT_TOKENS)}


def _time_ctranslate2(
    setup: Setup, batches: list[list[str]], beams: int, workers: int
) -> dict[str, float]:
    import ctranslate2

    converted = Path(setup.scratch, "ctranslate2")
    if not converted.exists():
        converter = ctranslate2.converters.TransformersConverter(setup.backbone)
        converter.convert(str(converted), quantization="int8")
    tokenizer = transformers.AutoTokenizer.from_pretrained(setup.backbone)
    threads = {"inter_threads": workers, "intra_threads": len(os.sched_getaffinity(0)) // workers}
    translator = ctranslate2.Translator(str(converted), DEVICE, compute_type="int8", **threads)

    def run(questions: list[str]) -> None:
        translator.translate_batch(  # sorts by length itself
            [tokenizer.convert_ids_to_tokens(ids) for ids in tokenizer(questions).input_ids],
            max_batch_size=_DECODING_BATCH,
            beam_size=beams,
            min_decoding_length=OUTPUT_TOKENS,
            max_decoding_length=OUTPUT_TOKENS,
        )

    first_call = seconds(lambda: run(batches[0][:4]))
    rate = sum(map(len, batches)) / seconds(lambda: list(map(run, batches)))
    return {"rate": rate, "first_call": first_call, "gflop": _gflop(beams * OUTPUT_TOKENS)}


def ctranslate2(setup: Setup, beams: str) -> dict[str, float]:
    """The quicker of one worker on all cores and two workers on half each."""
    tried = (_time_ctranslate2(setup, [setup.dev_questions()], int(beams), n) for n in (1, 2))
    return max(tried, key=lambda found: found["rate"])


def ctranslate2_singly(setup: Setup, beams: str) -> dict[str, float]:
    questions = setup.dev_questions(workload.SINGLE_QUESTIONS)
    return _time_ctranslate2(setup, [[question] for question in questions], int(beams), workers=1)


if __name__ == "__main__":
    workload.serve(torch_device, pytorch_train, pytorch, ctranslate2, ctranslate2_singly)
