"""Tallies and their figures, against scikit-learn, against plain definitions, and however the rows are cut up."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import rulekit
from rulekit.measuring import (
    ALONE,
    METRICS,
    Answers,
    Outcomes,
    Question,
    averages_by,
    differences,
    figures,
    merged,
    tally,
    values,
)
from rulekit.measuring.metrics import VALIDATORS_METRICS
from rulekit.table import clusters

ROWS = 240
TWO, THREE, NUMBER = Question("y", "ab", 1, np.array([1.0, 3])), Question("y", "abc"), Question("y")
QUESTIONS = [TWO, THREE, NUMBER]


def drawn(question, seed=0, has_clusters=True):
    """Weighted rows in clusters of six, a few of them alone, and the answers of two models."""
    rng, count = np.random.default_rng(seed), len(question.classes)
    weights, cluster = rng.uniform(0.5, 3, ROWS), np.arange(ROWS) % 40 * 7919 + 2**40
    cluster = np.where(rng.random(ROWS) < 0.1, ALONE, cluster) if has_clusters else np.full(ROWS, ALONE)
    if count:
        actual = rng.integers(0, count, ROWS)
        chances = [rng.dirichlet(np.ones(count), 6)[(actual + rng.integers(0, 3, ROWS)) % 6] for _ in ("old", "new")]
        answers = [Answers(each.argmax(axis=1), each) for each in chances]
    else:
        actual = rng.normal(50, 10, ROWS) + np.arange(ROWS)
        answers = [Answers(actual + rng.normal(0, spread, ROWS)) for spread in (20, 30)]
    return Outcomes(actual, weights, weights**2, by=rng.integers(0, 3, ROWS), cluster=cluster), answers


def by_scikit_learn(question, actual, answers, weights):
    predicted, given = answers.predicted, {"sample_weight": weights}
    if not question.classes:
        names = {"r2": "r2_score", "mean_absolute_error": "", "root_mean_squared_error": ""}
        return {name: getattr(metrics, own or name)(actual, predicted, **given) for name, own in names.items()}
    ranked = range(len(question.classes)) if question.positive is None else [question.positive]
    result = {
        "accuracy": metrics.accuracy_score(actual, predicted, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted, **given),
        "log_loss": metrics.log_loss(actual, answers.probabilities, **given),
    }
    for name, measure in (("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
        result[name] = np.mean([measure(actual == each, answers.probabilities[:, each], **given) for each in ranked])
    if question.positive is None:
        return result
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(actual, predicted, average="binary", **given)
    return result | {
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "flagged": np.average(predicted, weights=weights),
        "false_positive_rate": np.average(predicted, weights=weights * (actual == 0)),
        "false_negative_rate": 1 - recall,
        "cost": np.average((actual != predicted) * question.costs[actual], weights=weights),
    }


def ends(found):
    return pd.DataFrame({name: [each.value, each.low, each.high] for name, each in found.items()})


@pytest.mark.parametrize("question", QUESTIONS)
def test_values_are_those_of_scikit_learn(question):
    outcomes, answers = drawn(question)
    both = tally(outcomes, *answers)
    for side, each in enumerate(answers):
        expected = by_scikit_learn(question, outcomes.actual, each, outcomes.weights)
        found = values(both, question, side=side)
        assert {name: found[name] for name in found.keys() - {*VALIDATORS_METRICS}} == pytest.approx(expected)


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_variance_is_the_sum_of_each_clusters_squared_effect(question):
    """An effect is measured by nudging the weights of one cluster, or of one row that is alone."""
    outcomes, (answers, _) = drawn(question)
    units = np.where(outcomes.cluster == ALONE, np.arange(ROWS), outcomes.cluster)
    whole, nudge = values(tally(outcomes, answers), question), 1e-6
    nudged = (outcomes._replace(weights=outcomes.weights * (1 + nudge * (units == each))) for each in set(units))
    effects = (pd.DataFrame([values(tally(each, answers), question) for each in nudged]) - pd.Series(whole)) / nudge
    totals = tally(outcomes, answers).totals(question)
    for name in whole.keys() - {"calibration_p"}:
        error = totals.standard_error(METRICS[name].measure(totals).influence)
        assert error == pytest.approx(np.sqrt((effects[name] ** 2).sum()), rel=1e-3), name


@pytest.mark.parametrize("most", [clusters.MOST_CLUSTERS, 16])
@pytest.mark.parametrize("question", QUESTIONS)
def test_pieces_in_any_order_merge_into_the_whole(question, most, monkeypatch):
    monkeypatch.setattr(clusters, "MOST_CLUSTERS", most)
    outcomes, answers = drawn(question)
    whole = tally(outcomes, *answers)
    cuts = [slice(200, 203), slice(0), slice(200), slice(203, None)]
    pieces = merged(tally(outcomes.take(cut), *(each.take(cut) for each in answers)) for cut in cuts)
    assert len(set(pieces.sums.keys["cluster"]) - {ALONE}) == min(most, 40)
    pd.testing.assert_frame_equal(ends(figures(pieces, question)), ends(figures(whole, question)))
    pd.testing.assert_frame_equal(*(pd.DataFrame(differences(each, question)) for each in (pieces, whole)))


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_group_has_the_figures_of_its_rows_and_unlabelled_ones_are_left_out(question):
    outcomes, (answers, _) = drawn(question)
    is_in, blank = outcomes.by == 1, -1 if question.classes else np.nan
    expected = ends(figures(tally(outcomes.take(is_in), answers.take(is_in)), question))
    blanked = outcomes._replace(actual=np.where(is_in, outcomes.actual, blank))
    for each in (tally(outcomes, answers).of_group(1), tally(blanked, answers)):
        pd.testing.assert_frame_equal(ends(figures(each, question)), expected)
    assert ends(figures(tally(outcomes, answers).of_group(9), question)).isna().all().all()


def test_a_later_piece_may_bring_a_new_class():
    early = tally(Outcomes(np.array([0, 1]), *np.ones((2, 2))), Answers(np.array([0, 1]), np.eye(2)))
    late = tally(Outcomes(np.array([2]), *np.ones((2, 1))), Answers(np.array([1]), np.eye(3)[[1]]))
    assert (early + late).cells(THREE).confusion.tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]


def test_plain_rows_get_wilsons_interval_and_repeating_them_in_clusters_adds_nothing():
    actual, ones = np.arange(50) % 5 > 0, np.ones(50)
    said = Answers(np.ones(50, int), np.tile([0.2, 0.8], (50, 1)))
    plain = figures(tally(Outcomes(actual.astype(int), ones, ones), said), TWO)["accuracy"]
    assert (plain.low, plain.high) == pytest.approx(stats.binomtest(40, 50).proportion_ci(method="wilson"))
    twelve = Outcomes(actual.astype(int), 12 * ones, 12 * ones, cluster=np.arange(50))
    clustered = figures(tally(twelve, said), TWO)["accuracy"]
    assert plain.low - 0.01 < clustered.low < plain.low and plain.high < clustered.high < plain.high + 0.01


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("question", QUESTIONS)
def test_no_interval_passes_its_limits(question, seed):
    outcomes, answers = drawn(question, seed, has_clusters=seed % 2)
    few = slice(1 + seed // 2)
    for name, figure in figures(tally(outcomes.take(few), answers[0].take(few)), question).items():
        least, most = METRICS[name].limits
        assert np.isnan(figure.low) or least <= figure.low <= figure.value + 1e-9 <= figure.high + 2e-9 <= most + 2e-9


@pytest.mark.parametrize("unit", [1e-200, 1e90])
def test_the_unit_of_a_number_changes_nothing(unit):
    outcomes, (answers, _) = drawn(NUMBER)
    scaled = tally(outcomes._replace(actual=outcomes.actual * unit), Answers(answers.predicted * unit))
    expected = ends(figures(tally(outcomes, answers), NUMBER))
    pd.testing.assert_frame_equal(ends(figures(scaled, NUMBER)) / [1, unit, unit], expected)


@pytest.mark.parametrize("group", [False, "customer_id"])
def test_a_lines_rate_has_the_interval_of_the_same_share_as_a_metric(group):
    outcomes, (answers, _) = drawn(TWO)
    who = np.where(outcomes.cluster == ALONE, np.nan, outcomes.cluster)
    frame = pd.DataFrame({"customer_id": who, "x": answers.predicted, "y": outcomes.actual})
    table = rulekit.Table(frame, "y", weights=outcomes.weights, group=group)
    precision = figures(tally(Outcomes.of(table), answers), TWO)["precision"]
    low, high = averages_by(table, answers.predicted - 1, 1, outcomes.actual == 1).interval()
    assert [*low, *high] == pytest.approx([precision.low, precision.high], rel=2e-3 if group else 1e-9)


def test_a_value_has_one_cluster_however_its_column_was_typed():
    frame = pd.DataFrame({"whole": [17, 3, 17], "decimal": [17.0, 3.5, None], "text": ["17", "x", None]})
    whole, decimal, text = (clusters.clusters_of(rulekit.Table(frame).column(name)) for name in frame)
    assert whole[0] == whole[2] == decimal[0] == text[0] != whole[1] and decimal[2] == text[2] == ALONE
