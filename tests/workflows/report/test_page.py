"""`report`: the HTML page, in a real browser."""

import hashlib
import re
from datetime import timedelta

import pytest

from tests.support.browser import PROGRAM, chromium, opened
from tests.support.labelled import LabelledFolder
from tests.support.reports import (
    HOSTILE,
    add_human_labels,
    as_shown,
    judge_hostile_study,
    judge_incomplete_study,
    judge_private_study,
    one_higher,
    write_report,
)
from tests.support.studies import CURRENT_MODEL

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    if not PROGRAM:
        pytest.skip("no browser: put chromium or chromium-headless-shell on PATH")
    with chromium() as running:
        yield running


def cells(page, table):
    """Returns the text of each cell of a table's body, row by row."""
    return page.locator(f"{table} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def choose_query(page, part_of_label):
    label = next(label for label in texts(page, "option") if part_of_label in label)
    page.select_option("#query", label=label)


@pytest.fixture
def grown(judged):
    """A judged study to which a fourth system was added later. All four have a latency, `ms`."""
    judged.add_system("late")
    latencies = {"s0": 5, "s1": 900, "s2": 40, "late": 100}
    judged.settings["systems"] = {s: {"attributes": {"ms": ms}} for s, ms in latencies.items()}
    judged.settings["prefer"] = ["ms"]
    judged.save().run()
    return judged


def test_it_has_the_figures_of_compare(browser, grown):
    result = grown.cli("compare", "--json", "--seed", 3).json
    with opened(browser, write_report(grown, seed=3)) as page:
        assert texts(page, "h1") == [f"Choose {result['recommended']}"]
        assert texts(page, ".tied .chip") == result["best"]
        assert not page.locator("#answer .concerns").count()
        for row, system in zip(cells(page, "#leaderboard"), result["systems"], strict=True):
            assert (int(row[0]), row[1].split()[0]) == (system["group"], system["name"])
            assert row[3:5] == [
                "{:.4f} [{:.3f}, {:.3f}]".format(system["scores"][m], *system["intervals"][m])
                for m in result["metrics"]
            ]
            assert row[5] == "{}–{}".format(*system["rank_interval"])
        swaps = page.locator(".heat tbody tr:first-child [data-swap]").evaluate_all(
            "cells => cells.map(cell => +cell.dataset.swap)"
        )
        assert swaps == [system["swap_probability"] for system in result["systems"][1:]]
        assert page.locator("#trade-offs .mark").count() == 4


def test_the_leaderboard_sorts_by_a_metric_or_an_attribute(browser, grown):
    with opened(browser, write_report(grown)) as page:
        page.get_by_role("button", name="P@5").click()
        precisions = [float(row[4].split()[0]) for row in cells(page, "#leaderboard")]
        assert precisions == sorted(precisions, reverse=True)
        assert texts(page, "#leaderboard .ruled:visible") == ["P@5"]
        for latencies in (["5", "40", "100", "900"], ["900", "100", "40", "5"]):
            page.get_by_role("button", name=re.compile("^ms")).click()
            assert [row[-1] for row in cells(page, "#leaderboard")] == latencies


def test_any_two_systems_can_be_set_side_by_side_on_any_query(browser, grown):
    systems = grown.study.compare(seed=3).systems
    names = [system.name for system in systems]
    grades = grown.grades()
    query_ids = {text: query_id for query_id, text in grown.queries.items()}
    with opened(browser, write_report(grown, seed=3)) as page:
        page.click(".heat tbody tr:nth-child(3) td:nth-of-type(4)")
        assert texts(page, ".side bdi") == names[2:]
        page.select_option("#query", index=7)
        query = query_ids[page.text_content("#asked")]
        page.select_option("#first", names[0])
        for side, name in ((".side:first-child", names[0]), (".side:last-child", names[3])):
            ranking = grown.runs[name][query]
            assert texts(page, f"{side} .text") == [grown.documents[d] for d in ranking]
            assert texts(page, f"{side} .grade") == [str(grades[query, d]) for d in ranking]
            assert grown.documents[ranking[0]][:40] in texts(page, f"{side} .reasoning")[0]
        assert f"{systems[3].swap_probability:.1%}" in page.text_content("#pair")


def test_it_shows_the_pools_growth_the_cost_and_the_provenance(browser, grown, simulator):
    pairs = len(grown.pairs)
    added = len(simulator.calls)  # the simulator was called only for the late system
    cost = sum(row["cost_usd"] for row in grown.rows())
    with opened(browser, write_report(grown, seed=3)) as page:
        assert cells(page, "#growth")[-1][:3] == ["late", f"+{added}", str(pairs)]
        assert cells(page, "#spend") == [
            ["main", CURRENT_MODEL, str(pairs), f"${cost:.4f}", "$0.00"]
        ]
        provenance = page.text_content("#provenance")
    assert grown.study.compare().checkpoint in provenance
    assert "--seed 3" in provenance
    assert simulator.calls[-1].body["messages"][0]["content"] in provenance
    for file in (*grown.path.glob("runs/*"), grown.path / "corpus.jsonl"):
        assert hashlib.sha256(file.read_bytes()).hexdigest() in provenance


def test_hostile_text_stays_text_and_fits_a_phone(browser, unjudged, simulator):
    judge_hostile_study(unjudged, simulator)
    all_hostile = as_shown(" ".join(HOSTILE))
    with opened(browser, write_report(unjudged), viewport={"width": 390, "height": 800}) as page:
        assert sorted(texts(page, "#leaderboard bdi")) == sorted(map(as_shown, HOSTILE))
        page.select_option("#second", index=4)
        for selector, count in (("#asked", 1), (".side .text", 10), (".reasoning", 10)):
            assert [text.endswith(all_hostile) for text in texts(page, selector)] == [True] * count
        assert not page.locator("img").count()
        assert page.locator("script:not(.example)").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_with_no_text_queries_and_documents_are_numbered(browser, unjudged, simulator):
    judge_private_study(unjudged, simulator)
    with opened(browser, write_report(unjudged, text=False)) as page:
        choose_query(page, "Query 20")
        assert [name.split()[0] for name in texts(page, ".side b")] == ["Document"] * 10
        slices = [row[:2] for row in cells(page, "#slices > .card")]
        assert slices == [["kind-0", "10"], ["kind-1", "10"]]


def test_the_first_screen_says_what_weakens_the_answer(browser, unjudged, simulator, today):
    unjudged.judge["retires"] = today + timedelta(60)
    failed = judge_incomplete_study(unjudged, simulator)
    result = unjudged.study.compare()
    with opened(browser, write_report(unjudged), color_scheme="dark") as page:
        assert page.text_content("h1").startswith("Undecided")
        incomplete, failures, retirement = texts(page, "#answer .concerns li")
        assert "no grade" in incomplete
        assert f"{failed} pairs failed (refusal: {failed})" in failures
        assert f"retires on {unjudged.judge['retires']}" in retirement
        assert page.locator("#answer").evaluate("e => e.getBoundingClientRect().bottom") < 720
        for row, system in zip(cells(page, "#leaderboard"), result.systems, strict=True):
            assert row[3].startswith("{:.4f} to {:.4f}".format(*system.ranges["nDCG@5"]))
        choose_query(page, "question 0 ")
        assert "?" in texts(page, ".grade")


def test_the_drift_page_follows_drift_and_calibrate(browser, judged, simulator):
    add_human_labels(judged)
    judged.settings["judges"]["absent"] = {"provider": "labels", "path": "absent.qrels"}
    study = judged.save().study
    unchanged, people = study.drift(against=["main", "people"], progress=False).checks
    simulator.grade = one_higher
    (changed,) = study.drift(progress=False).checks
    corrected = study.calibrate("people", queries=10, progress=False)

    with opened(browser, write_report(judged, drift=True)) as page:
        assert texts(page, "h1") == ["1 drift alarm stands"]
        assert changed.alarms["shift"] in page.text_content(".concerns")
        kappas = [row[4] for row in cells(page, ".checks")]
        assert kappas == [f"{check.kappa:.3f}" for check in (changed, unchanged, people)]
        chart = page.locator(".chart").first
        assert [chart.locator(kind).count() for kind in (".mark", ".alarm", ".guide")] == [2, 1, 1]
        assert cells(page, "#agreement")[0][2] == f"κ {people.kappa:.3f}ρ {people.rho:.3f}"
        counts = [list(map(int, row[1:])) for row in cells(page, ".confusion")]
        assert counts == changed.confusion + people.confusion
        assert [(row[0], row[3].split()[0]) for row in cells(page, ".calibrated")] == [
            (system.name, f"{system.scores['nDCG@5']:.4f}") for system in corrected.systems
        ]
        assert cells(page, "#spend")[0][4] == f"${study.store.status().rescores_usd:.4f}"
        assert "The judge absent is left out" in page.text_content("#judges")


@pytest.mark.parametrize(("systems", "queries"), [(1, 12), (2, 1), (102, 10)])
def test_it_works_with_no_text_at_any_size(browser, tmp_path, systems, queries):
    folder = LabelledFolder(tmp_path, systems=systems, queries=queries)
    del folder.settings["queries"], folder.settings["corpus"]
    folder.judge["missing"] = 0
    folder.runs["s0"]["q000"][0] = "unlabelled"
    with opened(browser, write_report(folder.save())) as page:
        page.select_option("#second", index=systems - 1)
        assert len(cells(page, "#leaderboard")) == systems
        assert len(texts(page, ".grade")) == 10
