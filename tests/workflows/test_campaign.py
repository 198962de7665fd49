"""Many studies under one budget, and the figures that validate a judge."""

import re
from itertools import combinations

import numpy as np
import pytest
import tomli_w
from scipy import stats

from evalcluster import Campaign
from tests.support.collections import labelled_study
from tests.support.docs import blocks
from tests.support.studies import cli, judge_on, needs_data, write_labels


def write_campaign(folder, **settings):
    file = folder / "campaign.toml"
    file.write_text(tomli_w.dumps({"studies": ["*/evalcluster.toml"]} | settings))
    return file


@pytest.fixture
def studies(make, simulator):
    """Two studies with stores of their own, each with two judges."""
    judges = {"main": judge_on(simulator), "cheap": judge_on(simulator, model="gpt-6-luna")}
    folders = [make(folder=n, name=n, depth=d, judges=judges) for n, d in (("a", 5), ("b", 4))]
    for folder in folders:
        folder.settings["judge"] = "main"
    return [folder.save() for folder in folders]


def test_one_budget_holds_over_all_studies_and_a_second_command_resumes(
    studies, simulator, tmp_path
):
    first, second = studies
    prices = [folder.study.plan().estimate_usd for folder in studies]
    cap = prices[0] + prices[1] / 2
    stopped = cli("campaign", write_campaign(tmp_path, budget_usd=cap), "--json")
    assert (stopped.status, stopped.err.count("Estimate: ")) == (3, 1)
    assert stopped.json["estimate_usd"] == pytest.approx(sum(prices))
    assert cap > stopped.json["cost_usd"] == pytest.approx(simulator.spent(2, 8))
    assert stopped.json["incomplete"].startswith("b, main: The budget")

    resumed = Campaign(tmp_path).run(progress=False)
    assert resumed.exit_status == 0
    assert len(simulator.calls) == len(first.pairs) + len(second.pairs)
    assert [entry.calls > 0 for entry in resumed.entries] == [False, True]
    assert sum(e.pool_cost_usd for e in resumed.entries) == pytest.approx(simulator.spent(2, 8))
    for entry, folder in zip(resumed.entries, studies, strict=True):
        assert entry.systems == folder.study.compare().systems
        assert (entry.reuse, entry.validation) == (folder.study.plan().reuse, [])


def test_the_question_is_about_the_total_and_comes_before_any_call(studies, simulator, tmp_path):
    for folder in studies:
        for judge in folder.settings["judges"].values():
            judge["price"] = {"input": 40, "output": 100}
        folder.save()
    estimates = [
        folder.study.plan(judge=name).estimate_usd
        for folder in studies
        for name in ("main", "cheap")
    ]
    assert max(estimates) < 5 < sum(estimates)
    file = write_campaign(tmp_path, judges=["main", "cheap"])
    asked = cli("campaign", file)
    assert (asked.status, simulator.calls) == (2, [])
    assert f"about ${sum(estimates):,.2f}. Give --yes" in asked.err
    agreed = cli("campaign", file, "--yes", "--json").json
    assert [(e["study"], e["judge"], e["pool"]["pending"]) for e in agreed["entries"]] == [
        (study, judge, 0) for study in "ab" for judge in ("main", "cheap")
    ]


def test_a_faulty_campaign_spends_nothing(studies, simulator, tmp_path):
    def refused(**settings):
        output = cli("campaign", write_campaign(tmp_path, **settings))
        assert (output.status, simulator.calls) == (2, [])
        return output.err

    assert "Did you mean judges" in refused(judge="main")
    assert "matches no file" in refused(studies=["none/*.toml"])
    assert "no study has a judge nist" in refused(against="nist")
    assert "must be labels" in refused(against="cheap")
    last = studies[1]
    last.settings["judges"] = last.settings["judges"] | {
        "human": {"provider": "labels", "path": "absent.qrels"}
    }
    last.save()
    assert "absent.qrels" in refused()
    last.settings["budget_usd"] = 1
    last.save()
    assert "the campaign has none" in refused()
    last.settings["name"] = "a"
    last.save()
    assert "2 studies are named a" in refused(budget_usd=1)


def test_the_figures_on_a_case_worked_by_hand(make, tmp_path):
    """Each system retrieves a document of its own, so its P@1 is that document's mean label."""
    labels_judge = {"provider": "labels", "missing": 0}
    judges = {name: labels_judge | {"path": f"{name}.qrels"} for name in ("model", "human")}
    folder = make(queries=22, systems=0, metrics=["P@1"], judges=judges)
    folder.runs = {d: {q: [d] for q in folder.queries} for d in ("d0", "d1", "d2", "d3")}
    folder.save()
    queries = list(folder.queries)
    # People labelled 20 of the queries. To them d0 and d1 are tied, and the rest far apart.
    relevant = {"human": (20, 19, 10, 1), "model": (19, 20, 12, 14)}
    for name, counts in relevant.items():
        labels = {
            query: {f"d{n}": int(place < count) for n, count in enumerate(counts)}
            for place, query in enumerate(queries[: 20 if name == "human" else 22])
        }
        write_labels(folder.path / f"{name}.qrels", labels)
    (entry,) = Campaign(write_campaign(tmp_path, judges=["model"])).run(progress=False).entries
    assert vars(entry.validation[0]) == pytest.approx(
        {
            "metric": "P@1",
            "queries": 20,
            "rho": 0.6,
            "tau": 2 / 6,
            "same_order": 4 / 6,
            "same_order_or_tied": 5 / 6,
            "bias": 65 / 50 - 1,
        }
    )


def test_the_docs_campaign_buys_what_two_studies_share_once(make, simulator, tmp_path, monkeypatch):
    judges = {"gpt": judge_on(simulator), "open": judge_on(simulator, "vllm")}
    judges["human"] = {"provider": "labels", "path": "../human.qrels", "missing": 0}
    for name, systems in (("a", 2), ("b", 3)):
        folder = make(folder=name, name=name, systems=systems, judges=judges, store="../store")
    write_labels(tmp_path / "human.qrels", {query: {"d0": 2} for query in folder.queries})
    (tmp_path / "campaign.toml").write_text(blocks("clusters.md", "toml")[1])
    monkeypatch.chdir(tmp_path)
    assert cli(*blocks("clusters.md", "sh")[1].split()[1:]).status == 0
    exec(blocks("clusters.md", "python")[1], names := {})
    assert len(simulator.calls) == 2 * len(folder.pairs)
    assert names["result"].to_polars("entries.validation").height == 2 * 2 * 2


@needs_data
def test_a_campaign_over_dl19_and_dl21_prints_the_validation_table(tmp_path):
    studies = {}
    for name in ("dl19", "dl21"):
        (tmp_path / name).mkdir()
        studies[name] = labelled_study(tmp_path / name, name, gpt="gpt-4o.umbrela", human="human")
    output = cli("campaign", write_campaign(tmp_path))
    assert output.status == 0
    assert re.search("Study .* Reuse +Cost .* ρ +τ +Same order +Or tied +Bias", output.out)
    for name, study in studies.items():
        ours, theirs = (
            np.array([score for _, score in sorted((s.name, s.scores["nDCG@10"]) for s in board)])
            for board in (study.compare(judge=judge).systems for judge in ("gpt", "human"))
        )
        pairs = list(combinations(range(len(ours)), 2))
        signs = [
            [np.sign(round(scores[a] - scores[b], 9)) for a, b in pairs]
            for scores in (ours, theirs)
        ]
        same = np.mean(np.equal(*signs))
        (row,) = (line.split() for line in output.out.splitlines() if line.startswith(f"{name}  "))
        assert row[-5:-2] == [
            f"{stats.spearmanr(ours, theirs)[0]:.3f}",
            f"{stats.kendalltau(ours, theirs)[0]:.3f}",
            f"{same:.1%}",
        ]
        assert 100 * same < float(row[-2].rstrip("%")) <= 100
        assert row[-1] == f"{ours.mean() / theirs.mean() - 1:+.1%}"
