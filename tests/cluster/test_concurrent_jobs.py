"""Jobs that share a store, and claim queries so that they do not buy the same pairs."""

import os
import time

import pytest

from tests.support.running_jobs import HeldCalls, slow_answers
from tests.support.servers import wait_until
from tests.support.studies import finish


@pytest.mark.parametrize("where", ["folder", pytest.param("s3", marks=pytest.mark.slow)])
def test_two_jobs_share_overlapping_pools(make, request, simulator, launch, where):
    store = request.getfixturevalue("s3").new_store() if where == "s3" else "../store"
    smaller, larger = (make(folder=name, name=name, queries=50, store=store) for name in "ab")
    larger.add_system("extra")
    larger.save()
    simulator.needs_key = False  # each job has a key of its own, which tells its calls apart

    def calls_with(key):
        return sum(call.headers["authorization"] == f"Bearer {key}" for call in simulator.calls)

    with slow_answers(simulator):
        jobs = [
            launch(folder, "run", env=os.environ | {"JUDGE_KEY": key})
            for folder, key in ((smaller, "first-key"), (larger, "second-key"))
        ]
        # Both are at work at once, and past the lone call with which each tries the judge.
        wait_until(lambda: calls_with("first-key") > 2 and calls_with("second-key") > 2)
    assert [finish(job).status for job in jobs] == [0, 0]
    assert len(simulator.calls) == len(larger.pairs)
    assert larger.grades() == larger.expected_grades(simulator)


def test_a_job_killed_on_another_machine_holds_its_queries_until_its_claim_lapses(
    make, simulator, launch, screen
):
    folder = make(queries=2)
    held = HeldCalls(simulator, after=1)
    killed = launch(folder, "run")
    held.wait()
    killed.kill()
    finish(killed)
    held.release()
    (claim,) = folder.path.glob("store/claims/*/*.json")
    claim.write_text(claim.read_text().replace('"machine": "', '"machine": "another '))

    def set_age(seconds):
        renewed = time.time() - seconds
        os.utime(claim, (renewed, renewed))

    def is_waiting():
        set_age(10)  # however long the job takes to start
        return "waiting for another job" in screen.text

    job = launch(folder, "run", stderr=screen.stderr)
    wait_until(is_waiting)
    assert len(folder.rows()) <= 1
    set_age(21)  # claims lapse after 20 seconds
    assert finish(job).status == 0
    assert folder.grades() == folder.expected_grades(simulator)
