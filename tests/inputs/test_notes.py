"""A pool's notes, as the store keeps them and as reports show them."""

import json
import shutil

from evalcluster.inputs.notes import NoteKind
from evalcluster.workflows.submit.bundle import read_staged_pool, study_files
from evalcluster.workspace.pool_source import PoolNeed

FILES_ABSENT = "Input files are absent, so this is the study as the store saw it at its last run."


def reported_notes(folder):
    """Returns the notes of a report with text, and of one without."""
    return [folder.study.report(folder.path / "r.html", text=text).notes for text in (True, False)]


def test_a_snapshot_with_only_sentences_gives_the_same_notes(make, monkeypatch):
    folder = make()
    monkeypatch.chdir(folder.path)
    folder.runs["s0"]["stray:why."] = folder.runs["s0"].pop("q000")
    folder.save().run()
    notes = folder.study._open().pool(PoolNeed.IDS).notes
    assert [note.kind for note in notes] == [NoteKind.UNKNOWN_QUERIES, NoteKind.UNANSWERED_QUERIES]
    with_text = [
        "Queries that are not in queries.tsv are left out: s0 (1: stray:why.).",
        "Unanswered queries score 0: s0 (1: q000).",
    ]
    no_text = ["Queries that are not in queries.tsv are left out.", "Unanswered queries score 0."]
    assert reported_notes(folder) == [with_text, no_text]

    (file,) = folder.path.glob("**/snapshots/*.json")
    snapshot = json.loads(file.read_text())
    assert snapshot["pool"]["notes"] == with_text
    del snapshot["pool"]["structured_notes"], snapshot["seal"]
    file.write_text(json.dumps(snapshot))
    assert folder.study._open().snapshots.latest_pool().notes == notes
    assert reported_notes(folder) == [with_text, no_text]
    folder.run()
    assert list(folder.path.glob("**/snapshots/*.json")) == [file]

    shutil.rmtree(folder.path / "runs")
    assert reported_notes(folder) == [[*with_text, FILES_ABSENT], [*no_text, FILES_ABSENT]]


def test_a_bundle_carries_the_notes(make, tmp_path):
    folder = make()
    del folder.runs["s0"]["q000"]
    workspace = folder.save().study._open(will_judge=True)
    for name, data in study_files(workspace, [workspace.judge(None)], with_pool=True).items():
        (tmp_path / name).write_bytes(data)
    notes = workspace.pool(PoolNeed.IDS).notes
    assert [note.kind for note in notes] == [NoteKind.UNANSWERED_QUERIES]
    assert read_staged_pool(tmp_path).notes == notes
