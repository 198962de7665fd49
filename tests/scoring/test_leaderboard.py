"""A leaderboard's ties, groups and intervals."""

import pytest

from evalcluster import score
from tests.support.studies import write_labels, write_run


def score_hits(tmp_path, hits, **options):
    """Scores systems on P@1. `hits` says for each on which queries its result is relevant."""
    count = len(next(iter(hits.values())))
    qrels = write_labels(tmp_path / "qrels", {f"q{n}": {"yes": 1} for n in range(count)})
    runs = [
        write_run(
            tmp_path / f"{name}.run",
            {f"q{n}": ["yes" if hit else "no"] for n, hit in enumerate(system_hits)},
        )
        for name, system_hits in hits.items()
    ]
    return score(qrels, runs, "P@1", **options)


@pytest.mark.parametrize(("lead", "best"), [(2, ["a", "b"]), (3, ["a"])])
def test_a_pair_is_tied_above_five_percent_and_equal_draws_count_half(tmp_path, lead, best):
    result = score_hits(tmp_path, {"a": [1] * 20, "b": [0] * lead + [1] * (20 - lead)})
    # b only ever draws level, when none of the queries that it loses is picked.
    assert result.systems[1].swap_probability == pytest.approx((1 - lead / 20) ** 20 / 2, abs=0.005)
    assert result.best == best


def test_groups_intervals_and_ranks(tmp_path):
    half = [1, 0] * 50
    result = score_hits(tmp_path, {"none": [0] * 100, "twin": half, "half": half, "all": [1] * 100})
    assert [(s.name, s.group, s.rank_interval) for s in result.systems] == [
        ("all", 1, (1, 1)),
        ("half", 2, (2, 3)),
        ("twin", 2, (2, 3)),
        ("none", 3, (4, 4)),
    ]
    assert result.systems[1].intervals["P@1"] == pytest.approx((0.40, 0.60), abs=0.011)


@pytest.mark.parametrize(("queries", "best"), [(9, ["a", "b"]), (10, ["a"])])
def test_under_ten_queries_nobody_wins_alone(tmp_path, queries, best):
    assert score_hits(tmp_path, {"a": [1] * queries, "b": [0] * queries}).best == best


def test_the_seed_moves_only_the_draws(tmp_path):
    hits = {"a": [1, 1, 0] * 9, "b": [0, 1, 1] * 8 + [0, 0, 1]}
    zero = score_hits(tmp_path, hits, seed=0)
    one = score_hits(tmp_path, hits, seed=1)
    assert score_hits(tmp_path, hits) == zero
    assert one.systems[1].swap_probability != zero.systems[1].swap_probability
    assert one.systems[1].scores == zero.systems[1].scores
