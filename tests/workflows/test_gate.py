"""`gate`: is a new system worse than the old one?"""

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
    assert better.json["interval"][0] > 0
    assert better.json["saving"]["times"] > 4
    worse = folder.cli("gate", "s2", "--against", "s0")
    assert worse.status == 1
    assert "Worse: s2 is behind s0 on nDCG@10" in worse.out
    assert len(simulator.billed) == better.json["calls"]


def test_markdown_is_all_that_is_printed_and_names_stay_text(make, simulator):
    folder = graded_folder(make, simulator)
    folder.runs["<b>|new"] = folder.runs.pop("s0")
    output = folder.save().cli("gate", "<b>|new", "--against", "s2", "--markdown")
    assert output.out.startswith("### Better\n")
    assert "Estimate" in output.err
    assert r"| \<b\>\|new | \~0." in output.out
    assert "<b>" not in output.out


@pytest.mark.parametrize("metric", ["nDCG@10", "RR@10"])
def test_an_unchanged_system_passes_with_no_judgment(metric, tmp_path):
    runs, grades = contests.graded(np.random.default_rng(0), [1], 30)
    result = gate(as_study(runs[[0, 0]], grades, tmp_path, metrics=[metric]))
    assert (result.verdict, result.exit_status, result.pool.judged) == ("no worse", 0, 0)


def test_a_small_sure_loss_is_within_the_tolerance(tmp_path):
    runs, grades = contests.graded(np.random.default_rng(0), [1], 200)
    last_three = runs[0, :, 7:]
    worst_first = np.argsort(np.take_along_axis(grades, last_three, 1))
    runs = runs[[0, 0]]  # s0 is s1 with its last three results in their worst order
    runs[0, :, 7:] = np.take_along_axis(last_three, worst_first, 1)
    study = as_study(runs, grades, tmp_path)
    assert study.compare().best == ["s1"]
    assert gate(study).verdict == "no worse"
    assert gate(study, tolerance=0).verdict == "worse"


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
    for systems in ([0, 1], [2, 0], [1, 3]):
        study = as_study(runs[systems], grades, tmp_path, metrics=[metric])
        verdict = gate(study, tolerance=0).verdict
        best = study.compare().best
        if best == ["s0"]:
            assert verdict == "better"
        elif best == ["s1"]:
            assert verdict == "worse"
        else:
            assert verdict in ("undecided", "no worse")


def test_one_failure_in_a_small_study_does_not_block_a_clear_verdict(make, simulator):
    runs = np.tile(np.arange(4).reshape(2, 1, 2), (1, 12, 1))
    folder = graded_folder(make, simulator, runs, np.tile([3, 3, 0, 0], (12, 1)))
    refused = ("question 0", "passage 3")
    simulator.fault = lambda call: "refusal" if call.pair == refused else None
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


def test_a_run_that_is_missing_gets_no_verdict_from_the_store(judged):
    shutil.rmtree(judged.path / "runs")
    output = judged.cli("gate", "s0", "--against", "s1")
    assert output.status == 2
    assert "matches no file" in output.err
