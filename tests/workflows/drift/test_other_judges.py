"""`drift --against`: another judge's grades, and when they are cause for an alarm."""

import re
from collections import Counter

import pytest

from tests.simulator import hashed_grade
from tests.support.contests import number_in
from tests.support.drifting import run_check
from tests.support.held_replies import held_replies
from tests.support.labelled import with_two_judges
from tests.support.studies import CURRENT_MODEL, finish, judge_on, write_labels


def lenient(percent):
    """Returns a judge that grades that share of the pairs one higher than `hashed_grade`."""

    def grade(query, document):
        is_raised = hashed_grade(document, query, 99) < percent
        return min(2, hashed_grade(query, document) + is_raised)

    return grade


@pytest.mark.parametrize("seed", [0, 1], ids=["same sample", "other sample"])
def test_the_alarm_is_for_a_change_since_the_first_check_or_for_a_floor(tmp_path, seed):
    options = {"against": "theirs", "pairs": 1500}
    folder = with_two_judges(tmp_path, hashed_grade, lenient(50), queries=200)
    assert not run_check(folder, **options, seed=0).alarm
    assert not run_check(folder, **options, seed=seed).alarm

    folder.settings["drift"] = {"min_kappa": 0.9, "min_rho": -1.0}
    assert list(run_check(folder.save(), **options).alarms) == ["min_kappa"]

    folder = with_two_judges(tmp_path, hashed_grade, lenient(80), queries=200)
    assert list(run_check(folder, **options, seed=seed).alarms) == ["shift", "agreement"]


def test_a_small_first_check_does_not_blind_later_ones_and_a_baseline_can_be_renewed(tmp_path):
    folder = with_two_judges(tmp_path, hashed_grade, hashed_grade, queries=60)
    assert not run_check(folder, against="theirs", pairs=5).alarm
    assert not run_check(folder, against="theirs", pairs=400).alarm

    folder = with_two_judges(tmp_path, hashed_grade, lenient(100), queries=60)
    assert run_check(folder, against="theirs").alarm
    assert not run_check(folder, against="theirs", new_baseline=True).alarm
    assert not run_check(folder, against="theirs").alarm


def test_it_says_whom_a_judge_favours_and_where_they_differ(make, simulator):
    folder = make(judge_on(simulator, model=CURRENT_MODEL), systems=0, depth=2, documents=4)
    folder.runs["a"] = dict.fromkeys(folder.queries, ("d0", "d1"))
    folder.runs["b"] = dict.fromkeys(folder.queries, ("d2", "d3"))
    folder.settings["judge"] = "main"
    folder.settings["judges"]["claude"] = judge_on(simulator, "anthropic", model="claude-haiku-4-5")
    simulator.grade = lambda query, document, top: [2, 1, 0, 1][number_in(document)]
    folder.save().run()

    simulator.grade = lambda query, document, top: [1, 1, 2, 1][number_in(document)]
    check = run_check(folder, against="claude")
    assert check.decision_moved
    assert (check.their_winner, list(check.favours)) == ("b", ["b", "a"])
    widest = check.disagreements[0]
    assert (widest.doc_id, widest.grade, widest.their_grade) == ("d2", 0, 2)
    assert "passage 2" in widest.reasoning
    assert "passage 2" in widest.their_reasoning
    output = folder.cli("drift", "--against", "claude")
    assert output.status == 0
    assert re.search("claude favours b.*The decision moved", output.out, re.DOTALL)


def test_labels_for_some_queries_say_nothing_of_the_rest(tmp_path):
    folder = with_two_judges(tmp_path, hashed_grade, hashed_grade, queries=100)
    lines = (tmp_path / "theirs.qrels").read_text().splitlines(keepends=True)
    (tmp_path / "theirs.qrels").write_text("".join(line for line in lines if line < "q020"))
    folder.settings["judges"]["theirs"]["missing"] = 0
    check = run_check(folder.save(), against="theirs")
    assert (check.kappa, check.whole_queries) == (1, 20)

    corrected = folder.study.calibrate("theirs", progress=False)
    assert corrected.systems[0].scores == pytest.approx(folder.study.compare().systems[0].scores)
    assert "chosen at random" in corrected.notes[0]


def test_grades_that_missing_fills_in_are_neither_sampled_nor_counted(make, simulator):
    folder = make(judge_on(simulator, model=CURRENT_MODEL))
    labels = {"q000": {}, "q001": {}}
    for (query, document), grade in folder.expected_grades(simulator).items():
        if query in labels:
            labels[query][document] = grade
    write_labels(folder.path / "few.qrels", labels)
    folder.settings["judges"]["few"] = {"provider": "labels", "path": "few.qrels", "missing": 0}
    check = run_check(folder.save(), judge="few", against="main")
    assert (check.kappa, check.incomplete) == (1, None)
    assert len(simulator.calls) == check.pairs == sum(map(len, labels.values()))

    folder.run(judge="main")
    folder.study.report(folder.path / "a.html", judge="few")
    assert set(re.findall(r"κ (\d\.\d+)", (folder.path / "a.html").read_text())) == {"1.000"}


@pytest.mark.slow
def test_three_providers_at_once_through_ray_and_s3(make, simulator, s3, cluster):
    folder = make(judge_on(simulator, model=CURRENT_MODEL), store=s3.new_store())
    folder.settings["judges"] |= {name: judge_on(simulator, name) for name in ("anthropic", "vllm")}
    folder.settings["judge"] = "main"
    folder.save().run()
    simulator.calls = []

    def is_past_first_call(provider):
        return Counter(call.provider for call in simulator.calls)[provider] > 1

    # A judge's first call pins its model. Later ones are answered only once all three are at work.
    with held_replies(
        simulator,
        only=lambda call: is_past_first_call(call.provider),
        until=lambda _: all(map(is_past_first_call, ("openai", "anthropic", "vllm"))),
    ):
        against = [word for name in folder.settings["judges"] for word in ("--against", name)]
        on_ray = ["--ray", cluster.address, "--workers", 1]
        output = finish(folder.spawn("drift", *against, *on_ray, "--json"))
    assert output.status == 0
    assert [(c["judge"], c["pairs"], c["kappa"], c["rho"]) for c in output.json["checks"]] == [
        (name, len(folder.pairs), 1, 1) for name in ("main", "anthropic", "vllm")
    ]
