"""Generated inputs: each comes back as it was written, or is refused with a message."""

import csv
import json
import math
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from evalcluster import SetupError, Study
from evalcluster.inputs import files
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.hashes import normalised
from evalcluster.inputs.labels import read_labels
from evalcluster.inputs.queries import read_queries
from tests.support.forms import MTEB_PREDICTIONS, delimited, ranked_results, source, write

texts = st.text(" \t\n\r,;\"'\\[]{}#=a1é가\u2028\x85", min_size=1, max_size=12)
texts = texts.map(lambda text: f"{text}x y{text[::2]}")
WRITERS = {
    "c.csv": delimited,
    "excel.csv": lambda rows: "\ufeff" + delimited(rows, ";", quoting=csv.QUOTE_ALL),
    "c.tsv": lambda rows: delimited(rows, "\t", quoting=csv.QUOTE_ALL),
    "c.jsonl": list,
    "c.json": list,
    "c.parquet": list,
}


@settings(max_examples=150)
@given(
    st.lists(st.tuples(texts, texts), min_size=1, max_size=6),
    st.sampled_from([*WRITERS]),
    st.sampled_from([64, 1 << 20]),
)
def test_any_text_comes_back_as_it_was_written(tmp_path, monkeypatch, pairs, name, block):
    monkeypatch.setattr(
        files, "_BLOCK_BYTES", block if "csv" in name or "jsonl" in name else 1 << 20
    )
    rows = [{"title": title, "id": f"d{n}", "text": text} for n, (title, text) in enumerate(pairs)]
    documents = read_documents(
        [source(tmp_path / name, WRITERS[name](rows))], {r["id"] for r in rows}
    )
    assert documents.select(*rows[0]).to_dicts() == [
        {k: normalised(v) for k, v in r.items()} for r in rows
    ]


@given(
    st.lists(texts, min_size=1, max_size=4, unique_by=normalised),
    st.sampled_from([repr, json.dumps]),
)
def test_any_list_of_passages_comes_back_from_a_cell(tmp_path, passages, spell):
    log = [{"query": "why so", "contexts": spell(passages)}]
    assert ranked_results(tmp_path / "s.csv", log) == list(map(normalised, passages))


@given(
    st.dictionaries(st.sampled_from("abcdef"), st.floats(allow_nan=False), min_size=1),
    st.sampled_from(["csv", "tsv", "json", "jsonl", "parquet"]),
)
def test_any_scores_give_the_one_ordering(tmp_path, scores, ending):
    rows = [{"qid": "q", "docid": key, "score": value} for key, value in scores.items()]
    expected = sorted(scores, key=lambda key: (scores[key], key), reverse=True)
    assert ranked_results(tmp_path / f"s.{ending}", rows) == expected


RESULTS = [{"qid": f"q{n // 2}", "docid": f"d{n}", "score": 9 - n} for n in range(4)]
LOG = [{"query": "why so", "docs": [{"text": "a b", "score": 2}]}, {"query": "how", "docs": []}]
SAMPLES = {
    **{f"s.{ending}": RESULTS for ending in ("csv", "tsv", "json", "jsonl", "parquet")},
    **{f"log.{ending}": LOG for ending in ("csv", "jsonl")},
    "texts.csv": [
        {"id": "d1", "text": 'a "b"\nc', "kind": "x"},
        {"id": "d2", "text": "e", "kind": ""},
    ],
    "texts.jsonl": [{"id": "d1", "text": "a", "metadata": {"k": [1]}}, {"id": 2, "text": "e"}],
    "nested.json": {"q1": {"d1": 1, "d2": 2}},
    "mteb.json": MTEB_PREDICTIONS,
    "bare.tsv": "q1\td1\t1\nq1\td2\t2\n",
    "sgml.txt": "<top>\n<num> Number: 1\n<title> a\n</top>\n",
    "t.xml": '<topics><topic number="1"><query>a</query></topic></topics>',
}
JUNK = [
    *(bytes([c]) for c in b'"\t\n\r,;[]{}<>:\\ 0\x00\xff'),
    b"",
    b"null",
    b"NaN",
    b"1e999",
    b"[]",
    b"{}",
]
damage = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(JUNK)), min_size=1, max_size=3
)


@settings(max_examples=200)
@given(st.sampled_from([*SAMPLES]), damage)
def test_no_damage_gives_a_traceback(tmp_path, name, edits):
    data = write(tmp_path / name, SAMPLES[name]).read_bytes()
    for share, length, junk in edits:
        start = math.floor(share * len(data))
        data = data[:start] + junk + data[start + length :]
    path = source(tmp_path / name, data)
    for read in (
        lambda: ranked_results(tmp_path / name, data, by_id="log" not in name),
        lambda: read_labels(path),
        lambda: read_queries(path),
        lambda: read_documents([path], {"d1"}),
    ):
        try:
            read()
        except SetupError as error:
            assert re.search(rf"{name}.*[.?]$", str(error), re.DOTALL)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a", "a b"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["q", "id", "text", "query", "score", "docs", "doc_id"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=8,
)


@settings(max_examples=100)
@given(values)
def test_no_value_gives_a_traceback(tmp_path, value):
    judge = {"provider": "labels", "path": {"q": {"a": 1}}}
    for given_as in (
        {"queries": value, "runs": {"s": {"q": ["a"]}}},
        {"corpus": value, "runs": {"s": {"q": ["a"]}}},
        {"runs": {"s": value}},
        {"runs": write(tmp_path / "s.jsonl", [value])},
    ):
        try:
            Study.build("x", judges={"j": judge}, store=tmp_path / "store", **given_as).plan()
        except SetupError as error:
            assert str(error).endswith((".", "?"))
