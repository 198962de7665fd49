"""A model's name is pinned to a snapshot, and replies from another snapshot stop the job."""

import pytest

from evalcluster import SetupError
from tests.support.studies import judge_on


def test_an_alias_is_pinned_and_a_new_snapshot_stops_the_job(make, simulator):
    folder = make(judge_on(simulator, model="gpt-4.1"), documents=60)
    first = folder.run()
    assert first.checkpoint.startswith("gpt-4.1-2025-04-14-")
    assert len(simulator.calls) == len(folder.pairs)
    assert (folder.study.plan().calls, folder.study.compare().systems) == (0, first.systems)

    simulator.aliases["gpt-4.1"] = "gpt-4.1-2026-02-02"
    simulator.calls = []
    folder.add_system("late")
    pending = folder.save().study.plan().calls
    with pytest.raises(
        SetupError, match=r'pinned to gpt-4.1-2025-04-14.*snapshot = "gpt-4.1-2026-02-02"'
    ):
        folder.run()
    assert len(simulator.calls) <= 4 < pending == folder.study.plan().calls

    folder.judge["snapshot"] = "gpt-4.1-2026-02-02"  # as the message says
    assert folder.save().run(yes=True).checkpoint.startswith("gpt-4.1-2026-02-02-")
    assert len(simulator.calls) == len(folder.pairs)


def test_a_reply_from_another_snapshot_stops_the_job_at_the_first_call(make, simulator):
    simulator.aliases["gpt-4.1-2025-04-14"] = "gpt-4.1-mini-2025-04-14"
    assert "replies name gpt-4.1-mini" in make().cli("run").err
    assert len(simulator.calls) == 1


@pytest.mark.parametrize("snapshot", ["gpt-4.1-2025-04-14", "gpt-6-luna"])
def test_one_snapshot_on_azure_and_on_openai_is_one_checkpoint(make, simulator, snapshot):
    simulator.aliases["prod-judge"] = snapshot
    azure = {"base_url": simulator.url("azure"), "api_version": "2026-10-01", "model": "prod-judge"}
    folder = make(judge_on(simulator, **azure))
    first = folder.run(yes=True)
    assert first.cost_usd > 0
    assert {call.provider for call in simulator.calls} == {"azure"}
    folder.settings["judges"] = {"direct": judge_on(simulator, model=snapshot)}
    second = folder.save().run()
    assert (second.calls, second.checkpoint) == (0, first.checkpoint)
