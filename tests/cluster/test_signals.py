"""Stopping a job with Ctrl-C or SIGTERM."""

import os
import signal
import subprocess

import pytest

from tests.support.running_jobs import HeldCalls, slow_answers
from tests.support.servers import wait_until
from tests.support.studies import finish, judge_on

STOPPING = "waiting for the calls in flight"


@pytest.mark.parametrize(
    ("number", "options"),
    [
        pytest.param(signal.SIGINT, [], id="SIGINT"),
        pytest.param(signal.SIGTERM, [], id="SIGTERM"),
        pytest.param(signal.SIGINT, ["--ray", "local"], id="ray", marks=pytest.mark.slow),
    ],
)
def test_a_signal_finishes_the_calls_in_flight_and_pays_for_nothing_twice(
    make, simulator, launch, screen, number, options
):
    folder = make(judge_on(simulator, window=200))  # two calls for each pair
    planned = folder.study.plan().calls
    held = HeldCalls(simulator, after=20)
    job = launch(folder, "run", "--json", *options, stderr=screen.stderr, start_new_session=True)
    held.wait()
    os.killpg(job.pid, number)  # as a terminal does
    screen.wait_for(STOPPING)
    held.release()

    output = finish(job)
    assert output.status == 3
    assert output.json["incomplete"].startswith("Interrupted")
    assert output.json["pool"]["judged"] == len(folder.rows()) == len(simulator.calls) / 2
    assert len(simulator.calls) < planned
    assert "Traceback" not in screen.text
    assert (folder.run().exit_status, len(simulator.calls)) == (0, planned)


def test_a_second_signal_gives_up_hung_calls_and_still_saves(make, simulator, launch, screen):
    folder = make(queries=1, systems=1)
    # An early call, whose own timeout is longer than this test would wait.
    simulator.fault = lambda call: "hang" if len(simulator.calls) == 2 else None
    job = launch(folder, "run", stderr=screen.stderr)
    wait_until(lambda: len(simulator.calls) == 5)
    job.send_signal(signal.SIGINT)
    screen.wait_for(STOPPING)
    wait_until(lambda: len(folder.rows()) == 4)
    assert job.poll() is None
    job.send_signal(signal.SIGINT)
    assert wait_until(job.poll) == 3


def test_a_reader_that_goes_away_costs_no_judgment_and_no_status(make, simulator, launch):
    folder = make(queries=60)
    with slow_answers(simulator):
        job = launch(folder, "run", stderr=subprocess.STDOUT)
        wait_until(lambda: len(simulator.calls) > 2)
        job.stdout.close()  # as when Ctrl-C also ends tee
        job.send_signal(signal.SIGINT)
        assert job.wait() == 3
    assert len(folder.rows()) == len(simulator.calls)
