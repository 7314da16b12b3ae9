"""The accelerator's path, with no accelerator: its results, and the structure of its programs."""

import collections
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import qdmr_jax
from qdmr_jax import Parser
from qdmr_jax.batching.epochs import Plan
from qdmr_jax.layers import backend
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition import programs
from qdmr_jax.models.transition.incremental import empty_graph_cache
from qdmr_jax.models.transition.requests import batch_shape, to_arrays
from qdmr_jax.search.nested import Bounds, Sizes
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format_1"
GOATS = "How many goats are white?"
EXAMPLE = Example("1", GOATS, Graph.from_text("goats ;#1 that are white ;number of #2"))


def long_graph(steps):
    return Graph(("goats", *(f"#{step} that are" for step in range(1, steps))))


@pytest.mark.heavy
@pytest.mark.parametrize("folder", ["model", "half_trained/seq2seq/model"])
def test_a_batch_has_the_same_graphs_and_scores_on_both_paths(folder, small_accelerator):
    def outcomes():
        decoder = Parser.load(FORMAT_1 / folder, precision="float32").decoder
        asked = [GOATS, "Which goats are brown?", "Show the barns.", "hens"]
        requests = [decoder.request(question) for question in asked]
        # Long enough to need each size of span.
        requests += [decoder.request("goats " * count, EXAMPLE.graph, False) for count in (20, 80)]
        requests.append(decoder.request(GOATS, long_graph(20), may_continue=False))
        found = dict(decoder.search_many(requests, search_settings("fast", top_k=3)))
        return [path for _, one in sorted(found.items()) for path in one.paths]

    expected = outcomes()
    with backend.using(small_accelerator):
        found = outcomes()
    assert len(expected) > 7
    assert [path.symbols for path in found] == [path.symbols for path in expected]
    for path, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(path.scores, other.scores, rtol=1e-5, atol=1e-4)


def for_cuda(program, *arguments):
    return jax.export.export(program.jitted, platforms=["cuda"])(*arguments)


def operations(exported):
    """How often each occurs in the text. A function that is called twice counts once."""
    text = exported.mlir_module()
    counts = collections.Counter(re.findall(r"stablehlo\.(\w+)", text))
    products = re.findall(r"stablehlo\.dot_general .*", text)
    narrow = [line for line in products if "xf32>, tensor" in line and "HIGHEST" not in line]
    extras = {
        "batched_product": sum("batching_dims" in line for line in products),
        "tf32_product": len(narrow),
        "callback": text.count("callback"),
    }
    return collections.Counter(dict(counts) | extras)


def search_programs(dtype):
    """The encoder and the search of a whole batch, and the bytes that the host reads of it."""
    decoder = load_model(FORMAT_1 / "model").decoder(dtype)
    network, params, shape = decoder.network, decoder.params, batch_shape(search_settings("paper"))
    packed, questions = to_arrays([[decoder.request(GOATS)]], shape)
    encode = for_cuda(programs.encode, network, packed.ids.size, params, packed, 1)
    whole, real = (np.zeros(shape.questions, kind) for kind in (np.int32, np.float32))
    search = for_cuda(
        programs.search,
        network,
        Sizes(5, 5, shape.slots, shape.chunk, 256, 48, chunks=shape.chunks),
        params,
        encode.out_tree.unflatten(encode.out_avals),
        questions,
        Bounds(whole, real, real, whole, whole),
        jax.eval_shape(lambda: empty_graph_cache(network.config, shape.slots, None)),
    )
    result, _ = search.out_tree.unflatten(search.out_avals)
    read = sum(4 * math.prod(part.shape) for part in jax.tree.leaves(result._replace(tree=None)))
    return operations(encode), operations(search), read


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_search_for_cuda_is_one_loop_of_matrix_products(dtype):
    with backend.using(backend.ACCELERATOR):
        encode, search, read = search_programs(dtype)
    assert (encode["while"], search["while"], search["case"]) == (0, 1, 1)
    # At each of three lengths: self- and cross-attention, Eq. 1 and Eq. 2, two products each.
    assert search["batched_product"] >= 3 * 4 * 2
    for found in (encode, search):
        assert found["optimization_barrier"] == found["callback"] == found["tf32_product"] == 0
    assert read < 10e6


@pytest.mark.heavy
def test_the_cpus_path_has_what_those_counts_look_for():
    with backend.using(backend.CPU):
        encode, search, _ = search_programs("float32")
    assert encode["while"] == 1 and search["while"] > 5 and search["batched_product"] == 0
    assert search["optimization_barrier"] and search["tf32_product"]


def training_step():
    """The real update, with its arguments on a mesh of all the devices."""
    from qdmr_jax.training.config_loading import load_config
    from qdmr_jax.training.mesh import join_rows, make_mesh, place_weights
    from qdmr_jax.training.optimizer import TrainState, make_optimizer, make_update

    model, options, mesh = load_model(FORMAT_1 / "model"), load_config("tiny").train, make_mesh()
    optimizer = make_optimizer(options, 10, model.is_pretrained)
    moments = jax.tree.map(
        lambda like: np.zeros(like.shape, like.dtype), jax.eval_shape(optimizer.init, model.params)
    )
    state = place_weights(TrainState(model.params, moments), mesh, shard=False)
    batch = model.batches([model.encode(EXAMPLE)] * 8, Plan(8, 0, mesh.size)).at(0)
    update = make_update(
        lambda *given: model.summed_loss(*given, options), optimizer, options, state
    )
    return update, (state, {}, join_rows(batch, mesh))


def describe_training(path):
    with backend.using(getattr(backend, path)):
        update, arguments = training_step()
        counts = operations(for_cuda(update, *arguments))
        text = update.jitted.lower(*arguments).compile().as_text()
    kinds = "all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute"
    collectives = collections.Counter(re.findall(rf" ({kinds})(?:-start)?\(", text))
    return {"operations": counts, "collectives": collectives, "arrays": len(arguments[0].params)}


@pytest.mark.heavy
def test_a_training_step_is_plain_and_four_devices_exchange_only_gradients():
    four = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    four["PYTHONPATH"] = str(Path(qdmr_jax.__file__).parents[1])
    printed = subprocess.check_output(
        [sys.executable, __file__, "ACCELERATOR"], env=os.environ | four
    )
    step = json.loads(printed)
    found = collections.Counter(step["operations"])
    unwanted = ("while", "case", "optimization_barrier", "callback", "tf32_product")
    assert [name for name in unwanted if found[name]] == [] and found["batched_product"]
    assert list(step["collectives"]) == ["all-reduce"]
    assert step["collectives"]["all-reduce"] <= step["arrays"]


if __name__ == "__main__":
    print(json.dumps(describe_training(sys.argv[1])))
