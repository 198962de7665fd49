"""Runs and logs that could be misread: the right results, or an error that names the setting."""

import json
from pathlib import Path

import pytest

from evalcluster import SetupError, Study
from evalcluster.inputs import files
from evalcluster.workspace.pool_source import PoolNeed
from tests.support.forms import MTEB_PREDICTIONS, ranked_results, write

A = "one a"  # two results, which do as ids and as texts
B = "two b"
RISING = "qid,docid,rank,score\n" + "".join(f"q{n},a,1,0.1\nq{n},b,2,0.2\n" for n in range(10))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "file_settings"),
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
        ("s.json", MTEB_PREDICTIONS, {"split": "test"}),
        ("s.run", "q Q0 a 1 2 t\nq Q0 b 2 1 t\n".encode("utf-16"), {"encoding": "utf-16"}),
        ("s.csv", "query,contexts\nwhy so,a | b | a text\n", {"between": "|"}),
    ],
)
def test_an_ambiguous_table_names_the_setting_that_settles_it(
    tmp_path, name, content, file_settings
):
    with pytest.raises(
        SetupError, match=rf'(?s)(?=.*\b{min(file_settings)} = ).*\[files."{name}"\]'
    ):
        ranked_results(tmp_path / name, content)
    assert ranked_results(tmp_path / name, content, **file_settings)[:2] == ["a", "b"]


@pytest.mark.parametrize(
    ("rows", "file_settings"),
    [
        ([{"contexts": ["x y"], "passages": [A]}], {"text": "passages"}),
        ([{"doc_ids": ["x"], "results": [A]}], {"doc_id": "results"}),
        ([{"doc_ids": [A], "contexts": ["x y", "y z"]}], {"doc_id": "doc_ids"}),
        ([{"doc_id": A, "score": 1, "rerank_score": 2}], {"score": "score"}),
        ([{"system": "You are ACME's bot", "contexts": [A]}], {"system": ""}),
        ([{"context": f"{A}|{B}", "score": 1}], {"between": "|"}),
        ([{"context": f"{A}|{B}"}] * 2, {"between": "|"}),
    ],
)
def test_an_ambiguous_log_names_the_setting_that_settles_it(rows, file_settings):
    log = [{"query": "why so", **row} for row in rows]
    with pytest.raises(SetupError, match=f"{min(file_settings)} = "):
        ranked_results(Path("s.jsonl"), log)
    assert ranked_results(Path("s.jsonl"), log, **file_settings)[0] == A


@pytest.mark.parametrize(
    "fields",
    [
        {"doc_ids": ["x", "y"], "retrieved_ids": [A, B]},
        {"doc_id": "x", "retrieved_doc_ids": [A, B]},
        {"context": ["x y"], "retrieved_chunks": [A, B]},
        {"contexts": ["x y", "y z"], "retrieved_documents": [{"text": A}, {"text": B}]},
        {"result": "An answer.", "source_documents": [A, B]},
        {"doc_ids": [A, B], "contexts": ["x y", "y z"]},
        {"contexts": [[A, 0.9], [B, 0.1]]},
        {"results": [[B, 0.1], [A, 0.9]]},
        {"contexts": [{"text": A}, {"page_content": B}]},
        {"contexts": [{"text": A}, B]},
        {"doc_id": [B, A], "score": [0.1, 0.9]},
        {"hits": [{"id": k, "score": -n, "rerank_score": n} for n, k in enumerate([B, A])]},
    ],
)
def test_what_was_retrieved_is_read(fields):
    assert ranked_results(Path("s.jsonl"), [{"query": "why so", **fields}]) == [A, B]


@pytest.mark.parametrize("late", [{"content": B}, [B, 0.5]])
@pytest.mark.parametrize("usual", [A, {"text": A}])
def test_a_list_may_change_its_form_far_down(usual, late):
    log = [{"query": f"why {n}", "contexts": [usual if n < 60 else late]} for n in range(61)]
    assert sorted(ranked_results(Path("s.jsonl"), log)) == [A] * 60 + [B]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("qid,docid,docno,score\nq,0,1,2\nq,4,5,1\n", ["1", "5"]),
        ("qid,doc_ids\nq,[ 1 20  3]\n", ["1", "20", "3"]),
        (f"query,passage\nwhy,{A}\nwhy,{B}\nhow,{A}\nwhy,c d\n", [A, B, A]),
        (f"query,rank,passage\nwhy,1,{A}\nwhy,2,{B}\nwhy,1,c d\nwhy,2,e f\nwhy,3,g h\n", [A, B]),
    ],
)
def test_ids_lists_and_repeated_queries_in_csv(text, expected):
    assert ranked_results(Path("s.csv"), text) == expected


@pytest.mark.parametrize(("score", "note"), [("", "listed twice"), (",score", "lie apart")])
def test_a_query_that_comes_again_further_down_is_noted(score, note):
    rows = (f"why,{A}", f"why,{B}", f"how,{A}", "why,c d")
    text = f"query,passage{score}\n" + "".join(f"{row}{score and ',1'}\n" for row in rows)
    study = Study.build("x", runs=write(Path("s.csv"), text), judges={"j": {"provider": "local"}})
    assert any(note in str(pool_note) for pool_note in study._open().pool(PoolNeed.IDS).notes)


def test_a_query_that_was_logged_twice_counts_once(tmp_path):
    log = [{"query": "why so", "contexts": [text]} for text in ("the first", "the second")]
    assert ranked_results(tmp_path / "s.jsonl", log) == ["the first"]


def test_an_empty_passage_keeps_its_place(tmp_path):
    log = [{"query": "why so", "contexts": ["", "a text"]}, {"query": "how", "contexts": []}]
    assert ranked_results(tmp_path / "s.jsonl", log) == ["", "a text"]


def test_lists_may_change_their_form_along_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 64)
    forms = [["a b"], [], [{"text": "c d"}], [{"page_content": "e f", "score": 1}]]
    log = [{"query": f"question {n} " * 5, "contexts": form} for n, form in enumerate(forms)]
    assert ranked_results(tmp_path / "s.jsonl", log) == ["a b", "c d", "e f"]


def test_a_long_log_that_ends_in_empty_lists(tmp_path):
    first = json.dumps({"qid": 1, "query": "a b", "docs": [{"text": "c d"}]})
    rest = (json.dumps({"qid": n, "query": "x" * 2**20, "docs": []}) for n in range(2, 12))
    assert ranked_results(tmp_path / "s.jsonl", "\n".join([first, *rest])) == ["c d"]


@pytest.mark.parametrize(
    ("results", "file_settings"),
    [
        ("['a', 'b']", {}),
        ("[{'id': 'a', 'score': 0}, {'id': 'b', 'score': 1}]", {"order": "lowest"}),
    ],
)
def test_a_number_beside_a_list_does_not_order_its_results(tmp_path, results, file_settings):
    row = f'q,"{results}",0.5\n'
    with_header = ranked_results(tmp_path / "s.csv", f"qid,docid,score\n{row}", **file_settings)
    assert ranked_results(tmp_path / "s.csv", row, **file_settings) == with_header == ["a", "b"]
