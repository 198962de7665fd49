"""A large or unknown cost must be agreed to before anything is spent."""

from tests.support.studies import finish, judge_on

QUESTION = "Go on? [y/N]"


def check_that_it_needs_the_yes_option(folder, simulator):
    output = folder.cli("run")
    assert (output.status, simulator.calls) == (2, [])
    assert "--yes" in output.err
    assert folder.cli("run", "--yes").status == 0


def test_without_a_terminal_a_large_cost_needs_the_yes_option(expensive, simulator):
    check_that_it_needs_the_yes_option(expensive, simulator)


def test_without_a_terminal_an_unknown_cost_needs_the_yes_option(make, simulator):
    folder = make(judge_on(simulator, model="house-model"), queries=3)
    check_that_it_needs_the_yes_option(folder, simulator)


def test_on_a_terminal_it_asks_and_y_means_yes(expensive, simulator, launch, typed):
    output = finish(launch(expensive, "run", stdin=typed("y\n")))
    assert QUESTION in output.err
    assert (output.status, len(simulator.calls)) == (0, len(expensive.pairs))


def test_on_a_terminal_it_asks_and_an_empty_answer_means_no(expensive, simulator, launch, typed):
    output = finish(launch(expensive, "run", stdin=typed("\n")))
    assert QUESTION in output.err
    assert (output.status, simulator.calls) == (2, [])


def test_a_budget_needs_a_price(make, simulator):
    folder = make(judge_on(simulator, model="house-model"), budget_usd=1)
    assert "price = {" in folder.cli("run", "--yes").err
    assert not simulator.calls
