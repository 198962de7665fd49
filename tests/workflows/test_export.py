"""`export`: the pool's judgments as qrels or Parquet."""

import polars as pl
import pytest


def test_exported_qrels_give_the_same_scores(judged):
    judged.settings["metrics"] = ["nDCG@5", "AP@5", "R@3", "RR@5"]
    result = judged.save().run()
    qrels = judged.path / "all.qrels.gz"
    assert judged.cli("export", "--output", qrels).status == 0
    rescored = judged.study.score(qrels, judged.path / "runs/*", result.metrics)
    assert rescored.systems == result.systems


def test_parquet_has_the_studys_ids_and_the_reasoning(judged, simulator):
    judged.documents["d1"] = judged.documents["d0"]  # so that two ids share their judgments
    judged.save().run()
    judged.study.export(judged.path / "out.parquet")
    table = pl.read_parquet(judged.path / "out.parquet")
    grades = {(query, document): grade for query, document, grade, *_ in table.rows()}
    assert grades == judged.expected_grades(simulator)
    assert table["reasoning"].str.starts_with("On a scale").all()


def test_it_needs_only_the_store(judged, simulator):
    judged.delete_inputs()
    assert judged.grades() == judged.expected_grades(simulator)


@pytest.mark.parametrize(
    "name", ["queries.tsv", "runs/../runs/s0.run", "store/judgments/x.parquet", "runs"]
)
def test_it_overwrites_no_input_and_nothing_in_the_store(judged, name):
    assert judged.cli("export", "--output", judged.path / name).status == 2
    assert judged.run().calls == 0
