"""The main job, in process: plan, run, compare and export."""

import asyncio
import os
import pty
import re
import shutil

import polars as pl
import pytest

from evalcluster import SetupError
from evalcluster.grading.results import PoolCounts
from tests.support.servers import wait_until
from tests.support.studies import finish, judge_on, write_labels


def test_plan_spends_and_writes_nothing(make, simulator):
    folder = make()
    plan, pairs = folder.cli("plan", "--json").json, len(folder.pairs)
    assert plan["pool"] == {"pairs": pairs, "reused": 0, "judged": 0, "failed": 0, "pending": pairs}
    assert (plan["calls"], plan["cost_usd"]) == (pairs, 0)
    assert plan["reuse"] == pytest.approx(1 - pairs / (12 * 3 * 5))
    assert plan["apart_usd"] / plan["estimate_usd"] == pytest.approx(180 / pairs, rel=0.02)
    assert plan["batch_usd"] == pytest.approx(plan["estimate_usd"] / 2)
    assert not simulator.calls
    assert not (folder.path / "store").exists()


def test_a_run_grades_the_pool_and_counts_what_it_spent(make, simulator):
    folder = make()
    result = folder.run()
    assert sorted(call.pair for call in simulator.calls) == sorted(folder.text_pairs)
    assert folder.grades() == folder.expected_grades(simulator)
    assert result.cost_usd == pytest.approx(simulator.spent(2, 8))
    assert sum(row["cost_usd"] for row in folder.rows()) == pytest.approx(result.cost_usd)
    assert (result.exit_status, result.calls) == (0, len(folder.pairs))


def test_adding_a_system_pays_only_for_its_delta(make, simulator):
    folder = make()
    folder.run()
    before, simulator.calls = folder.text_pairs, []
    folder.add_system("late")
    delta = folder.save().text_pairs - before
    output = folder.cli("run")
    assert sorted(call.pair for call in simulator.calls) == sorted(delta)
    assert re.search(rf"late \(new\) +60 +{len(delta)} +{len(delta)}\n", output.out)
    assert "each system apart" in output.out
    assert output.out.index("Estimate: $") < output.out.index("Best on")


def test_a_second_run_needs_no_call_and_no_key(make, simulator, monkeypatch):
    folder = make()
    first, simulator.calls = folder.run(), []
    monkeypatch.delenv("JUDGE_KEY")
    second = folder.run()
    assert second.pool == PoolCounts(first.pool.pairs, first.pool.pairs, 0, 0, 0)
    assert (second.systems, second.cost_usd, simulator.calls) == (first.systems, 0, [])


def test_the_same_text_under_other_ids_is_judged_once(make, simulator):
    folder = make(queries=3, depth=4, documents=4)
    folder.documents["d1"] = folder.documents["d0"]
    folder.queries["q002"] = folder.queries["q000"]
    assert folder.save().study.plan().pool == PoolCounts(12, 6, 0, 0, 6)
    assert folder.run().pool == PoolCounts(12, 6, 6, 0, 0)
    assert len(simulator.calls) == 6
    assert folder.grades() == folder.expected_grades(simulator)


@pytest.mark.parametrize("change", ["model", "prompt", "document", "temperature", "window"])
def test_what_can_change_a_grade_is_judged_again(make, change):
    folder = make(queries=1, systems=1, depth=1, documents=1)
    folder.run()
    (old,) = folder.rows()
    (folder.path / "own.toml").write_text('instructions = "Be kind."\ngrades = ["no", "eh", "yes"]')
    folder.documents["d0"] += "!" * (change == "document")
    folder.judge |= {
        "model": {"model": "gpt-6-luna"},
        "prompt": {"rubric": "own.toml"},
        "temperature": {"temperature": 0.5},
        "window": {"window": 4000},
    }.get(change, {})
    assert folder.save().run().calls == 1
    assert old in folder.rows()
    assert len(folder.rows()) == 2


def test_what_cannot_change_a_grade_is_not(make):
    folder = make()
    first = folder.run()
    folder.judge |= {
        "base_url": "http://127.0.0.1:9/v1",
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


def test_compare_shows_ranges_until_the_delta_is_judged(make, simulator):
    folder = make(documents=40)
    folder.run()
    folder.add_system("late")
    simulator.calls = []
    output = folder.save().cli("compare", "--json")
    assert (output.status, simulator.calls) == (3, [])
    before = {system["name"]: system for system in output.json["systems"]}
    assert before["late"]["scores"] == {"nDCG@5": None, "P@5": None}
    assert before["s0"]["scores"]["P@5"] is not None
    for system in folder.run().systems:
        for metric, (low, high) in before[system.name]["ranges"].items():
            assert low <= system.scores[metric] <= high


def test_compare_and_export_need_only_the_store(make):
    folder = make()
    result, grades = folder.run(), folder.grades()
    (folder.path / "corpus.jsonl").unlink()
    assert folder.study.compare().systems == result.systems
    with (folder.path / "runs/s0.run").open("a") as run:
        run.write("q000 Q0 d14 0 99 tag\n")
    with pytest.raises(SetupError, match="no such file"):  # the snapshot is now out of date
        folder.study.compare()
    shutil.rmtree(folder.path / "runs")
    (folder.path / "queries.tsv").unlink()
    assert (folder.study.compare().systems, folder.grades()) == (result.systems, grades)
    assert folder.cli("run").status == 2


def test_exported_qrels_give_the_same_scores(make):
    folder = make(metrics=["nDCG@5", "AP@5", "R@3", "RR@5"])
    result = folder.run()
    assert folder.cli("export", "--output", folder.path / "all.qrels.gz").status == 0
    rescored = folder.study.score(
        folder.path / "all.qrels.gz", folder.path / "runs/*", result.metrics
    )
    assert rescored.systems == result.systems


def test_parquet_export_has_the_studys_ids_and_the_reasoning(make, simulator):
    folder = make()
    folder.documents["d1"] = folder.documents["d0"]
    folder.save().run()
    folder.study.export(folder.path / "out.parquet")
    table = pl.read_parquet(folder.path / "out.parquet")
    grades = {(query, document): grade for query, document, grade, *_ in table.rows()}
    assert grades == folder.expected_grades(simulator)
    assert table["reasoning"].str.starts_with("On a scale").all()


@pytest.mark.parametrize(
    "name", ["queries.tsv", "runs/../runs/s0.run", "store/judgments/x.parquet", "runs"]
)
def test_export_overwrites_no_input(make, name):
    folder = make(queries=1)
    folder.run()
    assert folder.cli("export", "--output", folder.path / name).status == 2
    assert folder.run().calls == 0


def test_labels_are_read_by_id_with_no_corpus_and_no_store(make):
    folder = make({"provider": "labels", "path": "human.qrels", "rubric": "four-level"}, systems=0)
    folder.queries, folder.runs = {"q1": "x"}, {"s": {"q1": ["d0", "d1", "d2"]}}
    del folder.settings["corpus"]
    write_labels(folder.save().path / "human.qrels", {"q1": {"d0": 3, "d1": 1, "unpooled": 3}})
    lacking = folder.run()
    assert (lacking.exit_status, lacking.pool) == (3, PoolCounts(3, 0, 2, 1, 0))
    assert lacking.systems[0].ranges["P@5"] == pytest.approx((0.2, 0.4))

    folder.judge["missing"] = 0
    result = folder.save().run()
    assert (result.exit_status, result.pool, result.calls) == (0, PoolCounts(3, 0, 3, 0, 0), 0)
    assert result.systems[0].scores == {"nDCG@5": 1, "P@5": 0.2}  # the ideal is the pool's own
    assert not (folder.path / "store").exists()

    folder.judge["rubric"] = "three-level"
    assert "line 1: grade 3 is off the scale" in folder.save().cli("run").err


def test_a_large_or_unknown_estimate_needs_a_yes(make, simulator):
    for number, settings in enumerate(
        [{"price": {"input": 900, "output": 900}}, {"model": "house-model"}]
    ):
        folder, simulator.calls = make(judge_on(simulator, **settings), folder=str(number)), []
        output = finish(folder.spawn("run"))
        assert (output.status, simulator.calls) == (2, [])
        assert "--yes" in output.err
        assert folder.cli("run", "--yes").status == 0


def test_a_budget_needs_a_price(make, simulator):
    folder = make(judge_on(simulator, model="house-model"), budget_usd=1)
    assert "price = {" in folder.cli("run", "--yes").err
    assert not simulator.calls


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 2)])
def test_a_terminal_gets_the_question_and_a_bar(make, simulator, answer, status):
    folder = make(judge_on(simulator, price={"input": 900, "output": 900}))
    simulator.latency = lambda call: 0.25
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = folder.spawn("run", stdin=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    os.write(ours, answer)
    screen = b""
    with pytest.raises(OSError, match="Input/output"):  # how a terminal ends
        while True:
            screen += os.read(ours, 4096)
    assert finish(process).status == status
    assert b"Go on? [y/N]" in screen
    assert bool(re.search(rb"\d+/\d+ pairs, [\d.]+/s, \$[\d.]+, \d+ s left", screen)) == (
        not status
    )
    assert bool(simulator.calls) == (not status)


def test_without_a_terminal_progress_is_log_lines(make, simulator):
    simulator.latency = lambda call: 1
    process = make().spawn("run", "--json")
    line = wait_until(lambda: re.match(r"main: \d+/\d+ pairs.*", process.stderr.readline()))
    assert "\x1b" not in line[0]
    simulator.latency = lambda call: 0
    assert finish(process).json["pool"]["pending"] == 0


def test_names_stay_text_in_a_terminal(make):
    folder = make(queries=1, systems=0)
    folder.add_system("[bold]\x1b[2J한글")
    output = folder.save().cli("run")
    assert "[bold]\\x1b[2J한글" in output.out
    assert "\x1b" not in output.out


def test_python_works_inside_a_running_event_loop(make):
    async def notebook():
        return make().run()

    assert asyncio.run(notebook()).exit_status == 0


def test_several_judges_share_a_job_and_a_slow_one_holds_up_no_other(make, simulator):
    folder = make()
    folder.settings["judges"] = {"slow": judge_on(simulator, "anthropic"), "fast": folder.judge}
    assert "several judges" in folder.save().cli("run").err
    simulator.latency = lambda call: 0.6 * (call.provider == "anthropic")
    result = folder.run(judge=["slow", "fast"])
    assert [(r.judge, r.pool.pending) for r in (result, *result.others)] == [
        ("slow", 0),
        ("fast", 0),
    ]
    assert result.calls == 2 * len(folder.pairs)
    last_fast = max(call.at for call in simulator.calls if call.provider == "openai")
    assert sum(call.at > last_fast for call in simulator.calls) > len(folder.pairs) / 2
