"""The figures of a drift check, and their intervals."""

import random

import numpy as np
import pytest
from scipy.stats import kendalltau, spearmanr
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from tests.simulator import hashed_grade
from tests.support.drifting import run_check
from tests.support.labelled import with_two_judges
from tests.support.studies import scores_by_system

SEEDS = [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 20))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("their_rubric", "their_top"), [("three-level", 2), ("four-level", 3)])
def test_figures_equal_those_of_scikit_learn_and_scipy(tmp_path, their_rubric, their_top, seed):
    chance = random.Random(seed)
    our_grades, their_grades = {}, {}

    def our_grade(*pair):
        return our_grades.setdefault(pair, chance.choice([0, 0, 1, 2]))

    def their_grade(*pair):
        near_ours = our_grades[pair] + chance.randint(-1, 2)
        return their_grades.setdefault(pair, min(their_top, max(0, near_ours)))

    folder = with_two_judges(tmp_path, our_grade, their_grade, their_rubric, queries=4, systems=5)
    check = run_check(folder, against="theirs")

    ours = np.array(list(our_grades.values()))
    theirs = np.array(list(their_grades.values()))
    relevant = (ours >= 1, theirs >= their_top - 1)
    if their_rubric != "three-level":  # different scales are compared on relevant or not
        ours, theirs = relevant
    assert check.confusion == confusion_matrix(ours, theirs).tolist()
    assert check.agreement == pytest.approx(np.mean(ours == theirs))
    assert check.kappa == pytest.approx(cohen_kappa_score(ours, theirs))
    assert check.weighted_kappa == pytest.approx(
        cohen_kappa_score(ours, theirs, weights="quadratic")
    )
    assert check.binary_kappa == pytest.approx(cohen_kappa_score(*relevant))
    assert check.grade_rho == pytest.approx(spearmanr(ours, theirs)[0])

    our_scores = scores_by_system(folder.study.compare(judge="ours"))  # best first
    their_scores = scores_by_system(folder.study.compare(judge="theirs"))
    assert (check.winner, check.their_winner) == (next(iter(our_scores)), next(iter(their_scores)))
    paired = (list(our_scores.values()), [their_scores[name] for name in our_scores])
    assert check.rho == pytest.approx(spearmanr(*paired)[0])
    assert check.tau == pytest.approx(kendalltau(*paired)[0])


def test_intervals_allow_for_pairs_that_share_a_query(tmp_path):
    def interval_width(name, their_grade):
        sizes = {"queries": 20, "depth": 20, "documents": 20}
        folder = with_two_judges(tmp_path / name, lambda *pair: 0, their_grade, **sizes)
        low, high = run_check(folder, against="theirs").intervals["agreement"]
        return high - low

    # The judges differ on half of the pairs: on all those of every other query, or at random.
    by_query = interval_width("by-query", lambda query, document: int(query[1:]) % 2)
    by_pair = interval_width("by-pair", lambda query, document: hashed_grade(query, document, 1))
    t_quantile = 2.093  # at 97.5%, with 19 degrees of freedom
    assert by_query == pytest.approx(2 * t_quantile * (0.25 / 19) ** 0.5, abs=0.001)
    assert by_pair < by_query / 3


def test_undefined_figures_are_null_with_the_reason(tmp_path):
    folder = with_two_judges(tmp_path, lambda *pair: 1, lambda *pair: 1)
    (check,) = folder.cli("drift", "--against", "theirs", "--pairs", 3, "--json").json["checks"]
    assert (check["kappa"], check["rho"], check["agreement"]) == (None, None, 1)
    assert "same grade" in check["undefined"]["kappa"]
    assert "--pairs" in check["undefined"]["rho"]


def test_labels_cannot_be_checked_against_themselves(tmp_path):
    assert with_two_judges(tmp_path, hashed_grade, hashed_grade).cli("drift").status == 2
