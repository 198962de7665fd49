"""Signals, kills, a store that goes away, and jobs that share one."""

import os
import random
import resource
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.simulator.limits import Limits
from tests.support.servers import wait_until, workers_under
from tests.support.studies import finish, judge_on


def paid_twice(simulator):
    return [call for call, count in Counter(c.pair for c in simulator.billed).items() if count > 1]


def once_called(simulator, more):
    target = len(simulator.calls) + more
    wait_until(lambda: len(simulator.calls) >= target)


@pytest.mark.parametrize(
    ("number", "options"),
    [(signal.SIGINT, []), (signal.SIGTERM, []), (signal.SIGINT, ["--ray", "local"])],
)
def test_a_signal_finishes_the_calls_in_flight_and_pays_for_nothing_twice(
    make, simulator, number, options
):
    folder = make(judge_on(simulator, window=200), queries=60)
    planned, simulator.latency = folder.study.plan().calls, lambda call: 0.3
    process = folder.spawn("run", "--json", *options, start_new_session=True)
    once_called(simulator, 40)
    os.killpg(process.pid, number)  # as a terminal does
    output = finish(process)
    assert (output.status, output.json["incomplete"][:11]) == (3, "Interrupted")
    assert output.json["pool"]["judged"] == len(folder.rows()) == len(simulator.calls) / 2
    assert "Traceback" not in output.err
    simulator.latency = lambda call: 0
    assert (folder.run().exit_status, len(simulator.calls)) == (0, planned)


def test_a_second_signal_gives_up_hung_calls_and_still_saves(make, simulator):
    folder = make(queries=1, systems=1)
    simulator.fault = lambda call: "hang" if len(simulator.calls) == 5 else None
    process = folder.spawn("run")
    once_called(simulator, 5)
    process.send_signal(signal.SIGINT)
    wait_until(lambda: len(folder.rows()) == 4)
    assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 3


def test_a_store_that_cannot_be_written_stops_the_job_unspent(make, simulator):
    folder = make(queries=1)
    folder.run()
    folder.queries["q000"], simulator.calls = "another question", []
    (folder.save().path / "store/claims").rename(folder.path / "moved")
    (folder.path / "store/claims").touch()
    assert (folder.cli("run").status, simulator.calls) == (2, [])


def test_a_full_disk_stops_the_buying_and_loses_nothing(make, simulator):
    folder, simulator.limits = make(queries=80), Limits(requests=6_000)
    process = folder.spawn("run")
    once_called(simulator, 20)
    no_room, room = ((size, resource.RLIM_INFINITY) for size in (1024, resource.RLIM_INFINITY))
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, no_room)
    wait_until(lambda: time.monotonic() - simulator.calls[-1].at > 2)
    assert len(folder.rows()) < len(simulator.calls) < len(folder.pairs) - 200
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, room)
    simulator.limits = Limits(requests=600_000)
    assert finish(process).status == 0
    assert len(folder.rows()) == len(simulator.calls) == len(folder.pairs)


def test_kills_at_random_moments_lose_no_judgment(make, simulator, s3, cluster):
    """The long form is benchmarks/kills.py."""
    folder, chance = make(queries=250, store=s3.new_store()), random.Random(0)
    simulator.limits, simulator.latency = Limits(requests=6_000), lambda call: 0.05
    command = ("run", "--ray", cluster.address, "--workers", "2")
    process, stored = folder.spawn(*command), []
    for victim in ("worker", "s3", "compaction", "driver"):
        once_called(simulator, chance.randrange(100, 400))
        if victim == "worker":
            chance.choice(workers_under(cluster.head)).kill()
        elif victim == "s3":
            s3.kill()
            s3.start()
        elif victim == "compaction":
            stored = wait_until(folder.rows)
            compaction = folder.spawn("store", "compact")
            time.sleep(chance.uniform(0.8, 1.6))
            compaction.kill()
            finish(compaction)
        else:
            process.kill()
            assert finish(process).status == -signal.SIGKILL
            wait_until(lambda: not workers_under(cluster.head))
            process = folder.spawn(*command)
    simulator.limits = Limits(requests=600_000)
    assert finish(process).status == 0
    assert folder.grades() == folder.expected_grades(simulator)
    assert {str(row) for row in stored} <= {str(row) for row in folder.rows()}
    # Five seconds at 100 a second, for the worker's half and for the driver's whole.
    assert len(paid_twice(simulator)) <= 250 + 500
    assert folder.study.store.verify().damaged == {}


@pytest.mark.parametrize("on_s3", [False, True])
def test_two_jobs_share_overlapping_pools(make, request, simulator, on_s3):
    store = request.getfixturevalue("s3").new_store() if on_s3 else "../store"
    ours, theirs = (make(folder=name, name=name, queries=150, store=store) for name in "ab")
    theirs.add_system("extra")
    theirs.save()
    simulator.latency = lambda call: 0.2
    outputs = [finish(job) for job in [folder.spawn("run", "--json") for folder in (ours, theirs)]]
    assert [output.status for output in outputs] == [0, 0]
    assert min(output.json["calls"] for output in outputs) > 200
    assert len(simulator.calls) == len(theirs.pairs)
    assert theirs.grades() == theirs.expected_grades(simulator)


def test_a_job_killed_on_another_machine_holds_its_queries_only_for_a_while(make, simulator):
    folder = make(queries=2)
    simulator.fault = lambda call: "hang" if len(simulator.calls) > 1 else None
    process = folder.spawn("run")
    once_called(simulator, 3)
    process.kill()
    finish(process)
    (claim,) = folder.path.glob("store/claims/*/*.json")
    claim.write_text(claim.read_text().replace('"machine": "', '"machine": "another '))
    lapses = time.time() + 2
    os.utime(claim, (lapses - 20, lapses - 20))
    simulator.fault, simulator.calls = lambda call: None, []
    assert folder.run().exit_status == 0
    assert simulator.calls[0].at > lapses - time.time() + time.monotonic() - 0.1


def test_a_reader_that_goes_away_costs_no_judgment_and_no_status(make, simulator):
    folder, simulator.latency = make(queries=60), lambda call: 0.3
    process = folder.spawn("run", stderr=subprocess.STDOUT)
    once_called(simulator, 10)
    process.stdout.close()  # as when Ctrl-C also ends tee
    process.send_signal(signal.SIGINT)
    assert (process.wait(), len(folder.rows())) == (3, len(simulator.calls))


def test_damage_that_appears_during_a_job_stops_it(make, simulator):
    folder, simulator.latency = make(queries=200), lambda call: 0.1
    process = folder.spawn("run", "--yes")
    once_called(simulator, 10)
    next(folder.path.glob("store/judgments/*")).joinpath("stray.parquet").write_text("junk")
    output = finish(process)
    assert (output.status, "stray.parquet is damaged" in output.err) == (2, True)
