"""Files as users save them, and files that are wrong."""

import gzip
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster import SetupError, score
from evalcluster.workspace.workspace import Workspace
from tests.support.studies import DATA, cli, needs_data, write_labels, write_run

RUN = "q1 Q0 a 1 2.5 t\nq1 Q0 b 2 1.5 t\nq2 Q0 c 1 0.5 t\n"
QRELS = "q1 0 b 1\nq2 0 c 2\n"

SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n"),
    "no last newline": str.rstrip,
}
TREC_SAVINGS = SAVINGS | {
    "tabs": lambda text: text.replace(" ", "\t"),
    "aligned": lambda text: "  " + text.replace(" ", " \t  ").replace("\n", " \n  "),
    "comments": lambda text: "# by a script\n" + text,
    "reversed": lambda text: "\n".join(text.split("\n")[::-1]),
}


def reciprocal_rank(tmp_path, run=RUN, qrels=QRELS):
    for name, text in (("s.run", run), ("qrels", qrels)):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return score(tmp_path / "qrels", tmp_path / "s.run", "RR").systems[0].scores["RR"]


@pytest.mark.parametrize("saved", TREC_SAVINGS.values(), ids=TREC_SAVINGS)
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


@pytest.mark.parametrize("saved", SAVINGS.values(), ids=SAVINGS)
def test_texts_keep_their_keys_however_saved(make, saved):
    folder = make(queries=2)
    folder.run()
    for name in ("queries.tsv", "corpus.jsonl", "evalcluster.toml"):
        (folder.path / name).write_bytes(saved((folder.path / name).read_text()).encode())
    assert folder.study.plan().calls == 0


def test_every_form_of_a_corpus_gives_the_same_keys(make):
    folder = make(queries=2)
    folder.documents["d0"] = 'say "가나", é'
    folder.save().run()
    items = folder.documents.items()
    quoted = {
        key: '"' + text.replace('"', '""') + '"' if '"' in text else text for key, text in items
    }
    forms = {
        "all-quoted.tsv": [f'"{k}"\t"' + t.replace('"', '""') + '"\t' for k, t in items],
        "plain.tsv": [f"{key}\t{text}" for key, text in items],
        "excel.tsv": [
            "My corpus",
            "Text\tTitle\tDoc ID",
            *(f"{t}\t\t{k}" for k, t in quoted.items()),
        ],
        "beir.jsonl.gz": [
            json.dumps({"_id": k, "title": None, "text": t, "n": float("nan")}) for k, t in items
        ],
        "nfd.jsonl": [
            json.dumps({"docid": k, "contents": unicodedata.normalize("NFD", t)}) for k, t in items
        ],
    }
    assert any(document == "d0" for _, document in folder.pairs)
    for name, lines in forms.items():
        data = "\n".join(lines).encode()
        (folder.path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
        folder.settings["corpus"] = name
        assert folder.save().study.plan().calls == 0, name


def test_tabs_and_lone_quotes_stay_in_the_text(make, simulator):
    folder = make(queries=1, systems=1, depth=3, documents=3, corpus="corpus.tsv")
    (folder.path / "corpus.tsv").write_text('d0\tx\ty\nd1\t"a 5" nail\nd2\t"exact phrase"\n')
    folder.run()
    assert {call.document for call in simulator.calls} == {"x\ty", '"a 5" nail', '"exact phrase"'}


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("corpus.jsonl", '{"id": "x", "text": "cut', "corpus.jsonl, line 16: not valid JSON"),
        ("corpus.jsonl", '{"id": "x", "text": ' + "[" * 9999, "line 16: not valid JSON"),
        ("corpus.jsonl", '{"id": "x", "words": "y"}', "line 16: .*found id, words"),
        ("corpus.jsonl", '{"id": 1.5, "text": "y"}', "line 16: the id is 1.5"),
        ("corpus.jsonl", '{"id": "x", "text": ["y"]}', "line 16: .*Give a string"),
        (
            "corpus.jsonl",
            '{"id": "d1", "text": "y"}',
            "line 16: the id d1 has another text on line 2",
        ),
        ("queries.tsv", "q99 no tab here", "queries.tsv, line 13: expected 2 fields"),
        ("queries.tsv", "q99\t ", "line 13: query q99 has no text"),
    ],
)
def test_a_bad_text_line_stops_the_job_unspent(make, simulator, name, line, message):
    folder = make()
    with (folder.path / name).open("a") as file:
        file.write(line)
    with pytest.raises(SetupError, match=message):
        folder.run()
    assert not simulator.calls


def test_pooled_documents_that_the_corpus_lacks_stop_the_job(make, simulator):
    folder = make()
    folder.runs["stray"] = {"q000": ["z1", "z2", "z3", "z4", "d0", "below-the-depth"]}
    output = folder.save().cli("run", "--json")
    assert output.status == 2
    assert "4 pooled documents are not in" in output.json["error"]
    assert "(z1, z2, z3, ...). Was stray made from another corpus?" in output.json["error"]
    assert not simulator.calls


def test_inputs_can_lie_on_s3(make, s3):
    folder = make()
    local, root = folder.run(), s3.new_store()
    for path in (
        *folder.path.glob("runs/*"),
        folder.path / "queries.tsv",
        folder.path / "corpus.jsonl",
    ):
        key = f"{root.split('/')[-1]}/{path.relative_to(folder.path)}.gz"
        s3.client.put_object(Bucket="tests", Key=key, Body=gzip.compress(path.read_bytes()))
    folder.settings |= {
        "runs": [f"{root}/runs/*.run.gz"],
        "queries": f"{root}/queries.tsv.gz",
        "corpus": f"{root}/corpus.jsonl.gz",
    }
    remote = folder.save().run()
    assert (remote.calls, remote.systems) == (0, local.systems)


@needs_data
def test_published_means_of_real_runs():
    rows = gzip.decompress((DATA / "dl19/published-ndcg.tsv.gz").read_bytes()).decode()
    rows = [line.split("\t") for line in rows.splitlines()]
    published = {run: float(value) for run, *what, value in rows if what == ["ndcg_cut_10", "all"]}
    board = score(DATA / "dl19/qrels/human.qrels.gz", DATA / "dl19/runs/*.run.gz")
    ours = {s.name: s.scores["nDCG@10"] for s in board.systems if s.name in published}
    assert len(ours) == 36
    assert ours == pytest.approx({name: published[name] for name in ours}, abs=0.0000501)


def test_other_columns_of_the_queries_are_tags_that_the_store_keeps(make):
    folder = make(queries=2)
    rows = zip(folder.queries.items(), ("keyword", ""), strict=True)
    lines = "".join(f"{key}\t{kind}\t{text}\n" for (key, text), kind in rows)
    (folder.path / "queries.tsv").write_text("id\tkind\ttext\n" + lines)
    folder.run()
    study = Workspace(folder.file)
    assert study.pool.tags == study.snapshots.pool().tags == {"kind": {"q000": "keyword"}}


def test_unchanged_files_are_not_parsed_again_and_any_edit_shows(make):
    folder = make(queries=2)
    folder.run()
    study = Workspace(folder.file)
    pool = study.hashed_pool()
    assert "pool" not in vars(study)
    assert pool.pairs.equals(study.texts.pool.pairs)
    assert pool.ranks.equals(study.texts.pool.ranks)
    edited = min(folder.pairs)[1]
    folder.documents[edited] = folder.documents[edited].upper()  # the file keeps its size
    assert folder.save().study.compare().pool.pending > 0
