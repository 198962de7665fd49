"""Jobs that are killed, and stores that fail in the middle of a job."""

import random
import resource
import signal
import time
from collections import Counter

from tests.simulator.limits import Limits
from tests.support.running_jobs import HeldCalls
from tests.support.servers import wait_until, workers_under
from tests.support.studies import finish


def test_a_killed_command_resumes_and_pays_again_only_for_the_calls_in_flight(
    make, simulator, launch
):
    folder = make(queries=3, systems=1)
    saved = len(folder.pairs) - 2
    held = HeldCalls(simulator, after=saved)
    job = launch(folder, "run")
    held.wait(2)
    wait_until(lambda: len(folder.rows()) == saved)
    lost = [call.pair for call in held.calls]
    job.kill()
    assert finish(job).status == -signal.SIGKILL
    held.release()

    resumed = folder.run()
    assert (resumed.exit_status, resumed.calls) == (0, 2)
    assert Counter(call.pair for call in simulator.calls) == Counter([*folder.text_pairs, *lost])
    assert folder.grades() == folder.expected_grades(simulator)
    assert folder.study.store.verify().damaged == {}


def test_kills_at_random_moments_lose_no_judgment(make, simulator, launch, s3, cluster):
    """The long form is benchmarks/kills.py."""
    folder = make(queries=150, store=s3.new_store())
    chance = random.Random(0)
    simulator.limits = Limits(requests=6_000)  # so that workers save between the kills
    held = HeldCalls(simulator, after=0)  # so that the job cannot end before the last kill
    command = ("run", "--ray", cluster.address, "--workers", 2)
    job = launch(folder, *command)
    snapshots = []
    for victim in ("worker", "s3", "compaction", "driver"):
        held.allow(chance.randrange(150, 300))
        held.wait()
        snapshots.append((wait_until(folder.rows), len(simulator.calls)))
        if victim == "worker":
            chance.choice(workers_under(cluster.head)).kill()
        elif victim == "s3":
            s3.kill()
            s3.start()
        elif victim == "compaction":
            compaction = launch(folder, "store", "compact")
            time.sleep(chance.uniform(0.8, 1.6))  # any moment must be safe
            compaction.kill()
            finish(compaction)
        else:
            job.kill()
            assert finish(job).status == -signal.SIGKILL
            wait_until(lambda: not workers_under(cluster.head))
            job = launch(folder, *command)
    simulator.limits = Limits(requests=600_000)
    held.release()

    assert finish(job).status == 0
    assert folder.grades() == folder.expected_grades(simulator)
    assert folder.study.store.verify().damaged == {}
    final_rows = {str(row) for row in folder.rows()}
    for rows, calls_by_then in snapshots:
        assert {str(row) for row in rows} <= final_rows
        stored = {(folder.queries[r["query_id"]], folder.documents[r["doc_id"]]) for r in rows}
        assert stored.isdisjoint(call.pair for call in simulator.calls[calls_by_then:])


def test_a_store_that_cannot_be_written_stops_the_job_unspent(make, simulator):
    folder = make(queries=1)
    folder.run()
    simulator.calls.clear()
    folder.queries["q000"] = "another question"
    folder.save()
    claims = folder.path / "store/claims"
    claims.rename(folder.path / "moved")
    claims.touch()
    assert (folder.cli("run").status, simulator.calls) == (2, [])


def test_a_full_disk_stops_the_buying_and_loses_nothing(
    make, simulator, launch, screen, monkeypatch
):
    # Under the size limit, Python would cache a cut-off .pyc file, which breaks later imports.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    folder = make(queries=6)
    held = HeldCalls(simulator, after=1)
    job = launch(folder, "run", stderr=screen.stderr)
    held.wait()
    # Enough for the job's claim on its queries, but not for a file of judgments.
    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (1024, resource.RLIM_INFINITY))
    held.allow(5)
    screen.wait_for("waiting for the store")
    held.release()
    screen.wait_for(f"{len(simulator.calls)}/{len(folder.pairs)} pairs")
    time.sleep(0.5)  # a job that went on buying would be done by now
    assert len(folder.rows()) < len(simulator.calls) < len(folder.pairs)

    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert finish(job).status == 0
    assert len(folder.rows()) == len(simulator.calls) == len(folder.pairs)


def test_damage_that_appears_during_a_job_stops_it(make, simulator, launch):
    folder = make(queries=50)  # more than a job claims at once, so it reads the store again
    held = HeldCalls(simulator, after=10)
    job = launch(folder, "run")
    held.wait()
    (judgments,) = folder.path.glob("store/judgments/*")
    (judgments / "stray.parquet").write_text("junk")
    held.release()
    output = finish(job)
    assert output.status == 2
    assert "stray.parquet is damaged" in output.err
    assert len(simulator.calls) < len(folder.pairs)
