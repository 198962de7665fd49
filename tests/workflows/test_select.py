"""`select` with a judge that is paid for: what it buys, and how it stops and resumes."""

import numpy as np
import pytest

from evalcluster import SetupError
from tests.support import contests
from tests.support.contests import graded_folder, number_in, scores
from tests.support.studies import judge_on, scores_by_system


@pytest.fixture
def folder(make, simulator):
    """A study of three systems on the simulator, with s0 far ahead."""
    return graded_folder(make, simulator)


def select(study, **options):
    return study.select(progress=False, **options)


def refuse_documents_from_60(call):
    return "refusal" if number_in(call.document) >= 60 else None


def test_it_buys_a_part_that_run_reuses(folder, simulator):
    output = folder.cli("select", "--json")
    result = output.json
    pool = result["pool"]
    assert (output.status, result["winner"], result["lead"]) == (0, "s0", "holds")
    assert result["calls"] == len(simulator.billed) == pool["judged"] < len(folder.pairs) / 3
    assert pool["pairs"] == len(folder.pairs) == pool["judged"] + pool["pending"]
    assert result["cost_usd"] == pytest.approx(simulator.spent(2, 8))
    assert result["saving"]["times"] == len(folder.pairs) / pool["judged"]

    again = folder.cli("select")
    assert "Winner on nDCG@10: s0" in again.out
    assert "~0." in again.out
    assert "Judged nothing new" in again.out
    assert len(simulator.billed) == result["calls"]
    whole = folder.run()
    assert (whole.pool.reused, len(simulator.billed)) == (pool["judged"], len(folder.pairs))
    for system in result["systems"]:
        low, high = system["intervals"]["nDCG@10"]
        assert system["estimated"]
        assert low < scores_by_system(whole)[system["name"]] < high
    exact = select(folder.study)
    assert scores_by_system(exact, "nDCG@10") == pytest.approx(scores_by_system(whole))
    assert not any(system.estimated for system in exact.systems)


def test_a_budget_stops_it_and_a_later_command_goes_on(folder, simulator):
    folder.settings["budget_usd"] = 0.04
    stopped = select(folder.save().study)
    assert (stopped.exit_status, stopped.winner) == (3, None)
    assert 0 < simulator.spent(2, 8) <= 0.04
    assert len(stopped.undecided) > 1
    assert "budget" in stopped.incomplete
    del folder.settings["budget_usd"]
    result = select(folder.save().study)
    assert (result.winner, result.pool.reused) == ("s0", stopped.pool.judged)
    assert len(simulator.billed) == len(folder.rows())


def test_it_asks_before_what_could_be_a_large_bill(folder, simulator):
    folder.judge["price"] = {"input": 100, "output": 100}
    output = folder.save().cli("select")
    assert (output.status, simulator.calls) == (2, [])
    assert "--yes" in output.err
    assert "if nothing could be left out" in output.out


def test_batches_take_five_rounds_at_most_over_any_number_of_commands(make, simulator):
    judge = judge_on(simulator, mode="batch", rubric="four-level")
    folder = graded_folder(make, simulator, *contests.close(np.random.default_rng(3), 3, 60), judge)
    simulator.batches.on_create = lambda batch: setattr(simulator.batches, "held", True)
    results = []
    while not (results and results[-1].winner):
        results.append(select(folder.study, wait=False))
        simulator.batches.held = False
        assert len(results) < 20
    assert len(results) > 2
    assert len(simulator.batches.all) == results[-1].rounds <= 5
    assert results[-1].winner == "s0"
    assert all(call.batch for call in simulator.calls)
    assert len(simulator.billed) == len(folder.rows()) < len(folder.pairs)


def test_pairs_that_fail_are_never_taken_for_grades(make, simulator):
    runs, grades = contests.close(np.random.default_rng(0), 2, 12)
    runs[1] = 60 + np.arange(10)
    folder = graded_folder(make, simulator, runs, np.hstack([grades, np.full((12, 10), 3)]))
    simulator.fault = refuse_documents_from_60
    result = select(folder.study)
    assert (result.exit_status, result.winner, sorted(result.undecided)) == (3, None, ["s0", "s1"])
    assert result.pool.failed > 0


def test_results_that_fail_do_not_borrow_their_systems_good_grades(make, simulator):
    runs, grades = contests.graded(np.random.default_rng(0), [1, 0.2], 30)
    runs[1, :, ::2] = 60 + np.arange(5)
    folder = graded_folder(make, simulator, runs, np.hstack([grades, np.zeros((30, 5))]))
    simulator.fault = refuse_documents_from_60
    assert folder.cli("gate", "s1", "--against", "s0").status == 3
    simulator.fault = lambda call: None
    assert select(folder.study).winner == "s0"


def test_rounds_belong_to_one_decision_and_count_only_when_bought(folder):
    folder.settings["budget_usd"] = 0.0001
    assert [select(folder.save().study, rounds=2).pool.judged for _ in range(3)] == [0, 0, 0]
    del folder.settings["budget_usd"]
    for suffix in ("", " "):  # edited documents make it a new decision
        folder.documents = {key: text + suffix for key, text in folder.documents.items()}
        result = select(folder.save().study, rounds=2)
        assert (result.winner, result.rounds, result.pool.judged) == ("s0", 1, 200)


def test_a_guide_is_agreed_to_and_paid_only_when_it_is_needed(folder, simulator):
    folder.settings["judges"]["cheap"] = folder.judge | {"reasoning": False}
    folder.settings["judge"] = "main"
    folder.runs["twin"] = folder.runs["s0"]
    folder.judge["price"] = {"input": 100, "output": 100}
    assert folder.save().cli("select", "--guide", "cheap").status == 2
    assert folder.cli("gate", "twin", "--against", "s0", "--guide", "cheap").status == 0
    assert simulator.calls == []
    result = folder.study.gate("s0", "s1", guide="cheap", yes=True, progress=False)
    both = {(q, d) for s in ("s0", "s1") for q, ids in folder.runs[s].items() for d in ids}
    assert result.calls == len(simulator.billed) == len(both) + result.pool.judged


def test_a_guide_can_join_once_a_batch_is_collected(make, simulator):
    judge = judge_on(simulator, mode="batch", rubric="four-level")
    runs, grades = contests.close(np.random.default_rng(3), 2, 40)
    folder = graded_folder(make, simulator, runs, grades, judge)
    folder.settings["judges"]["cheap"] = judge | {"reasoning": False, "mode": "online"}
    folder.settings["judge"] = "main"
    simulator.batches.held = True
    assert select(folder.save().study, wait=False).winner is None
    simulator.batches.held = False
    assert select(folder.study, guide="cheap").winner == "s0"
    assert sum(not call.batch for call in simulator.billed) == len(folder.pairs)


def test_finish_and_prefer_among_tied_systems(make, simulator):
    runs, grades = contests.graded(np.random.default_rng(0), [0.7, 0.7, 3], 30)
    runs[1] = runs[0]
    runs[1, 0] = runs[0, 0, ::-1]  # s1 differs from s0 on one query
    folder = graded_folder(make, simulator, runs, grades)
    latencies = {"s0": 50, "s1": 20, "s2": 1}
    folder.settings["systems"] = {k: {"attributes": {"ms": ms}} for k, ms in latencies.items()}
    folder.settings["prefer"] = ["ms"]
    result = select(folder.save().study, finish=True)
    assert sorted(result.contenders) == ["s0", "s1"]
    assert (result.lead, result.recommended) == ("tie", "s1")
    assert scores_by_system(result.finished) == pytest.approx(scores(runs[:2], grades))
    assert result.pool.pending > 0
    assert folder.run().recommended == "s1"
    assert "Recommended among them, by the study's prefer: s1." in folder.cli("compare").out


def test_stored_grades_of_other_systems_do_not_hide_a_new_winner(make, simulator):
    folder, true_scores = contests.with_rivals_judged(make, simulator, "loner", 0, systems=2)
    assert select(folder.study).winner == max(true_scores, key=true_scores.get)


def test_a_text_under_two_ids_is_bought_once(folder, simulator):
    copies = {f"copy-{key}": text for key, text in folder.documents.items()}
    folder.documents |= copies
    folder.runs["twin"] = {q: [f"copy-{d}" for d in ids] for q, ids in folder.runs["s0"].items()}
    result = select(folder.save().study)
    assert sorted(result.best) == ["s0", "twin"]
    assert result.calls == len({call.pair for call in simulator.calls}) < 300


@pytest.mark.parametrize(
    "option",
    [
        {"tolerance": -1},
        {"tolerance": np.nan},
        {"confidence": 95},
        {"rounds": 0},
        {"guide": "main"},
    ],
)
def test_bad_options_are_named(make, option):
    with pytest.raises(SetupError, match=f"--{next(iter(option))}"):
        select(make().study, **option)


def test_the_share_of_judged_results_cannot_decide(make):
    with pytest.raises(SetupError, match="Put another metric first"):
        select(make(metrics=["Judged@5", "P@5"]).study)
