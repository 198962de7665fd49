"""`by-attribute`: whether an attribute of the systems matters."""

import pytest

from tests.support.studies import scores_by_system


def test_it_says_which_attributes_matter_among_some_systems(with_attributes):
    result = with_attributes.study.by_attribute(where={"family": "hybrid"})
    assert result.matters == {"dimensions": "yes", "weight": "tied"}
    assert not result.notes
    small, large = result.levels[:2]
    scores = scores_by_system(with_attributes.study.compare())
    assert (small.value, small.group, large.value, large.group) == ("64", 2, "256", 1)
    assert small.difference.value == pytest.approx(scores["h64-0.5"] - scores["h256-1.0"])


def test_where_matches_a_number_however_it_is_written(with_attributes):
    output = with_attributes.cli("by-attribute", "dimensions", "--where", "weight=1", "--json")
    assert [level["systems"] for level in output.json["levels"]] == [["h64-1.0"], ["h256-1.0"]]


def test_other_attributes_that_differ_too_are_named(with_attributes):
    assert "also differ in dimensions, weight" in with_attributes.cli("by-attribute", "family").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dimension", "Did you mean dimensions?"),
        ("--where family=dense", "Choose from hybrid, lexical"),
        ("--where family", "KEY=VALUE"),
        ("--where family=lexical", "No attribute takes two values"),
    ],
)
def test_bad_arguments_are_explained(with_attributes, arguments, message):
    output = with_attributes.cli("by-attribute", *arguments.split())
    assert output.status == 2
    assert message in output.err
