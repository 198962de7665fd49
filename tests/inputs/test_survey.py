"""What `init` makes of the files in a folder."""

import json
from pathlib import Path

import pytest

from evalcluster import Study
from evalcluster.inputs.survey import survey
from tests.support.forms import write


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_init_takes_no_answers_for_a_run_and_says_what_it_left_out(tmp_path):
    write(Path("queries.jsonl"), [{"query_id": "q1", "query": "why so", "doc_ids": ["1"]}])
    write(Path("testset.jsonl"), [{"question": "why so", "contexts": ["a text"]}])
    write(Path("gold.json"), json.dumps({"q1": {"1": 1}}))
    write(Path("bm25.json"), json.dumps({"q1": {"1": 3.2}}))
    write(Path("b.csv"), "question,contexts\n배송,이틀\n".encode("cp949"))
    inputs = survey(tmp_path)
    assert (inputs.runs, inputs.labels) == (["bm25.json"], ["gold.json"])
    assert inputs.queries == ["queries.jsonl", "testset.jsonl"]
    assert any("not understood: b.csv" in note for note in Study.init(tmp_path).notes)
