"""No batch is bought twice or lost: after a kill, an error, Ctrl-C, or beside another job."""

import asyncio
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalcluster import Study
from evalcluster.cluster.batch.lifecycle import BatchLifecycle
from evalcluster.cluster.batch.tracker import BatchTracker
from tests.simulator.calls import Rejected
from tests.support.servers import wait_until
from tests.support.studies import finish, judge_on

pytestmark = pytest.mark.usefixtures("virtual_time")


@pytest.mark.slow
def test_submit_here_and_collect_on_another_machine(batched, simulator, s3, tmp_path):
    folder = batched(store=s3.new_store())
    simulator.batches.held = True
    for _ in range(2):
        output = folder.cli("run", "--no-wait")
        assert (output.status, "1 batch is still open" in output.out) == (3, True)
    assert folder.study.store.status().checkpoints[0].open_batches == 1
    simulator.batches.held = False
    elsewhere = Study(shutil.copytree(folder.path, tmp_path / "elsewhere"))
    assert elsewhere.run(progress=False).pool.judged == len(folder.pairs)
    assert len(simulator.batches.all) == 1


def test_a_kill_while_submitting_buys_the_batch_once(make, simulator, launch):
    folder = make(judge_on(simulator, mode="batch"))
    simulator.batches.on_create = lambda batch: process.kill()
    process = launch(folder, "run")
    assert finish(process).status == -signal.SIGKILL
    simulator.batches.on_create = lambda batch: None
    assert (folder.run().exit_status, len(simulator.batches.all)) == (0, 1)


@pytest.mark.parametrize("accepted", [True, False])
def test_a_batch_whose_id_was_never_saved_is_told_from_others_and_bought_once(
    batched, simulator, monkeypatch, protocol, accepted
):
    folder = batched()
    batches = simulator.batches
    save = BatchLifecycle._save

    async def die_before_saving_the_id(lifecycle, record):
        if record.batch:
            raise asyncio.CancelledError
        await save(lifecycle, record)

    with monkeypatch.context() as patch:
        patch.setattr(BatchLifecycle, "_save", die_before_saving_the_id)
        assert folder.run().exit_status == 3
    assert len(batches.all) == 1
    if not accepted:
        batches.all.clear()
    # Newer batches of the same size, which are not ours.
    stranger = {
        "model": "absent",
        "messages": [{"content": "<query>\na\n</query>\n<document>\nb\n</document>"}],
    }
    requests = {f"theirs-{n}": stranger for n in range(len(folder.pairs))}
    decoys = [batches.add(protocol, requests, {}, {}) for _ in range(3)]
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


def test_ctrl_c_leaves_the_batch_for_later(make, simulator, launch):
    folder = make(judge_on(simulator, mode="batch"))
    simulator.batches.held = True
    process = launch(folder, "run")
    wait_until(lambda: simulator.batches.all)
    process.send_signal(signal.SIGINT)
    assert finish(process).status == 3
    simulator.batches.held = False
    assert (folder.run().exit_status, len(simulator.batches.all)) == (0, 1)


def test_two_jobs_submit_each_pair_once(batched, simulator):
    folder = batched(queries=40)
    with ThreadPoolExecutor() as threads:
        jobs = [threads.submit(folder.run) for _ in range(2)]
    assert [job.result().exit_status for job in jobs] == [0, 0]
    assert Counter(call.pair for call in simulator.calls) == Counter(folder.text_pairs)


def test_a_job_waits_for_a_batch_that_another_job_submits_just_after_its_poll(
    batched, simulator, monkeypatch
):
    folder = batched()
    poll = BatchTracker.poll

    async def poll_and_let_another_job_submit(tracker):
        monkeypatch.setattr(BatchTracker, "poll", poll)
        open_batches = await poll(tracker)
        simulator.batches.held = True
        with ThreadPoolExecutor() as threads:
            threads.submit(folder.run, wait=False).result()
        simulator.batches.held = False
        return open_batches

    monkeypatch.setattr(BatchTracker, "poll", poll_and_let_another_job_submit)
    result = folder.run()
    assert (result.incomplete, result.pool.pending) == (None, 0)
    assert len(simulator.batches.all) == 1


def test_a_wrongly_guessed_batch_that_vanishes_does_not_hide_ours(make, simulator):
    folder = make(judge_on(simulator, "anthropic", mode="batch"))
    batches = simulator.batches

    def hide(batch):
        batches.add("anthropic", batch.requests, {}, {}).state = "running"
        raise Rejected(500, "server_error", "Accepted, but it cannot say so")

    batches.on_create = hide
    batches.held = True
    folder.run(wait=False)
    list(batches.all.values())[-1].deleted = True
    batches.held = False
    assert (folder.run().exit_status, len(batches.all)) == (0, 2)


def test_copied_failure_rows_do_not_make_a_run_buy_twice(batched, simulator):
    folder = batched(queries=1, systems=1)
    simulator.fault = lambda call: "refusal"
    folder.run()
    for part in list(folder.path.glob("store/failures/*/*")):
        shutil.copy(part, part.with_name(f"copy{part.name}"))
    assert folder.run().calls == 5
