"""select: the winner from part of the pool."""

import numpy as np
import pytest

from evalcluster import SetupError
from tests.support import contests
from tests.support.collections import labelled_study
from tests.support.contests import as_study, contest, graded_folder, scores
from tests.support.studies import judge_on, needs_data


@pytest.fixture
def folder(make, simulator):
    return graded_folder(make, simulator)


def select(study, **options):
    return study.select(progress=False, **options)


def truth_of(board):
    return {system.name: system.scores[board.metrics[0]] for system in board.systems}


def test_it_buys_a_part_that_run_reuses(folder, simulator):
    output = folder.cli("select", "--json")
    result, pool = output.json, output.json["pool"]
    assert (output.status, result["winner"], result["lead"]) == (0, "s0", "holds")
    assert result["calls"] == len(simulator.billed) == pool["judged"] < len(folder.pairs) / 3
    assert pool["pairs"] == len(folder.pairs) == pool["judged"] + pool["pending"]
    assert result["cost_usd"] == pytest.approx(simulator.spent(2, 8))
    assert result["saving"]["times"] == len(folder.pairs) / pool["judged"]

    again = folder.cli("select")
    assert "Winner on nDCG@10: s0" in again.out and "~0." in again.out
    assert "Judged nothing new" in again.out and len(simulator.billed) == result["calls"]
    whole = folder.run()
    assert (whole.pool.reused, len(simulator.billed)) == (pool["judged"], len(folder.pairs))
    for system in result["systems"]:
        low, high = system["intervals"]["nDCG@10"]
        assert system["estimated"] and low < truth_of(whole)[system["name"]] < high
    exact = select(folder.study)
    assert {s.name: s.scores["nDCG@10"] for s in exact.systems} == pytest.approx(truth_of(whole))
    assert not any(system.estimated for system in exact.systems)


def test_a_budget_stops_it_and_a_later_command_goes_on(folder, simulator):
    folder.settings["budget_usd"] = 0.04
    stopped = select(folder.save().study)
    assert (stopped.exit_status, stopped.winner) == (3, None)
    assert 0 < simulator.spent(2, 8) <= 0.04
    assert len(stopped.undecided) > 1 and "budget" in stopped.incomplete
    del folder.settings["budget_usd"]
    result = select(folder.save().study)
    assert (result.winner, result.pool.reused) == ("s0", stopped.pool.judged)
    assert len(simulator.billed) == len(folder.rows())


def test_it_asks_before_what_could_be_a_large_bill(folder, simulator):
    folder.judge["price"] = {"input": 100, "output": 100}
    output = folder.save().cli("select")
    assert (output.status, simulator.calls) == (2, [])
    assert "--yes" in output.err and "if nothing could be left out" in output.out


def test_batches_take_five_rounds_at_most_over_any_number_of_commands(make, simulator):
    judge = judge_on(simulator, mode="batch", rubric="four-level")
    folder = graded_folder(make, simulator, *contests.close(np.random.default_rng(3), 3, 60), judge)
    simulator.batches.on_create = lambda batch: setattr(simulator.batches, "held", True)
    results = []
    while not (results and results[-1].winner):
        results.append(select(folder.study, wait=False))
        simulator.batches.held = False
        assert len(results) < 20
    assert len(results) > 2 and len(simulator.batches.all) == results[-1].rounds <= 5
    assert results[-1].winner == "s0" and all(call.batch for call in simulator.calls)
    assert len(simulator.billed) == len(folder.rows()) < len(folder.pairs)


def test_pairs_that_fail_are_never_taken_for_grades(make, simulator):
    runs, grades = contests.close(np.random.default_rng(0), 2, 12)
    runs[1] = 60 + np.arange(10)
    folder = graded_folder(make, simulator, runs, np.hstack([grades, np.full((12, 10), 3)]))
    simulator.fault = lambda call: "refusal" if int(call.document.split()[1]) >= 60 else None
    result = select(folder.study)
    assert (result.exit_status, result.winner, sorted(result.undecided)) == (3, None, ["s0", "s1"])
    assert result.pool.failed > 0


def test_results_that_fail_do_not_borrow_their_systems_good_grades(make, simulator):
    runs, grades = contests.graded(np.random.default_rng(0), [1, 0.2], 30)
    runs[1, :, ::2] = 60 + np.arange(5)
    folder = graded_folder(make, simulator, runs, np.hstack([grades, np.zeros((30, 5))]))
    simulator.fault = lambda call: "refusal" if int(call.document.split()[1]) >= 60 else None
    assert folder.cli("gate", "s1", "--against", "s0").status == 3
    simulator.fault = lambda call: None
    assert select(folder.study).winner == "s0"


def test_rounds_belong_to_one_decision_and_count_only_when_bought(folder):
    folder.settings["budget_usd"] = 0.0001
    assert [select(folder.save().study, rounds=2).pool.judged for _ in range(3)] == [0, 0, 0]
    del folder.settings["budget_usd"]
    for edition in range(2):
        folder.documents = {key: f"{text}{' ' * edition}" for key, text in folder.documents.items()}
        result = select(folder.save().study, rounds=2)
        assert (result.winner, result.rounds, result.pool.judged) == ("s0", 1, 200)


def test_a_guide_is_agreed_to_and_paid_only_when_it_is_needed(folder, simulator):
    folder.settings["judges"]["cheap"] = folder.judge | {"reasoning": False}
    folder.settings["judge"], folder.runs["twin"] = "main", folder.runs["s0"]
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
    folder.settings["judge"], simulator.batches.held = "main", True
    assert select(folder.save().study, wait=False).winner is None
    simulator.batches.held = False
    assert select(folder.study, guide="cheap").winner == "s0"
    assert sum(not call.batch for call in simulator.billed) == len(folder.pairs)


def test_finish_and_prefer_among_tied_systems(make, simulator):
    runs, grades = contests.graded(np.random.default_rng(0), [0.7, 0.7, 3], 30)
    runs[1], runs[1, 0] = runs[0], runs[0, 0, ::-1]
    folder = graded_folder(make, simulator, runs, grades)
    latencies = {"s0": 50, "s1": 20, "s2": 1}
    folder.settings["systems"] = {k: {"attributes": {"ms": ms}} for k, ms in latencies.items()}
    folder.settings["prefer"] = ["ms"]
    result = select(folder.save().study, finish=True)
    assert (sorted(result.contenders), result.lead, result.recommended) == (
        ["s0", "s1"],
        "tie",
        "s1",
    )
    assert truth_of(result.finished) == pytest.approx(scores(runs[:2], grades))
    assert result.pool.pending > 0
    assert folder.run().recommended == "s1"
    assert "Recommended among them, by the study's prefer: s1." in folder.cli("compare").out


def test_a_stored_systems_results_do_not_speak_for_a_new_ones_own(make, simulator):
    folder, truth = contests.with_rivals_judged(make, simulator, "loner", 0, systems=2)
    assert select(folder.study).winner == max(truth, key=truth.get)


def test_a_text_under_two_ids_is_bought_once(folder, simulator):
    copies = {f"copy-{key}": text for key, text in folder.documents.items()}
    folder.documents |= copies
    folder.runs["twin"] = {q: [f"copy-{d}" for d in ids] for q, ids in folder.runs["s0"].items()}
    result = select(folder.save().study)
    assert sorted(result.best) == ["s0", "twin"]
    assert result.calls == len({(call.query, call.document) for call in simulator.calls}) < 300


@pytest.mark.parametrize("name", contests.CONTESTS)
def test_the_promise_on_generated_collections(name, tmp_path):
    runs, grades = contest(name, 0)
    result, truth = select(as_study(runs, grades, tmp_path)), scores(runs, grades)
    assert max(truth.values()) - truth[result.winner] <= 0.01
    assert 0 < result.pool.judged < result.pool.pairs or name == "ten_queries"


@pytest.mark.parametrize("rounds", [None, 1, 3])
@pytest.mark.parametrize(
    "metric",
    [
        *("RR@10", "AP@10", "R@5", "Success@3", "APfound@10", "P(rel=3)@5", "DCG@3"),
        *("nDCG(dcg='exp-log2')@5", "nDCG(gains={0:1,3:9})@10", "P(rel=7)@5"),
    ],
)
def test_every_metric_with_no_tolerance_finds_the_very_best(metric, rounds, tmp_path):
    runs, grades = contests.graded(np.random.default_rng(len(metric)), [0.8, 1, 1, 3], 20)
    study = as_study(runs, grades, tmp_path, metrics=[metric], depth=10)
    result, truth = select(study, tolerance=0, rounds=rounds), truth_of(study.compare())
    assert truth[result.winner] == pytest.approx(max(truth.values()))
    assert result.rounds <= (rounds or 99)
    if result.confidence == 1:
        for system in result.systems:
            low, high = system.intervals[result.metric]
            assert low - 1e-9 <= truth[system.name] <= high + 1e-9


def test_reciprocal_rank_stops_at_each_first_relevant_result(tmp_path):
    study = as_study(*contest("easy", 0), tmp_path, metrics=["RR@10"])
    assert select(study).saving.times > 4


def test_a_guide_that_knows_the_grades_saves_and_one_that_does_not_misleads_nobody(tmp_path):
    runs, grades = contest("close", 1)
    guides = {"knows": grades, "guesses": np.random.default_rng(0).permutation(grades.T).T}
    study = as_study(runs, grades, tmp_path, guides=guides)
    plain, knows, guesses = (select(study, guide=guide) for guide in (None, *guides))
    assert plain.winner == knows.winner == guesses.winner == "s0"
    assert knows.pool.judged < plain.pool.judged / 2


def test_few_queries_one_system_and_identical_systems(tmp_path):
    runs, grades = contest("ten_queries", 0)
    few = select(as_study(runs[:, :4], grades[:4], tmp_path))
    assert (len(few.best), few.lead) == (5, "tie")
    alone = select(as_study(runs[:1], grades, tmp_path))
    assert (alone.winner, alone.pool.judged, alone.systems[0].scores) == (
        "s0",
        0,
        {"nDCG@10": None},
    )
    twins = select(as_study(runs[[0, 0]], grades, tmp_path))
    assert (twins.best, twins.lead, twins.pool.judged) == (["s0", "s1"], "tie", 0)


def test_a_seed_gives_the_same_result(tmp_path):
    study = as_study(*contests.graded(np.random.default_rng(0), [0.7, 1, 2], 40), tmp_path)
    assert select(study) == select(study) != select(study, seed=1)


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


@needs_data
def test_dl21_takes_under_a_tenth_of_the_pool(tmp_path):
    study = labelled_study(tmp_path, "dl21", gpt="gpt-4o.umbrela")
    result, truth = select(study), truth_of(study.compare())
    assert max(truth.values()) - truth[result.winner] <= 0.01
    assert result.pool.judged < result.pool.pairs / 10


def test_plan_prices_the_options_side_by_side(make, simulator):
    folder = make()
    folder.settings["judges"]["claude"] = judge_on(simulator, "anthropic")
    folder.settings["judge"] = "main"
    options = folder.save().study.plan().options
    assert [(o.judge, o.reasoning, o.current) for o in options] == [
        ("main", True, True),
        ("main", False, False),
        ("claude", True, False),
        ("claude", False, False),
    ]
    assert "grade only" in folder.cli("plan").out
    folder.judge["reasoning"] = False
    brief = folder.save().study.plan()
    assert (brief.online_usd, brief.batch_usd) == (options[1].online_usd, options[1].batch_usd)
    assert brief.online_usd < options[0].online_usd
