"""Generated collections on which a winner is easy to miss.

Each is runs (systems × queries × 10 documents) and grades (queries × documents), in which the
first system is best on nDCG@10.
"""

import numpy as np
import polars as pl

from evalcluster import Study
from tests.support.studies import judge_on

_DISCOUNTS = 1 / np.log2(np.arange(2, 12))


def ndcg(runs, grades):
    """Systems × queries, against the pool's own ideal ranking."""
    rows = np.arange(len(grades))[:, None]
    pooled = np.zeros_like(grades)
    pooled[rows, runs] = grades[rows, runs]
    ideal = -np.sort(-pooled)[:, :10] @ _DISCOUNTS
    return grades[rows, runs] @ _DISCOUNTS / np.maximum(ideal, 1e-9)


def scores(runs, grades):
    return {f"s{number}": score for number, score in enumerate(ndcg(runs, grades).mean(axis=1))}


def _field(random, systems, queries, level=0.0, noise=0.7):
    """Equally good systems, which share some of their mistakes."""
    merit = random.normal(size=(queries, 60))
    worth = merit + random.normal(level, 0.7, (queries, 1))
    grades = np.digitize(worth, [0.3, 1.0, 1.7]).astype(float)
    seen = merit + random.normal(0, 0.8, merit.shape)
    scores = seen + random.normal(0, 1, (systems, queries, 60)) * np.reshape(noise, (-1, 1, 1))
    return np.argsort(-scores)[:, :, :10], grades


def _spaced(random, runs, grades, gaps, among=None):
    """Swaps neighbours in the rivals' lists until each trails the first system by its gap."""
    scores = ndcg(runs, grades)
    ideal = grades[np.arange(len(grades))[:, None], runs[0]] @ _DISCOUNTS
    ideal = np.divide(ideal, scores[0], out=np.zeros_like(ideal), where=scores[0] > 0)
    for system, gap in enumerate(gaps, 1):
        wanted = gap - (scores[0] - scores[system]).mean()
        while abs(wanted) > 1e-4:
            query = random.integers(len(grades)) if among is None else random.choice(among)
            ranked, (a, b) = runs[system, query], random.integers(10, size=2)
            moved = (grades[query, ranked[a]] - grades[query, ranked[b]]) / len(grades)
            loss = moved * (_DISCOUNTS[a] - _DISCOUNTS[b]) / ideal[query] if ideal[query] else 0
            if abs(wanted - loss) < abs(wanted):
                ranked[[a, b]], wanted = ranked[[b, a]], wanted - loss
    return runs, grades


def graded(random, noises, queries):
    """The more noise, the worse the system."""
    return _field(random, len(noises), queries, noise=noises)


def close(random, systems=5, queries=300, **field):
    """Every rival is just beyond the tolerance."""
    runs, grades = _field(random, systems, queries, **field)
    return _spaced(random, runs, grades, random.uniform(0.0106, 0.0119, systems - 1))


def crowd(random):
    return close(random, systems=30, queries=100)


def easy(random):
    """As close, with nearly every result at the top grade."""
    return close(random, level=1.2)


def binary(random):
    runs, grades = _field(random, 5, 300)
    return _spaced(random, runs, (grades >= 2) * 3.0, random.uniform(0.0106, 0.0119, 4))


def ten_queries(random):
    runs, grades = _field(random, 5, 10)
    order = np.argsort(-ndcg(runs, grades).mean(axis=1))
    return runs[order], grades


def identical(random):
    """The best system three times, and close rivals."""
    runs, grades = close(random, systems=3)
    return runs[[0, 0, 0, 1, 2]], grades


def rare(random, alone=0.0):
    """The winner gains 0.015, all on a tenth of the queries, and is a little worse elsewhere."""
    runs, grades = _field(random, 5, 300)
    special, others = np.split(random.permutation(300), [30])
    # Documents from 60 up are the winner's alone, and as good as those that they stand in for.
    rows, own = np.arange(300)[:, None], 60 + np.arange(10)
    grades = np.hstack([grades, grades[rows, runs[0]]])
    runs[0] = np.where(random.random((300, 10)) < alone, own, runs[0])
    for query in special:
        if alone:
            grades[query, own] = 3
        else:
            runs[0, query] = np.argsort(-grades[query, :60])[:10]
    return _spaced(random, runs, grades, [0.015] * 4, others)


def loner(random):
    """As rare, and no other system retrieves most of the winner's documents."""
    return rare(random, alone=0.8)


def outvoted(random):
    """The rivals are one family of near-copies, and so agree on their mistakes."""
    runs, grades = _field(random, 2, 300, noise=1.5)
    return _spaced(random, runs[[0] + [1] * 7], grades, random.uniform(0.0106, 0.0119, 7))


def stranger(random):
    """The winner shares no result with twelve rivals, whose agreement means nothing."""
    runs, grades = _field(random, 13, 100, noise=0.4)
    rows = np.arange(100)[:, None]
    grades = np.hstack([grades, grades[rows, runs[0]]])
    runs[0] = 60 + np.arange(10)
    return _spaced(random, runs, grades, random.uniform(0.011, 0.04, 12))


def top_heavy(random):
    """The rivals' first results are better than the winner's, and their later ones worse."""
    chance = np.array([np.full(10, 0.6)] + [0.58 + 0.6 * (_DISCOUNTS - 0.55)] * 2)
    grades = random.binomial(3, chance.ravel(), (600, 30)).astype(float)
    runs = np.tile(np.arange(30).reshape(3, 1, 10), (1, 600, 1))
    return _spaced(random, runs, grades, [0.015, 0.015])


def sparse(random):
    """One relevant document for each query."""
    seen = random.normal(size=(300, 60))
    seen[:, 0] += 2.5
    runs = np.argsort(-seen - random.normal(0, 0.7, (5, 300, 60)))[:, :, :10]
    grades = np.zeros((300, 60))
    grades[:, 0] = 3
    runs = runs[np.argsort(-ndcg(runs, grades).mean(axis=1))]
    return _spaced(random, runs, grades, random.uniform(0.0106, 0.02, 4))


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
    """Runs and grades. The seed is kept apart from the one that `select` draws with."""
    return CONTESTS[name](np.random.default_rng([len(name), seed]))


def as_study(runs, grades, store, guides=(), **settings):
    """With a `labels` judge, and one more for each guide's grades. The systems are s0, s1, ..."""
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
        judges={name: judge(own) for name, own in {"main": grades, **dict(guides)}.items()},
        judge="main",
        **settings,
    )


def graded_folder(make, simulator, runs=None, grades=None, judge=None):
    """A study on disk, judged by the simulator. By default s0 is well ahead."""
    if runs is None:
        runs, grades = graded(np.random.default_rng(0), [0.3, 2, 3], 40)
    folder = make(judge or judge_on(simulator, rubric="four-level"), depth=10)
    folder.queries = {f"q{n}": f"question {n}" for n in range(len(grades))}
    folder.documents = {f"d{n}": f"passage {n}" for n in range(grades.shape[1])}
    folder.runs = {
        f"s{system}": {f"q{query}": [f"d{d}" for d in ids] for query, ids in enumerate(run)}
        for system, run in enumerate(runs)
    }
    simulator.grade = lambda query, text, _: int(grades[int(query[9:]), int(text[8:])])
    return folder.save()


def with_rivals_judged(make, simulator, name, seed, systems=5):
    """The winner is added to a study whose other systems are in the store. With the true scores."""
    runs, grades = contest(name, seed)
    folder = graded_folder(make, simulator, runs[:systems], grades)
    winner = folder.runs.pop("s0")
    folder.save().run(yes=True)
    folder.runs["s0"] = winner
    return folder.save(), scores(runs[:systems], grades)
