"""`select` on studies whose grades are all known: it finds the winner, from part of the pool."""

import numpy as np
import pytest

from tests.support import contests
from tests.support.collections import labelled_study
from tests.support.contests import as_study, contest
from tests.support.studies import needs_data, scores_by_system

DEFAULT_TOLERANCE = 0.01

# Metrics that are decided by their bounds alone, and so with certainty.
BOUNDED_METRICS = ["RR@10", "AP@10", "R@5", "Success@3", "APfound@10"]
# Metrics that are sums over results, whose missing grades are estimated.
ESTIMATED_METRICS = ["P(rel=3)@5", "DCG@3", "nDCG(dcg='exp-log2')@5", "nDCG(gains={0:1,3:9})@10"]


def select(study, **options):
    return study.select(progress=False, **options)


def four_systems(metric, store):
    """Returns a study of 20 queries, on which three systems are close and one is far behind."""
    runs, grades = contests.graded(np.random.default_rng(len(metric)), [0.8, 1, 1, 3], 20)
    return as_study(runs, grades, store, metrics=[metric], depth=10)


@pytest.mark.parametrize("name", contests.CONTESTS)
def test_the_winner_is_within_the_tolerance_on_hard_collections(name, tmp_path):
    runs, grades = contest(name, 0)
    result = select(as_study(runs, grades, tmp_path))
    true_scores = contests.scores(runs, grades)
    assert max(true_scores.values()) - true_scores[result.winner] <= DEFAULT_TOLERANCE
    assert result.pool.judged > 0
    if name != "ten_queries":
        assert result.pool.judged < result.pool.pairs


@pytest.mark.parametrize("rounds", [None, 1, 3])
@pytest.mark.parametrize("metric", BOUNDED_METRICS + ESTIMATED_METRICS)
def test_with_no_tolerance_every_metric_finds_the_very_best(metric, rounds, tmp_path):
    study = four_systems(metric, tmp_path)
    result = select(study, tolerance=0, rounds=rounds)
    true_scores = scores_by_system(study.compare())
    assert true_scores[result.winner] == pytest.approx(max(true_scores.values()))
    assert result.confidence == (1 if metric in BOUNDED_METRICS else 0.95)
    assert result.rounds >= 1
    if rounds:
        assert result.rounds <= rounds
    if metric in BOUNDED_METRICS:
        for system in result.systems:
            low, high = system.intervals[result.metric]
            assert low - 1e-9 <= true_scores[system.name] <= high + 1e-9


@pytest.mark.parametrize("metric", ["AP@10", "nDCG(gains={0:1,3:9})@10"])
def test_a_limit_on_rounds_is_paid_for_in_judgments(metric, tmp_path):
    study = four_systems(metric, tmp_path)
    unlimited = select(study, tolerance=0)
    limited = select(study, tolerance=0, rounds=3)
    assert limited.rounds <= 3 < unlimited.rounds
    assert limited.pool.judged > unlimited.pool.judged


@pytest.mark.parametrize("rounds", [None, 1, 3])
def test_a_metric_that_no_grade_can_change_needs_no_judgment(rounds, tmp_path):
    result = select(four_systems("P(rel=7)@5", tmp_path), tolerance=0, rounds=rounds)
    assert (result.rounds, result.pool.judged, result.confidence) == (0, 0, 1)
    assert result.winner is not None
    assert [system.intervals[result.metric] for system in result.systems] == [(0, 0)] * 4


def test_reciprocal_rank_stops_at_each_first_relevant_result(tmp_path):
    study = as_study(*contest("easy", 0), tmp_path, metrics=["RR@10"])
    assert select(study).saving.times > 4


def test_a_guide_that_knows_the_grades_saves_and_one_that_guesses_does_no_harm(tmp_path):
    runs, grades = contest("close", 1)
    guides = {"knows": grades, "guesses": np.random.default_rng(0).permutation(grades.T).T}
    study = as_study(runs, grades, tmp_path, guides=guides)
    unguided = select(study)
    knows = select(study, guide="knows")
    guesses = select(study, guide="guesses")
    assert unguided.winner == knows.winner == guesses.winner == "s0"
    assert knows.pool.judged < unguided.pool.judged / 2


def test_on_very_few_queries_all_systems_are_tied(tmp_path):
    runs, grades = contest("ten_queries", 0)
    result = select(as_study(runs[:, :4], grades[:4], tmp_path))
    assert (len(result.best), result.lead) == (5, "tie")


def test_one_system_or_identical_ones_need_no_judgment(tmp_path):
    runs, grades = contest("ten_queries", 0)
    alone = select(as_study(runs[:1], grades, tmp_path))
    assert (alone.winner, alone.pool.judged) == ("s0", 0)
    assert alone.systems[0].scores == {"nDCG@10": None}
    identical = select(as_study(runs[[0, 0]], grades, tmp_path))
    assert (identical.best, identical.lead, identical.pool.judged) == (["s0", "s1"], "tie", 0)


def test_a_seed_gives_the_same_result(tmp_path):
    study = as_study(*contests.graded(np.random.default_rng(0), [0.7, 1, 2], 40), tmp_path)
    first = select(study)
    assert select(study) == first
    assert select(study, seed=1).systems != first.systems


@needs_data
def test_dl21_takes_under_a_tenth_of_the_pool(tmp_path):
    study = labelled_study(tmp_path, "dl21", gpt="gpt-4o.umbrela")
    result = select(study)
    true_scores = scores_by_system(study.compare())
    assert max(true_scores.values()) - true_scores[result.winner] <= DEFAULT_TOLERANCE
    assert result.pool.judged < result.pool.pairs / 10
