"""The transition parser or its baseline on BREAK, as a task for the training loop."""

import collections
import dataclasses
import functools
import logging
import math
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax import metrics
from qdmr_jax.backbones.choice import choose_backbone
from qdmr_jax.batching.epochs import TransitionBatches
from qdmr_jax.batching.packing import Batch, EncodedExample
from qdmr_jax.errors import InputError
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.models.bart_seq2seq.family import BaselineModel
from qdmr_jax.models.bart_seq2seq.network import network_for
from qdmr_jax.models.calibration import MIN_ROWS, Calibration
from qdmr_jax.models.transition.config import BaselineConfig, ModelConfig
from qdmr_jax.models.transition.decider import summed_loss
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.models.transition.params import Params, initial_params, is_backbone, variables
from qdmr_jax.models.transition.symbols import Codec
from qdmr_jax.tasks.prepared import Dataset
from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.lexicon import constant_lexicon
from qdmr_jax.tasks.qdmr.mixture import Mixture, mix
from qdmr_jax.tasks.subsets import split_holdout, take_fraction
from qdmr_jax.training.processes import share_out
from qdmr_jax.training.task import check_enough, parse_to_validate, provenance
from qdmr_jax.training.warm_start import earlier_params

logger = logging.getLogger(__name__)

_PAPER_ROWS = 44_321
_METRICS = ("exact_match", "logical_form_em")


def _split(
    data: Dataset[Example], config: ConfigDict
) -> tuple[list[Example], list[Example], list[float]]:
    """The examples to train on, those to validate on, and a weight for each of those."""
    train, validation = list(data.train), list(data.dev)
    if config.eval.split == "holdout":
        sources = collections.Counter(example.source for example in validation)
        train, validation, weights = split_holdout(train, sources)
    else:
        random.Random(0).shuffle(validation)  # the file is sorted by source
        weights = [1.0] * len(validation)
    limit = config.eval.max_examples
    if limit != 0 and not validation:
        raise InputError(
            f"the {config.eval.split} split is empty; set --config.eval.max_examples=0 "
            "to train without validation"
        )
    return take_fraction(train, config.data.fraction), validation[:limit], weights[:limit]


class TransitionTask:
    selection_metric = "logical_form_em"

    def __init__(self, config: ConfigDict, row_multiple: int, start: Path | None = None) -> None:
        """`start` is the model whose weights the run begins with."""
        self._config, self._start = config, start
        data = load_break(config.data.level, config.data.dir)
        train, self._validation, self._weights = _split(data, config)
        mixture = mix(train, data, config)
        self.data_fingerprint = mixture.fingerprint
        self._model = self._untrained_model(train, mixture)
        self._codec, self._vocabulary = self._model.codec_and_vocabulary()
        encoded, repeats = self._encode(mixture)
        check_enough(int(math.fsum(repeats)), config)
        self._batches = TransitionBatches(
            encoded,
            self._vocabulary.shared_tokens,
            config.train.batch_size,
            config.seed,
            row_multiple,
            repeats,
        )
        self.steps_per_epoch = self._batches.steps_per_epoch
        is_full_set = len(train) + data.skipped["train"] == _PAPER_ROWS
        self._caveat = (
            ""
            if is_full_set or config.data.level == "high"  # the paper has only the low level
            else (
                f" (from {len(train):,} training rows, so not comparable with the paper's scores)"
            )
        )

    def _untrained_model(self, train: Sequence[Example], mixture: Mixture) -> TransitionModel:
        options = self._config.model
        backbone, bart, tokenizer = choose_backbone(options, train)
        lexicon = None
        if not options.full_vocabulary:
            pairs = ((example.question, example.graph) for example in train)
            lexicon = constant_lexicon(pairs, options.lexicon_min_count)
        shared: dict[str, Any] = {
            "lora_rank": options.lora_rank,
            "dropout": options.dropout,
            "dtype": operand_type(options.precision),
        }
        origin = provenance(self._config, mixture.fingerprint, mixture.real_rows)
        if self._config.task == BaselineModel.KIND:
            plain = BaselineConfig(bart, end_token=Codec(tokenizer).end_token, **shared)
            return BaselineModel(plain, backbone, tokenizer, lexicon, provenance=origin)
        architecture = ModelConfig(bart, options.interaction, options.pointer, **shared)
        return TransitionModel(architecture, backbone, tokenizer, lexicon, provenance=origin)

    def _encode(self, mixture: Mixture) -> tuple[list[EncodedExample], list[float]]:
        encoded, repeats, with_unknown_words = [], [], 0
        for example, times in mixture.rows:
            question, graph = example.question, example.graph
            try:
                tokens = self._codec.encode_question(question), self._codec.encode_graph(graph)
            except InputError as error:
                logger.warning("Skipped train row %r: %s", example.question_id, error)
                continue
            encoded.append(EncodedExample(*tokens, self._vocabulary.own_tokens(question, graph)))
            repeats.append(times)
            with_unknown_words += bool(self._vocabulary.unknown_words(question, graph))
        logger.info(
            "Training on %d examples, of which %d use words outside their question's vocabulary; "
            "skipped %d that are too long",
            len(encoded),
            with_unknown_words,
            len(mixture.rows) - len(encoded),
        )
        return encoded, repeats

    def describe(self, workdir: Path) -> None:
        self._model.describe(workdir)

    def initial_params(self) -> tuple[Params, Params]:
        trained, frozen = self._fresh_params()
        return earlier_params(self._start, self._model, trained) if self._start else trained, frozen

    def _fresh_params(self) -> tuple[Params, Params]:
        config, backbone = self._model.config, self._model.backbone
        params = initial_params(config, backbone, self._codec, self._config.seed)
        if not config.lora_rank or backbone is None:  # random weights must be trained and stored
            return params, {}
        frozen = {
            path: jnp.asarray(value, config.dtype if path.endswith("kernel") else "float32")
            for path, value in params.items()
            if is_backbone(path)
        }
        return {path: value for path, value in params.items() if path not in frozen}, frozen

    def batches(self, start: int, stop: int) -> Iterable[Batch]:
        return self._batches.between(start, stop, jax.process_index(), jax.process_count())

    def summed_loss(self, params: Params, batch: Batch) -> Array:
        log_probs: Any = network_for(self._model.config).apply(variables(params), batch, train=True)
        return summed_loss(log_probs, batch)

    def validate(self, trained: Params) -> dict[str, Any]:
        if not self._validation:
            return {}
        judged = np.array(share_out(functools.partial(self._judge, trained), self._validation))
        verdicts, log_probs, weights = judged[:, :-1], judged[:, -1], np.array(self._weights)
        lengths = np.array([len(example.graph.steps) for example in self._validation])

        def means(rows: np.ndarray) -> dict[str, float]:
            values = np.average(verdicts[rows], axis=0, weights=weights[rows]).tolist()
            return dict(zip(_METRICS, values, strict=True))

        scores = means(lengths > 0)
        percentages = (100 * score for score in scores.values())
        logger.info(
            "%s: EM %.1f, LF-EM %.1f%s", self._config.eval.split, *percentages, self._caveat
        )
        by_steps = {
            str(length): {**means(lengths == length), "rows": int(rows)}
            for length, rows in zip(*np.unique(lengths, return_counts=True), strict=True)
        }
        parsed = np.isfinite(log_probs)
        if parsed.sum() >= MIN_ROWS:
            is_right = verdicts[parsed, _METRICS.index(self.selection_metric)]
            scores |= Calibration.fit(log_probs[parsed], is_right, weights[parsed]).to_scores()
        return {**scores, "by_steps": by_steps}

    def _judge(self, trained: Params, examples: Sequence[Example]) -> list[tuple[float, ...]]:
        """Each example's metrics, and then its log-probability, which is -inf if it was refused."""
        model = dataclasses.replace(self._model, params=trained)
        parsed = parse_to_validate(model, [row.question for row in examples], self._config)
        return [
            (
                float(metrics.exact_match(str(result), str(example.graph))),
                float(metrics.logical_form_em(str(result), str(example.graph), example.question)),
                -math.inf if result.log_prob is None else result.log_prob,
            )
            for result, example in zip(parsed, examples, strict=True)
        ]
