"""`report`: the page in a real browser, and the exports."""

import csv
import hashlib
import json
import re
import shutil
from datetime import date, timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evalcluster.display import markdown
from evalcluster.display.text import escape_controls
from tests.simulator import KEY, hashed_grade
from tests.support.browser import PROGRAM, chromium, opened
from tests.support.docs import blocks
from tests.support.studies import Folder, cli, judge_on, write_labels

HOSTILE = [
    "</script><script>alert(1)</script><!--",
    '"><img src=x onerror=alert(2)>{{ 7*7 }}',
    "=cmd()|' /C calc'!A0",
    "\x1b[31mred\x1b]0;title\x07 \u202e[a](http://b) *c* `d`",
    "한국어 검색기 & 재순위화",
]


@pytest.fixture(scope="module")
def browser():
    if not PROGRAM:
        pytest.skip("no browser: put chromium or chromium-headless-shell on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def folder(make, simulator):
    """Judged, when it is run, by a model that is not about to retire."""
    return make(judge_on(simulator, model="gpt-6-luna"))


def written(folder, name="report.html", **options):
    folder.study.report(folder.path / name, **options)
    return folder.path / name


def cells(page, table):
    return page.locator(f"{table} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def labelled(path, grade=hashed_grade, **options):
    folder = Folder(path, {"provider": "labels", "path": "labels.qrels"}, **options)
    table = {q: {d: grade(q, d) for d in folder.documents} for q in folder.queries}
    write_labels(path / "labels.qrels", table)
    return folder


def test_the_page_has_the_figures_of_compare_and_can_be_clicked_through(browser, folder, simulator):
    folder.run()
    before = len(folder.pairs)
    folder.add_system("late")
    latencies = {"s0": 5, "s1": 900, "s2": 40, "late": 100}
    folder.settings["systems"] = {s: {"attributes": {"ms": ms}} for s, ms in latencies.items()}
    folder.settings["prefer"] = ["ms"]
    folder.save().run()
    calls, grades = len(simulator.calls), folder.grades()
    board = folder.cli("compare", "--json", "--seed", 3).json
    systems, names = board["systems"], [system["name"] for system in board["systems"]]
    with opened(browser, written(folder, seed=3)) as page:
        assert len(simulator.calls) == calls
        assert texts(page, "h1") == [f"Choose {board['recommended']}"]
        assert texts(page, ".tied .chip") == board["best"]
        assert not page.locator("#answer .concerns").count()
        for row, system in zip(cells(page, "#leaderboard"), systems, strict=True):
            assert (int(row[0]), row[1].split()[0]) == (system["group"], system["name"])
            assert row[3:5] == [
                "{:.4f} [{:.3f}, {:.3f}]".format(system["scores"][m], *system["intervals"][m])
                for m in board["metrics"]
            ]
            assert row[5] == "{}–{}".format(*system["rank_interval"])
        swaps = page.locator(".heat tbody tr:first-child [data-swap]").evaluate_all(
            "cells => cells.map(cell => +cell.dataset.swap)"
        )
        assert swaps == [system["swap_probability"] for system in systems[1:]]

        page.get_by_role("button", name="P@5").click()
        by_precision = [float(row[4].split()[0]) for row in cells(page, "#leaderboard")]
        assert by_precision == sorted(by_precision, reverse=True)
        assert texts(page, "#leaderboard .ruled:visible") == ["P@5"]
        for expected in (["5", "40", "100", "900"], ["900", "100", "40", "5"]):
            page.get_by_role("button", name=re.compile("^ms")).click()
            assert [row[-1] for row in cells(page, "#leaderboard")] == expected
        assert page.locator("#trade-offs .mark").count() == 4

        page.click(".heat tbody tr:nth-child(3) td:nth-of-type(4)")
        assert texts(page, ".side bdi") == names[2:]
        page.select_option("#query", index=7)
        (query,) = (id_ for id_, text in folder.queries.items() if [text] == texts(page, "#asked"))
        page.select_option("#first", names[0])
        for side, name in ((".side:first-child", names[0]), (".side:last-child", names[3])):
            ranked = folder.runs[name][query]
            assert texts(page, f"{side} .text") == [folder.documents[id_] for id_ in ranked]
            assert texts(page, f"{side} .grade") == [str(grades[query, id_]) for id_ in ranked]
            assert folder.documents[ranked[0]][:40] in texts(page, f"{side} .reasoning")[0]
        assert f"{systems[3]['swap_probability']:.1%}" in page.text_content("#pair")

        pairs = len(folder.pairs)
        assert cells(page, "#growth")[-1][:3] == ["late", f"+{pairs - before}", str(pairs)]
        paid = sum(row["cost_usd"] for row in folder.rows())
        assert cells(page, "#spend") == [
            ["main", "gpt-6-luna", str(pairs), f"${paid:.4f}", "$0.00"]
        ]
        provenance = page.text_content("#provenance")
        assert board["checkpoint"] in provenance and "--seed 3" in provenance
        assert simulator.calls[-1].body["messages"][0]["content"] in provenance
        for file in (*folder.path.glob("runs/*"), folder.path / "corpus.jsonl"):
            assert hashlib.sha256(file.read_bytes()).hexdigest() in provenance


def test_hostile_text_stays_text_everywhere(browser, folder, simulator):
    everything = " ".join(HOSTILE)
    folder.documents = {id_: f"{id_} {everything}" for id_ in folder.documents}
    folder.queries = {id_: f"{id_} {everything}" for id_ in folder.queries}
    for number in (3, 4):
        folder.add_system(f"s{number}")
    folder.settings |= {"name": HOSTILE[0], "runs": [], "prefer": [HOSTILE[1]]}
    folder.settings["systems"] = {
        name: {"run": f"runs/s{n}.run", "attributes": {HOSTILE[1]: n, HOSTILE[2]: name}}
        for n, name in enumerate(HOSTILE)
    }
    simulator.text = lambda call: json.dumps(
        {"reasoning": everything, "grade": hashed_grade(*call.pair)}
    )
    folder.save().run()
    names = sorted(map(escape_controls, HOSTILE))

    with opened(browser, written(folder), viewport={"width": 390, "height": 800}) as page:
        assert sorted(texts(page, "#leaderboard bdi")) == names
        page.select_option("#second", index=4)
        for selector in ("#asked", ".text", ".reasoning"):
            assert all(text.endswith(escape_controls(everything)) for text in texts(page, selector))
        assert len(texts(page, ".reasoning")) == 10 and not page.locator("img").count()
        assert page.locator("script:not(.example)").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    with written(folder, "board.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.reader(file))
    assert not any(cell.startswith("=") for row in table for cell in row)
    assert sorted(row[0].removeprefix("'") for row in table[1:]) == names
    parsed = MarkdownIt().enable("table").parse(written(folder, "board.md").read_text())
    inline = [token for block in parsed for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert set(names) <= {token.content for token in inline}
    printed = folder.cli("compare").out + folder.cli("report", "-o", folder.path / "a.html").out
    for output in (printed, *(file.read_text() for file in folder.path.glob("[br]*.*"))):
        assert not re.search("[\x1b\x07\u202e]", output)
    assert all(name in printed for name in names)


@given(st.text("ab1 .|\\`*_[]()<>&;#@:/~$!-+=\n\x1b한", min_size=1).filter(str.strip))
@example("1. www.example.com")
def test_any_text_reads_as_itself_in_markdown(text):
    expected = escape_controls(text).replace("\n", r"\n").strip()
    for source in (markdown.escaped(text), markdown.table([text], [])):
        parsed = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
        ((token,),) = (block.children for block in parsed if block.children)
        assert (token.type, token.content.replace("\u2060", "")) == ("text", expected)


def test_no_text_leaves_none_and_no_report_has_a_secret(browser, folder, simulator):
    def renamed(table):
        return {f"private-{id_}": value for id_, value in table.items()}

    folder.queries |= {f"more{n}": f"question {n} again" for n in range(8)}
    folder.queries, folder.documents = renamed(folder.queries), renamed(folder.documents)
    for name in folder.runs:
        folder.add_system(name)
    del folder.runs["s0"]["private-q003"]  # which a note reports by its id
    (folder.path / "own.toml").write_text(
        'instructions = "private example"\ngrades = ["no", "yes"]'
    )
    folder.judge["rubric"] = "own.toml"
    folder.settings["drift"] = {"webhook": f"http://127.0.0.1:{simulator.port}/hook?secret"}
    folder.save()
    rows = (
        f"{id_}\t{text}\tkind-{n % 2}\tprivate answer {n // 3}\n"
        for n, (id_, text) in enumerate(folder.queries.items())
    )
    (folder.path / "queries.tsv").write_text("id\ttext\tkind\tanswer\n" + "".join(rows))
    folder.run()
    folder.study.drift(progress=False, pairs=20)
    words = ("private", "question ", "passage ", "On a scale")
    full = written(folder).read_text()
    assert all(word in full for word in (*words, "private example", "private answer"))
    for page in (full, written(folder, drift=True).read_text()):
        assert not any(secret in page for secret in (KEY, "127.0.0.1", "secret", str(folder.path)))
    for name, drift in (("a.html", True), ("a.md", False), ("a.csv", False), ("a.html", False)):
        bare = written(folder, name, text=False, drift=drift).read_text()
        assert not any(word in bare for word in words)
    with opened(browser, folder.path / "a.html") as page:
        page.select_option(
            "#query", label=next(o for o in texts(page, "option") if "Query 20" in o)
        )
        assert [name.split()[0] for name in texts(page, ".side b")] == ["Document"] * 10
        assert [row[:2] for row in cells(page, "#slices > .card")] == [
            [f"kind-{n}", "10"] for n in "01"
        ]


def examples_in(file):
    return list(map(json.loads, re.findall(r'class="example">(.*?)</script>', file.read_text())))


def test_it_needs_no_input_file_and_honours_forget(folder):
    folder.run()
    gone, kept = (folder.documents[id_] for id_ in folder.runs["s0"]["q000"][:2])
    folder.study.store.forget(folder.runs["s0"]["q000"][0])
    digest = hashlib.sha256((folder.path / "corpus.jsonl").read_bytes()).hexdigest()
    with_files = examples_in(written(folder))
    shutil.rmtree(folder.path / "runs")
    for name in ("queries.tsv", "corpus.jsonl"):
        (folder.path / name).unlink()
    file = written(folder)
    assert examples_in(file) == with_files and len(with_files) == 12
    page = file.read_text()
    assert gone[:40] not in page and kept in page and digest in page


def test_the_first_screen_says_what_weakens_the_answer(browser, folder, simulator):
    folder.judge["retires"] = date.today() + timedelta(60)
    simulator.fault = lambda call: "refusal" if call.query.startswith("question 0 ") else None
    folder.save().run()
    failed = sum(query == "q000" for query, _ in folder.pairs)
    folder.add_system("unjudged")
    output = folder.save().cli("report", "-o", folder.path / "a.html", "--json")
    board = folder.study.compare()
    assert output.status == 3 and not board.settled
    with opened(browser, folder.path / "a.html", color_scheme="dark") as page:
        assert page.text_content("h1").startswith("Undecided")
        incomplete, failures, retirement = texts(page, "#answer .concerns li")
        assert "no grade" in incomplete and f"{failed} pairs failed (refusal: {failed})" in failures
        assert f"retires on {folder.judge['retires']}" in retirement
        assert page.locator("#answer").evaluate("e => e.getBoundingClientRect().bottom") < 720
        for row, system in zip(cells(page, "#leaderboard"), board.systems, strict=True):
            assert row[3].startswith("{:.4f} to {:.4f}".format(*system.ranges["nDCG@5"]))
        page.select_option("#query", label=next(o for o in texts(page, "option") if "n 0 " in o))
        assert "?" in texts(page, ".grade")
    with written(folder, "a.csv").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert first["nDCG@5"] == ""
    assert float(first["nDCG@5 most"]) == board.systems[0].ranges["nDCG@5"][1]


def test_the_judges_part_follows_drift_and_calibrate(browser, folder, simulator):
    people = {
        q: {d: hashed_grade(text, folder.documents[d]) // 2 * 2 for d in folder.documents}
        for q, text in list(folder.queries.items())[:10]
    }
    write_labels(folder.path / "people.qrels", people)
    folder.settings["judges"]["people"] = {"provider": "labels", "path": "people.qrels"}
    folder.settings["judges"]["absent"] = {"provider": "labels", "path": "absent.qrels"}
    folder.settings["judge"] = "main"
    study = folder.save().study
    folder.run()
    assert "Run `evalcluster drift`" in folder.cli("report", "--drift").err
    quiet, other = study.drift(against=["main", "people"], progress=False).checks
    simulator.grade = lambda query, document, top: min(hashed_grade(query, document) + 1, top)
    (moved,) = study.drift(progress=False).checks
    corrected = study.calibrate("people", queries=10, progress=False)

    with opened(browser, written(folder, drift=True)) as page:
        assert texts(page, "h1") == ["1 drift alarm stands"]
        assert moved.alarms["shift"] in page.text_content(".concerns")
        assert [row[4] for row in cells(page, ".checks")] == [
            f"{check.kappa:.3f}" for check in (moved, quiet, other)
        ]
        kappas = page.locator(".chart").first
        assert [kappas.locator(kind).count() for kind in (".mark", ".alarm", ".guide")] == [2, 1, 1]
        assert cells(page, "#agreement")[0][2] == f"κ {other.kappa:.3f}ρ {other.rho:.3f}"
        counts = [list(map(int, row[1:])) for row in cells(page, ".confusion")]
        assert counts == moved.confusion + other.confusion
        assert [(row[0], row[3].split()[0]) for row in cells(page, ".calibrated")] == [
            (system.name, f"{system.scores['nDCG@5']:.4f}") for system in corrected.systems
        ]
        assert cells(page, "#spend")[0][4] == f"${study.store.status().rescores_usd:.4f}"
        assert "The judge absent is left out" in page.text_content("#judges")
    assert "Drift alarm" in study.report(folder.path / "a.md").concerns[0]
    simulator.grade = hashed_grade
    study.drift(progress=False)
    assert study.report(folder.path / "a.md").concerns == []


def test_a_large_study_keeps_its_most_telling_queries(tmp_path):
    def grade(query, document):
        return 2 * (document == "d0")

    folder = labelled(tmp_path, grade, queries=120, systems=0, depth=20, documents=41)
    folder.documents = {id_: f"{id_} {'가' * 1500}" for id_ in folder.documents}
    ids = list(folder.documents)
    folder.runs = {
        "a": dict.fromkeys(folder.queries, ids[1:21]) | {"q118": ids[:20], "q117": ids[:20]},
        "b": dict.fromkeys(folder.queries, ids[21:]) | {"q119": ids[:20]},
    }
    file = written(folder.save())
    kept = [example["name"] for example in examples_in(file)]
    assert {"q117", "q118", "q119"} <= set(kept[:4]) and file.stat().st_size < 7.2e6
    assert f"the {len(kept)} most telling of 120 queries" in file.read_text()


@pytest.mark.parametrize(("systems", "queries"), [(1, 12), (2, 1), (102, 10)])
def test_labels_need_no_text_and_leave_no_store(browser, tmp_path, systems, queries):
    folder = labelled(tmp_path, systems=systems, queries=queries)
    del folder.settings["queries"], folder.settings["corpus"]
    folder.judge["missing"] = 0
    folder.runs["s0"]["q000"][0] = "unlabelled"
    report = folder.save().study.report(tmp_path / "a.html")
    assert report.concerns[0].startswith(f"1 of {len(folder.pairs)} pairs")
    assert not (tmp_path / "store").exists()
    with opened(browser, tmp_path / "a.html") as page:
        page.select_option("#second", index=systems - 1)
        assert len(cells(page, "#leaderboard")) == systems and len(texts(page, ".grade")) == 10


def test_it_follows_select_and_records_how_hybrids_were_made(folder):
    folder.settings["systems"] = {"both": {"fuse": ["s0", "s1"], "k": 7}}
    folder.save().study.select(progress=False, tolerance=0.5)
    board = folder.study.compare()
    page = written(folder).read_text()
    assert board.pool.pending and "Incomplete" in page and "k = 7" in page
    assert "{:.4f} to {:.4f}".format(*board.systems[-1].ranges["nDCG@5"]) in page


def test_bad_requests_are_refused(folder):
    assert "has graded none of this pool" in folder.cli("report").err
    folder.run()
    for words, why in (
        (["-o", folder.path / "a.pdf"], ".html, .md or .csv"),
        (["-o", folder.path / "a.md", "--drift"], "must end in .html"),
        (["-o", folder.path / "store/a.html"], "lies in the store"),
    ):
        output = folder.cli("report", *words)
        assert output.status == 2 and why in output.err


def test_the_examples_in_the_docs(folder, monkeypatch):
    folder.run()
    folder.study.drift(progress=False, pairs=20)
    monkeypatch.chdir(folder.path)
    for command in blocks("report.md", "sh")[0].splitlines():
        output = cli(*command.split()[1:])
        assert output.status == 0 and (folder.path / output.out.split()[1]).is_file()
    exec(blocks("report.md", "python")[0], {})
    with (folder.path / "leaderboard.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["system"], float(row["P@5"])) for row in csv.DictReader(file)]
    assert rows == [(s.name, s.scores["P@5"]) for s in folder.study.compare().systems]
