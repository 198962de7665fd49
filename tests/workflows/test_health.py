"""`health`: what each system adds to the pool, checked against a study without that system."""

import itertools

import pytest

from tests.support.labelled import LabelledFolder
from tests.support.studies import scores_by_system


def test_a_family_can_matter_to_the_pool_when_none_of_its_members_does(with_attributes):
    result = with_attributes.study.health()
    assert {system.name: system.unique for system in result.systems if system.unique} == {
        "bm25": 24
    }
    hybrid = next(family for family in result.families if family.name == "hybrid")
    assert (hybrid.unique, hybrid.unique_relevant) == (5 * 12, 4 * 12)
    assert (hybrid.rank, hybrid.rank_left_out, hybrid.score_left_out.value) == (1, 2, 0)
    (tie,) = result.ties
    assert (tie.system, tie.difference.value, tie.more_queries) == ("h256-1.0", 0, None)


def count_swaps(before, after):
    """Returns how many pairs of the systems in `after` were in the other order in `before`."""
    return sum(
        before[higher] > before[lower] + 1e-9 and round(after[higher], 9) < round(after[lower], 9)
        for higher, lower in itertools.permutations(after, 2)
    )


@pytest.mark.parametrize("metric", ["nDCG@5", "AP@3", "APfound@5", "P(rel=2)@5"])
def test_leaving_out_matches_a_study_without_the_system(tmp_path, metric):
    folder = LabelledFolder(tmp_path / "study", systems=6, documents=60, metrics=[metric])
    folder.settings["depth"] = 5
    folder.labels["q003"] = dict.fromkeys(folder.documents, 0)
    result = folder.save().study.health()
    assert result.nothing_relevant == ["q003"]

    all_scores = scores_by_system(folder.study.compare())
    all_runs, all_labels, all_pairs = folder.runs, folder.labels, folder.pairs
    for system in result.systems[:3]:
        folder.runs = {name: run for name, run in all_runs.items() if name != system.name}
        folder.labels = all_labels
        unique_pairs = all_pairs - folder.pairs
        scores_without = scores_by_system(folder.save().study.compare())
        assert system.unique == len(unique_pairs)
        assert system.swaps == count_swaps(all_scores, scores_without)

        # Its own score is as if the pairs that only it retrieves were not relevant.
        folder.runs = all_runs
        folder.labels = {query: dict(grades) for query, grades in all_labels.items()}
        for query, document in unique_pairs:
            folder.labels[query][document] = 0
        expected = scores_by_system(folder.save().study.compare())[system.name]
        assert system.score_left_out.value == pytest.approx(expected)


def test_a_system_that_decides_the_order_of_others_is_named(tmp_path):
    """a leads on recall only because `wide` finds so much on the queries where b is ahead."""
    folder = LabelledFolder(tmp_path / "study", queries=20, systems=0, metrics=["R@5"])
    a_ahead = {"a": ["d1"], "b": ["d0"], "wide": ["d0"]}
    b_ahead = {"a": ["d0"], "b": ["d1"], "wide": ["d2", "d4", "d5"]}
    for number, query in enumerate(folder.queries):
        for name, ranking in (a_ahead if number < 9 else b_ahead).items():
            folder.runs.setdefault(name, {})[query] = ranking
    wide = next(system for system in folder.save().study.health().systems if system.name == "wide")
    assert (wide.swaps, wide.new_leader) == (1, "b")
    assert "Without wide, b moves to the top of the rest." in folder.cli("health").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--family team", "No system has the attribute team"),
        ("-m AP", "Write AP@5"),
        ("-m P@1 -m P@2", "takes one --metric"),
    ],
)
def test_bad_arguments_are_explained(with_attributes, arguments, message):
    output = with_attributes.cli("health", *arguments.split())
    assert output.status == 2
    assert message in output.err
