"""`drift` with the study's own judge: has it changed since the grades were stored?"""

import pytest

from tests.simulator import Simulator
from tests.support.drifting import noisy_grader, run_check
from tests.support.studies import CURRENT_MODEL, Folder, judge_on

SAMPLE = 300  # pairs: enough to show the changes below, and quicker than the default of 1,000


@pytest.fixture(scope="module")
def _noisy_original(tmp_path_factory):
    with Simulator() as simulator:
        simulator.grade = noisy_grader(seed=0)
        judge = judge_on(simulator, model=CURRENT_MODEL)
        folder = Folder(tmp_path_factory.mktemp("noisy"), judge, queries=96)
        folder.run()
    return folder


@pytest.fixture
def folder(_noisy_original, tmp_path, simulator):
    """A study of just over 1,000 pairs, judged with 5% noise by a judge that has not changed."""
    simulator.grade = noisy_grader(seed=1)
    return _noisy_original.copy_to(tmp_path / "study", simulator)


def test_an_unchanged_judge_is_quiet_and_needs_only_the_store(folder, simulator):
    folder.delete_inputs()
    simulator.grade = noisy_grader(seed=1, noise=0)
    output = folder.cli("drift", "--json")
    (check,) = output.json["checks"]
    assert (output.status, check["alarm"]) == (0, False)
    assert check["pairs"] == output.json["calls"] == 1000 < len(folder.pairs)
    assert 0.88 < check["kappa"] < 0.97


def test_a_later_check_repeats_the_sample_and_leaves_the_stored_grades(folder, simulator):
    stored_rows = folder.rows()
    simulator.grade = noisy_grader(seed=1, noise=0)
    first = folder.study.drift(pairs=100, progress=False)
    first_sample = {call.pair for call in simulator.calls}
    simulator.calls = []
    second = folder.study.drift(pairs=100, progress=False)
    assert {call.pair for call in simulator.calls} == first_sample
    assert second.checks[0].noise_floor == pytest.approx(1 - first.checks[0].agreement)
    assert second.checks[0].verdict[-1] == "Nothing to do."
    assert folder.rows() == stored_rows
    assert folder.study.store.status().rescores_usd == pytest.approx(
        first.cost_usd + second.cost_usd
    )


@pytest.mark.parametrize(
    ("change", "alarm"), [({"up": 0.12}, "shift"), ({"noise": 0.16}, "agreement")]
)
def test_a_changed_judge_raises_the_alarm_and_calls_the_webhook(
    folder, simulator, monkeypatch, change, alarm
):
    monkeypatch.setenv("HOOK", f"http://127.0.0.1:{simulator.port}/hook")
    folder.settings["drift"] = {"webhook_env": "HOOK", "pairs": SAMPLE}
    assert folder.save().cli("drift").status == 0
    assert not simulator.hooked

    simulator.grade = noisy_grader(seed=2, **change)
    output = folder.cli("drift")
    assert output.status == 1
    assert "The grades moved" in output.out
    assert "`migrate`" in output.out
    (posted,) = simulator.hooked
    assert alarm in posted["checks"][0]["alarms"]
    assert "passage" not in str(posted)
    assert [check.alarm for check in folder.study.drift_history().checks] == [False, True]


def test_a_noisy_judge_is_not_a_changed_one(make, simulator):
    folder = make(judge_on(simulator, model=CURRENT_MODEL), queries=20)
    simulator.grade = noisy_grader(seed=0, noise=0.3)
    folder.run()
    first = folder.study.drift(progress=False)
    second = folder.study.drift(progress=False)
    assert (first.exit_status, second.exit_status) == (0, 0)
    assert first.calls == 2 * first.checks[0].pairs  # a second pass learned how noisy it is


@pytest.mark.parametrize(("obstacle", "status"), [("budget", 1), ("confirmation", 1), ("key", 2)])
def test_a_large_change_is_reported_even_with_no_second_pass(folder, simulator, obstacle, status):
    pairs = 100
    cost = folder.study.drift(pairs=pairs, progress=False).cost_usd
    simulator.grade = noisy_grader(seed=2, up=0.6)
    simulator.calls = []
    if obstacle == "budget":
        folder.settings["budget_usd"] = 1.2 * cost
    elif obstacle == "confirmation":  # one pass costs $3.50, and over $5 needs a yes
        folder.judge["price"] = {"input": 0.1 * 3.5 / cost, "output": 0.5 * 3.5 / cost}
    else:
        simulator.fault = lambda call: "echo-401" if len(simulator.calls) > pairs else None
    assert folder.save().cli("drift", "--pairs", pairs).status == status
    assert pairs <= len(simulator.billed) < 2 * pairs
    clean, changed = folder.study.drift_history().checks
    assert "shift" in changed.alarms

    # The check that raised the alarm has no part in the noise floor.
    simulator.fault = lambda call: None
    assert run_check(folder, pairs=20, yes=True).noise_floor == pytest.approx(1 - clean.agreement)


def test_another_host_of_the_same_checkpoint_counts_as_the_judge_itself(folder, simulator):
    folder.settings["judge"] = "main"
    folder.settings["judges"]["other-host"] = dict(folder.judge)
    simulator.grade = noisy_grader(seed=2, up=0.6)
    assert "shift" in run_check(folder.save(), against="other-host", pairs=100).alarms


def test_a_check_keeps_to_the_budget_and_one_that_is_cut_short_is_no_baseline(folder):
    folder.settings["budget_usd"] = 0.005
    result = folder.save().study.drift(progress=False)
    assert result.exit_status == 3
    assert "budget" in result.incomplete
    assert result.cost_usd <= 0.005
    assert run_check(folder, pairs=20).noise_floor is None


def test_a_new_snapshot_is_an_alarm(make, simulator):
    simulator.aliases["judge"] = CURRENT_MODEL
    folder = make(judge_on(simulator, model="judge"), queries=2)
    folder.run(yes=True)
    simulator.aliases["judge"] = "gpt-6.1-terra"
    result = folder.study.drift(progress=False)
    (check,) = result.checks
    assert (result.exit_status, list(check.alarms)) == (1, ["snapshot"])
    assert check.kappa is None
    assert "No pair" in check.undefined["kappa"]


def test_only_this_studys_pairs_are_sent_and_forgotten_ones_never(make, simulator):
    folder = make(queries=4)
    make(queries=6, folder="other", name="other", store="../study/store").run()
    folder.run()
    folder.documents["d1"] = "Secret"
    folder.save().run()
    simulator.calls = []
    folder.study.drift(progress=False)
    assert {call.pair for call in simulator.calls} == folder.text_pairs
    assert "Secret" in str(folder.rows("rescores"))

    folder.study.store.forget("d1")
    assert "Secret" not in str(folder.rows("rescores"))
    simulator.calls = []
    folder.study.drift(progress=False)
    sent = {call.pair for call in simulator.calls}
    assert sent == {pair for pair in folder.text_pairs if pair[1] != "Secret"}
