"""Our scores against those recorded from the reference evaluators."""

import re

import numpy as np
import pytest

from qdmr_jax import metrics
from qdmr_jax.metrics.english import tagger
from qdmr_jax.metrics.lf_em import logical_form_key
from qdmr_jax.metrics.normalized_em import forms_match, normal_form


def test_exact_match_and_sari_are_exact(recorded_pairs):
    for pair in recorded_pairs:
        texts = pair["prediction"], pair["gold"]
        assert metrics.exact_match(*texts) == pair["em"]
        assert abs(metrics.sari(*texts, pair["question"]) - pair["sari"]) < 1e-12


def test_logical_form_verdicts_agree(recorded_pairs):
    agree = [
        metrics.logical_form_em(pair["prediction"], pair["gold"], pair["question"]) == pair["lf_em"]
        for pair in recorded_pairs
    ]
    assert np.mean(agree) >= 0.998


def test_the_same_texts_have_no_logical_form(recorded_forms):
    for form in recorded_forms:
        key = logical_form_key(form["text"], form["question"])
        assert (key is None) == (form["logical_form"] is None), form["text"]


def test_logical_forms_have_the_same_operators_and_edges(recorded_forms):
    def outline(key):
        return sorted(re.findall(r"[A-Z]+\[.*?\]|[a-z]+-[a-z]+", key or ""))

    agree = [
        outline(logical_form_key(form["text"], form["question"])) == outline(form["logical_form"])
        for form in recorded_forms[::4]
    ]
    assert np.mean(agree) >= 0.999


def test_normal_forms_are_exact_given_the_references_tags(recorded_forms, recorded_annotations):
    annotate = recorded_annotations.__getitem__
    for form in recorded_forms:
        assert normal_form(form["text"], annotate) == form["normal_form"], form["text"]


def test_malformed_texts_get_the_references_verdicts(recorded_pairs, recorded_annotations):
    malformed = [pair for pair in recorded_pairs if pair["kind"].startswith("malformed")]
    assert malformed
    for pair in malformed:
        verdict = forms_match(pair["prediction"], pair["gold"], recorded_annotations.__getitem__)
        assert verdict == bool(pair["norm_em"])


def test_the_shipped_tagger_agrees_on_the_rows_it_was_fitted_to(
    recorded_pairs, recorded_annotations
):
    tagger.shipped().prepare(recorded_annotations)
    ours = np.array(
        [metrics.normalized_exact_match(p["prediction"], p["gold"]) for p in recorded_pairs]
    )
    theirs = np.array([bool(pair["norm_em"]) for pair in recorded_pairs])
    assert np.mean(ours == theirs) >= 0.993
    assert abs(ours.mean() - theirs.mean()) <= 0.003


def test_ged_is_close(recorded_pairs):
    errors = [
        abs(metrics.ged(pair["prediction"], pair["gold"]) - pair["ged"])
        for pair in recorded_pairs
        if pair["ged"] is not None
    ]
    assert np.mean(errors) == pytest.approx(0, abs=0.005)
