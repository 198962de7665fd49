"""`run`: it judges what the store lacks, and only that."""

import asyncio
import re
from dataclasses import asdict

import pytest

from tests.support.held_replies import held_replies
from tests.support.studies import CURRENT_MODEL, judge_on, write_labels


def pool_counts(pairs, reused=0, judged=0, failed=0, pending=0):
    """Returns the fields that a result's `pool` should have."""
    return {
        "pairs": pairs,
        "reused": reused,
        "judged": judged,
        "failed": failed,
        "pending": pending,
    }


def test_it_grades_the_pool_and_counts_what_it_spent(make, simulator):
    folder = make()
    result = folder.run()
    assert sorted(call.pair for call in simulator.calls) == sorted(folder.text_pairs)
    assert folder.grades() == folder.expected_grades(simulator)
    assert result.cost_usd == pytest.approx(simulator.spent(2, 8))
    assert sum(row["cost_usd"] for row in folder.rows()) == pytest.approx(result.cost_usd)
    assert (result.exit_status, result.calls) == (0, len(folder.pairs))


def test_adding_a_system_pays_only_for_its_delta(judged, simulator):
    before = judged.text_pairs
    judged.add_system("late")
    delta = judged.save().text_pairs - before
    printed = judged.cli("run").out
    assert sorted(call.pair for call in simulator.calls) == sorted(delta)
    assert re.search(rf"late \(new\) +60 +{len(delta)} +{len(delta)}\n", printed)
    assert "each system apart" in printed
    assert printed.index("Estimate: $") < printed.index("Best on")


def test_a_second_run_needs_no_call_and_no_key(make, simulator, monkeypatch):
    folder = make()
    first = folder.run()
    simulator.calls = []
    monkeypatch.delenv("JUDGE_KEY")
    second = folder.run()
    assert asdict(second.pool) == pool_counts(first.pool.pairs, reused=first.pool.pairs)
    assert (second.systems, second.cost_usd, simulator.calls) == (first.systems, 0, [])


def test_it_needs_the_input_files_even_when_all_is_judged(judged):
    judged.delete_inputs()
    assert judged.cli("run").status == 2


def test_the_same_text_under_other_ids_is_judged_once(make, simulator):
    folder = make(queries=3, depth=4, documents=4)
    folder.documents["d1"] = folder.documents["d0"]
    folder.queries["q002"] = folder.queries["q000"]
    assert asdict(folder.save().study.plan().pool) == pool_counts(12, reused=6, pending=6)
    assert asdict(folder.run().pool) == pool_counts(12, reused=6, judged=6)
    assert len(simulator.calls) == 6
    assert folder.grades() == folder.expected_grades(simulator)


@pytest.mark.parametrize(
    ("judge_settings", "added_text"),
    [
        pytest.param({"model": CURRENT_MODEL}, "", id="model"),
        pytest.param({"rubric": "kind.toml"}, "", id="prompt"),
        pytest.param({"temperature": 0.5}, "", id="temperature"),
        pytest.param({"window": 4000}, "", id="window"),
        pytest.param({}, "!", id="document"),
    ],
)
def test_what_can_change_a_grade_has_the_pair_judged_again(make, judge_settings, added_text):
    folder = make(queries=1, systems=1, depth=1, documents=1)
    folder.run()
    (old_row,) = folder.rows()
    (folder.path / "kind.toml").write_text(
        'instructions = "Be kind."\ngrades = ["no", "eh", "yes"]'
    )
    folder.judge |= judge_settings
    folder.documents["d0"] += added_text
    assert folder.save().run().calls == 1
    assert old_row in folder.rows()
    assert len(folder.rows()) == 2


def test_what_cannot_change_a_grade_has_nothing_judged_again(make, simulator):
    folder = make()
    first = folder.run()
    folder.judge |= {
        "base_url": f"http://127.0.0.1:{simulator.port}/elsewhere/v1",
        "api_key_env": "OTHER",
        "price": {"input": 1, "output": 1},
        "requests_per_minute": 1,
        "mode": "batch",
        "relevant_from": 2,
        "temperature": 0,
    }
    folder.settings["judges"] = {"renamed": folder.judge}
    second = folder.save().run()
    assert (second.calls, second.checkpoint) == (0, first.checkpoint)
    assert second.systems[0].scores["P@5"] < first.systems[0].scores["P@5"]


def test_a_pool_of_depth_one_follows_the_scoring_order(make, simulator):
    folder = make(queries=1, systems=0, depth=1)
    folder.runs["tied"] = {"q000": {"d0": 1.0, "d1": 1.0}}
    folder.save().run()
    assert [call.document for call in simulator.calls] == [folder.documents["d1"]]


def test_labels_are_read_by_id_with_no_corpus_and_no_store(make):
    folder = make({"provider": "labels", "path": "human.qrels", "rubric": "four-level"}, systems=0)
    folder.queries = {"q1": "x"}
    folder.runs = {"s": {"q1": ["d0", "d1", "d2"]}}
    del folder.settings["corpus"]
    write_labels(folder.save().path / "human.qrels", {"q1": {"d0": 3, "d1": 1, "unpooled": 3}})
    incomplete = folder.run()
    assert incomplete.exit_status == 3
    assert asdict(incomplete.pool) == pool_counts(3, judged=2, failed=1)
    assert incomplete.systems[0].ranges["P@5"] == pytest.approx((0.2, 0.4))

    folder.judge["missing"] = 0
    result = folder.save().run()
    assert (result.exit_status, result.calls) == (0, 0)
    assert asdict(result.pool) == pool_counts(3, judged=3)
    assert result.systems[0].scores == {"nDCG@5": 1, "P@5": 0.2}  # the ideal is the pool's own
    assert not (folder.path / "store").exists()

    folder.judge["rubric"] = "three-level"
    assert "line 1: grade 3 is off the scale" in folder.save().cli("run").err


def test_names_stay_text_in_a_terminal(make):
    folder = make(queries=1, systems=0)
    folder.add_system("[bold]\x1b[2J한글")
    printed = folder.save().cli("run").out
    assert "[bold]\\x1b[2J한글" in printed
    assert "\x1b" not in printed


def test_it_works_inside_a_running_event_loop(make):
    async def notebook():
        return make(queries=2).run()

    assert asyncio.run(notebook()).exit_status == 0


def test_several_judges_share_a_job_and_a_slow_one_holds_up_no_other(make, simulator):
    folder = make(queries=4)
    folder.settings["judges"] = {"slow": judge_on(simulator, "anthropic"), "fast": folder.judge}
    assert "several judges" in folder.save().cli("run").err

    def slow_judge_may_answer(position):
        """Its first reply pins its model. The rest wait until the fast judge has had every pair."""
        fast_calls = sum(call.provider == "openai" for call in simulator.calls)
        return position == 0 or fast_calls == len(folder.pairs)

    with held_replies(
        simulator, until=slow_judge_may_answer, only=lambda call: call.provider == "anthropic"
    ):
        result = folder.run(judge=["slow", "fast"])
    pending = [(part.judge, part.pool.pending) for part in (result, *result.others)]
    assert pending == [("slow", 0), ("fast", 0)]
    assert result.calls == 2 * len(folder.pairs)
