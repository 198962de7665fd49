"""Queries and documents: the same texts and tags however they were saved, or a clear error."""

import gzip
import json
import unicodedata

import pytest

from evalcluster import SetupError
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.queries import read_queries
from evalcluster.inputs.sources import Source
from evalcluster.workspace.inputs import StudyInputs
from evalcluster.workspace.pool_source import PoolNeed
from tests.support.forms import WAYS_TO_SAVE, source, write


@pytest.mark.parametrize("saved", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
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


@pytest.mark.slow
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


def test_other_columns_of_the_queries_are_tags_that_the_store_keeps(make):
    folder = make(queries=2)
    rows = zip(folder.queries.items(), ("keyword", ""), strict=True)
    lines = "".join(f"{key}\t{kind}\t{text}\n" for (key, text), kind in rows)
    (folder.path / "queries.tsv").write_text("id\tkind\ttext\n" + lines)
    folder.run()
    workspace = folder.study._open()
    tags = workspace.pool(PoolNeed.IDS).tags
    assert tags == workspace.snapshots.latest_pool().tags == {"kind": {"q000": "keyword"}}


def test_unchanged_files_are_not_parsed_again_and_any_edit_shows(make, monkeypatch):
    folder = make(queries=2)
    folder.run()
    workspace = folder.study._open()
    with monkeypatch.context() as patch:
        patch.setattr(StudyInputs, "read_runs", lambda _: pytest.fail("the runs were parsed"))
        pool = workspace.pool(PoolNeed.HASHES_OR_SAVED)
    assert pool.pairs.equals(workspace.pool(PoolNeed.TEXTS).pairs)
    assert pool.ranks.equals(workspace.pool(PoolNeed.TEXTS).ranks)
    edited = min(folder.pairs)[1]
    folder.documents[edited] = folder.documents[edited].upper()  # the file keeps its size
    assert folder.save().study.compare().pool.pending > 0


def test_a_tag_is_one_value_however_it_was_typed(tmp_path):
    path = write(tmp_path / "q.csv", "id,text,kind\n1,a,How to\n2,b, how\xa0to\n3,c,\n")
    assert read_queries(Source(str(path)))[1] == {"kind": {"1": "How to", "2": "How to"}}


@pytest.mark.parametrize(
    "text", ["a\tinput\nb\tmouse\n", "Queries, text, id\nid\ttext\na\tinput\nb\tmouse\n"]
)
def test_queries_keep_their_first_row_and_their_ids(tmp_path, text):
    queries, _ = read_queries(source(tmp_path / "q.tsv", text))
    assert queries.select("id", "text").rows() == [("a", "input"), ("b", "mouse")]


def test_a_shard_may_be_named_like_a_file_about_the_corpus(tmp_path):
    for name in ("state-laws", "license-terms"):
        write(tmp_path / f"c/{name}.jsonl", [{"id": name, "text": "a text"}])
    write(tmp_path / "c/state.json", json.dumps({"split": None}))
    assert (
        read_documents([Source(str(tmp_path / "c"))], {"state-laws", "license-terms"}).height == 2
    )
