"""One study, written in every form, gives one leaderboard from the same judgments."""

import re
import shutil

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tomli_w

from evalcluster import SetupError, Study, score
from evalcluster.workspace.pool_source import PoolNeed
from tests.simulator import Simulator
from tests.support.forms import delimited, write
from tests.support.studies import Folder, judge_on
from tests.support.study_forms import (
    CORPORA,
    LOGS,
    QUERIES,
    RUNS,
    beir_folder,
    document_records,
    log_records,
    query_records,
    result_rows,
    scores_by_id,
)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """A study that has been judged, and its result."""
    with Simulator() as simulator:
        path = tmp_path_factory.mktemp("forms")
        folder = Folder(path / "study", judge_on(simulator), store=str(path / "store"))
        folder.queries["q000"] = '서울의 "날씨", 어때?'
        folder.documents["d0"] = 'A 5" nail, it\'s said;\n\t"한글" é \\n'
        folder.documents["d1"] = "[1] Smith, 2020"
        folder.result = folder.save().run()
        folder.labels = folder.grades()
        yield folder


def rounded_scores(result):
    """Returns the scores without their last bits, which depend on the order of the queries' ids."""
    systems = result.systems
    return [(s.name, {k: round(v, 12) for k, v in s.scores.items()}) for s in systems], result.best


def check_same_scores(judged, tmp_path, files, /, **settings):
    """Writes a study with these files and settings, and checks that it needs no new judgment."""
    for name, content in files.items():
        write(tmp_path / name, content)
    inputs = {key: str(judged.path / judged.settings[key]) for key in ("queries", "corpus")}
    inputs["runs"] = [str(judged.path / "runs/*.run")]
    settings = {k: v for k, v in (judged.settings | inputs | settings).items() if v is not None}
    (tmp_path / "evalcluster.toml").write_text(tomli_w.dumps(settings | {"name": tmp_path.name}))
    result = Study(tmp_path).compare()
    assert (result.pool.reused + result.pool.judged, result.pool.pairs) == (len(judged.pairs),) * 2
    assert rounded_scores(result) == rounded_scores(judged.result)
    return result


@pytest.mark.parametrize("form", RUNS)
def test_every_form_of_runs(judged, tmp_path, form):
    assert check_same_scores(judged, tmp_path, RUNS[form](judged), runs=["runs/*"]).notes == []


@pytest.mark.parametrize("form", LOGS)
def test_rag_logs_need_no_ids_and_no_corpus(judged, tmp_path, form):
    result = check_same_scores(
        judged, tmp_path, LOGS[form](judged), runs=["runs/*"], queries=None, corpus=None
    )
    assert re.search("Recall is the share .* ideal DCG", result.notes[0])


@pytest.mark.parametrize("name", QUERIES)
def test_every_form_of_queries(judged, tmp_path, name):
    check_same_scores(judged, tmp_path, {name: QUERIES[name](judged)}, queries=name)


@pytest.mark.parametrize("name", CORPORA)
def test_every_form_of_corpus(judged, tmp_path, name):
    check_same_scores(judged, tmp_path, {name: CORPORA[name](judged)}, corpus=name)


@pytest.mark.parametrize("corpus", ["parts", "parts/*", ["parts/0.csv", "parts/1.parquet"]])
def test_a_corpus_in_shards(judged, tmp_path, corpus):
    files = {
        "parts/0.csv": document_records(judged)[:8],
        "parts/1.parquet": document_records(judged)[7:],
    }
    check_same_scores(judged, tmp_path, files, corpus=corpus)
    assert {str(tmp_path / name) for name in files} < {*Study(tmp_path)._open().inputs.files()}


def test_a_folder_of_text_files(judged, tmp_path):
    files = {
        f"docs/{len(k)}/{k}.txt": f"{v}\n".replace("\n", "\r\n")
        for k, v in judged.documents.items()
    }
    check_same_scores(judged, tmp_path, files, corpus="docs")
    Study(tmp_path).run(progress=False)
    write(tmp_path / "docs/2/d2.txt", files["docs/2/d2.txt"].upper())
    assert Study(tmp_path).compare().pool.pending > 0
    write(tmp_path / "docs/d0.md", "another")
    with pytest.raises(SetupError, match="the id d0 could mean"):
        Study(tmp_path).plan()


def test_named_columns_and_an_encoding(judged, tmp_path):
    halves = [{"key": k, "a": None, "b": v, "text": "no"} for k, v in judged.documents.items()]
    korean = delimited(query_records(judged, "번호", "질문")).encode("cp949")
    files, names = {"c.jsonl": halves, "q.csv": korean}, {"corpus": "c.jsonl", "queries": "q.csv"}
    file_settings = {}
    for key, message, remedy in [
        ("q.csv", "encoding = ", {"encoding": "cp949"}),
        ("q.csv", 'query_id = "COLUMN" and query', {"query_id": "번호", "query": "질문"}),
        ("c.jsonl", 'doc_id = "COLUMN"', {"doc_id": "key", "text": ["a", "b"]}),
    ]:
        with pytest.raises(SetupError, match=rf'set {message}.* under \[files."{key}"\]'):
            check_same_scores(judged, tmp_path, files, **names, files=file_settings)
        file_settings[key] = file_settings.get(key, {}) | remedy
    check_same_scores(judged, tmp_path, files, **names, files=file_settings)
    with pytest.raises(SetupError, match="reads no such file"):
        check_same_scores(
            judged, tmp_path, files, **names, files=file_settings | {"c.json": {"text": "b"}}
        )


def test_a_beir_folder_is_its_test_split(judged, tmp_path):
    check_same_scores(judged, tmp_path, beir_folder(judged), queries="set", corpus="set")
    assert set(Study(tmp_path)._open().pool(PoolNeed.IDS).tags["type"].values()) == {"how"}
    board = score(tmp_path / "set", judged.path / "runs/*", judged.settings["metrics"])
    assert rounded_scores(board) == rounded_scores(judged.result)


@pytest.mark.slow
def test_folders_and_tables_on_s3(judged, tmp_path, s3):
    root = s3.new_store()
    files = beir_folder(judged) | RUNS["ranx parquet"](judged)
    files |= {f"docs/{k}.md": v for k, v in judged.documents.items()}
    for name, content in files.items():
        body = write(tmp_path / "up" / name, content).read_bytes()
        s3.client.put_object(Bucket="tests", Key=f"{root.split('/')[-1]}/{name}", Body=body)
    for corpus in (f"{root}/set", f"{root}/docs"):
        check_same_scores(
            judged, tmp_path, {}, queries=f"{root}/set", corpus=corpus, runs=[f"{root}/runs/*"]
        )


def test_a_rewritten_query_is_judged_as_the_original(judged, tmp_path):
    files = LOGS["ragas"](judged)
    for record in files["runs/s0.jsonl"]:
        record["question"] += " and more words"
    files["new.json"] = {key: f"{text} and more words" for key, text in judged.queries.items()}
    with pytest.raises(SetupError, match=r"s0.jsonl shares no query"):
        check_same_scores(judged, tmp_path, files, runs=["runs/*"])
    check_same_scores(
        judged, tmp_path, files, runs=["runs/*"], systems={"s0": {"queries": "new.json"}}
    )
    for record, text in zip(files["runs/s0.jsonl"], judged.queries.values(), strict=True):
        record["original_query"] = text
    check_same_scores(judged, tmp_path, files, runs=["runs/*"], queries=None, corpus=None)


@pytest.mark.parametrize(
    ("name", "format", "start"),
    [
        ("out.qrels", None, "q000 0 d"),
        ("out.tsv", "beir", "query-id\tcorpus-id\tscore\nq000\td"),
        ("out.json", None, '{\n "q000": {\n  "d'),
        ("out.csv", None, 'query,docid,rating\n"서울의 ""날씨"", 어때?",d'),
        ("out.parquet", None, "PAR1"),
    ],
)
def test_exported_labels_read_back(judged, tmp_path, name, format, start):
    judged.study.export(tmp_path / name, format=format)
    assert (tmp_path / name).read_bytes().startswith(start.encode())
    check_same_scores(judged, tmp_path, {}, judges={"main": {"provider": "labels", "path": name}})


@pytest.mark.parametrize(
    "kind",
    [
        list,
        lambda rows: pl.DataFrame(rows).to_dict(as_series=False),
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.Table.from_pylist,
    ],
)
def test_frames_and_records(judged, kind):
    settings = {key: judged.settings[key] for key in ("judges", "metrics", "store")}
    runs = kind(result_rows(judged, "system", "qid", "docno=doc", "score"))
    texts = {"queries": kind(query_records(judged)), "corpus": kind(document_records(judged))}
    assert rounded_scores(
        Study.build("x", runs=runs, **texts, **settings).compare()
    ) == rounded_scores(judged.result)
    runs = {name: kind(log_records(judged, name)) for name in judged.runs}
    assert rounded_scores(Study.build("x", runs=runs, **settings).compare()) == rounded_scores(
        judged.result
    )


def test_dictionaries_and_functions(judged):
    ids = {text: key for key, text in judged.queries.items()}
    runs = {
        "s0": scores_by_id(judged, "s0"),
        "s1": judged.runs["s1"],
        "s2": lambda q: judged.runs["s2"][ids[q]],
    }
    settings = {key: judged.settings[key] for key in ("judges", "metrics", "store")}
    study = Study.build("x", queries=judged.queries, corpus=judged.documents, runs=runs, **settings)
    result = study.run(progress=False)
    assert (result.calls, rounded_scores(result)) == (0, rounded_scores(judged.result))


@pytest.mark.parametrize(
    "files",
    [
        lambda s: (
            {"questions.csv": query_records(s), "docs.parquet": document_records(s)}
            | RUNS["beir json"](s)
        ),
        lambda s: {f"query_log_{n}.jsonl": log_records(s, n) for n in s.runs},
        lambda s: beir_folder(s) | {"all.csv": result_rows(s, "system", "qid", "doc", "score")},
        lambda s: (
            {"topics.xml": QUERIES["q.xml"](s), **RUNS["ms marco"](s)}
            | {f"documents/{k}.txt": v for k, v in s.documents.items()}
        ),
        lambda s: (
            {"queries.jsonl": query_records(s), **RUNS["excel"](s)}
            | {f"corpus-{n}.jsonl.gz": document_records(s)[n::2] for n in (0, 1)}
        ),
    ],
)
def test_init_proposes_the_study(judged, tmp_path, files):
    for name, content in files(judged).items():
        write(tmp_path / name, content)
    assert not [note for note in Study.init(tmp_path).notes if "check" in note or "runs/" in note]
    plan = Study(tmp_path).plan()
    assert (plan.pool.pairs, len(plan.deltas)) == (len(judged.pairs), 3)


@pytest.mark.parametrize("form", [LOGS["long"], RUNS["system column, csv"]])
def test_the_store_serves_when_the_files_are_gone(judged, tmp_path, form):
    write(tmp_path / "q.csv", query_records(judged))
    settings = {"runs": ["runs/*"], "queries": "q.csv", "files": {"runs/*": {"decimal": "."}}}
    check_same_scores(judged, tmp_path, form(judged), **settings)
    study = Study(tmp_path)
    study.run(progress=False)
    study.export(tmp_path / "before.csv")
    shutil.rmtree(tmp_path / "runs")
    (tmp_path / "q.csv").unlink()
    assert rounded_scores(study.compare()) == rounded_scores(judged.result)
    study.export(tmp_path / "after.csv")
    assert (tmp_path / "after.csv").read_text() == (tmp_path / "before.csv").read_text()
