"""gate: is a new system worse than the old one?"""

import shutil

import numpy as np
import pytest

from tests.support import contests
from tests.support.contests import as_study, graded_folder


def gate(study, new="s0", old="s1", **options):
    return study.gate(new, old, progress=False, **options)


def test_better_passes_and_worse_fails_on_few_judgments(make, simulator):
    folder = graded_folder(make, simulator)
    better = folder.cli("gate", "s0", "--against", "s2", "--json")
    assert (better.status, better.json["verdict"]) == (0, "better")
    assert better.json["interval"][0] > 0 and better.json["saving"]["times"] > 4
    worse = folder.cli("gate", "s2", "--against", "s0")
    assert worse.status == 1 and "Worse: s2 is behind s0 on nDCG@10" in worse.out
    assert len(simulator.billed) == better.json["calls"]


def test_markdown_is_all_that_is_printed_and_names_stay_text(make, simulator):
    folder = graded_folder(make, simulator)
    folder.runs["<b>|new"] = folder.runs.pop("s0")
    output = folder.save().cli("gate", "<b>|new", "--against", "s2", "--markdown")
    assert output.out.startswith("### Better\n") and "Estimate" in output.err
    assert r"| \<b\>\|new | \~0." in output.out and "<b>" not in output.out


@pytest.mark.parametrize("metric", ["nDCG@10", "RR@10"])
def test_an_unchanged_system_passes_for_nothing(metric, tmp_path):
    runs, grades = contests.graded(np.random.default_rng(0), [1], 30)
    result = gate(as_study(runs[[0, 0]], grades, tmp_path, metrics=[metric]))
    assert (result.verdict, result.exit_status, result.pool.judged) == ("no worse", 0, 0)


def test_a_small_sure_loss_is_within_the_tolerance(tmp_path):
    runs, grades = contests.graded(np.random.default_rng(0), [1], 200)
    runs, tails = runs[[0, 0]], runs[0, :, 7:]
    worst_first = np.argsort(np.take_along_axis(grades, tails, 1))
    runs[0, :, 7:] = np.take_along_axis(tails, worst_first, 1)
    study = as_study(runs, grades, tmp_path)
    assert study.compare().best == ["s1"]
    assert (gate(study).verdict, gate(study, tolerance=0).verdict) == ("no worse", "worse")


@pytest.mark.parametrize("queries", [5, 12])
def test_too_few_queries_never_pass_as_a_tie(queries, tmp_path):
    study = as_study(*contests.close(np.random.default_rng(0), 2, queries), tmp_path)
    assert len(study.compare().best) == 2
    result = gate(study)
    assert (result.verdict, result.exit_status) == ("undecided", 3)
    assert "queries" in result.incomplete


@pytest.mark.parametrize("metric", ["nDCG@10", "P@10", "RR@10", "AP@10"])
def test_verdicts_agree_with_the_whole_pools_ties(metric, tmp_path):
    runs, grades = contests.graded(np.random.default_rng(1), [0.6, 0.7, 1, 2], 40)
    for pair in ([0, 1], [2, 0], [1, 3]):
        study = as_study(runs[pair], grades, tmp_path, metrics=[metric])
        allowed = {("s0",): ["better"], ("s1",): ["worse"]}
        verdict = gate(study, tolerance=0).verdict
        assert verdict in allowed.get(tuple(study.compare().best), ["undecided", "no worse"])


def test_one_failure_in_a_small_study_leaves_a_plain_case_plain(make, simulator):
    runs = np.tile(np.arange(4).reshape(2, 1, 2), (1, 12, 1))
    folder = graded_folder(make, simulator, runs, np.tile([3, 3, 0, 0], (12, 1)))
    refused = ("question 0", "passage 3")
    simulator.fault = lambda call: "refusal" if (call.query, call.document) == refused else None
    assert gate(folder.study).verdict == "better"


def test_a_budget_leaves_it_undecided(make, simulator):
    folder = graded_folder(make, simulator)
    folder.settings["budget_usd"] = 0.02
    result = gate(folder.save().study)
    assert (result.verdict, result.exit_status, result.difference) == ("undecided", 3, None)
    assert "budget" in result.incomplete


def test_unknown_or_equal_names_are_errors(make):
    folder = make()
    assert "Did you mean s1" in folder.cli("gate", "s11", "--against", "s0").err
    assert folder.cli("gate", "s0", "--against", "s0").status == 2


def test_a_run_that_is_missing_gets_no_verdict_from_the_store(make):
    folder = make()
    folder.run()
    shutil.rmtree(folder.path / "runs")
    output = folder.cli("gate", "s0", "--against", "s1")
    assert (output.status, "matches no file" in output.err) == (2, True)
