"""The store's format is as documented, and stores of older and newer versions are respected."""

import json
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest

from evalcluster import Study
from evalcluster.grading.results import PoolCounts
from tests.support.docs import blocks
from tests.support.stores import add_systems_and_run, store_files

FORMAT_1_STUDY = Path(__file__).parents[1] / "stores/format-1"


def test_the_documented_duckdb_query_reads_the_store(make, monkeypatch):
    folder = make()
    result = folder.run()
    (sql,) = blocks("store.md", "sql")
    monkeypatch.chdir(folder.path)
    rows = duckdb.sql(sql).fetchall()
    assert {checkpoint for checkpoint, *_ in rows} == {result.checkpoint}
    assert {(query, document) for _, query, document, *_ in rows} == folder.text_pairs


def test_text_hashes_and_checkpoint_definitions_are_as_documented(make):
    folder = make(queries=1, systems=1, depth=1, documents=1)
    folder.queries["q000"] = "cafe\u0301"  # not in NFC
    folder.save()
    (folder.path / "corpus.jsonl").write_text('{"id": "d0", "title": "T", "text": "a\\r\\nb"}')
    checkpoint = folder.run().checkpoint
    (row,) = folder.rows()
    assert row["query_hash"] == "45b8a3270caee896fbcc47b96fff2c2c"
    assert row["doc_hash"] == "da088cfddfc3b1a3e335c14343a97b41"
    definition = json.loads((folder.path / f"store/checkpoints/{checkpoint}.json").read_text())
    assert set(definition) == {"model", "prompt", "scale", "schema", "temperature", "window"}


def test_everything_in_a_store_of_format_1_can_be_read(tmp_path):
    """Users have stores like this one, so the fixture must never be regenerated."""
    copy = shutil.copytree(FORMAT_1_STUDY, tmp_path / "study")
    study = Study(copy)
    assert study.plan().pool == PoolCounts(20, 19, 0, 0, 1)
    assert study.store.verify().damaged == {}
    assert [failure.kind for failure in study.store.failures().failures] == ["refusal"]
    assert [check.pairs for check in study.drift_history().checks] == [19]
    shutil.rmtree(copy / "runs")  # so that the export has to use the stored snapshot
    study.export(tmp_path / "now.qrels")
    assert (tmp_path / "now.qrels").read_text() == (copy / "out.qrels").read_text()


@pytest.mark.parametrize(
    "command", ["run", "plan", "store compact", "store forget d0", "store verify"]
)
def test_a_store_of_a_newer_format_is_refused_and_left_untouched(make, command):
    folder = make(queries=1)
    folder.run()
    (folder.path / "store/format.json").write_text('{"version": 2}')
    before = store_files(folder)
    output = folder.cli(*command.split())
    assert output.status == 2
    assert "Upgrade evalcluster" in output.err
    assert store_files(folder) == before


def test_files_are_never_rewritten_and_each_text_is_stored_once(make):
    folder = make(documents=40)
    folder.run()
    before = store_files(folder)
    folder.run()
    assert store_files(folder) == before
    add_systems_and_run(folder, 3)
    assert before.items() < store_files(folder).items()
    pooled_texts = {text for pair in folder.text_pairs for text in pair}
    assert sorted(row["text"] for row in folder.rows("texts")) == sorted(pooled_texts)
    assert len(list(folder.path.glob("store/studies/test/snapshots/*"))) == 4


def test_git_ignores_a_new_store_folder(make):
    folder = make(queries=1)
    folder.run()
    subprocess.run(["git", "init", "-q"], cwd=folder.path, check=True)
    untracked = subprocess.check_output(["git", "status", "--short"], cwd=folder.path, text=True)
    assert "corpus.jsonl" in untracked
    assert "store" not in untracked


def test_a_store_in_a_folder_that_has_other_files_is_not_hidden_from_git(make):
    folder = make(queries=1, store=".")
    folder.run()
    assert not (folder.path / ".gitignore").exists()
