from types import SimpleNamespace

import numpy as np
import pytest

from qdmr_jax.metrics.uncertainty import bootstrap_intervals
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.report_split import CwqReportSplit, dev_report_split
from qdmr_jax.tasks.qdmr.report_split import QdmrReportSplit, choose_report_split

TALLIES = np.column_stack([np.ones(6), np.random.default_rng(0).random((6, 5))])


def test_a_rows_contribution_to_a_mean_is_its_score():
    found = QdmrReportSplit("dev", range(6)).contributions(TALLIES)
    np.testing.assert_allclose(np.array(list(found.values())).T, TALLIES[:, 1:])


def test_weights_count_and_keep_rows_from_being_paired():
    weighted = QdmrReportSplit("holdout", range(9), weights=range(1, 10))
    mean = np.average(TALLIES[:, 1], weights=range(1, 7))
    assert weighted.contributions(TALLIES)["exact_match"].mean() == pytest.approx(mean)
    plain = QdmrReportSplit("dev", range(9))
    assert plain.digest(6) == QdmrReportSplit("dev", range(7)).digest(6)
    assert len({plain.digest(6), plain.digest(7), weighted.digest(6)}) == 3


def test_contributions_to_bleu_give_the_corpus_score_and_the_bootstraps_error():
    random, rows, results = np.random.default_rng(0), [], []
    for _ in range(200):
        words = [f"w{number}" for number in random.integers(50, size=random.integers(4, 20))]
        rate = random.random() / 2
        rows.append(CwqExample("", "", " ".join(words), "", "query"))
        written = " ".join("other" if random.random() < rate else word for word in words)
        results.append(SimpleNamespace(sparql=None, decomposition=written))
    split = CwqReportSplit("dev", rows, metrics=("bleu_4",))
    tallies = np.array(split.tally(results, rows))
    values = split.contributions(tallies)["bleu_4"]
    assert values.mean() == pytest.approx(split.figures(tallies.sum(axis=0))["bleu_4"])
    ((low, high),) = bootstrap_intervals(tallies, lambda sums: list(split.figures(sums).values()))
    assert 2 * 1.96 * values.std(ddof=1) / 200**0.5 == pytest.approx(high - low, rel=0.1)


def test_a_metric_that_no_row_counts_for_is_left_out():
    rows = [CwqExample("a", "Who?", "", "", "query")] * 2
    split = dev_report_split(rows, ("dr", "lf"), "")
    tallies = split.tally([SimpleNamespace(sparql="", decomposition="who")] * 2, rows)
    assert list(split.contributions(np.array(tallies))) == ["logical_form_accuracy"]


@pytest.mark.parametrize(
    ("wanted", "dev", "name"),
    [("dev", "ab", "dev"), ("dev", "", "holdout"), ("validation", "ab", "holdout")],
)
def test_dev_is_reported_unless_it_is_absent_or_kept_unseen(wanted, dev, name):
    config = SimpleNamespace(
        report=SimpleNamespace(split=wanted), eval=SimpleNamespace(split="holdout")
    )
    split = choose_report_split(config, dev, "xy", [0.5, 0.5], "")
    assert (split.name, set(split.rows)) == (name, set("ab" if name == "dev" else "xy"))
