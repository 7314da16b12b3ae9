import dataclasses

from qdmr_jax import Parser
from qdmr_jax.models.loading import load_model
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.reranker import FEATURES, Reranker, features

QUESTION = "How many red boats go to Lima?"


def test_the_features_of_whole_graphs():
    texts = [
        "boats ;#1 that are red ;#2 to Lima ;number of #3",
        "boats ;#1 to Lima ;#2 that are red ;number of #3",
        "boats ;boats ;#1 that are red ;number of #3",
    ]
    found = features(QUESTION, list(map(Graph.from_text, texts)), [-1, -2, -3])
    columns = dict(zip(FEATURES, found.T.tolist(), strict=True))
    assert columns["log_prob"] == [-1, -2, -3]
    for name in ("omitted_words", "unused_steps", "repeated_steps"):
        assert columns[name] == [0, 0, 1]
    assert columns["omission_cost"][2] > columns["omission_cost"][0]


def test_a_stored_reranker_orders_the_default_search_alone(tiny_workdir, tiny_parser, tmp_path):
    worst_first = Reranker({"log_prob": -1}, margin=30)
    dataclasses.replace(load_model(tiny_workdir), reranker=worst_first).save(tmp_path / "model")
    parser = Parser.load(tmp_path / "model", precision="float32")
    plain = tiny_parser.parse(QUESTION, "paper", top_k=5)
    assert parser.parse(QUESTION, "paper", top_k=5) == plain
    reranked = parser.parse(QUESTION, top_k=2)
    assert list(map(str, [reranked, *reranked.alternatives])) == list(
        map(str, plain.alternatives[:1:-1])
    )
    for result in (parser.parse(QUESTION), *parser.parse_batch([QUESTION] * 4)):
        assert (str(result), result.alternatives) == (str(reranked), ())
