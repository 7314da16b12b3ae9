"""HSP on ComplexWebQuestions, as a task for the training loop."""

import dataclasses
import functools
import logging
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import HspBatches
from qdmr_jax.errors import InputError
from qdmr_jax.io.glove import read_glove
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.models.hsp.examples import Sentence, StageBatch, pack_stages
from qdmr_jax.models.hsp.family import HspModel
from qdmr_jax.models.hsp.network import WORD_EMBEDDING, Hsp, summed_loss
from qdmr_jax.models.hsp.vocabulary import (
    QUESTION,
    check_length,
    copied_sequence,
    count_vocabulary,
    question_words,
)
from qdmr_jax.models.transition.config import HspConfig
from qdmr_jax.models.transition.params import Params, variables
from qdmr_jax.tasks.cwq import scores
from qdmr_jax.tasks.cwq.dataset import CwqExample, load_cwq
from qdmr_jax.tasks.cwq.representations import DR, LF
from qdmr_jax.tasks.subsets import take_fraction
from qdmr_jax.training.processes import share_out
from qdmr_jax.training.task import check_enough, parse_to_validate, provenance

logger = logging.getLogger(__name__)

_PAPER_ROWS = 27_734


class HspTask:
    def __init__(self, config: ConfigDict, row_multiple: int) -> None:
        self._config, self._stages = config, tuple(config.model.stages)
        data = load_cwq(config.data.dir)
        self.data_fingerprint = data.fingerprint
        train = take_fraction(list(data.train), config.data.fraction)
        self._model = self._untrained_model(train)
        self._glove = self._read_glove()
        self._examples = self._encode(train)
        check_enough(len(self._examples), config)
        self._batches = HspBatches(
            self._examples, config.train.batch_size, config.seed, row_multiple
        )
        self.steps_per_epoch = self._batches.steps_per_epoch
        self._caveat = "" if len(train) == _PAPER_ROWS else " (not comparable with the paper's)"

        writes_query = self._stages[-1] == LF
        self._metrics = scores.QUERY_METRICS if writes_query else scores.DR_METRICS
        self.selection_metric = self._metrics[0]
        validation = [example for example in data.dev if writes_query or example.dr]
        if not validation and config.eval.max_examples != 0:
            raise InputError("no dev row has a machine_question; set --config.eval.max_examples=0")
        random.Random(0).shuffle(validation)
        self._validation = validation[: config.eval.max_examples]

    def _untrained_model(self, train: Sequence[CwqExample]) -> HspModel:
        options = self._config.model
        words = count_vocabulary(
            english=(text for example in train for text in (example.question, example.dr)),
            formal=(text for example in train for text in (example.sr, example.lf)),
            min_count=options.min_word_count,
        )
        sizes = ("width", "layers", "heads", "ffn_width", "word_width", "pos_width")
        architecture = HspConfig(
            self._stages,
            len(words),
            **{size: options[size] for size in sizes},
            copy=options.copy,
            dropout=options.dropout,
            dtype=operand_type(options.precision),
        )
        origin = provenance(self._config, self.data_fingerprint, len(train))
        return HspModel(architecture, words, provenance=origin)

    def _read_glove(self) -> dict[str, np.ndarray]:
        path, options, words = self._config.data.glove, self._config.model, self._model.words
        if not options.glove:
            return {}
        if path is None:
            logger.info("No GloVe file was given (--config.data.glove), so words start at random")
            return {}
        vectors = read_glove(Path(path).expanduser(), set(words), options.word_width)
        logger.info("GloVe has %d of the vocabulary's %d words", len(vectors), len(words))
        return vectors

    def _encode(self, examples: Sequence[CwqExample]) -> list[list[Sentence]]:
        if DR in self._stages and not any(example.dr for example in examples):
            raise InputError(
                "no training row gives sub-questions; add machine_question, webqsp_question and "
                "compositionality_type, or use the variant no_dr"
            )
        vocabulary, encoded = self._model.vocabulary(), []
        for example in examples:
            try:
                sequences = [question_words(example.question)]
                sentences = [vocabulary.encode(QUESTION, sequences[0])]
                for index, stage in enumerate(self._stages):
                    if not (words := getattr(example, stage).split()):
                        raise InputError(f"its {stage} cannot be derived from its columns")
                    check_length(stage, words)
                    source = sequences[copied_sequence(self._stages, index)]
                    sentences.append(vocabulary.encode(stage, words, source))
                    sequences.append(words)
                encoded.append(sentences)
            except InputError as error:
                logger.warning("Skipped train row %r: %s", example.question_id, error)
        skipped = len(examples) - len(encoded)
        logger.info("Training on %d examples; skipped %d", len(encoded), skipped)
        return encoded

    def describe(self, workdir: Path) -> None:
        self._model.describe(workdir)

    def initial_params(self) -> tuple[Params, Params]:
        first = self._examples[0]
        batch = pack_stages([[first]], [len(sentence.ids) for sentence in first])
        nested = jax.jit(Hsp(self._model.config).init)(jax.random.key(self._config.seed), batch)
        params = traverse_util.flatten_dict(nested["params"], sep="/")
        if self._glove:
            table, vectors = np.array(params[WORD_EMBEDDING]), np.stack(list(self._glove.values()))
            rows = {word: row for row, word in enumerate(self._model.words)}
            # GloVe's spread is far wider than that of the random rows beside it.
            table[[rows[word] for word in self._glove]] = vectors * table.std() / vectors.std()
            params[WORD_EMBEDDING] = table
        return params, {}

    def batches(self, start: int, stop: int) -> Iterable[list[StageBatch]]:
        return self._batches.between(start, stop, jax.process_index(), jax.process_count())

    def summed_loss(self, params: Params, batch: list[StageBatch]) -> Array:
        options = self._config.train
        mixtures: Any = Hsp(self._model.config).apply(variables(params), batch, train=True)
        weights = [*(options.loss_weights[stage] for stage in self._stages[:-1]), 1.0]
        return summed_loss(mixtures, batch, weights, options.label_smoothing)

    def validate(self, trained: Params) -> dict[str, Any]:
        if not self._validation:
            return {}
        counts = np.array(share_out(functools.partial(self._judge, trained), self._validation))
        figures = scores.figures(counts.sum(axis=0), self._metrics)
        shown = ", ".join(f"{name} {100 * score:.1f}" for name, score in figures.items())
        logger.info("dev: %s%s", shown, self._caveat)
        return figures

    def _judge(self, trained: Params, examples: Sequence[CwqExample]) -> list[list[float]]:
        model = dataclasses.replace(self._model, params=trained)
        parsed: Any = parse_to_validate(model, [row.question for row in examples], self._config)
        return [
            scores.row_counts(result.sparql or "", gold.lf, result.decomposition or "", gold.dr)
            for result, gold in zip(parsed, examples, strict=True)
        ]
