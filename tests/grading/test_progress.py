"""What a command shows while it judges."""

import math
import re

from tests.support.held_replies import held_replies
from tests.support.studies import finish, judge_on
from tests.support.terminals import EXPENSIVE, run_on_a_terminal


def test_a_terminal_gets_a_bar_with_the_rate_the_cost_and_the_time_left(make, simulator):
    folder = make(judge_on(simulator, **EXPENSIVE), queries=3)
    total = len(folder.pairs)
    replies_allowed = 1
    with (
        held_replies(simulator, until=lambda position: position < replies_allowed),
        run_on_a_terminal(folder) as terminal,
    ):
        terminal.read_until(r"Go on\? \[y/N]")
        terminal.type("y\n")
        terminal.read_until(rf"1/{total} pairs")
        replies_allowed = 10
        terminal.read_until(rf"10/{total} pairs, [\d.,]+/s, \$[\d.]+, \d+ (s|min) left")
        replies_allowed = math.inf
        assert terminal.wait() == 0
    assert len(folder.rows()) == total


def test_without_a_terminal_progress_is_log_lines(make, simulator):
    folder = make(queries=1)
    progress_line = None
    with held_replies(simulator, until=lambda position: progress_line is not None):
        process = folder.spawn("run", "--json")
        progress_line = next(line for line in process.stderr if line.startswith("main: "))
        output = finish(process)
    assert re.match(rf"main: 0/{len(folder.pairs)} pairs", progress_line)
    assert "\x1b" not in progress_line
    assert output.json["pool"]["pending"] == 0
