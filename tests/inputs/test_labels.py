"""Labels: how they are read, and matched to runs."""

import unicodedata

import pytest

from evalcluster import SetupError, Study, score
from tests.support.forms import write


def test_ids_with_spaces_are_read_and_refused_only_by_trec(tmp_path):
    write(tmp_path / "s.csv", "query,docid,rank\n=1+1,my doc.pdf,1\n=1+1,b,2\n")
    write(tmp_path / "quepid.csv", "query,docid,rating\n=1+1,my doc.pdf,\n=1+1,b,1.0\nempty,,\n")
    judge = {"provider": "labels", "path": tmp_path / "quepid.csv", "missing": 0}
    study = Study.build("x", runs=tmp_path / "s.csv", judges={"j": judge}, metrics=["RR@2"])
    assert study.compare().systems[0].scores == {"RR@2": 0.5}
    with pytest.raises(SetupError, match=r"cannot hold ids with spaces.*my doc.pdf"):
        study.export(tmp_path / "out.qrels")
    for name in ("out.json", "out.parquet", "out.csv"):
        study.export(tmp_path / name)
        assert (
            score(tmp_path / name, tmp_path / "s.csv", "Judged@2").systems[0].scores["Judged@2"]
            == 1
        )
    assert "\n'=1+1,b,1\n" in (tmp_path / "out.csv").read_text()


def test_an_id_meets_its_label_in_either_unicode_form(tmp_path):
    run = write(tmp_path / "s.json", {"q": [unicodedata.normalize("NFD", "문서.pdf")]})
    board = score(write(tmp_path / "l.json", {"q": {"문서.pdf": 1}}), run, "RR")
    assert board.systems[0].scores == {"RR": 1}


def test_labels_read_alike_with_no_header_and_mteb_models_go_by_their_folders(tmp_path):
    for model, scores in (("e5", {"a": 2, "b": 1}), ("bge", {"a": 1, "b": 2})):
        run = {"mteb_model_meta": {}, "default": {"test": {"q": scores}}}
        write(tmp_path / model / "Task_predictions.json", run)
    for text in ("query-id\tcorpus-id\tscore\nq\ta\t1\n", "q\ta\t1\n", "q a 1\n"):
        board = score(write(tmp_path / "test.tsv", text), tmp_path / "*/*.json", "RR")
        assert [(s.name, s.scores["RR"]) for s in board.systems] == [("e5", 1), ("bge", 0.5)]
