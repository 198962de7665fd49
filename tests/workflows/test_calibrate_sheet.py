"""`calibrate --sheet`: a spreadsheet for people to grade, and reading it back."""

import csv
import io

import pytest

from evalcluster import SetupError
from tests.simulator import Simulator
from tests.support.studies import scores_by_system

SHEET = "sheet.csv"


@pytest.fixture(scope="module")
def _with_sheet_original(retired_original, tmp_path_factory):
    with Simulator() as simulator:
        folder = retired_original.copy_to(tmp_path_factory.mktemp("sheet") / "study", simulator)
        folder.documents["d0"] += ', "quoted"\nand 한글 on two lines'
        folder.documents["d14"] = "=cmd() 14 " + "long " * 7000
        folder.judge["model"] = "gpt-6.1-terra"
        folder.settings["judges"]["people"] = {"provider": "labels", "path": SHEET, "missing": 0}
        simulator.grade = lambda query, document, top: 2 if "passage 0 " in document else 0
        folder.save().run()
        options = ["--against", "people", "--queries", 8, "--sheet", folder.path / SHEET]
        assert folder.cli("calibrate", *options).status == 0
    return folder


@pytest.fixture
def folder(_with_sheet_original, tmp_path, simulator):
    """A study whose judge finds only d0 relevant, with a blank sheet of 8 queries of 15 pairs."""
    return _with_sheet_original.copy_to(tmp_path / "study", simulator)


@pytest.fixture
def rows(folder):
    """The rows of the blank sheet."""
    return list(csv.DictReader(io.StringIO((folder.path / SHEET).read_text("utf-8-sig"))))


def save_sheet(folder, rows, delimiter=",", preamble=""):
    """Writes the sheet as a spreadsheet program would."""
    with (folder.path / SHEET).open("w", newline="") as file:
        file.write(preamble)
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def filled(rows):
    """Returns the rows graded so that fair has two relevant results, and good has one."""
    return [row | {"grade": "1" if row["doc_id"] in ("d0", "d5", "d6") else "0"} for row in rows]


def test_it_has_whole_texts_no_grades_and_no_formulas(folder, rows):
    assert len(rows) == 8 * 15
    assert {row["grade"] for row in rows} == {""}
    texts = {row["doc_id"]: row["text"] + row["text_2"] for row in rows}
    assert texts == folder.documents | {"d14": "'" + folder.documents["d14"]}
    assert max(len(cell) for row in rows for cell in row.values()) < 32_767  # Excel's limit


def test_the_filled_sheet_fixes_the_sample_however_it_is_saved(folder, rows):
    save_sheet(folder, filled(rows))
    result = folder.study.calibrate("people", queries=30, seed=5, progress=False)
    assert (result.exit_status, result.sample) == (0, sorted({row["query_id"] for row in rows}))
    assert scores_by_system(result, "P@5") == pytest.approx({"fair": 0.4, "good": 0.2, "poor": 0})
    assert result.best == ["fair"]
    assert result.systems[1].uncorrected["P@5"] == pytest.approx(0.2)
    assert result.systems[1].difference_interval[1] < 0

    mangled = [row | {"query_id": "1E+05", "grade": f" {row['grade']},0"} for row in filled(rows)]
    save_sheet(folder, mangled[::-1], delimiter=";", preamble="Graded in March;;\r\n;;\r\n")
    assert folder.study.calibrate("people", progress=False) == result

    path = folder.path / SHEET
    saved = path.read_bytes()
    assert folder.cli("calibrate", "--sheet", path).status == 2
    assert folder.cli("calibrate", "--against", "people", "--sheet", path).status == 0
    assert path.read_bytes() == saved


def test_a_blank_cell_is_never_a_zero(folder, rows):
    *graded, blank = rows
    save_sheet(folder, [*filled(graded), blank])
    output = folder.cli("calibrate", "--against", "people", "--json")
    assert (output.status, output.json["unfinished"]) == (3, [blank["query_id"]])
    assert blank["query_id"] in output.json["incomplete"]
    assert output.json["systems"][0]["scores"]["nDCG@5"] is None


def test_what_is_wrong_with_a_sheet_is_named(folder, rows):
    for wrong_rows, message in [
        ([rows[0] | {"grade": "yes"}, *rows[1:]], "the grade is 'yes'"),
        ([rows[0] | {"grade": "3"}, *rows[1:]], "off the scale"),
        ([rows[0] | {"pair": ""}, *rows[1:]], "pair column was changed"),
        (filled(rows[15:]), "has 7 queries"),
    ]:
        save_sheet(folder, wrong_rows)
        with pytest.raises(SetupError, match=message):
            folder.study.calibrate("people", progress=False)


@pytest.mark.parametrize(("name", "options"), [("a.csv", ["--judge", "mian"]), ("store/a.csv", [])])
def test_a_refused_sheet_is_not_written(retired, name, options):
    assert retired.cli("calibrate", "--sheet", retired.path / name, *options).status == 2
    assert not (retired.path / name).exists()
