from pathlib import Path

import pytest

from qdmr_jax import InputError, Parser
from qdmr_jax.layers import backend
from qdmr_jax.layers.int8 import Quantized

QUESTION = "Show the goats."
HSP = Path(__file__).parents[2] / "fixtures" / "format_1" / "hsp_model"


def is_int8(parser):
    return any(isinstance(value, Quantized) for value in parser.decoder.params.values())


def test_int8_parses_and_scores_as_float32_does(tiny_workdir, tiny_parser):
    parser = Parser.load(tiny_workdir, precision="int8")
    assert is_int8(parser)
    exact, found = tiny_parser.parse(QUESTION), parser.parse(QUESTION)
    assert str(found) == str(exact)
    assert found.log_prob == pytest.approx(exact.log_prob, abs=0.1)
    assert parser.score(QUESTION, found).log_prob == pytest.approx(found.log_prob, abs=1e-4)


@pytest.mark.parametrize("is_quick", [True, False])
def test_auto_is_int8_only_where_it_pays(monkeypatch, tiny_workdir, is_quick):
    monkeypatch.setattr(backend, "has_int8", lambda: is_quick)
    assert is_int8(Parser.load(size="small")) == is_quick
    assert not is_int8(Parser.load(tiny_workdir))


def test_float32_is_never_int8(monkeypatch):
    monkeypatch.setattr(backend, "has_int8", lambda: True)
    assert not is_int8(Parser.load(size="small", precision="float32"))


def test_an_accelerator_does_not_take_int8_by_itself():
    with backend.using(backend.ACCELERATOR):
        assert not backend.has_int8()


def test_a_family_without_int8_says_so():
    with pytest.raises(InputError, match="hsp model cannot parse in int8"):
        Parser.load(HSP, precision="int8")


def test_an_unknown_precision_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="'int4'; use one of auto, bfloat16, float32, int8"):
        Parser.load(HSP, precision="int4")
