"""`store forget` removes a document's text for good, and keeps its grades."""

import pyarrow.parquet as pq

from tests.support.stores import store_files
from tests.support.studies import judge_on


def all_stored_text(folder):
    """Returns everything in the study's store as one string, with Parquet files decompressed."""
    contents = []
    for path, data in store_files(folder).items():
        if path.suffix == ".parquet":
            contents.append(pq.ParquetFile(path).read().to_pylist())
        else:
            contents.append(data)
    return str(contents)


def test_forget_removes_a_document_everywhere_and_keeps_its_grades(make, simulator):
    # Two versions of the text, each under two ids, seen by two judges, with some failed replies.
    folder = make(depth=4, documents=4)
    folder.settings["judges"]["claude"] = judge_on(simulator, "anthropic")
    folder.settings["judge"] = "main"
    simulator.fault = lambda call: "off-scale" if call.query == folder.queries["q000"] else None
    for version in ("Secret, first version", "Secret, edited"):
        folder.documents["d1"] = folder.documents["d2"] = version
        folder.save().run(judge=["main", "claude"])
    scores_before = folder.study.compare().systems
    (folder.path / "store/texts/.abandoned.tmp").write_text("Secret")  # as a killed writer leaves
    for table in ("judgments", "failures", "texts"):
        assert "Secret" in str(folder.rows(table))

    # One unknown id stops the whole command.
    assert folder.cli("store", "forget", "d1", "nobody").status == 2
    assert "Secret" in all_stored_text(folder)

    assert folder.cli("store", "forget", "d1").status == 0
    assert "Secret" not in all_stored_text(folder)
    assert folder.documents["d0"] in all_stored_text(folder)
    assert folder.study.compare().systems == scores_before

    # Neither compaction nor another run brings the text back.
    folder.study.store.compact()
    simulator.fault = lambda call: "refusal"
    folder.run()
    assert "Secret" not in all_stored_text(folder)


def test_forget_keeps_another_studys_document_of_the_same_id_unless_asked(make):
    ours = make(depth=2, documents=2)
    theirs = make(folder="b", name="b", store="../study/store")
    theirs.documents["d1"] = "Their own words"
    ours.run()
    theirs.save().run()
    assert "--all-studies" in ours.study.store.forget("d1").notes[0]
    assert "Their own words" in all_stored_text(ours)
    ours.study.store.forget("d1", all_studies=True)
    assert "Their own words" not in all_stored_text(ours)
