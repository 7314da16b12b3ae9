import functools

import jax
import numpy as np
import pytest
from flax import traverse_util

from qdmr_jax.layers.params import variables
from qdmr_jax.models.cwq_shared.vocabulary import SPECIAL_WORDS, UNK
from qdmr_jax.models.hsp.config import HspConfig
from qdmr_jax.models.hsp.examples import pack_stages
from qdmr_jax.models.hsp.family import HspModel
from qdmr_jax.models.hsp.network import Hsp, summed_loss
from qdmr_jax.search.settings import search_settings

pytestmark = pytest.mark.heavy

WORDS = (*SPECIAL_WORDS, "who", "owns", "goats", "#", "?x", "ns:owner")
KINDS = ("question", "dr", "sr", "lf")
EXAMPLE = ("Who owns Zed Yak Zed", "who owns zed # goats", "# ns:owner #", "?x ns:owner ?x ?x")
OTHER = ("goats who", "goats # yak", "ns:owner", "?x")
CONFIG = HspConfig(KINDS[1:], len(WORDS), 12, 1, 2, 16, word_width=6, pos_width=2, copy=True)
APPLY = jax.jit(Hsp(CONFIG).apply)
VOCABULARY = HspModel(CONFIG, WORDS).vocabulary


def batch_of(*examples):
    def encode(texts):
        sequences = [text.split() if isinstance(text, str) else text for text in texts]
        return list(map(VOCABULARY.encode, KINDS, sequences, [(), *sequences]))

    return pack_stages([list(map(encode, examples))], [32] * 4)


@functools.cache
def params():
    shapes = jax.eval_shape(Hsp(CONFIG).init, jax.random.key(0), batch_of(EXAMPLE))["params"]
    random = np.random.default_rng(0)
    found = {
        path: random.normal(path.endswith("scale"), 0.4, shape.shape).astype(np.float32)
        for path, shape in traverse_util.flatten_dict(shapes, sep="/").items()
    }
    for stage in range(3):
        found[f"decoders_{stage}/vocabulary/bias"][SPECIAL_WORDS.index("<eos>")] += 1.5
    return found


def next_words(batch):
    return APPLY(variables(params()), batch)


def gold_log_probs(*examples):
    """For each stage, those of the first example's tokens."""
    batch = batch_of(*examples)
    return [
        np.asarray(next_word.log_prob(stage.target))[stage.previous.owner == 0]
        for next_word, stage in zip(next_words(batch), batch, strict=True)
    ]


def test_the_copy_distribution_sums_to_one_and_holds_each_targets_probability():
    batch = batch_of(EXAMPLE, OTHER)
    for next_word, stage in zip(next_words(batch), batch, strict=True):
        log_probs = next_word.log_probs()
        np.testing.assert_allclose(np.exp(log_probs).sum(axis=-1), 1, atol=1e-5)
        picked = np.take_along_axis(log_probs, stage.target[..., None], -1)[..., 0]
        target = next_word.log_prob(stage.target)
        np.testing.assert_allclose(picked, target, atol=1e-5)


def test_an_unknown_word_gets_the_attention_of_all_its_places():
    batch = batch_of(EXAMPLE, OTHER)
    zed, yak = batch[0].target[0, 2], batch[0].target[0, 8]
    assert (zed, yak) == (len(WORDS) + 2, UNK)  # the second example's question has no yak
    copied = float(next_words(batch)[0].copy[0, 2, [2, 4]].sum())
    assert np.exp(gold_log_probs(EXAMPLE, OTHER)[0][2]) == pytest.approx(copied, rel=1e-5)
    assert VOCABULARY.decode([zed], EXAMPLE[0].split()) == ["zed"]


@pytest.mark.parametrize("changed", range(4))
def test_a_stage_reads_the_question_and_the_earlier_stages_and_no_more(changed):
    texts = [*EXAMPLE[:changed], EXAMPLE[changed] + " who", *EXAMPLE[changed + 1 :]]
    pairs = zip(gold_log_probs(EXAMPLE), gold_log_probs(texts), strict=True)
    # A stage's own tokens before the new one must not see it, so its ending is left out.
    moved = [not np.allclose(old[:-1], new[: len(old) - 1], atol=1e-6) for old, new in pairs]
    assert moved == [changed <= stage for stage in range(3)]


def test_a_stage_copies_from_the_sequence_before_it_alone():
    batch = batch_of(("Zed Yak", "zed", "zed yak", "zed"))
    size = len(WORDS)
    assert [stage.target[0, 0] for stage in batch] == [size] * 3
    assert batch[1].target[0, 1] == UNK


def test_neighbours_in_a_row_change_nothing():
    for alone, packed in zip(gold_log_probs(EXAMPLE), gold_log_probs(EXAMPLE, OTHER), strict=True):
        np.testing.assert_allclose(alone, packed, atol=1e-5)


def test_the_loss_is_eq_10_over_eq_9():
    batch, weights = batch_of(EXAMPLE, OTHER), (0.3, 0.1, 1)
    means = [[-stage.mean() for stage in gold_log_probs(example)] for example in (EXAMPLE, OTHER)]
    loss = summed_loss(next_words(batch), batch, weights, smoothing=0)
    assert loss == pytest.approx(np.sum(np.array(means) @ weights), rel=1e-5)


@pytest.mark.usefixtures("each_backend")
def test_cached_decoding_gives_the_teacher_forced_scores():
    decoder = HspModel(CONFIG, WORDS, params=params()).decoder("float32")
    requests = [decoder.request(text) for text in ("Who owns Zed Yak", "goats", "Xu Yu Zu " * 3)]
    settings = search_settings("paper", top_k=4, beams=(4, 4))
    chains = [chain for found in decoder.complete(requests, settings) for chain in found]
    assert len(chains) == 12 and max(len(chain.sequences[-1]) for chain in chains) > 1
    for chain in chains:
        forced = sum(stage.sum() for stage in gold_log_probs(chain.sequences))
        assert chain.log_prob == pytest.approx(forced, abs=1e-4)
