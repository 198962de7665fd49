"""`versus`: two systems head to head, query by query."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.labelled import LabelledFolder


def test_the_queries_said_to_be_needed_break_the_tie_four_times_in_five(tmp_path):
    folder = LabelledFolder(tmp_path / "study", queries=40, systems=0, metrics=["P@1"])
    gaps = [1] * 14 + [-1] * 10 + [0] * 16
    for name, winning_gap in (("a", 1), ("b", -1)):
        rankings = (["d1" if gap == winning_gap else "d0"] for gap in gaps)
        folder.runs[name] = dict(zip(folder.queries, rankings, strict=True))
    result = folder.save().study.versus("a", "b")
    assert (result.wins, result.ties, result.losses, result.best) == (14, 16, 10, ["a", "b"])
    assert result.swap_probability == folder.study.compare().systems[1].swap_probability
    assert folder.study.health().ties[0].more_queries == result.more_queries

    size = 40 + result.more_queries
    samples = np.random.default_rng(0).choice(gaps, (2000, size))
    is_significant = samples.mean(axis=1) > 1.645 * samples.std(axis=1) / size**0.5
    assert 0.77 < is_significant.mean() < 0.86


def test_labels_need_no_corpus(with_attributes):
    del with_attributes.settings["corpus"]
    (query,) = with_attributes.save().study.versus("bm25", "h64-0.5", queries="q004").differing
    assert query.query == with_attributes.queries["q004"]
    assert [(document.grade, document.text) for document in query.documents[:2]] == [(2, None)] * 2


def test_the_queries_that_differ_most_come_with_their_results(judged, simulator):
    grades = judged.expected_grades(simulator)
    result = judged.study.versus("s0", "s1", queries=12, documents=3, metric="DCG@2")

    def dcg(system, query):
        top_two = enumerate(judged.runs[system][query][:2])
        return sum(grades[query, document] / np.log2(rank + 2) for rank, document in top_two)

    gaps = sorted((abs(dcg("s0", q) - dcg("s1", q)) for q in judged.queries), reverse=True)
    shown_gaps = [abs(query.difference.value) for query in result.differing]
    assert shown_gaps == pytest.approx([gap for gap in gaps if gap])
    for query in result.differing:
        assert query.query == judged.queries[query.query_id]
        assert len(query.documents) == 4
        for document in query.documents:
            ranking = judged.runs[document.system][query.query_id]
            other_ranking = judged.runs["s1" if document.system == "s0" else "s0"][query.query_id]
            other_ranks = {doc_id: rank for rank, doc_id in enumerate(other_ranking, 1)}
            assert document.doc_id == ranking[document.rank - 1]
            assert document.other_rank == other_ranks.get(document.doc_id)
            assert document.grade == grades[query.query_id, document.doc_id]
            assert document.text == judged.documents[document.doc_id]
            assert document.text[:20] in document.reasoning


def test_it_needs_only_the_store(judged, simulator):
    options = {"queries": 12, "documents": 3, "metric": "DCG@2"}
    from_files = judged.study.versus("s0", "s1", **options)
    judged.delete_inputs()
    from_store = judged.study.versus("s0", "s1", **options)
    assert replace(from_store, notes=[]) == replace(from_files, notes=[])
    assert not simulator.calls


def test_it_shows_the_text_of_a_new_system_and_none_that_was_forgotten(judged):
    forgotten = judged.runs["s0"]["q000"][0]
    judged.study.store.forget([forgotten])
    judged.documents["new"] = "not yet in the store"
    judged.runs["s3"] = {query: ["new"] for query in judged.queries}
    (query,) = judged.save().study.versus("s0", "s3", queries="q000").differing
    texts = {document.doc_id: document.text for document in query.documents}
    assert texts == {doc_id: judged.documents[doc_id] for doc_id in texts} | {forgotten: None}
    assert "new" in texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bm25 bm52", "no system bm52"),
        ("bm25 bm25", "two different systems"),
        ("bm25 h64-0.5 --query q9", "no query q9"),
        ("bm25 h64-0.5 --documents 0", "from 1 up"),
    ],
)
def test_bad_arguments_are_explained(with_attributes, arguments, message):
    output = with_attributes.cli("versus", *arguments.split())
    assert output.status == 2
    assert message in output.err
