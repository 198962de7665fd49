"""Generated test collections on which `select` could easily pick the wrong winner.

Each generator returns runs (systems × queries × 10 document numbers) and grades (queries ×
documents). In those of `CONTESTS`, the first system is best on nDCG@10.
"""

import numpy as np
import polars as pl

from evalcluster import Study
from tests.support.studies import judge_on

_DISCOUNTS = 1 / np.log2(np.arange(2, 12))  # nDCG's, for ranks 1 to 10
# The range of gaps that are just beyond `select`'s default tolerance of 0.01.
_NARROW_GAPS = (0.0106, 0.0119)


def ndcg(runs, grades):
    """Returns nDCG@10 as systems × queries, against the pool's own ideal ranking."""
    rows = np.arange(len(grades))[:, None]
    pooled = np.zeros_like(grades)
    pooled[rows, runs] = grades[rows, runs]
    ideal = -np.sort(-pooled)[:, :10] @ _DISCOUNTS
    return grades[rows, runs] @ _DISCOUNTS / np.maximum(ideal, 1e-9)


def scores(runs, grades):
    """Returns each system's true nDCG@10, by name."""
    return {f"s{number}": score for number, score in enumerate(ndcg(runs, grades).mean(axis=1))}


def _random_systems(rng, systems, queries, level=0.0, noise=0.7):
    """Returns systems that share some of their mistakes, and are equally good at equal noise.

    A higher `level` makes more of the documents relevant.
    """
    relevance = rng.normal(size=(queries, 60))
    latent_grades = relevance + rng.normal(level, 0.7, (queries, 1))
    grades = np.digitize(latent_grades, [0.3, 1.0, 1.7]).astype(float)
    shared_scores = relevance + rng.normal(0, 0.8, relevance.shape)
    scores = shared_scores + rng.normal(0, 1, (systems, queries, 60)) * np.reshape(
        noise, (-1, 1, 1)
    )
    return np.argsort(-scores)[:, :, :10], grades


def _with_gaps(rng, runs, grades, gaps, among=None):
    """Swaps results in the rivals' lists until each trails the first system by its gap."""
    scores = ndcg(runs, grades)
    ideal = grades[np.arange(len(grades))[:, None], runs[0]] @ _DISCOUNTS
    ideal = np.divide(ideal, scores[0], out=np.zeros_like(ideal), where=scores[0] > 0)
    for system, gap in enumerate(gaps, 1):
        remaining = gap - (scores[0] - scores[system]).mean()
        while abs(remaining) > 1e-4:
            query = rng.integers(len(grades)) if among is None else rng.choice(among)
            ranked = runs[system, query]
            i, j = rng.integers(10, size=2)
            moved = (grades[query, ranked[i]] - grades[query, ranked[j]]) / len(grades)
            loss = moved * (_DISCOUNTS[i] - _DISCOUNTS[j]) / ideal[query] if ideal[query] else 0
            if abs(remaining - loss) < abs(remaining):
                ranked[[i, j]] = ranked[[j, i]]
                remaining -= loss
    return runs, grades


def graded(rng, noises, queries):
    """One system for each level of noise. The more noise, the worse the system."""
    return _random_systems(rng, len(noises), queries, noise=noises)


def close(rng, systems=5, queries=300, **options):
    """Every rival is just beyond the tolerance."""
    runs, grades = _random_systems(rng, systems, queries, **options)
    return _with_gaps(rng, runs, grades, rng.uniform(*_NARROW_GAPS, systems - 1))


def crowd(rng):
    """As `close`, with thirty systems."""
    return close(rng, systems=30, queries=100)


def easy(rng):
    """As `close`, with nearly every result at the top grade."""
    return close(rng, level=1.2)


def binary(rng):
    """As `close`, with only the lowest and the highest grade."""
    runs, grades = _random_systems(rng, 5, 300)
    return _with_gaps(rng, runs, (grades >= 2) * 3.0, rng.uniform(*_NARROW_GAPS, 4))


def ten_queries(rng):
    """The fewest queries on which a system can win alone."""
    runs, grades = _random_systems(rng, 5, 10)
    order = np.argsort(-ndcg(runs, grades).mean(axis=1))
    return runs[order], grades


def identical(rng):
    """The best system three times, and close rivals."""
    runs, grades = close(rng, systems=3)
    return runs[[0, 0, 0, 1, 2]], grades


def rare(rng, alone=0.0):
    """The winner gains 0.015, all on a tenth of the queries, and is a little worse elsewhere."""
    runs, grades = _random_systems(rng, 5, 300)
    special, others = np.split(rng.permutation(300), [30])
    # Documents from 60 up are the winner's alone, and as good as those that they stand in for.
    rows = np.arange(300)[:, None]
    unique = 60 + np.arange(10)
    grades = np.hstack([grades, grades[rows, runs[0]]])
    runs[0] = np.where(rng.random((300, 10)) < alone, unique, runs[0])
    for query in special:
        if alone:
            grades[query, unique] = 3
        else:
            runs[0, query] = np.argsort(-grades[query, :60])[:10]
    return _with_gaps(rng, runs, grades, [0.015] * 4, others)


def loner(rng):
    """As `rare`, and no other system retrieves most of the winner's documents."""
    return rare(rng, alone=0.8)


def outvoted(rng):
    """The rivals are one family of near-copies, and so agree on their mistakes."""
    runs, grades = _random_systems(rng, 2, 300, noise=1.5)
    return _with_gaps(rng, runs[[0] + [1] * 7], grades, rng.uniform(*_NARROW_GAPS, 7))


def stranger(rng):
    """The winner shares no result with twelve rivals, whose agreement means nothing."""
    runs, grades = _random_systems(rng, 13, 100, noise=0.4)
    rows = np.arange(100)[:, None]
    grades = np.hstack([grades, grades[rows, runs[0]]])
    runs[0] = 60 + np.arange(10)
    return _with_gaps(rng, runs, grades, rng.uniform(0.011, 0.04, 12))


def top_heavy(rng):
    """The rivals' first results are better than the winner's, and their later ones worse."""
    chance = np.array([np.full(10, 0.6)] + [0.58 + 0.6 * (_DISCOUNTS - 0.55)] * 2)
    grades = rng.binomial(3, chance.ravel(), (600, 30)).astype(float)
    runs = np.tile(np.arange(30).reshape(3, 1, 10), (1, 600, 1))
    return _with_gaps(rng, runs, grades, [0.015, 0.015])


def sparse(rng):
    """One relevant document for each query."""
    shared_scores = rng.normal(size=(300, 60))
    shared_scores[:, 0] += 2.5
    runs = np.argsort(-shared_scores - rng.normal(0, 0.7, (5, 300, 60)))[:, :, :10]
    grades = np.zeros((300, 60))
    grades[:, 0] = 3
    runs = runs[np.argsort(-ndcg(runs, grades).mean(axis=1))]
    return _with_gaps(rng, runs, grades, rng.uniform(0.0106, 0.02, 4))


_KINDS = (
    close,
    crowd,
    easy,
    binary,
    rare,
    loner,
    outvoted,
    stranger,
    top_heavy,
    sparse,
    identical,
    ten_queries,
)
CONTESTS = {make.__name__: make for make in _KINDS}


def contest(name, seed):
    """Returns the runs and grades of one of `CONTESTS`, on other draws than `select` makes."""
    return CONTESTS[name](np.random.default_rng([len(name), seed]))


def as_study(runs, grades, store, guides=(), **settings):
    """Returns a study of systems s0, s1, ..., with `labels` judges for the grades and `guides`."""
    ids = pl.col("query_id", "doc_id").cast(pl.String)

    def judge(grades):
        query, document = np.indices(grades.shape).reshape(2, -1)
        labels = pl.DataFrame({"query_id": query, "doc_id": document, "grade": grades.ravel()})
        return {"provider": "labels", "rubric": "four-level", "path": labels.with_columns(ids)}

    system, query, rank = np.indices(runs.shape).reshape(3, -1)
    results = {"system": system, "query_id": query, "doc_id": runs.ravel(), "score": -rank}
    return Study.build(
        "contest",
        store=str(store),
        runs=pl.DataFrame(results).with_columns(ids, system=pl.format("s{}", "system")),
        judges={name: judge(table) for name, table in {"main": grades, **dict(guides)}.items()},
        judge="main",
        **settings,
    )


def number_in(text):
    """Returns the N of a generated text, which starts with "question N" or "passage N"."""
    return int(text.split()[1])


def graded_folder(make, simulator, runs=None, grades=None, judge=None):
    """Returns a study on disk, and sets the simulator to its grades. By default s0 is far ahead."""
    if runs is None:
        runs, grades = graded(np.random.default_rng(0), [0.3, 2, 3], 40)
    folder = make(judge or judge_on(simulator, rubric="four-level"), depth=10)
    folder.queries = {f"q{n}": f"question {n}" for n in range(len(grades))}
    folder.documents = {f"d{n}": f"passage {n}" for n in range(grades.shape[1])}
    folder.runs = {
        f"s{system}": {f"q{query}": [f"d{d}" for d in ids] for query, ids in enumerate(run)}
        for system, run in enumerate(runs)
    }
    simulator.grade = lambda query, text, _: int(grades[number_in(query), number_in(text)])
    return folder.save()


def with_rivals_judged(make, simulator, name, seed, systems=5):
    """Returns a study in which all systems but the winner are judged, and the true scores."""
    runs, grades = contest(name, seed)
    folder = graded_folder(make, simulator, runs[:systems], grades)
    winner = folder.runs.pop("s0")
    folder.save().run(yes=True)
    folder.runs["s0"] = winner
    return folder.save(), scores(runs[:systems], grades)
