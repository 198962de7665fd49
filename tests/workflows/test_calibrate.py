"""`calibrate`: correcting scores with another judge's grades for a few queries."""

import pytest

from tests.support.collections import correction_figures, labelled_study
from tests.support.studies import needs_data, scores_by_system


def test_unanswered_queries_count_as_zero_and_are_never_sampled(retired):
    answered = set(retired.queries)
    retired.queries |= {f"z{n}": f"unanswered {n}" for n in range(40)}
    result = retired.save().study.calibrate("luna", progress=False)
    assert (len(result.sample), result.queries) == (20, 80)
    assert set(result.sample) <= answered
    assert result.systems[0].scores == pytest.approx(retired.study.compare().systems[0].scores)


def test_agreeing_on_every_sampled_query_is_not_certainty(retired):
    retired.settings["metrics"] = ["Success@5"]
    leader = retired.save().study.calibrate("luna", queries=10, progress=False).systems[0]
    assert leader.intervals["Success@5"][0] < 0.9 < leader.scores["Success@5"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--against luna --queries 2", "at least 5"),
        ("", "--against"),
        ("--sheet grades.xlsx", "end in .csv"),
    ],
)
def test_bad_arguments_are_explained_and_spend_nothing(retired, simulator, arguments, message):
    output = retired.cli("calibrate", *arguments.split())
    assert (output.status, simulator.calls) == (2, [])
    assert message in output.err


@needs_data
def test_sampling_every_query_gives_the_other_judges_leaderboard(tmp_path):
    study = labelled_study(tmp_path, "dl19", model="gpt-4o.umbrela", nist="human")
    target = scores_by_system(study.compare(judge="nist"))
    whole = study.calibrate("nist", queries=43, progress=False)
    assert scores_by_system(whole, "nDCG@10") == pytest.approx(target)

    systems = study.calibrate("nist", queries=20, progress=False).systems
    error_before = sum(abs(s.uncorrected["nDCG@10"] - target[s.name]) for s in systems)
    error_after = sum(abs(s.scores["nDCG@10"] - target[s.name]) for s in systems)
    assert error_after < error_before


@needs_data
@pytest.mark.parametrize(
    ("collection", "ours", "theirs", "queries"),
    [
        ("dl21", "gpt-4.pool10", "gpt-4o.pool10", 10),
        ("dl19", "gpt-4o.umbrela", "human", 20),
        ("dl21", "gpt-4o.umbrela", "human", 20),
    ],
)
def test_the_correction_halves_the_error_and_its_intervals_cover(
    tmp_path, collection, ours, theirs, queries
):
    """The long form is benchmarks/correction.py."""
    figures = correction_figures(tmp_path, collection, ours, theirs, queries, 300)
    assert figures["error"] < min(0.025, figures["uncorrected"] / 2)
    assert min(figures["coverage"], figures["differences"]) >= 0.94
    assert figures["width"] < 1
