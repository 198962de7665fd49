"""Files that are damaged or past a limit give an error that says what is wrong, and where."""

import polars as pl
import pytest

from evalcluster import SetupError
from evalcluster.inputs import files
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.queries import read_queries
from evalcluster.inputs.sources import Source
from tests.support.forms import PACKERS, ranked_results, source, write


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
        ranked_results(tmp_path / name, content)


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
        read_queries(source(tmp_path / "t.xml", laughs))
