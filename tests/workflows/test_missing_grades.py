"""`versus`, `by-tag` and `health` give ranges in place of scores while grades are missing."""

import random

MISSING = 20


def remove_some_labels(folder):
    for query in random.Random(0).sample(list(folder.queries), MISSING):
        del folder.labels[query]["d2"]
    folder.save()


def some_scores(study):
    """Returns scores and differences from each of the three commands."""
    keyword = study.by_tag("kind").slices[1]
    s0 = next(system for system in study.health().systems if system.name == "s0")
    difference = study.versus("s0", "s1").difference
    return [difference, keyword.score, keyword.against_rest, s0.score_left_out]


def test_the_ranges_hold_the_true_scores(tagged):
    true_scores = some_scores(tagged.study)
    remove_some_labels(tagged)
    for score, true_score in zip(some_scores(tagged.study), true_scores, strict=True):
        assert score.value is None
        assert score.range[0] <= true_score.value <= score.range[1]


def test_versus_counts_the_queries_that_it_cannot_decide(tagged):
    remove_some_labels(tagged)
    result = tagged.study.versus("s0", "s1")
    assert result.undecided > 0
    assert result.wins + result.ties + result.losses + result.undecided == len(tagged.queries)
    assert (result.missing.pairs, result.exit_status) == (MISSING, 3)


def test_health_prints_each_systems_ranges_in_its_row(tagged):
    remove_some_labels(tagged)
    rows = [" ".join(line.split()) for line in tagged.cli("health").out.splitlines()]
    systems = tagged.study.health().systems
    assert len(systems) == 3
    for system in systems:
        row = next(row for row in rows if row.startswith(f"{system.name} "))
        ends = (*system.score.range, *system.score_left_out.range)
        assert "{:.4f} to {:.4f} {:.4f} to {:.4f}".format(*ends) in row
