"""`by-tag`: which kinds of query are harder, and who wins them."""

import pytest


def test_slices_have_their_difficulty_and_their_winner(tagged):
    result = tagged.study.by_tag("kind", seed=3)
    code, keyword, question = result.slices
    assert result.leader == "s0"
    assert (keyword.difficulty, keyword.winner, keyword.best) == ("harder", "changes", ["s1"])
    assert (question.difficulty, question.winner, question.small) == ("easier", "holds", False)
    assert keyword.small and keyword.against_rest.interval[1] < 0
    assert (code.difficulty, code.winner, code.score.interval) == ("unclear", "unclear", None)
    assert len(code.best) == 3
    rest = (code.score.value * 3 + question.score.value * 32) / 35
    assert keyword.against_rest.value == pytest.approx(keyword.score.value - rest)


def test_a_slice_is_the_leaderboard_of_its_queries_alone(tagged):
    _, keyword, _ = tagged.study.by_tag("kind", seed=3).slices
    kinds = tagged.tags["kind"]
    tagged.queries = {q: text for q, text in tagged.queries.items() if kinds[q] == "keyword"}
    leaderboard = tagged.save().study.compare(seed=3)
    for in_slice, alone in zip(keyword.systems, leaderboard.systems, strict=True):
        assert (in_slice.name, in_slice.swap_probability) == (alone.name, alone.swap_probability)
        assert in_slice.intervals["nDCG@5"] == pytest.approx(alone.intervals["nDCG@5"])


def test_the_text_names_a_change_of_winner_and_leaves_out_free_text(tagged):
    printed = tagged.cli("by-tag").out
    assert "Where kind is keyword, s0 is not among the best: s1." in printed
    assert "(small) 12" in printed
    assert "unless named: url." in printed


def test_numbers_are_cut_into_quarters(tagged):
    slices = tagged.cli("by-tag", "length", "--json").json["slices"]
    assert [s["value"] for s in slices] == ["0 to 11", "12 to 22", "23 to 34", "35 to 46"]
    assert sum(s["queries"] for s in slices) == 47


def test_queries_with_no_tags_are_an_error(with_attributes):
    output = with_attributes.cli("by-tag")
    assert output.status == 2
    assert "The queries have no tags" in output.err
