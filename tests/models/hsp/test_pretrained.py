import functools
import json
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy
import toy_cwq

from qdmr_jax import Parser
from qdmr_jax.backbones.bert import Bert
from qdmr_jax.backbones.tokenizer import learn_word_pieces
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.cli.main import main
from qdmr_jax.layers.params import variables
from qdmr_jax.models.hsp.names import NAME_VECTORS
from qdmr_jax.models.loading import load_model
from qdmr_jax.tasks.cwq.sparql import normalise

pytestmark = pytest.mark.heavy

WIDTH = 16


def born(day, year):
    body = f'?x ns:goat.born "{year}-05-{day:02}"^^xsd:dateTime .\n}}'
    return {
        "ID": f"born-{year}",
        "question": f"Which goats were born on May {day}, {year}?",
        "sparql": toy_cwq.OPENING.format("?c") + body,
    }


def write_bert(folder, texts):
    """In the transformers format, with random weights."""
    folder.mkdir()
    (tokenizer := learn_word_pieces(texts)).save(str(folder / "tokenizer.json"))
    sizes = {"vocab_size": tokenizer.get_vocab_size(), "hidden_size": WIDTH}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": WIDTH}
    (folder / "config.json").write_text(json.dumps(sizes))
    tables = {"word": sizes["vocab_size"], "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, WIDTH) for name, n in tables.items()}
    dense = [f"attention.self.{part}" for part in ("query", "key", "value")]
    dense += [f"{part}.dense" for part in ("attention.output", "intermediate", "output")]
    layers = {f"encoder.layer.0.{name}": (WIDTH, WIDTH) for name in dense}
    for owner in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        layers[f"{owner}.LayerNorm"] = (WIDTH,)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": (WIDTH,)}
    random = np.random.default_rng(0)
    tensors = {name: random.normal(0, 0.3, size).astype("float32") for name, size in shapes.items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the data, a backbone and a finished run."""
    folder = tmp_path_factory.mktemp("pretrained")
    rows = [*toy_cwq.rows("abcd"), *(born(day, 1980 + day) for day in range(1, 9))]
    for name, chosen in {"train": rows, "dev": rows[:2], "more": [born(27, 1066)]}.items():
        (folder / f"{name}.json").write_text(json.dumps(chosen))
    write_bert(folder / "bert", [row["question"] + " -." for row in rows])
    # The variant `tiny` has a BERT of its own, which the conformance tests cover.
    flags = [f"--config.model.backbone={folder / 'bert'}", f"--config.data.dir={folder}"]
    flags += ["--config.report.files=more.json", "--config.eval.loss_examples=0"]
    assert (
        main(["train", "--config=cwq_hsp:tiny+pretrained", f"--workdir={folder}/run", *flags]) == 0
    )
    return folder


def test_a_date_that_training_never_had_is_copied(folder):
    scores = json.loads((folder / "run/decoded/files/more.json/scores.json").read_text())
    assert (scores["rows"], scores["scores"]) == (1, {"logical_form_accuracy": 1})


def test_the_names_keep_the_encoders_vectors_and_the_encoder_is_not_stored(folder):
    model = load_model(folder / "run")
    assert not [path for path in model.params if path.startswith("bert/")]
    fresh = model.word_vectors("float32").of_names(model.words)
    np.testing.assert_allclose(model.params[NAME_VECTORS], fresh, atol=1e-6)


def test_packed_sentences_get_the_vectors_of_a_plain_loop(folder):
    vectors = load_model(folder / "run").word_vectors("float32")
    weights = variables(vectors.weights)["params"]["bert"]
    bert = functools.partial(jax.jit(Bert(vectors.config).apply), {"params": weights})
    sentences = [["goats"], ["Who", "Baka", "owns"] * 12, *[["born", "1066-05"]] * 30]
    for words, found in zip(sentences, vectors.of_sentences(sentences), strict=True):
        encoded = vectors.tokenizer.encode(words, is_pretokenized=True)
        last = np.asarray(bert(pack_sequences([[encoded.ids]], 96)))[0, : len(encoded)]
        for at in range(len(words)):
            is_own = np.array(encoded.word_ids) == at
            means = [part[is_own].mean(0) for part in (last, weights["embedding"][encoded.ids])]
            expected = np.concatenate([mean / np.linalg.norm(mean) for mean in means])
            np.testing.assert_allclose(found[at], expected, atol=1e-5)
        assert len(found) == len(words) + 1 and not found[-1].any()


def test_only_a_standalone_export_does_without_the_backbone(folder, tmp_path):
    for name, flags in {"light": [], "whole": ["--standalone"]}.items():
        assert main(["export", str(folder / "run"), f"--output={tmp_path / name}", *flags]) == 0
    row = born(27, 1066)
    light = Parser.load(tmp_path / "light", precision="float32").parse(row["question"], "greedy")
    shutil.move(folder / "bert", tmp_path / "away")
    try:
        whole = Parser.load(tmp_path / "whole", precision="float32")
        assert whole.parse(row["question"], "greedy") == light
        assert main(["parse", f"--model={tmp_path / 'light'}", "Who?"]) == 2
    finally:
        shutil.move(tmp_path / "away", folder / "bert")
    assert normalise(light.sparql) == normalise(row["sparql"])
