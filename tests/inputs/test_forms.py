"""One study, written in every form, gives one leaderboard from the same judgments."""

import json
import re
import shutil

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tomli_w

from evalcluster import SetupError, Study, score
from evalcluster.inputs.labels import read_labels
from evalcluster.inputs.sources import Source
from evalcluster.workspace.workspace import Workspace
from tests.simulator import KEY, Simulator
from tests.support.docs import blocks
from tests.support.forms import PACKERS, delimited, write
from tests.support.studies import DATA, Folder, cli, judge_on, needs_data


@pytest.fixture(scope="module")
def paid(tmp_path_factory):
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


def scores(result):
    """Sums differ in their last bit where queries have other ids, and so another order."""
    systems = result.systems
    return [(s.name, {k: round(v, 12) for k, v in s.scores.items()}) for s in systems], result.best


def rows(s, *names, only=None):
    """A record for each result, with these of its fields: `column=field`."""
    fields = [(name.partition("=")[0], name.rpartition("=")[2]) for name in names]
    every = (
        {"system": system, "qid": q, "doc": d, "rank": rank, "score": 10.5 - rank}
        | {"query": s.queries[q], "text": s.documents[d], "distance": rank / 10}
        for system, run in s.runs.items()
        for q, ranked in run.items()
        for rank, d in enumerate(ranked, 1)
        if only in (None, system)
    )
    return [{column: row[field] for column, field in fields} for row in every]


def each(ending, content):
    return lambda s: {f"runs/{name}.{ending}": content(s, name) for name in s.runs}


def nested(s, name):
    return {q: {d: 10.5 - n for n, d in list(enumerate(r))[::-1]} for q, r in s.runs[name].items()}


def logs(s, name, item=lambda text, n: text, key="contexts", cell=list):
    return [
        {"question": s.queries[q], key: cell([item(s.documents[d], n) for n, d in enumerate(r)])}
        | {"answer": "Yes."}
        for q, r in s.runs[name].items()
    ]


def lines(records, separator="\t"):
    return "".join(separator.join(map(str, record.values())) + "\n" for record in records)


def excel(records):
    """As in a region with decimal commas."""
    text = delimited([{k: str(v).replace(".", ",") for k, v in r.items()} for r in records], ";")
    return "\ufeffsep=;\r\nMarch results;;\r\n" + text + ";;\r\n"


RUNS = {
    "ms marco": each("tsv", lambda s, n: lines(rows(s, "qid", "doc", "rank", only=n))),
    "three, spaced": each("txt", lambda s, n: lines(rows(s, "qid", "doc", "score", only=n), " ")),
    "beir json": each("json", nested),
    "lists of ids": each("json", lambda s, n: s.runs[n]),
    "mteb": each("json", lambda s, n: {"mteb_model_meta": {}, "default": {"test": nested(s, n)}}),
    "pyterrier": each("csv", lambda s, n: rows(s, "qid", "query", "docno=doc", "score", only=n)),
    "ranx parquet": each(
        "parquet", lambda s, n: rows(s, "q_id=qid", "doc_id=doc", "score", only=n)
    ),
    "by text": each("jsonl", lambda s, n: rows(s, "query", "docid=doc", "distance", only=n)[::-1]),
    "excel": each("csv", lambda s, n: excel(rows(s, "Score=score", "Doc ID=doc", "qid", only=n))),
    "hits": each(
        "jsonl",
        lambda s, n: [
            {"qid": q, "hits": [{"_id": d, "_score": v} for d, v in sorted(found.items())]}
            for q, found in nested(s, n).items()
        ],
    ),
    **{
        f"system column, {ending}": lambda s, ending=ending: {
            f"runs/all.{ending}": rows(s, "system", "query_id=qid", "doc_id=doc", "rank")[::-1]
        }
        for ending in ("csv", "tsv", "json", "parquet", *(f"jsonl.{p}" for p in PACKERS))
    },
}
LOGS = {
    "ragas": each("jsonl", lambda s, n: logs(s, n, key="retrieved_contexts")),
    "objects, reranked": each(
        "jsonl", lambda s, n: logs(s, n, lambda t, r: {"page_content": t, "score": r % 2}, "docs")
    ),
    "array": each("json", logs),
    "parquet": each("parquet", lambda s, n: logs(s, n, lambda t, _: {"text": t, "id": "same"})),
    "csv of json": each("csv", lambda s, n: logs(s, n, cell=json.dumps)),
    "csv by pandas": each("csv", logs),
    "csv by numpy": each(
        "csv", lambda s, n: logs(s, n, cell=lambda c: f"[{' '.join(map(repr, c))}]")
    ),
    "wide": each(
        "csv",
        lambda s, n: [
            {"query": r["question"], **{f"context_{k}": t for k, t in enumerate(r["contexts"], 8)}}
            for r in logs(s, n)
        ],
    ),
    "long": lambda s: {"runs/all.csv": rows(s, "system", "query", "rank", "passage=text")[::-1]},
}


def queries(s, key="qid", text="query"):
    return [{key: k, text: v, "kind": "short"} for k, v in s.queries.items()]


def documents(s, key="docno", text="body"):
    return [{text: v, key: k} for k, v in s.documents.items()]


def topics(s, template):
    return "".join(template.format(k, v) for k, v in s.queries.items())


QUERIES = {
    **dict.fromkeys(("q.csv", "q.tsv", "q.jsonl", "q.json", "q.parquet"), queries),
    "by-id.json": lambda s: s.queries,
    "sgml.txt": lambda s: topics(s, "<top>\n<num> Number: {}\n<title>\n{}\n\n<desc> x\n</top>\n"),
    "q.xml": lambda s: "<topics>{}</topics>".format(
        topics(s, '<topic number="{}"><query>{}</query><narrative>x</narrative></topic>')
    ),
}
CORPORA = {
    **dict.fromkeys(("c.csv", "c.tsv", "c.jsonl.zst", "c.json", "c.parquet"), documents),
    "by-id.json": lambda s: {k: {"title": "", "text": v} for k, v in s.documents.items()},
}


def check(paid, tmp_path, files, /, **settings):
    for name, content in files.items():
        write(tmp_path / name, content)
    inputs = {key: str(paid.path / paid.settings[key]) for key in ("queries", "corpus")}
    inputs["runs"] = [str(paid.path / "runs/*.run")]
    settings = {k: v for k, v in (paid.settings | inputs | settings).items() if v is not None}
    (tmp_path / "evalcluster.toml").write_text(tomli_w.dumps(settings | {"name": tmp_path.name}))
    result = Study(tmp_path).compare()
    assert (result.pool.reused + result.pool.judged, result.pool.pairs) == (len(paid.pairs),) * 2
    assert scores(result) == scores(paid.result)
    return result


@pytest.mark.parametrize("form", RUNS)
def test_runs(paid, tmp_path, form):
    assert check(paid, tmp_path, RUNS[form](paid), runs=["runs/*"]).notes == []


@pytest.mark.parametrize("form", LOGS)
def test_rag_logs_need_no_ids_and_no_corpus(paid, tmp_path, form):
    result = check(paid, tmp_path, LOGS[form](paid), runs=["runs/*"], queries=None, corpus=None)
    assert re.search("Recall is the share .* ideal DCG", result.notes[0])


@pytest.mark.parametrize("name", QUERIES)
def test_queries(paid, tmp_path, name):
    check(paid, tmp_path, {name: QUERIES[name](paid)}, queries=name)


@pytest.mark.parametrize("name", CORPORA)
def test_corpora(paid, tmp_path, name):
    check(paid, tmp_path, {name: CORPORA[name](paid)}, corpus=name)


@pytest.mark.parametrize("corpus", ["parts", "parts/*", ["parts/0.csv", "parts/1.parquet"]])
def test_shards(paid, tmp_path, corpus):
    files = {"parts/0.csv": documents(paid)[:8], "parts/1.parquet": documents(paid)[7:]}
    check(paid, tmp_path, files, corpus=corpus)
    assert {str(tmp_path / name) for name in files} < {*Workspace(Study(tmp_path).path).files()}


def test_a_folder_of_text_files(paid, tmp_path):
    files = {
        f"docs/{len(k)}/{k}.txt": f"{v}\n".replace("\n", "\r\n") for k, v in paid.documents.items()
    }
    check(paid, tmp_path, files, corpus="docs")
    Study(tmp_path).run(progress=False)
    write(tmp_path / "docs/2/d2.txt", files["docs/2/d2.txt"].upper())
    assert Study(tmp_path).compare().pool.pending > 0
    write(tmp_path / "docs/d0.md", "another")
    with pytest.raises(SetupError, match="the id d0 could mean"):
        Study(tmp_path).plan()


def test_named_columns_and_an_encoding(paid, tmp_path):
    halves = [{"key": k, "a": None, "b": v, "text": "no"} for k, v in paid.documents.items()]
    korean = delimited(queries(paid, "번호", "질문")).encode("cp949")
    files, names = {"c.jsonl": halves, "q.csv": korean}, {"corpus": "c.jsonl", "queries": "q.csv"}
    told = {}
    for key, message, remedy in [
        ("q.csv", "encoding = ", {"encoding": "cp949"}),
        ("q.csv", 'query_id = "COLUMN" and query', {"query_id": "번호", "query": "질문"}),
        ("c.jsonl", 'doc_id = "COLUMN"', {"doc_id": "key", "text": ["a", "b"]}),
    ]:
        with pytest.raises(SetupError, match=rf'set {message}.* under \[files."{key}"\]'):
            check(paid, tmp_path, files, **names, files=told)
        told[key] = told.get(key, {}) | remedy
    check(paid, tmp_path, files, **names, files=told)
    with pytest.raises(SetupError, match="reads no such file"):
        check(paid, tmp_path, files, **names, files=told | {"c.json": {"text": "b"}})


def beir_folder(paid):
    asked = [{"_id": k, "text": v, "metadata": {"type": "how"}} for k, v in paid.queries.items()]
    labels = [{"query-id": q, "corpus-id": d, "score": g} for (q, d), g in paid.labels.items()]
    return {
        "set/corpus.jsonl": documents(paid, "_id", "text"),
        "set/queries.jsonl": [*asked, {"_id": "t1", "text": "only for training"}],
        "set/qrels/test.tsv": labels,
        "set/qrels/train.tsv": [{"query-id": "t1", "corpus-id": "d0", "score": 1}],
    }


def test_a_beir_folder_is_its_test_split(paid, tmp_path):
    check(paid, tmp_path, beir_folder(paid), queries="set", corpus="set")
    assert set(Workspace(Study(tmp_path).path).pool.tags["type"].values()) == {"how"}
    board = score(tmp_path / "set", paid.path / "runs/*", paid.settings["metrics"])
    assert scores(board) == scores(paid.result)


def test_folders_and_tables_on_s3(paid, tmp_path, s3):
    root = s3.new_store()
    files = beir_folder(paid) | RUNS["ranx parquet"](paid)
    files |= {f"docs/{k}.md": v for k, v in paid.documents.items()}
    for name, content in files.items():
        body = write(tmp_path / "up" / name, content).read_bytes()
        s3.client.put_object(Bucket="tests", Key=f"{root.split('/')[-1]}/{name}", Body=body)
    for corpus in (f"{root}/set", f"{root}/docs"):
        check(paid, tmp_path, {}, queries=f"{root}/set", corpus=corpus, runs=[f"{root}/runs/*"])


def test_a_rewritten_query_is_judged_as_the_original(paid, tmp_path):
    files = LOGS["ragas"](paid)
    for record in files["runs/s0.jsonl"]:
        record["question"] += " and more words"
    files["new.json"] = {key: f"{text} and more words" for key, text in paid.queries.items()}
    with pytest.raises(SetupError, match=r"s0.jsonl shares no query"):
        check(paid, tmp_path, files, runs=["runs/*"])
    check(paid, tmp_path, files, runs=["runs/*"], systems={"s0": {"queries": "new.json"}})
    for record, text in zip(files["runs/s0.jsonl"], paid.queries.values(), strict=True):
        record["original_query"] = text
    check(paid, tmp_path, files, runs=["runs/*"], queries=None, corpus=None)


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
def test_exported_labels_read_back(paid, tmp_path, name, format, start):
    paid.study.export(tmp_path / name, format=format)
    assert (tmp_path / name).read_bytes().startswith(start.encode())
    check(paid, tmp_path, {}, judges={"main": {"provider": "labels", "path": name}})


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
def test_frames_and_records(paid, kind):
    settings = {key: paid.settings[key] for key in ("judges", "metrics", "store")}
    runs = kind(rows(paid, "system", "qid", "docno=doc", "score"))
    texts = {"queries": kind(queries(paid)), "corpus": kind(documents(paid))}
    assert scores(Study.build("x", runs=runs, **texts, **settings).compare()) == scores(paid.result)
    runs = {name: kind(logs(paid, name)) for name in paid.runs}
    assert scores(Study.build("x", runs=runs, **settings).compare()) == scores(paid.result)


def test_dictionaries_and_functions(paid):
    ids = {text: key for key, text in paid.queries.items()}
    runs = {
        "s0": nested(paid, "s0"),
        "s1": paid.runs["s1"],
        "s2": lambda q: paid.runs["s2"][ids[q]],
    }
    settings = {key: paid.settings[key] for key in ("judges", "metrics", "store")}
    study = Study.build("x", queries=paid.queries, corpus=paid.documents, runs=runs, **settings)
    result = study.run(progress=False)
    assert (result.calls, scores(result)) == (0, scores(paid.result))


@pytest.mark.parametrize(
    "files",
    [
        lambda s: (
            {"questions.csv": queries(s), "docs.parquet": documents(s)} | RUNS["beir json"](s)
        ),
        lambda s: {f"query_log_{n}.jsonl": logs(s, n) for n in s.runs},
        lambda s: beir_folder(s) | {"all.csv": rows(s, "system", "qid", "doc", "score")},
        lambda s: (
            {"topics.xml": QUERIES["q.xml"](s), **RUNS["ms marco"](s)}
            | {f"documents/{k}.txt": v for k, v in s.documents.items()}
        ),
        lambda s: (
            {"queries.jsonl": queries(s), **RUNS["excel"](s)}
            | {f"corpus-{n}.jsonl.gz": documents(s)[n::2] for n in (0, 1)}
        ),
    ],
)
def test_init_proposes_the_study(paid, tmp_path, files):
    for name, content in files(paid).items():
        write(tmp_path / name, content)
    assert not [note for note in Study.init(tmp_path).notes if "check" in note or "runs/" in note]
    plan = Study(tmp_path).plan()
    assert (plan.pool.pairs, len(plan.deltas)) == (len(paid.pairs), 3)


@pytest.mark.parametrize("form", [LOGS["long"], RUNS["system column, csv"]])
def test_the_store_serves_when_the_files_are_gone(paid, tmp_path, form):
    write(tmp_path / "q.csv", queries(paid))
    settings = {"runs": ["runs/*"], "queries": "q.csv", "files": {"runs/*": {"decimal": "."}}}
    check(paid, tmp_path, form(paid), **settings)
    study = Study(tmp_path)
    study.run(progress=False)
    study.export(tmp_path / "before.csv")
    shutil.rmtree(tmp_path / "runs")
    (tmp_path / "q.csv").unlink()
    assert scores(study.compare()) == scores(paid.result)
    study.export(tmp_path / "after.csv")
    assert (tmp_path / "after.csv").read_text() == (tmp_path / "before.csv").read_text()


def test_ids_with_spaces_are_read_and_refused_only_by_trec(tmp_path):
    write(tmp_path / "s.csv", "query,docid,rank\n=1+1,my doc.pdf,1\n=1+1,b,2\n")
    write(tmp_path / "quepid.csv", "query,docid,rating\n=1+1,my doc.pdf,\n=1+1,b,1.0\nempty,,\n")
    judge = {"provider": "labels", "path": tmp_path / "quepid.csv", "missing": 0}
    study = Study.build("x", runs=tmp_path / "s.csv", judges={"j": judge}, metrics=["RR@2"])
    assert study.compare().systems[0].scores == {"RR@2": 0.5}
    with pytest.raises(SetupError, match=r"cannot hold ids with spaces.*my doc.pdf"):
        study.export(tmp_path / "out.qrels")
    for name in ("out.json", "out.parquet", "out.csv"):
        study.export(tmp_path / name)
        assert (
            score(tmp_path / name, tmp_path / "s.csv", "Judged@2").systems[0].scores["Judged@2"]
            == 1
        )
    assert "\n'=1+1,b,1\n" in (tmp_path / "out.csv").read_text()


def test_the_examples_of_files_in_the_docs(tmp_path, simulator, monkeypatch):
    log, settings = (blocks("inputs.md", kind)[0] for kind in ("json", "toml"))
    write(tmp_path / "logs/small.jsonl", log)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    assert cli("init").status == 0
    assert cli("run", "--json").json["pool"]["judged"] == 3
    write(tmp_path / "papers.csv", "DOI,abstract,body\n1,첫째,b\n".encode("cp949"))
    write(tmp_path / "runs/faiss-1.csv", "query,doc_id,l2\nHow do I get a refund?,1,0.5\n")
    write(tmp_path / "q.json", ["How do I get a refund?"])
    text = (tmp_path / "evalcluster.toml").read_text().replace("logs/*.jsonl", "runs/*")
    write(
        tmp_path / "evalcluster.toml",
        f'queries = "q.json"\ncorpus = "papers.csv"\n{text}{settings}',
    )
    assert cli("run", "--json").json["pool"]["judged"] == 1
    assert simulator.calls[-1].document == "첫째\n\nb"


FORMATS = DATA / "formats"


@needs_data
@pytest.mark.parametrize(
    ("name", "count", "key", "text", "tags"),
    [
        (
            "beir/nfcorpus",
            323,
            "PLAIN-2",
            "Do Cholesterol Statin Drugs Cause Breast Cancer?",
            "url",
        ),
        ("beir/nfcorpus/queries.jsonl", 3237, "PLAIN-3", "Breast Cancer Cells Feed on", "url"),
        ("pyserini/topics.beir-v1.0.0-scifact.test.tsv.gz", 300, "5", "1/2000 in UK have", ""),
        ("pyserini/topics.covid-round5.xml", 50, "1", "coronavirus origin", "narrative question"),
        ("pyserini/topics.dl19-passage.txt", 43, "156493", "do goldfish grow", ""),
        ("pyserini/topics.dl20.txt", 200, "1037496", "who is rep scalise?", ""),
        ("pyserini/topics.miracl-v1.0-ko-dev.tsv", 213, "4", "룩셈부르크의 수도는 어디인가?", ""),
        ("pyserini/topics.rag25.test.jsonl", 105, "464", "I want a thorough understanding", ""),
        ("pyserini/topics.robust04.txt", 250, "672", "NRA membership profile", "desc narr"),
    ],
)
def test_published_queries(name, count, key, text, tags):
    corpus = FORMATS / "beir/nfcorpus"
    runs, judges = {"s": {key: ["MED-10"]}}, {"j": {"provider": "local"}}
    study = Study.build(
        "x", queries=FORMATS / name, corpus=corpus, runs=runs, judges=judges
    )._open()
    assert (len(study.pool.queries), sorted(study.pool.tags)) == (count, tags.split())
    (pair,) = study.texts.beside(study.texts.pool.pairs).to_dicts()
    assert pair["query"].startswith(text)
    assert pair["title"].startswith("Statin Use and Breast Cancer Survival")


@needs_data
def test_published_runs_and_labels():
    for qrels in FORMATS.glob("ranx/qrels.*"):
        for run in FORMATS.glob("ranx/run.*"):
            (system,) = score(qrels, run, ["DCG@1", "P@5"]).systems
            assert system.scores == {"DCG@1": 2.5, "P@5": 0.5}, (qrels, run)
    board = score(FORMATS / "pyserini/qrels.dl19-passage.txt", FORMATS / "runs/*")
    found = {system.name: round(system.scores["nDCG@10"], 4) for system in board.systems}
    assert found["trec_results_dl19_top100"] == 0.5058
    assert (found["dl-19-official-input.ICT-BERT2"], len(found)) == (0.6650, 4)


@needs_data
@pytest.mark.parametrize(
    "name",
    [
        "beir/nfcorpus/qrels/test.tsv",
        "pyserini/qrels.covid-round5.txt",
        "pyserini/qrels.miracl-v1.0-ko-dev.tsv",
    ],
)
def test_published_labels_keep_every_line(name):
    rows = [line.split() for line in (FORMATS / name).read_text().splitlines()]
    expected = {(r[0], r[-2], float(r[-1])) for r in rows if r[-1] != "score"}
    assert set(read_labels(Source(str(FORMATS / name))).drop("line").rows()) == expected
