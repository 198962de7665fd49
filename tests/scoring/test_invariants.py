"""What holds for any study: scores depend on its own pool alone, and ranges hold the truth."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster import score
from tests.support.studies import Folder, write_labels

DOCUMENTS = [f"d{number}" for number in range(8)]
rankings = st.lists(st.sampled_from(DOCUMENTS), min_size=1, max_size=4, unique=True)
label_sets = st.fixed_dictionaries(dict.fromkeys(DOCUMENTS, st.integers(0, 2)))


def compare_on_one_query(path, runs, labels, metrics):
    """Returns the systems s0, s1, ... by name, from a study with one ranking for each."""
    judge = {"provider": "labels", "path": "labels.qrels"}
    folder = Folder(path, judge, queries=1, systems=0, metrics=metrics)
    folder.runs = {f"s{number}": {"q000": ranking} for number, ranking in enumerate(runs)}
    write_labels(folder.save().path / "labels.qrels", {"q000": {"unpooled": 2, **labels}})
    return {system.name: system for system in folder.study.compare().systems}


@given(st.lists(rankings, min_size=3, max_size=5), label_sets, st.integers(1, 4))
def test_adding_a_system_changes_no_precision_no_dcg_and_no_order(tmp_path, runs, labels, cutoff):
    same_score = [f"P@{cutoff}", f"DCG@{cutoff}"]
    same_order = [f"R@{cutoff}", f"AP@{cutoff}", f"nDCG@{cutoff}"]
    before = compare_on_one_query(tmp_path, runs[:-1], labels, same_score + same_order)
    after = compare_on_one_query(tmp_path, runs, labels, same_score + same_order)
    for name, metric in itertools.product(before, same_score):
        assert after[name].scores[metric] == before[name].scores[metric]
    for (first, second), metric in itertools.product(itertools.permutations(before, 2), same_order):
        gap_before = before[first].scores[metric] - before[second].scores[metric]
        gap_after = after[first].scores[metric] - after[second].scores[metric]
        assert (gap_before > 1e-12) == (gap_after > 1e-12)


@given(
    runs=st.lists(rankings, min_size=2, max_size=3),
    labels=label_sets,
    missing=st.lists(st.sampled_from(DOCUMENTS), max_size=2, unique=True),
)
def test_a_range_holds_every_score_the_missing_grades_could_give(tmp_path, runs, labels, missing):
    metrics = [f"{name}@3" for name in ("nDCG", "P", "R", "DCG", "AP", "APfound", "RR", "Success")]
    metrics.append("nDCG(gains={0:1,1:0,2:5})@4")
    known = {document: grade for document, grade in labels.items() if document not in missing}
    incomplete = compare_on_one_query(tmp_path, runs, known, metrics)

    # Each way to fill in the missing grades becomes a query, so that one call scores them all.
    pool = {document for ranking in runs for document in ranking}
    completions = {}
    for grades in itertools.product(range(3), repeat=len(missing)):
        completed = known | dict(zip(missing, grades, strict=True))
        completions[f"q{len(completions)}"] = {document: completed[document] for document in pool}
    systems = {f"s{n}": dict.fromkeys(completions, ranking) for n, ranking in enumerate(runs)}
    for system in score(completions, systems, metrics, per_query=True).systems:
        for metric, possible in system.per_query.items():
            exact = incomplete[system.name].scores[metric]
            low, high = incomplete[system.name].ranges.get(metric, (exact, exact))
            assert low - 1e-9 <= min(possible.values()) <= max(possible.values()) <= high + 1e-9


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
def test_the_order_of_adding_and_other_studies_in_the_store_leave_no_trace(make, simulator, seed):
    chance = random.Random(seed)
    metrics = ["nDCG@5", "R@5", "AP@5"]
    alone = make(folder="alone", systems=4, metrics=metrics)
    expected = alone.run()

    other = make(folder="other", systems=0, name="other", metrics=["P@9"], store="../shared")
    other.runs["deep"] = {query: chance.sample(list(other.documents), 9) for query in other.queries}
    other.save().run()

    growing = make(folder="growing", systems=0, metrics=metrics, store="../shared")
    for name in chance.sample(list(alone.runs), 4):
        growing.runs[name] = alone.runs[name]
        growing.settings["runs"] = [f"runs/{name}.run" for name in growing.runs]
        result = growing.save().run()
    assert (result.systems, result.best) == (expected.systems, expected.best)
