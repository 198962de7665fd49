"""`report`: what its HTML, Markdown and CSV files hold, read with no browser."""

import csv
import hashlib
import json
import re
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from tests.simulator import KEY, hashed_grade
from tests.support.labelled import LabelledFolder
from tests.support.reports import (
    HOSTILE,
    as_shown,
    judge_hostile_study,
    judge_incomplete_study,
    judge_private_study,
    one_higher,
    write_report,
)


def examples_in(page):
    """Returns the example queries that a page carries as JSON."""
    return list(map(json.loads, re.findall(r'class="example">(.*?)</script>', page)))


def test_hostile_text_stays_text_in_every_format(unjudged, simulator):
    judge_hostile_study(unjudged, simulator)
    names = sorted(map(as_shown, HOSTILE))
    files = [write_report(unjudged, name) for name in ("a.html", "a.md", "a.csv")]
    html_file, markdown_file, csv_file = files

    assert not re.search("<script>alert|<img", html_file.read_text())

    blocks = MarkdownIt().enable("table").parse(markdown_file.read_text())
    tokens = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in tokens} == {"text", "strong_open", "strong_close"}
    assert set(names) <= {token.content for token in tokens}

    with csv_file.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert not any(cell.startswith("=") for row in rows for cell in row)
    assert sorted(row[0].removeprefix("'") for row in rows[1:]) == names

    printed = unjudged.cli("compare").out + unjudged.cli("report", "-o", html_file).out
    assert all(name in printed for name in names)
    for text in (printed, *(file.read_text() for file in files)):
        assert not re.search("[\x1b\x07\u202e]", text)


def test_no_text_leaves_none_and_no_report_has_a_secret(unjudged, simulator):
    judge_private_study(unjudged, simulator)
    private = (
        "private",
        "private example",
        "private answer",
        "question ",
        "passage ",
        "On a scale",
    )
    secrets = (KEY, "127.0.0.1", "secret", str(unjudged.path))

    page = write_report(unjudged).read_text()
    drift_page = write_report(unjudged, drift=True).read_text()
    assert [text for text in private if text not in page] == []
    assert [secret for secret in secrets if secret in page + drift_page] == []
    for name, drift in (("a.html", False), ("a.html", True), ("a.md", False), ("a.csv", False)):
        without_text = write_report(unjudged, name, text=False, drift=drift).read_text()
        assert [text for text in private if text in without_text] == []


def test_it_needs_no_input_file_and_no_call_and_honours_forget(judged, simulator):
    forgotten, kept = judged.runs["s0"]["q000"][:2]
    judged.study.store.forget(forgotten)
    corpus_digest = hashlib.sha256((judged.path / "corpus.jsonl").read_bytes()).hexdigest()
    examples = examples_in(write_report(judged).read_text())
    assert len(examples) == 12

    judged.delete_inputs()
    page = write_report(judged).read_text()
    assert examples_in(page) == examples
    assert judged.documents[forgotten][:40] not in page
    assert judged.documents[kept] in page
    assert corpus_digest in page
    assert not simulator.calls


def test_an_incomplete_study_gets_concerns_and_ranges(unjudged, simulator, today):
    unjudged.judge["retires"] = today + timedelta(60)
    failed = judge_incomplete_study(unjudged, simulator)
    output = unjudged.cli("report", "-o", unjudged.path / "a.html", "--json")
    assert output.status == 3
    incomplete, failures, retirement = output.json["concerns"]
    assert "no grade" in incomplete
    assert f"{failed} pairs failed (refusal: {failed})" in failures
    assert f"retires on {unjudged.judge['retires']}" in retirement

    result = unjudged.study.compare()
    assert not result.settled
    with write_report(unjudged, "a.csv").open(encoding="utf-8-sig") as file:
        leader = next(csv.DictReader(file))
    assert leader["nDCG@5"] == ""
    assert float(leader["nDCG@5 most"]) == result.systems[0].ranges["nDCG@5"][1]


def test_a_drift_alarm_is_a_concern_until_a_later_check_is_clean(judged, simulator):
    study = judged.study
    simulator.grade = one_higher
    (check,) = study.drift(pairs=60, progress=False).checks
    assert "Drift alarm" in study.report(judged.path / "a.md").concerns[0]
    assert check.alarms["shift"] in write_report(judged, drift=True).read_text()

    simulator.grade = hashed_grade
    study.drift(pairs=60, progress=False)
    assert study.report(judged.path / "a.md").concerns == []


def test_a_large_study_keeps_the_queries_on_which_systems_differ_most(tmp_path):
    folder = LabelledFolder(tmp_path, queries=120, systems=0, depth=20, documents=41)
    folder.documents = {doc_id: f"{doc_id} {'가' * 1500}" for doc_id in folder.documents}
    only_d0_is_relevant = dict.fromkeys(folder.documents, 0) | {"d0": 2}
    folder.labels = dict.fromkeys(folder.queries, only_d0_is_relevant)
    ids = list(folder.documents)
    folder.runs = {
        "a": dict.fromkeys(folder.queries, ids[1:21]) | {"q118": ids[:20], "q117": ids[:20]},
        "b": dict.fromkeys(folder.queries, ids[21:]) | {"q119": ids[:20]},
    }
    file = write_report(folder.save())
    kept = [example["name"] for example in examples_in(file.read_text())]
    assert {"q117", "q118", "q119"} <= set(kept[:4])
    assert file.stat().st_size < 7.2e6
    assert f"the {len(kept)} most telling of 120 queries" in file.read_text()


@pytest.mark.parametrize(("systems", "queries"), [(1, 12), (2, 1), (102, 10)])
def test_labels_need_no_text_and_leave_no_store(tmp_path, systems, queries):
    folder = LabelledFolder(tmp_path, systems=systems, queries=queries)
    del folder.settings["queries"], folder.settings["corpus"]
    folder.judge["missing"] = 0
    folder.runs["s0"]["q000"][0] = "unlabelled"
    report = folder.save().study.report(tmp_path / "a.html")
    assert report.concerns[0].startswith(f"1 of {len(folder.pairs)} pairs")
    assert not (tmp_path / "store").exists()


def test_it_follows_select_and_records_how_hybrids_were_made(unjudged):
    unjudged.settings["systems"] = {"both": {"fuse": ["s0", "s1"], "k": 7}}
    unjudged.save().study.select(progress=False, tolerance=0.5)
    result = unjudged.study.compare()
    assert result.pool.pending
    page = write_report(unjudged).read_text()
    assert "Incomplete" in page
    assert "k = 7" in page
    assert "{:.4f} to {:.4f}".format(*result.systems[-1].ranges["nDCG@5"]) in page


def test_a_study_with_no_grades_gets_no_report(unjudged):
    assert "has graded none of this pool" in unjudged.cli("report").err


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.pdf", [], ".html, .md or .csv"),
        ("a.md", ["--drift"], "must end in .html"),
        ("a.html", ["--drift"], "Run `evalcluster drift`"),
        ("store/a.html", [], "lies in the store"),
    ],
)
def test_bad_arguments_are_explained(judged, name, options, message):
    output = judged.cli("report", "-o", judged.path / name, *options)
    assert output.status == 2
    assert message in output.err
