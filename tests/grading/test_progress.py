"""What a command shows while it judges."""

import re

from tests.support.running_jobs import HeldCalls
from tests.support.servers import wait_until
from tests.support.studies import finish


def test_a_terminal_gets_a_bar_with_the_rate_the_cost_and_the_time_left(
    make, simulator, launch, screen
):
    folder = make(queries=3)
    total = len(folder.pairs)
    held = HeldCalls(simulator, after=1)
    process = launch(folder, "run", stderr=screen.stderr)
    screen.wait_for(f"1/{total} pairs")
    held.allow(9)  # a rate needs progress between two updates of the bar
    bar = rf"10/{total} pairs, [\d.,]+/s, \$[\d.]+, \d+ (s|min) left"
    wait_until(lambda: re.search(bar, screen.text))
    held.release()
    assert finish(process).status == 0


def test_without_a_terminal_progress_is_log_lines(make, simulator, launch):
    folder = make(queries=1)
    held = HeldCalls(simulator, after=0)
    process = launch(folder, "run", "--json")
    line = next(line for line in process.stderr if line.startswith("main: "))
    assert line.startswith(f"main: 0/{len(folder.pairs)} pairs")
    assert "\x1b" not in line
    held.release()
    assert finish(process).json["pool"]["pending"] == 0
