"""`drift` warns of a judge that retires within 30 days."""

from datetime import date, timedelta

import pytest

from tests.support.drifting import run_check
from tests.support.studies import CURRENT_MODEL, MODELS, judge_on

LONG_AGO = date(2020, 1, 1)


@pytest.mark.parametrize(
    ("provider", "model", "days_by_provider", "days_by_setting", "alarms"),
    [
        ("openai", CURRENT_MODEL, 30, None, ["retirement"]),
        ("openai", CURRENT_MODEL, 31, None, []),
        ("anthropic", "claude-sonnet-4-6", 3, None, ["retirement"]),
        ("openai", "gpt-4.1-2025-04-14", 3, 100, []),
    ],
)
def test_the_date_is_the_studys_or_else_the_providers(
    make, simulator, today, provider, model, days_by_provider, days_by_setting, alarms
):
    folder = make(judge_on(simulator, provider, model=model), queries=1)
    simulator.retirements[model] = today + timedelta(days_by_provider)
    if days_by_setting:
        folder.judge["retires"] = today + timedelta(days_by_setting)
    folder.save().run()
    assert list(run_check(folder).alarms) == alarms


def test_with_neither_the_date_comes_from_the_built_in_table(make, simulator, today):
    listed = date(2027, 1, 14)
    folder = make(judge_on(simulator, model="gpt-4.1-2025-04-14"), queries=1)
    folder.run()
    alarm = run_check(folder).alarms.get("retirement", "")
    assert (str(listed) in alarm) == (today >= listed - timedelta(30))


def test_a_retired_judge_is_an_alarm_and_a_bad_key_is_an_error(make, simulator, monkeypatch):
    folder = make(judge_on(simulator, retires=LONG_AGO), queries=1)
    folder.run()
    simulator.aliases[MODELS["openai"]] = "gone"
    assert folder.cli("drift").status == 1
    monkeypatch.setenv("JUDGE_KEY", "a-wrong-key")
    assert folder.cli("drift").status == 2
    assert len(folder.study.drift_history().checks) == 1


def test_a_webhook_that_fails_hides_no_alarm_and_its_address_is_not_stored(make, simulator):
    webhook = f"http://127.0.0.1:{simulator.port}/secret-path"
    folder = make(judge_on(simulator, retires=LONG_AGO), queries=1, drift={"webhook": webhook})
    folder.run()
    output = folder.cli("drift")
    assert output.status == 1
    assert "webhook answered HTTP 404" in output.out
    stored = "".join(path.read_text() for path in folder.path.glob("store/**/*.json"))
    assert "retirement" in stored
    assert "secret-path" not in stored
