"""mode = "batch", with both providers."""

import shutil
import signal
from collections import Counter

import pytest

from evalcluster import SetupError, Study
from tests.simulator.calls import Rejected
from tests.support.servers import wait_until
from tests.support.studies import finish, judge_on

PRICES = {"openai": (2, 8), "anthropic": (3, 15)}


@pytest.fixture(params=PRICES)
def provider(request):
    return request.param


@pytest.fixture
def batched(make, simulator, provider):
    return lambda **options: make(judge_on(simulator, provider, mode="batch"), **options)


def is_tidy(folder, simulator):
    batches = simulator.batches
    kept = [b for b in batches.all.values() if b.provider == "anthropic" and not b.deleted]
    return not (batches.files or kept or list(folder.path.glob("store/batches/*/*")))


def test_a_batch_costs_half_under_the_online_checkpoint(batched, simulator, provider):
    folder = batched()
    plan, result = folder.study.plan(), folder.run()
    assert plan.estimate_usd == plan.batch_usd == pytest.approx(plan.online_usd / 2)
    assert all(call.batch for call in simulator.calls)
    assert result.cost_usd == pytest.approx(simulator.spent(*PRICES[provider]))
    assert folder.grades() == folder.expected_grades(simulator)
    assert result.calls == len(folder.rows()) == len(folder.pairs)
    assert is_tidy(folder, simulator)
    folder.judge["mode"] = "online"
    assert folder.save().run().calls == 0


def test_what_errs_or_expires_is_sent_again_and_counted_once(batched, simulator):
    folder = batched(queries=1, systems=1)
    faults, expiries = iter(["500"]), iter([False, True])
    simulator.fault = lambda call: next(faults, None)
    simulator.batches.expires = lambda call: next(expiries, False)
    result = folder.run()
    assert [len(batch.requests) for batch in simulator.batches.all.values()] == [5, 2]
    assert (result.pool.judged, len(folder.rows()), len(simulator.billed)) == (5, 5, 5)


def test_a_pair_that_never_comes_back_ends_as_a_failure(batched, simulator):
    simulator.batches.expires = lambda call: True
    assert batched(queries=1, systems=1).run().pool.failed == 5
    assert len(simulator.batches.all) == 3


def test_submit_here_and_collect_on_another_machine(batched, simulator, s3, tmp_path):
    folder, simulator.batches.held = batched(store=s3.new_store()), True
    for _ in range(2):
        output = folder.cli("run", "--no-wait")
        assert (output.status, "1 batch is still open" in output.out) == (3, True)
    assert folder.study.store.status().checkpoints[0].open_batches == 1
    simulator.batches.held = False
    elsewhere = Study(shutil.copytree(folder.path, tmp_path / "elsewhere"))
    assert elsewhere.run(progress=False).pool.judged == len(folder.pairs)
    assert len(simulator.batches.all) == 1


def test_online_calls_leave_an_open_batch_its_pairs(batched, simulator):
    folder, simulator.batches.held = batched(), True
    folder.run(wait=False)
    in_batch = folder.text_pairs
    folder.judge["mode"] = "online"
    folder.add_system("late")
    assert folder.save().run().pool.pending == len(in_batch)
    assert {call.pair for call in simulator.calls} == folder.text_pairs - in_batch
    simulator.batches.held = False
    assert folder.run().exit_status == 0
    assert len(simulator.calls) == len(folder.pairs)


@pytest.mark.parametrize("accepted", [True, False])
def test_a_kill_while_submitting_buys_the_batch_once(batched, simulator, provider, accepted):
    folder, batches = batched(), simulator.batches

    def die(batch):
        process.kill()
        if not accepted:
            del batches.all[batch.id]

    batches.on_create = die
    process = folder.spawn("run")
    assert finish(process).status == -signal.SIGKILL
    batches.on_create = lambda batch: None
    # Newer batches of the same size, which are not ours.
    stranger = {
        "model": "absent",
        "messages": [{"content": "<query>\na\n</query>\n<document>\nb\n</document>"}],
    }
    requests = {f"theirs-{n}": stranger for n in range(len(folder.pairs))}
    decoys = [batches.add(provider, requests, {}, {}) for _ in range(3)]
    for decoy in decoys:
        decoy.state = "running"

    assert folder.run().exit_status == 0
    assert Counter(call.pair for call in simulator.billed) == Counter(folder.text_pairs)
    assert len(batches.all) == 4
    assert not any(decoy.deleted for decoy in decoys)


def test_an_error_that_hides_a_submission_buys_it_once(batched, simulator):
    def fail(batch):
        raise Rejected(500, "server_error", "Accepted, but it cannot say so")

    simulator.batches.on_create = fail
    assert batched().run().exit_status == 0
    assert len(simulator.batches.all) == 1


def test_ctrl_c_leaves_the_batch_for_later(batched, simulator):
    folder, simulator.batches.held = batched(), True
    process = folder.spawn("run")
    wait_until(lambda: simulator.batches.all)
    process.send_signal(signal.SIGINT)
    assert finish(process).status == 3
    simulator.batches.held = False
    assert (folder.run().exit_status, len(simulator.batches.all)) == (0, 1)


def test_a_full_queue_means_split_wait_and_send_again(batched, simulator):
    folder, simulator.batches.most_enqueued = batched(), 40
    assert folder.run().exit_status == 0
    assert Counter(call.pair for call in simulator.calls) == Counter(folder.text_pairs)
    assert is_tidy(folder, simulator)


def test_two_jobs_submit_each_pair_once(batched, simulator):
    folder = batched(queries=40)
    assert [finish(job).status for job in [folder.spawn("run") for _ in range(2)]] == [0, 0]
    assert Counter(call.pair for call in simulator.calls) == Counter(folder.text_pairs)


def test_open_batches_count_against_the_budget(batched, simulator, provider):
    folder, simulator.batches.held = batched(queries=40, budget_usd=0.15), True
    for _ in range(2):
        assert folder.run(wait=False).exit_status == 3
    assert len(simulator.batches.all) == 1
    simulator.batches.held = False
    simulator.text = lambda call: '{"grade": 1, "reasoning": "%s"}' % ("long " * 280)
    assert "budget" in folder.run().incomplete
    assert 0.075 < simulator.spent(*PRICES[provider]) <= 0.15


def test_a_bad_key_or_model_is_set_up(batched, simulator, monkeypatch):
    folder = batched()
    folder.judge["model"] = "claude-gone-20240101"
    with pytest.raises(SetupError, match="cannot find the model"):
        folder.save().run(yes=True)
    monkeypatch.setenv("JUDGE_KEY", "a-wrong-key")
    with pytest.raises(SetupError, match="refused access"):
        folder.run(yes=True)
    assert is_tidy(folder, simulator)


def test_an_alias_is_resolved_by_one_online_call(make, simulator):
    folder = make(judge_on(simulator, mode="batch", model="gpt-4.1"))
    assert folder.run().checkpoint.startswith("gpt-4.1-2025-04-14-")
    assert [call.batch for call in simulator.calls] == [False] + [True] * (len(folder.pairs) - 1)


def test_a_delta_is_split_at_the_providers_limit(make, simulator):
    folder = make(
        judge_on(simulator, mode="batch"), queries=101, systems=1, depth=500, documents=500
    )
    simulator.batches.held = True
    folder.run(wait=False, yes=True)
    assert [len(batch.requests) for batch in simulator.batches.all.values()] == [50_000, 499]


def test_a_large_batch_that_would_all_fail_is_not_submitted(make, simulator):
    judge = judge_on(simulator, mode="batch", max_tokens=10)
    result = make(judge, queries=100, systems=1, depth=100, documents=100).run(yes=True)
    assert ("Nearly every pair fails" in result.incomplete, simulator.batches.all) == (True, {})
    assert len(simulator.calls) < 100


def test_an_open_batch_is_not_priced_again_and_cannot_hang_an_online_run(batched, simulator):
    folder, simulator.batches.held = batched(queries=40, budget_usd=0.15), True
    before = folder.study.plan().calls
    folder.run(wait=False)
    (batch,) = simulator.batches.all.values()
    assert folder.study.plan().calls == before - len(batch.requests)
    folder.judge["mode"] = "online"
    assert folder.save().run().exit_status == 3


def test_without_waiting_it_still_splits_until_a_batch_is_accepted(batched, simulator):
    simulator.batches.most_enqueued, simulator.batches.held = 40, True
    assert "still open" in batched().run(wait=False).incomplete
    assert any(batch.state == "running" for batch in simulator.batches.all.values())


def test_batches_grow_again_once_the_queue_has_room(make, simulator):
    batches, batches.most_enqueued = simulator.batches, 0

    def free(batch):
        if len(batch.requests) == 1:
            batches.most_enqueued = 1000

    batches.on_create = free
    assert make(judge_on(simulator, mode="batch")).run().exit_status == 0
    assert len(batches.all) < 16


def test_a_wrongly_guessed_batch_that_vanishes_does_not_hide_ours(make, simulator):
    folder, batches = make(judge_on(simulator, "anthropic", mode="batch")), simulator.batches

    def hide(batch):
        batches.add("anthropic", batch.requests, {}, {}).state = "running"
        raise Rejected(500, "server_error", "Accepted, but it cannot say so")

    batches.on_create, batches.held = hide, True
    folder.run(wait=False)
    list(batches.all.values())[-1].deleted, batches.held = True, False
    assert (folder.run().exit_status, len(batches.all)) == (0, 2)


def test_copied_failure_rows_do_not_make_a_run_buy_twice(batched, simulator):
    folder, simulator.fault = batched(queries=1, systems=1), lambda call: "refusal"
    folder.run()
    for part in list(folder.path.glob("store/failures/*/*")):
        shutil.copy(part, part.with_name(f"copy{part.name}"))
    assert folder.run().calls == 5


def test_calls_collected_from_a_batch_are_not_taken_for_online_speed(make, simulator, monkeypatch):
    monkeypatch.setattr("evalcluster.grading.judging._FEWEST_TIMED_CALLS", 1)
    folder = make(judge_on(simulator, mode="batch"), queries=1, systems=1)
    simulator.batches.held = True
    assert folder.run(wait=False).exit_status == 3
    folder.judge["mode"], simulator.batches.held = "online", False
    assert folder.save().run().calls == len(folder.pairs)
    assert not list(folder.path.glob("store/jobs/*/*.json"))
