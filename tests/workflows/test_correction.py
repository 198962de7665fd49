"""`migrate` and `calibrate`."""

import csv
import io

import pytest

from evalcluster import SetupError
from tests.simulator import hashed_grade
from tests.support.collections import correction_figures, labelled_study
from tests.support.studies import judge_on, needs_data


def by_number(query, document, top):
    """Lower-numbered passages are better, give or take."""
    return max(0, top - int(document.split()[1]) // 5 - (hashed_grade(query, document, 4) == 0))


@pytest.fixture
def moving(make, simulator):
    """Three systems, best first, judged by a model that then stops answering."""
    folder = make(queries=40, systems=0)
    for number, name in enumerate(("good", "fair", "poor")):
        folder.runs[name] = {q: [f"d{5 * number + n}" for n in range(5)] for q in folder.queries}
    folder.settings["judges"]["luna"] = judge_on(simulator, model="gpt-6-luna")
    folder.settings["judge"], simulator.grade = "main", by_number
    folder.save().run()
    simulator.aliases["gpt-4.1-2025-04-14"], simulator.calls = "gone", []
    return folder


def test_migrate_samples_and_then_finishes_only_what_is_kept(moving, simulator):
    old = moving.study.compare()
    result = moving.cli("migrate", "--to", "luna", "--json").json
    assert (result["decision"], result["kept"], result["calls"]) == ("holds", ["good"], 10 * 15)
    assert (result["finish_kept"]["calls"], result["finish_all"]["calls"]) == (30 * 5, 30 * 15)
    assert [s["scores"] for s in result["systems"]] == [
        pytest.approx(s.scores) for s in old.systems
    ]
    assert (
        "Adding --finish judges 1 system in full: $0.0" in moving.cli("migrate", "--to", "luna").out
    )

    result = moving.study.migrate("luna", keep=["good", "fair"], progress=False)
    assert (result.calls, result.exit_status) == (30 * 10, 0)
    assert {call.body["model"] for call in simulator.calls} == {"gpt-6-luna"}
    assert moving.study.compare() == old
    del moving.runs["poor"]
    again = moving.save().run(judge="luna")
    assert (again.calls, again.systems) == (0, result.finished.systems)


def test_migrate_says_when_the_decision_changes(moving, simulator):
    simulator.grade = lambda query, document, top: top - by_number(query, document, top)
    output = moving.cli("migrate", "--to", "luna", "--finish")
    assert (output.status, "The decision changes" in output.out) == (0, True)
    assert "Best on nDCG@5: poor." in output.out


def test_the_decision_holds_if_one_that_was_tied_for_best_now_leads(moving, simulator):
    moving.documents |= {f"e{n}": f"passage {n} in other words" for n in range(5)}
    moving.runs["twin"] = {query: [f"e{n}" for n in range(5)] for query in moving.queries}
    del simulator.aliases["gpt-4.1-2025-04-14"]
    simulator.grade = lambda query, document, top: top - int(document.split()[1]) // 5
    moving.settings["store"] = "anew"
    assert moving.save().run().best == ["good", "twin"]
    simulator.grade = lambda query, document, top: (
        top if "other words" in document else int(document.split()[1]) // 5 % 2
    )
    result = moving.study.migrate("luna", progress=False)
    assert ([s.name for s in result.systems[:2]], result.decision) == (["twin", "fair"], "holds")


def test_a_refused_sheet_is_not_written(moving):
    for sheet, words in (
        (moving.path / "a.csv", ["--judge", "mian"]),
        (moving.path / "store/a.csv", []),
    ):
        assert moving.cli("calibrate", "--sheet", sheet, *words).status == 2
        assert not sheet.exists()


def test_migrate_from_a_file_of_grades(moving):
    moving.grades()
    moving.settings["judges"]["script"] = {"provider": "labels", "path": "out.qrels"}
    assert moving.save().study.migrate("luna", judge="script", progress=False).decision == "holds"


def test_one_budget_covers_both_steps(moving, simulator):
    moving.settings["budget_usd"] = 0.012
    result = moving.save().study.migrate("luna", keep=list(moving.runs), progress=False)
    assert (result.exit_status, result.unfinished) == (3, [])
    assert result.cost_usd == pytest.approx(simulator.spent(0.1, 0.5))
    assert result.cost_usd <= 0.012


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("migrate --to main", "own judge"),
        ("migrate --to luna --keep god", "Did you mean good?"),
        ("migrate --to main --judge luna", "graded none"),
        ("calibrate --against luna --queries 2", "at least 5"),
        ("calibrate", "--against"),
        ("calibrate --sheet grades.xlsx", "end in .csv"),
    ],
)
def test_misuse_spends_nothing(moving, simulator, words, message):
    output = moving.cli(*words.split())
    assert (output.status, message in output.err, simulator.calls) == (2, True, [])


@pytest.fixture
def sheet(moving, simulator):
    """The sheet's rows, and a way to save them as a spreadsheet would."""
    moving.documents["d0"] += ', "quoted"\nand 한글 on two lines'
    moving.documents["d14"] = "=cmd() 14 " + "long " * 7000
    moving.judge["model"] = "gpt-6.1-terra"
    moving.settings["judges"]["people"] = {"provider": "labels", "path": "sheet.csv", "missing": 0}
    simulator.grade = lambda query, document, top: 2 * ("passage 0 " in document)
    moving.save().run()
    path = moving.path / "sheet.csv"
    assert (
        moving.cli("calibrate", "--against", "people", "--queries", 8, "--sheet", path).status == 0
    )
    rows = list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))

    def save(rows, delimiter=",", above=""):
        with path.open("w", newline="") as file:
            file.write(above)
            writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)

    return rows, save


def filled(rows):
    return [row | {"grade": str(int(row["doc_id"] in ("d0", "d5", "d6")))} for row in rows]


def test_the_sheet_has_whole_texts_no_grades_and_no_formulas(moving, sheet):
    rows, _ = sheet
    assert (len(rows), {row["grade"] for row in rows}) == (8 * 15, {""})
    texts = {row["doc_id"]: row["text"] + row["text_2"] for row in rows}
    assert texts == moving.documents | {"d14": "'" + moving.documents["d14"]}
    assert max(len(cell) for row in rows for cell in row.values()) < 32_767


def test_the_filled_sheet_fixes_the_sample_however_it_is_saved(moving, sheet):
    rows, save = sheet
    save(filled(rows))
    result = moving.study.calibrate("people", queries=30, seed=5, progress=False)
    assert (result.exit_status, result.sample) == (0, sorted({row["query_id"] for row in rows}))
    assert {s.name: s.scores["P@5"] for s in result.systems} == pytest.approx(
        {"fair": 0.4, "good": 0.2, "poor": 0}
    )
    assert (result.best, result.systems[1].uncorrected["P@5"]) == (["fair"], pytest.approx(0.2))
    assert result.systems[1].difference_interval[1] < 0

    mangled = [row | {"query_id": "1E+05", "grade": f" {row['grade']},0"} for row in filled(rows)]
    save(mangled[::-1], ";", "Graded in March;;\r\n;;\r\n")
    assert moving.study.calibrate("people", progress=False) == result
    path = moving.path / "sheet.csv"
    saved = path.read_bytes()
    assert moving.cli("calibrate", "--sheet", path).status == 2
    assert moving.cli("calibrate", "--against", "people", "--sheet", path).status == 0
    assert path.read_bytes() == saved


def test_a_blank_cell_is_never_a_zero(moving, sheet):
    rows, save = sheet
    save([*filled(rows[:-1]), rows[-1]])
    output = moving.cli("calibrate", "--against", "people", "--json")
    assert (output.status, output.json["unfinished"]) == (3, [rows[-1]["query_id"]])
    assert rows[-1]["query_id"] in output.json["incomplete"]
    assert output.json["systems"][0]["scores"]["nDCG@5"] is None


def test_a_spoiled_sheet_is_named(moving, sheet):
    rows, save = sheet
    for spoiled, message in [
        ([rows[0] | {"grade": "yes"}, *rows[1:]], "the grade is 'yes'"),
        ([rows[0] | {"grade": "3"}, *rows[1:]], "off the scale"),
        ([rows[0] | {"pair": ""}, *rows[1:]], "pair column was changed"),
        (filled(rows[15:]), "has 7 queries"),
    ]:
        save(spoiled)
        with pytest.raises(SetupError, match=message):
            moving.study.calibrate("people", progress=False)


@needs_data
def test_sampling_every_query_gives_the_other_judges_leaderboard(tmp_path):
    study = labelled_study(tmp_path, "dl19", model="gpt-4o.umbrela", nist="human")
    target = {
        system.name: system.scores["nDCG@10"] for system in study.compare(judge="nist").systems
    }
    whole, part = (study.calibrate("nist", queries=n, progress=False) for n in (43, 20))
    assert {s.name: s.scores["nDCG@10"] for s in whole.systems} == pytest.approx(target)
    before, after = (
        sum(abs(getattr(s, kind)["nDCG@10"] - target[s.name]) for s in part.systems)
        for kind in ("uncorrected", "scores")
    )
    assert after < before


@needs_data
@pytest.mark.parametrize(
    ("collection", "ours", "theirs", "queries"),
    [
        ("dl21", "gpt-4.pool10", "gpt-4o.pool10", 10),
        ("dl19", "gpt-4o.umbrela", "human", 20),
        ("dl21", "gpt-4o.umbrela", "human", 20),
    ],
)
def test_error_and_coverage(tmp_path, collection, ours, theirs, queries):
    """The long form is benchmarks/correction.py."""
    found = correction_figures(tmp_path, collection, ours, theirs, queries, 300)
    assert found["error"] < min(0.025, found["uncorrected"] / 2)
    assert min(found["coverage"], found["differences"]) >= 0.94
    assert found["width"] < 1


def test_unanswered_queries_count_as_zero_and_are_never_sampled(moving):
    moving.queries |= {f"z{n}": f"unanswered {n}" for n in range(40)}
    result = moving.save().study.calibrate("luna", progress=False)
    assert (len(result.sample), max(result.sample) < "z", result.queries) == (20, True, 80)
    assert result.systems[0].scores == pytest.approx(moving.study.compare().systems[0].scores)


def test_agreeing_on_every_sampled_query_is_not_certainty(moving):
    moving.settings["metrics"] = ["Success@5"]
    leader = moving.save().study.calibrate("luna", queries=10, progress=False).systems[0]
    assert leader.intervals["Success@5"][0] < 0.9 < leader.scores["Success@5"]


def test_a_sample_that_keeps_failing_stays_incomplete(moving, simulator):
    simulator.fault = lambda call: (
        "refusal" if hashed_grade(call.document, call.query) == 0 else None
    )
    simulator.grade = hashed_grade
    first, _, third = (moving.study.migrate("luna", progress=False) for _ in range(3))
    assert "`evalcluster migrate --to luna`" in first.incomplete
    assert "--retry-failed" in third.incomplete
