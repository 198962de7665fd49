"""TREC's runs and qrels: as users save them, and with faults."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster import SetupError, score
from tests.support.forms import WAYS_TO_SAVE, ranked_results, write
from tests.support.studies import cli, write_labels, write_run

RUN = "q1 Q0 a 1 2.5 t\nq1 Q0 b 2 1.5 t\nq2 Q0 c 1 0.5 t\n"
QRELS = "q1 0 b 1\nq2 0 c 2\n"
WAYS_TO_SAVE_TREC = WAYS_TO_SAVE | {
    "tabs": lambda text: text.replace(" ", "\t"),
    "aligned": lambda text: "  " + text.replace(" ", " \t  ").replace("\n", " \n  "),
    "comments": lambda text: "# by a script\n" + text,
    "reversed": lambda text: "\n".join(text.split("\n")[::-1]),
}


def reciprocal_rank(tmp_path, run=RUN, qrels=QRELS):
    for name, text in (("s.run", run), ("qrels", qrels)):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return score(tmp_path / "qrels", tmp_path / "s.run", "RR").systems[0].scores["RR"]


@pytest.mark.parametrize("saved", WAYS_TO_SAVE_TREC.values(), ids=WAYS_TO_SAVE_TREC)
def test_trec_files_read_alike_however_saved(tmp_path, saved):
    assert reciprocal_rank(tmp_path, saved(RUN), saved(QRELS)) == 0.75


def test_a_header_and_a_title_above_it_are_skipped(tmp_path):
    run = "Results of March\n\nQID Q0 DocNo Rank Score Tag\n" + RUN
    assert reciprocal_rank(tmp_path, run, "query-id iter doc_id relevance\n" + QRELS) == 0.75


def test_order_comes_from_scores_not_ranks(tmp_path):
    assert reciprocal_rank(tmp_path, "q1 Q0 b 0 1 t\nq1 Q0 a 0 2 t\nq2 Q0 c 0 1e-3 t\n") == 0.75


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("q2 Q0 d 1 0.5", r"s.run, line 5: expected 6 fields .*found 5"),
        ("q2,Q0,d,1,0.5,t", "line 5: .*found 1. Separate fields by spaces or tabs"),
        ("q2 Q0 d 1 0,5 t", "line 5: the score is '0,5'"),
        ("q2 Q0 d 1 nan t", "line 5: the score is 'nan'"),
        ("q2 Q0 d 0.5 1 t", "line 5: the rank is '0.5'"),
        ("q2\tQ0\tmy doc.pdf\t1\t0.5\tt", "line 5: .*cannot hold spaces"),
        ("q2\tQ0\tchapter 7\t1\t0.5\tt", "line 5: .*cannot hold spaces"),
    ],
)
def test_a_bad_run_line_is_named(tmp_path, line, message):
    with pytest.raises(SetupError, match=message):
        reciprocal_rank(tmp_path, f"{RUN}\n{line}\n")


@pytest.mark.parametrize(
    ("qrels", "message"),
    [
        (QRELS + "q1 0 b 0\n", "line 3: .* grade 0 here and 1 on line 1"),
        (QRELS + "q1 0 z high\n", "line 3: the grade is 'high'"),
        (QRELS + "q1 0 z inf\n", "line 3: .*limit"),
        (RUN, "line 1: expected 4 fields"),
        ("docid iter qid rel\n" + QRELS, "not in TREC's order"),
        (QRELS.encode("utf-16"), "not UTF-8"),
        (gzip.compress(QRELS.encode(), mtime=0), "gzipped"),
    ],
)
def test_bad_labels_are_named(tmp_path, qrels, message):
    with pytest.raises(SetupError, match=message):
        reciprocal_rank(tmp_path, qrels=qrels)


def test_gzip_reads_and_a_cut_archive_is_refused(tmp_path):
    qrels, run = write_labels(tmp_path / "qrels", {"q1": {"a": 1}}), tmp_path / "s.run.gz"
    run.write_bytes(gzip.compress(RUN.encode()))
    assert score(qrels, run, "P@1").systems[0].scores == {"P@1": 1}
    run.write_bytes(run.read_bytes()[:-12])
    with pytest.raises(SetupError, match=r"s\.run\.gz: cannot be read"):
        score(qrels, run)


def test_line_numbers_hold_across_blocks_and_an_endless_line_is_refused(tmp_path):
    with pytest.raises(SetupError, match="line 600001: expected 6"):
        reciprocal_rank(tmp_path, RUN * 200_000 + "q2 Q0\n")
    with pytest.raises(SetupError, match="line 4: longer than the limit"):
        reciprocal_rank(tmp_path, RUN + "x" * (48 << 20))


@given(st.text('q1 \tQ0a.5e-#\n\r"\x00é', max_size=40))
def test_no_run_file_gives_a_traceback_or_a_misread(tmp_path, junk):
    try:
        value = reciprocal_rank(tmp_path, RUN + junk)
    except SetupError as error:
        assert "s.run, line " in str(error)
    else:
        assert value == 0.75


def test_two_files_for_one_system_are_an_error(tmp_path):
    files = [write_run(tmp_path / name, {"q": ["a"]}) for name in ("x/bm25.run", "y/bm25.trec")]
    output = cli("score", write_labels(tmp_path / "qrels", {"q": {"a": 1}}), *files)
    assert output.status == 2
    assert "both be the system bm25" in output.err


ONE_QUERY = "q1 Q0 a 1 2 t\nq1 Q0 b 2 1 t\n"
HEADER = "qid Q0 docid rank score run_name\n"


def tabbed(text):
    return text.replace(" ", "\t")


@pytest.mark.parametrize(
    "run",
    [
        "# qid, Q0, docid, rank, score, tag\n" + ONE_QUERY,
        "# run, qid, docid, score\n" + ONE_QUERY,
        "# results; system\n" + ONE_QUERY,
        "Results\n" + HEADER + ONE_QUERY,
        "Run by query, document, score\n" + HEADER + ONE_QUERY,
        tabbed(HEADER + ONE_QUERY),
        tabbed("#" + HEADER + ONE_QUERY),
        tabbed(HEADER) + ONE_QUERY,
        tabbed(HEADER + ONE_QUERY.replace("t\n", "t more\n") + "# done\n"),
    ],
)
def test_a_trec_file_is_not_a_table_whatever_stands_above_it(tmp_path, run):
    qrels = write(tmp_path / "qrels", "# columns: topic, iteration, docno, relevance\nq1 0 b 1\n")
    (system,) = score(qrels, write(tmp_path / "s.run", run), "RR").systems
    assert (system.name, system.scores) == ("s", {"RR": 0.5})


def test_a_header_that_names_several_systems_separates_them(tmp_path):
    run = write(tmp_path / "s.tsv", tabbed(HEADER + ONE_QUERY + "q1 Q0 b 1 2 u\n"))
    board = score(write(tmp_path / "qrels", "q1 0 b 1\n"), run, "RR")
    assert {s.name: s.scores["RR"] for s in board.systems} == {"t": 0.5, "u": 1}


@pytest.mark.parametrize("content", ["x^ Q0 a 1 2 t\nx^ Q0 b 2 1 t\n", "x^\ta\t2.5\nx^\tb\t1.5\n"])
def test_text_that_starts_like_an_archive(tmp_path, content):
    assert ranked_results(tmp_path / "s.run", content) == ["a", "b"]
