"""One study's inputs, written in each of the forms that are read.

`study` is a `Folder`. A form gives a file's content, or several by name, for `forms.write`.
"""

import json

from tests.support.forms import PACKERS, delimited


def result_rows(study, *names, only=None):
    """Returns a record for each result. A name is a field, or `column=field` to rename one."""
    fields = [(name.partition("=")[0], name.rpartition("=")[2]) for name in names]
    results = (
        {"system": system, "qid": q, "doc": d, "rank": rank, "score": 10.5 - rank}
        | {"query": study.queries[q], "text": study.documents[d], "distance": rank / 10}
        for system, run in study.runs.items()
        for q, ranked in run.items()
        for rank, d in enumerate(ranked, 1)
        if only in (None, system)
    )
    return [{column: row[field] for column, field in fields} for row in results]


def file_per_system(ending, content):
    """Returns a form with a file for each system, whose content is `content(study, name)`."""
    return lambda study: {f"runs/{name}.{ending}": content(study, name) for name in study.runs}


def scores_by_id(study, name):
    """Returns {query: {document: score}}, with the worst results first."""
    return {
        q: {d: 10.5 - n for n, d in list(enumerate(r))[::-1]} for q, r in study.runs[name].items()
    }


def log_records(study, name, item=lambda text, position: text, key="contexts", cell=list):
    """Returns a RAG log. `item` makes each result, and `cell` makes the cell from their list."""
    return [
        {
            "question": study.queries[q],
            key: cell([item(study.documents[d], n) for n, d in enumerate(r)]),
        }
        | {"answer": "Yes."}
        for q, r in study.runs[name].items()
    ]


def headerless(records, separator="\t"):
    return "".join(separator.join(map(str, record.values())) + "\n" for record in records)


def as_excel(records):
    """Returns CSV as Excel saves it in a region with decimal commas."""
    text = delimited([{k: str(v).replace(".", ",") for k, v in r.items()} for r in records], ";")
    return "\ufeffsep=;\r\nMarch results;;\r\n" + text + ";;\r\n"


RUNS = {
    "ms marco": file_per_system(
        "tsv", lambda study, name: headerless(result_rows(study, "qid", "doc", "rank", only=name))
    ),
    "three, spaced": file_per_system(
        "txt",
        lambda study, name: headerless(result_rows(study, "qid", "doc", "score", only=name), " "),
    ),
    "beir json": file_per_system("json", scores_by_id),
    "lists of ids": file_per_system("json", lambda study, name: study.runs[name]),
    "mteb": file_per_system(
        "json",
        lambda study, name: {"mteb_model_meta": {}, "default": {"test": scores_by_id(study, name)}},
    ),
    "pyterrier": file_per_system(
        "csv",
        lambda study, name: result_rows(study, "qid", "query", "docno=doc", "score", only=name),
    ),
    "ranx parquet": file_per_system(
        "parquet",
        lambda study, name: result_rows(study, "q_id=qid", "doc_id=doc", "score", only=name),
    ),
    "by text": file_per_system(
        "jsonl",
        lambda study, name: result_rows(study, "query", "docid=doc", "distance", only=name)[::-1],
    ),
    "excel": file_per_system(
        "csv",
        lambda study, name: as_excel(
            result_rows(study, "Score=score", "Doc ID=doc", "qid", only=name)
        ),
    ),
    "hits": file_per_system(
        "jsonl",
        lambda study, name: [
            {"qid": q, "hits": [{"_id": d, "_score": v} for d, v in sorted(scores.items())]}
            for q, scores in scores_by_id(study, name).items()
        ],
    ),
    **{
        f"system column, {ending}": lambda study, ending=ending: {
            f"runs/all.{ending}": result_rows(
                study, "system", "query_id=qid", "doc_id=doc", "rank"
            )[::-1]
        }
        for ending in ("csv", "tsv", "json", "parquet", *(f"jsonl.{p}" for p in PACKERS))
    },
}
LOGS = {
    "ragas": file_per_system(
        "jsonl", lambda study, name: log_records(study, name, key="retrieved_contexts")
    ),
    "objects, reranked": file_per_system(
        "jsonl",
        lambda study, name: log_records(
            study, name, lambda t, r: {"page_content": t, "score": r % 2}, "docs"
        ),
    ),
    "array": file_per_system("json", log_records),
    "parquet": file_per_system(
        "parquet",
        lambda study, name: log_records(study, name, lambda t, _: {"text": t, "id": "same"}),
    ),
    "csv of json": file_per_system(
        "csv", lambda study, name: log_records(study, name, cell=json.dumps)
    ),
    "csv by pandas": file_per_system("csv", log_records),
    "csv by numpy": file_per_system(
        "csv",
        lambda study, name: log_records(study, name, cell=lambda c: f"[{' '.join(map(repr, c))}]"),
    ),
    "wide": file_per_system(
        "csv",
        lambda study, name: [
            {"query": r["question"], **{f"context_{k}": t for k, t in enumerate(r["contexts"], 8)}}
            for r in log_records(study, name)
        ],
    ),
    "long": lambda study: {
        "runs/all.csv": result_rows(study, "system", "query", "rank", "passage=text")[::-1]
    },
}


def query_records(study, key="qid", text="query"):
    return [{key: k, text: v, "kind": "short"} for k, v in study.queries.items()]


def document_records(study, key="docno", text="body"):
    return [{text: v, key: k} for k, v in study.documents.items()]


def topics(study, template):
    return "".join(template.format(k, v) for k, v in study.queries.items())


QUERIES = {
    **dict.fromkeys(("q.csv", "q.tsv", "q.jsonl", "q.json", "q.parquet"), query_records),
    "by-id.json": lambda study: study.queries,
    "sgml.txt": lambda study: topics(
        study, "<top>\n<num> Number: {}\n<title>\n{}\n\n<desc> x\n</top>\n"
    ),
    "q.xml": lambda study: "<topics>{}</topics>".format(
        topics(study, '<topic number="{}"><query>{}</query><narrative>x</narrative></topic>')
    ),
}
CORPORA = {
    **dict.fromkeys(("c.csv", "c.tsv", "c.jsonl.zst", "c.json", "c.parquet"), document_records),
    "by-id.json": lambda study: {k: {"title": "", "text": v} for k, v in study.documents.items()},
}


def beir_folder(study):
    """Returns a BEIR folder, whose test split is the study. It needs `study.labels`."""
    queries = [{"_id": k, "text": v, "metadata": {"type": "how"}} for k, v in study.queries.items()]
    labels = [{"query-id": q, "corpus-id": d, "score": g} for (q, d), g in study.labels.items()]
    return {
        "set/corpus.jsonl": document_records(study, "_id", "text"),
        "set/queries.jsonl": [*queries, {"_id": "t1", "text": "only for training"}],
        "set/qrels/test.tsv": labels,
        "set/qrels/train.tsv": [{"query-id": "t1", "corpus-id": "d0", "score": 1}],
    }
