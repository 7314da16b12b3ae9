"""The peers' side of the speed benchmark: plain BART-base, sequence to sequence.

They get length-sorted batches and write exactly 28 tokens, fewer than the 34 of an average dev
decomposition as plain text. PyTorch uses float32 where bfloat16 would be emulated, and slower.
"""

import os
from pathlib import Path
from typing import Any

import torch
import transformers
import workload
from workload import BATCH_SIZE, Setup, seconds

OUTPUT_TOKENS = 28
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_DECODING_BATCH = 512 if DEVICE == "cuda" else 64


def _gflop(output_tokens: float) -> float:
    question = workload.QUESTION_TOKENS * workload.QUESTION_TOKEN
    return question + output_tokens * (workload.OUTPUT_TOKEN + workload.FULL_SOFTMAX)


def _batches(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _load(setup: Setup) -> tuple[Any, Any]:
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
        for rows in workload.spread(_batches(rows, BATCH_SIZE), workload.TRAINING_STEPS)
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

    first_call = seconds(lambda: run(batches[:1]))
    labels = sum(batch.labels.ne(tokenizer.pad_token_id).sum().item() for batch in batches)
    examples = len(batches) * BATCH_SIZE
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
    first_call = seconds(lambda: run(questions[:4]))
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


def make_random_backbone(setup: Setup) -> dict[str, float]:
    """BART-base's shape, with a tokenizer learnt from the training rows."""
    from qdmr_jax.backbones.tokenizer import learn_tokenizer
    from qdmr_jax.tasks.qdmr.dataset import load_break

    sizes = {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}
    both: Any = {
        f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()
    }
    config = transformers.BartConfig(
        d_model=768, attention_dropout=0.1, activation_dropout=0.1, **both
    )
    config.update({"normalize_before": False})  # CTranslate2 reads this old key of the real config
    transformers.BartForConditionalGeneration(config).save_pretrained(setup.backbone)
    rows = load_break("low", setup.data).train
    learnt = learn_tokenizer((f"{row.question} {row.graph}" for row in rows), config.vocab_size)
    learnt.add_special_tokens(["<unk>", "<mask>"])
    learnt.add_tokens(
        [f"<{unused}>" for unused in range(learnt.get_vocab_size(), config.vocab_size)]
    )
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.TokenizersBackend(tokenizer_object=learnt, **special).save_pretrained(
        setup.backbone
    )
    return {}


if __name__ == "__main__":
    jobs = (pytorch_train, pytorch, ctranslate2, ctranslate2_singly, make_random_backbone)
    workload.serve({job.__name__: job for job in jobs})
