"""A large or unknown cost must be agreed to before anything is spent."""

import pytest

from tests.support.studies import judge_on
from tests.support.terminals import EXPENSIVE, run_on_a_terminal


@pytest.mark.parametrize(
    "settings", [EXPENSIVE, {"model": "house-model"}], ids=["large", "unknown"]
)
def test_without_a_terminal_it_takes_the_yes_option(make, simulator, settings):
    folder = make(judge_on(simulator, **settings), queries=3)
    output = folder.cli("run")
    assert (output.status, simulator.calls) == (2, [])
    assert "--yes" in output.err
    assert folder.cli("run", "--yes").status == 0


def test_on_a_terminal_it_asks_and_an_empty_answer_means_no(make, simulator):
    """test_progress.py gives the answer yes."""
    with run_on_a_terminal(make(judge_on(simulator, **EXPENSIVE))) as terminal:
        terminal.read_until(r"Go on\? \[y/N]")
        terminal.type("\n")
        assert terminal.wait() == 2
    assert " pairs, " not in terminal.screen  # no progress bar
    assert not simulator.calls


def test_a_budget_needs_a_price(make, simulator):
    folder = make(judge_on(simulator, model="house-model"), budget_usd=1)
    assert "price = {" in folder.cli("run", "--yes").err
    assert not simulator.calls
