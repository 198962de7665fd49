"""Tables that are ambiguous, damaged or hostile: the right value, or an error that says why."""

import csv
import json
import math
import re
import unicodedata

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcluster import SetupError, Study, score
from evalcluster.inputs import files
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.hashes import normalised
from evalcluster.inputs.labels import read_labels
from evalcluster.inputs.queries import read_queries
from evalcluster.inputs.runs import read_systems
from evalcluster.inputs.sources import Source
from tests.support.forms import PACKERS, delimited, write


def order(path, content, by_id=True, **hints):
    """Each result's id or text, best first."""
    source = Source(str(write(path, content)), path.name, hints)
    (run,) = read_systems({"s": source}, lambda _: None, by_id=by_id).values()
    texts = {} if run.documents is None else dict(run.documents.select("id", "text").rows())
    return [texts.get(key, key) for key in run.results["doc_id"]]


MTEB = {"mteb_model_meta": {}, "en": {"dev": {"q": {"x": 1}}, "test": {"q": {"a": 2, "b": 1}}}}
RISING = "qid,docid,rank,score\n" + "".join(f"q{n},a,1,0.1\nq{n},b,2,0.2\n" for n in range(10))


@pytest.mark.parametrize(
    ("name", "content", "hints"),
    [
        ("s.tsv", "q\ta\t90\nq\tb\t80\n", {"header": ["query_id", "doc_id", "score"]}),
        ("s.csv", "qid,docid,bm25\nq,b,1\nq,a,2\n", {"score": "bm25"}),
        ("s.csv", "qid,docid\nq,a\nq,b\n", {"order": "listed"}),
        ("s.csv", "qid,sku,score\nq,a,2\nq,b,1\n", {"doc_id": "sku"}),
        ("s.csv", "qid;docid;score\nq;a;1.000,5\nq;b;2,5\n", {"decimal": ","}),
        ("s.csv", 'qid,docid,score\nq,a,"1,250"\nq,b,2\n', {"decimal": "."}),
        ("s.csv", RISING, {"order": "lowest"}),
        ("s.csv", "qid,docid,score,model\n" + "q,a,2,x\nq,b,1,y\n" * 2, {"system": ""}),
        ("s.csv", "qid,docid,rank,engine\nq,a,1,x\nq,b,2,x\nq,a,1,y\nq,b,2,y\n", {"system": ""}),
        ("s.json", MTEB, {"split": "test"}),
        ("s.run", "q Q0 a 1 2 t\nq Q0 b 2 1 t\n".encode("utf-16"), {"encoding": "utf-16"}),
        ("s.csv", "query,contexts\nwhy so,a | b | a text\n", {"between": "|"}),
    ],
)
def test_the_message_names_the_setting_that_settles_it(tmp_path, name, content, hints):
    with pytest.raises(SetupError, match=rf'(?s)(?=.*\b{min(hints)} = ).*\[files."{name}"\]'):
        order(tmp_path / name, content)
    assert order(tmp_path / name, content, **hints)[:2] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "s.csv",
            'qid,docid,score\nq,"a\nb",1\nq,c,n/a\n',
            "line 4: the score for query q is 'n/a'",
        ),
        ("s.csv", "qid,docid,score\nq,a,1\nq,b,\n", "line 3: the score for query q is blank"),
        ("s.csv", "qid,docid,score\nq,a,1\nTotal,,1\n", "line 3: the doc_id .* is blank"),
        ("s.csv", "qid,docid,score\nq,a,1\nq,b,1,5\n", "line 3: expected 3 fields .* found 4"),
        ("s.csv", 'qid,docid,score\nq,"a,1\nq,b,2\n', "line 2: a quote opens here"),
        ("s.csv", "qid,docid,score\nq,1.23457E+11,1\n", "line 2: .* spreadsheet has rounded"),
        ("s.csv", "qid,docid,score,score\nq,a,1,2\n", "two columns are named score"),
        ("s.csv", "qid,docid,score\n", "is empty"),
        ("s.csv", "query,contexts\nwhy so,\"['a text', 'cut\"\n", "line 2: .*cut off"),
        ("s.json", '{"q": {"a": 1}, "q": {"b": 1}}', "duplicate key"),
        ("s.json", '{"q": {"a": null}}', "score for query q is blank"),
        ("s.json", "[" * 100_000, "nested past the limit of 200"),
        (
            "s.jsonl",
            '{"qid": 1, "docid": 2, "rank": 1, "x": ' + "[" * 2000 + "]" * 2000 + "}",
            "limit",
        ),
        (
            "s.jsonl",
            '{"qid": 1, "docid": 2, "rank": 1}\n' * 60 + '\n{"qid": 1}',
            "line 62: .*doc_id",
        ),
        (
            "s.jsonl",
            '{"qid": 1, "docid": "a", "rank": 1}\n' * 60
            + '{"qid": 1, "docid": "\\ud800", "rank": 2}',
            "line 61",
        ),
        (
            "s.jsonl",
            '{"qid": 1, "query": "a b", "docs": [{"text": "c d"}]}\n'
            '{"qid": 1, "query": "x", "docs": []}',
            "originals",
        ),
        ("s.parquet", {"qid": ["q"], "docid": [1.5], "rank": [1]}, "row 1: the id is 1.5"),
        ("s.parquet", b"PAR1 and no more", "not valid Parquet"),
        ("s.csv", "", "is empty"),
        ("s.csv", "query,rank,passage\nwhy so,1,a b\nTotal,1,\n", "line 3: the text .* is blank"),
        ("s.xlsx", b"PK", "Save it as CSV UTF-8"),
        ("s.csv", "```csv\nqid,docid,rank\nq,a,1\n```", "code fence"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_named(tmp_path, name, content, message):
    with pytest.raises(SetupError, match=message):
        order(tmp_path / name, content)


def test_a_query_that_was_logged_twice_counts_once(tmp_path):
    log = [{"query": "why so", "contexts": [text]} for text in ("the first", "the second")]
    assert order(tmp_path / "s.jsonl", log) == ["the first"]


def test_an_empty_passage_keeps_its_place(tmp_path):
    log = [{"query": "why so", "contexts": ["", "a text"]}, {"query": "how", "contexts": []}]
    assert order(tmp_path / "s.jsonl", log) == ["", "a text"]


def test_lists_may_change_their_form_along_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 64)
    forms = [["a b"], [], [{"text": "c d"}], [{"page_content": "e f", "score": 1}]]
    log = [{"query": f"question {n} " * 5, "contexts": form} for n, form in enumerate(forms)]
    assert order(tmp_path / "s.jsonl", log) == ["a b", "c d", "e f"]


def test_an_id_meets_its_label_in_either_unicode_form(tmp_path):
    run = write(tmp_path / "s.json", {"q": [unicodedata.normalize("NFD", "문서.pdf")]})
    board = score(write(tmp_path / "l.json", {"q": {"문서.pdf": 1}}), run, "RR")
    assert board.systems[0].scores == {"RR": 1}


def test_a_tag_is_one_value_however_it_was_typed(tmp_path):
    path = write(tmp_path / "q.csv", "id,text,kind\n1,a,How to\n2,b, how\xa0to\n3,c,\n")
    assert read_queries(Source(str(path)))[1] == {"kind": {"1": "How to", "2": "How to"}}


def test_labels_read_alike_with_no_header_and_mteb_models_go_by_their_folders(tmp_path):
    for model, scores in (("e5", {"a": 2, "b": 1}), ("bge", {"a": 1, "b": 2})):
        run = {"mteb_model_meta": {}, "default": {"test": {"q": scores}}}
        write(tmp_path / model / "Task_predictions.json", run)
    for text in ("query-id\tcorpus-id\tscore\nq\ta\t1\n", "q\ta\t1\n", "q a 1\n"):
        board = score(write(tmp_path / "test.tsv", text), tmp_path / "*/*.json", "RR")
        assert [(s.name, s.scores["RR"]) for s in board.systems] == [("e5", 1), ("bge", 0.5)]


@pytest.mark.parametrize("packing", PACKERS)
def test_an_archive_that_is_cut_or_has_no_end_is_refused(tmp_path, monkeypatch, packing):
    path = write(tmp_path / f"c.tsv.{packing}", "".join(f"d{n}\ttext\n" for n in range(999)))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(SetupError, match="cannot be read"):
        read_documents([Source(str(path))], {"d1"})
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 1 << 16)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 1 << 18)
    path.write_bytes(PACKERS[packing]((b"d\t" + b"x" * 20_000 + b"\n") * 400))
    monkeypatch.setattr(files, "_MAX_COMPRESSION_RATIO", 20)
    with pytest.raises(SetupError, match="unpacks to more than the limit"):
        read_documents([Source(str(path))], {"d1"})


def test_the_stated_limits_hold_for_gzip_parquet_and_xml(tmp_path):
    member = PACKERS["gz"]((b"d\t" + b"x" * 100_000 + b"\n") * 100)
    (tmp_path / "c.tsv.gz").write_bytes(member * 1000)  # 10 GB
    rows = pl.select(id=pl.repeat(1, 30_000_000, dtype=pl.Int8), text=pl.lit(True))
    rows.write_parquet(tmp_path / "c.parquet", row_group_size=10**8, statistics=False)
    for name in ("c.tsv.gz", "c.parquet"):
        with pytest.raises(SetupError, match="limit of 200 times its size"):
            read_documents([Source(str(tmp_path / name))], {"d1"})
    laughs = '<!DOCTYPE t [<!ENTITY a "aa">]><topics><topic number="1">&a;</topic></topics>'
    with pytest.raises(SetupError, match="declares entities"):
        read_queries(Source(str(write(tmp_path / "t.xml", laughs))))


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
    found = read_documents(
        [Source(str(write(tmp_path / name, WRITERS[name](rows))))], {r["id"] for r in rows}
    )
    assert found.select(*rows[0]).to_dicts() == [
        {k: normalised(v) for k, v in r.items()} for r in rows
    ]


@given(
    st.lists(texts, min_size=1, max_size=4, unique_by=normalised),
    st.sampled_from([repr, json.dumps]),
)
def test_any_list_of_passages_comes_back_from_a_cell(tmp_path, passages, spell):
    log = [{"query": "why so", "contexts": spell(passages)}]
    assert order(tmp_path / "s.csv", log) == list(map(normalised, passages))


@given(
    st.dictionaries(st.sampled_from("abcdef"), st.floats(allow_nan=False), min_size=1),
    st.sampled_from(["csv", "tsv", "json", "jsonl", "parquet"]),
)
def test_any_scores_give_the_one_ordering(tmp_path, scores, ending):
    rows = [{"qid": "q", "docid": key, "score": value} for key, value in scores.items()]
    expected = sorted(scores, key=lambda key: (scores[key], key), reverse=True)
    assert order(tmp_path / f"s.{ending}", rows) == expected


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
    "mteb.json": MTEB,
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
    path = Source(str(write(tmp_path / name, data)))
    for read in (
        lambda: order(tmp_path / name, data, by_id="log" not in name),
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


@pytest.mark.parametrize("content", ["x^ Q0 a 1 2 t\nx^ Q0 b 2 1 t\n", "x^\ta\t2.5\nx^\tb\t1.5\n"])
def test_text_that_starts_like_an_archive(tmp_path, content):
    assert order(tmp_path / "s.run", content) == ["a", "b"]


def test_a_long_log_that_ends_in_empty_lists(tmp_path):
    first = json.dumps({"qid": 1, "query": "a b", "docs": [{"text": "c d"}]})
    rest = (json.dumps({"qid": n, "query": "x" * 2**20, "docs": []}) for n in range(2, 12))
    assert order(tmp_path / "s.jsonl", "\n".join([first, *rest])) == ["c d"]
