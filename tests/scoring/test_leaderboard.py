"""Ties, intervals, bounds, and the paper's invariants."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcluster import score
from tests.support.studies import Folder, judge_on, write_labels, write_run

LABELS = {"provider": "labels", "path": "labels.qrels"}


def board_of(tmp_path, hits, **options):
    """`hits` says, for each system, on which queries its one result is relevant."""
    count = len(next(iter(hits.values())))
    qrels = write_labels(tmp_path / "qrels", {f"q{n}": {"yes": 1} for n in range(count)})
    runs = [
        write_run(
            tmp_path / f"{name}.run",
            {f"q{n}": ["yes" if hit else "no"] for n, hit in enumerate(own)},
        )
        for name, own in hits.items()
    ]
    return score(qrels, runs, "P@1", **options)


@pytest.mark.parametrize(("lead", "best"), [(2, ["a", "b"]), (3, ["a"])])
def test_a_pair_is_tied_above_five_percent_and_equal_draws_count_half(tmp_path, lead, best):
    board = board_of(tmp_path, {"a": [1] * 20, "b": [0] * lead + [1] * (20 - lead)})
    # b only ever draws level, when none of the queries that it loses is picked.
    assert board.systems[1].swap_probability == pytest.approx((1 - lead / 20) ** 20 / 2, abs=0.005)
    assert board.best == best


def test_groups_intervals_and_ranks(tmp_path):
    half = [1, 0] * 50
    board = board_of(tmp_path, {"none": [0] * 100, "twin": half, "half": half, "all": [1] * 100})
    assert [(s.name, s.group, s.rank_interval) for s in board.systems] == [
        ("all", 1, (1, 1)),
        ("half", 2, (2, 3)),
        ("twin", 2, (2, 3)),
        ("none", 3, (4, 4)),
    ]
    assert board.systems[1].intervals["P@1"] == pytest.approx((0.40, 0.60), abs=0.011)


@pytest.mark.parametrize(("queries", "best"), [(9, ["a", "b"]), (10, ["a"])])
def test_under_ten_queries_nobody_wins_alone(tmp_path, queries, best):
    assert board_of(tmp_path, {"a": [1] * queries, "b": [0] * queries}).best == best


def test_the_seed_moves_only_the_draws(tmp_path):
    hits = {"a": [1, 1, 0] * 9, "b": [0, 1, 1] * 8 + [0, 0, 1]}
    default, zero, one = (board_of(tmp_path, hits, **s) for s in ({}, {"seed": 0}, {"seed": 1}))
    assert default == zero
    assert one.systems[1].swap_probability != zero.systems[1].swap_probability
    assert one.systems[1].scores == zero.systems[1].scores


rankings = st.lists(
    st.sampled_from([f"d{n}" for n in range(8)]), min_size=1, max_size=4, unique=True
)
grades = st.lists(st.integers(0, 2), min_size=8, max_size=8)


def one_query(path, runs, labels, metrics):
    folder = Folder(path, LABELS, queries=1, systems=0, metrics=metrics)
    folder.runs = {f"s{n}": {"q000": ranking} for n, ranking in enumerate(runs)}
    write_labels(folder.save().path / "labels.qrels", {"q000": {"unpooled": 2, **labels}})
    return {system.name: system for system in folder.study.compare().systems}


@given(st.lists(rankings, min_size=3, max_size=5), grades, st.integers(1, 4))
def test_adding_a_system_changes_no_precision_no_dcg_and_no_order(tmp_path, runs, grades, k):
    labels = {f"d{n}": grade for n, grade in enumerate(grades)}
    metrics = [f"{name}@{k}" for name in ("P", "DCG", "R", "AP", "nDCG")]
    before, after = (one_query(tmp_path, some, labels, metrics) for some in (runs[:-1], runs))
    for name, metric in itertools.product(before, metrics[:2]):
        assert after[name].scores[metric] == before[name].scores[metric]
    for (a, b), metric in itertools.product(itertools.permutations(before, 2), metrics[2:]):
        was, now = (board[a].scores[metric] - board[b].scores[metric] for board in (before, after))
        assert (was > 1e-12) == (now > 1e-12)


@given(st.lists(rankings, min_size=2, max_size=3), grades, st.sets(st.integers(0, 7), max_size=2))
def test_a_range_holds_every_score_that_the_missing_grades_could_give(tmp_path, runs, grades, gone):
    metrics = [f"{n}@3" for n in ("nDCG", "P", "R", "DCG", "AP", "APfound", "RR", "Success")]
    metrics.append("nDCG(gains={0:1,1:0,2:5})@4")
    known = {f"d{n}": grade for n, grade in enumerate(grades) if n not in gone}
    partial = one_query(tmp_path, runs, known, metrics)
    for filling in itertools.product(range(3), repeat=len(gone)):
        labels = known | {f"d{n}": grade for n, grade in zip(gone, filling, strict=True)}
        for name, system in one_query(tmp_path, runs, labels, metrics).items():
            for metric, value in system.scores.items():
                low, high = partial[name].ranges.get(metric) or [partial[name].scores[metric]] * 2
                assert low - 1e-9 <= value <= high + 1e-9


@settings(max_examples=6)
@given(st.permutations(range(4)), st.integers(0, 99))
def test_the_order_of_adding_and_the_stores_other_studies_leave_no_trace(
    tmp_path_factory, simulator, order, seed
):
    root, metrics = tmp_path_factory.mktemp("order"), ["nDCG@5", "R@5", "AP@5"]
    alone = Folder(root / "alone", judge_on(simulator), systems=4, metrics=metrics)
    neighbour = Folder(
        root / "other", judge_on(simulator), systems=0, name="other", store="../shared"
    )
    random_ = random.Random(seed)
    neighbour.runs["deep"] = {
        q: random_.sample(list(neighbour.documents), 9) for q in neighbour.queries
    }
    neighbour.settings["metrics"] = ["P@9"]
    neighbour.save().run()

    growing = Folder(
        root / "growing", judge_on(simulator), systems=0, metrics=metrics, store="../shared"
    )
    for count in range(1, 5):
        growing.runs = {f"s{n}": alone.runs[f"s{n}"] for n in order[:count]}
        growing.settings["runs"] = [f"runs/{name}.run" for name in growing.runs]
        result = growing.save().run()
    expected = alone.run()
    assert (result.systems, result.best) == (expected.systems, expected.best)
