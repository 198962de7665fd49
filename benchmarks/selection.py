"""What `select` saves, how often it keeps its promise, and how often `gate` is right.

Usage: python -m benchmarks.selection [PART...] [--seeds N]
"""

import argparse
import resource
import shutil
import time
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.common import parts_asked, scratch, table
from evalcluster import Study
from tests.simulator import Simulator
from tests.support import contests
from tests.support.collections import dl21_grades, dl21_pool, dl21_study, rows
from tests.support.studies import DATA, Folder, judge_on, scores_by_system

# The label set that plays the judge on each collection, unless a case names another.
MAIN_LABELS = {"dl19": "gpt-4o.umbrela", "dl21": "gpt-4o.umbrela", "dl21-syndl": "gpt-4.syndl"}
HEADER = ["Case", "Seeds", "Saving", "Kept", "Undecided", "Rounds", "Intervals", "Seconds"]
TOLERANCE = 0.01  # `select`'s default
ROUNDING = 1e-9  # allowed for when scores are compared


class Outcome(NamedTuple):
    """What one `select` did, or the mean of several."""

    pool_pairs: float
    judged_pairs: float
    kept_promise: float  # it named a winner within the tolerance of the best
    undecided: float
    rounds: float
    coverage: float  # the share of the systems whose interval holds their true score
    seconds: float


@cache
def runs_of(collection, depth=10):
    """Returns all runs as one frame, which is quicker to read a thousand times than 63 files."""
    results = [
        (path.name.removesuffix(".run.gz"), query, document, float(score))
        for path in sorted(DATA.glob(f"{collection}/runs/*"))
        for query, _, document, rank, score, _ in rows(path)
        if int(rank) <= depth
    ]
    return pl.DataFrame(results, ["system", "query_id", "doc_id", "score"], orient="row")


def labelled(root, collection, labels=None, metric="nDCG@10", systems=None, guide=None):
    """Returns a study of a collection's runs, whose judge and guide are published label sets."""

    def judge(name):
        path = DATA / collection / f"qrels/{name}.qrels.gz"
        top = max(int(row[3]) for row in rows(path))
        rubric = root / f"{top}.toml"
        grades = list(map(str, range(top + 1)))
        rubric.write_text(f'instructions = "-"\ngrades = {grades}\nrelevant_from = {min(top, 2)}')
        return {"provider": "labels", "path": str(path), "rubric": str(rubric), "missing": 0}

    runs = runs_of(collection)
    if systems:
        runs = runs.filter(pl.col("system").is_in(systems))
    judges = {"main": judge(labels or MAIN_LABELS[collection])}
    if guide:
        judges["guide"] = judge(guide)
    return Study.build(
        "select",
        store=str(root / "store"),
        runs=runs,
        judges=judges,
        judge="main",
        metrics=[metric],
    )


def true_scores(study):
    """Returns each system's score on the whole pool, best first."""
    return scores_by_system(study.compare())


def select_once(study, truth, seed, **options):
    """Runs `select`, and checks its result against the true scores."""
    began = time.perf_counter()
    result = study.select(seed=seed, progress=False, yes=True, **options)
    seconds = time.perf_counter() - began
    kept_promise = False
    if result.winner:
        kept_promise = max(truth.values()) - truth[result.winner] <= TOLERANCE + ROUNDING
    is_covered = []
    for system in result.systems:
        low, high = system.intervals[result.metric]
        is_covered.append(low - ROUNDING <= truth[system.name] <= high + ROUNDING)
    return Outcome(
        pool_pairs=result.saving.whole,
        judged_pairs=result.pool.judged,
        kept_promise=kept_promise,
        undecided=not result.winner,
        rounds=result.rounds,
        coverage=np.mean(is_covered),
        seconds=seconds,
    )


def measure(case, trials, **options):
    """Prints one case's row. `trials` gives a study and its true scores for each seed."""
    outcomes = [
        select_once(study, truth, seed, **options) for seed, (study, truth) in enumerate(trials)
    ]
    mean = Outcome(*np.mean(outcomes, axis=0))
    figures = [
        f"{mean.pool_pairs / mean.judged_pairs:.1f}x",
        f"{mean.kept_promise:.1%}",
        f"{mean.undecided:.1%}",
        f"{mean.rounds:.1f}",
        f"{mean.coverage:.0%}",
        f"{mean.seconds:.2f}",
    ]
    print(case, len(outcomes), *figures, sep=" | ", flush=True)


def repeated(study, seeds):
    """Returns trials that use the same study for every seed."""
    truth = true_scores(study)
    return [(study, truth) for _ in range(seeds)]


def headline(root, seeds):
    """Measures `select` with its defaults, on each collection."""
    for collection in MAIN_LABELS:
        measure(collection, repeated(labelled(root, collection), seeds))


def five_rounds(root, seeds):
    for collection in MAIN_LABELS:
        measure(f"{collection}, 5 rounds", repeated(labelled(root, collection), seeds), rounds=5)


def label_sets(root, seeds):
    """Measures `select` with each of the other published label sets as the judge."""
    for path in sorted(DATA.glob("dl??/qrels/*")):
        collection, name = path.parts[-3], path.name.removesuffix(".qrels.gz")
        if name != MAIN_LABELS[collection]:
            measure(f"{collection} {name}", repeated(labelled(root, collection, name), seeds))


def metrics(root, seeds):
    for collection in MAIN_LABELS:
        measure(f"{collection} P@10", repeated(labelled(root, collection, metric="P@10"), seeds))
        # Nothing is estimated or drawn for RR, so every seed gives the same result.
        measure(f"{collection} RR@10", repeated(labelled(root, collection, metric="RR@10"), 1))


def random_systems(collection, count, seed):
    names = runs_of(collection)["system"].unique().sort()
    return np.random.default_rng([count, seed]).choice(names, count, replace=False).tolist()


def five_systems(root, seeds):
    """Measures `select` on five systems, drawn anew for each seed."""
    for collection in MAIN_LABELS:
        samples = (random_systems(collection, 5, seed) for seed in range(seeds))
        studies = (labelled(root, collection, systems=sample) for sample in samples)
        measure(f"{collection}, five systems", ((study, true_scores(study)) for study in studies))


def generated(root, seeds, **options):
    """Measures `select` on the generated collections that are built to mislead it."""
    for name in contests.CONTESTS:
        collections = (contests.contest(name, seed) for seed in range(seeds))
        trials = (
            (contests.as_study(runs, grades, root), contests.scores(runs, grades))
            for runs, grades in collections
        )
        measure(name, trials, **options)


def generated_five_rounds(root, seeds):
    generated(root, seeds, rounds=5)


def guided(root, seeds):
    """Measures `select` with another judge's labels as its guide."""
    for collection, guide in (("dl19", "gpt-4.umbrela"), ("dl21", "llama3-70b.pool10")):
        study = labelled(root, collection, guide=guide)
        measure(f"{collection}, guided by {guide}", repeated(study, seeds), guide="guide")


def stored(root, seeds):
    """Measures `select` through the simulator, with a few systems already judged in full.

    Those systems are drawn anew every ten seeds.
    """
    grades = dl21_grades("qrels/gpt-4o.umbrela")
    runs = sorted(dl21_pool()[0])
    with Simulator() as simulator:
        simulator.grade = lambda query, document, top: grades[query, document]
        judges = {"gpt": judge_on(simulator, rubric="four-level")}
        truth = true_scores_after_run(dl21_study(root, judges, store="whole"))

        def trials():
            for seed in range(seeds):
                if seed % 10 == 0:
                    shutil.rmtree(root / "some", ignore_errors=True)
                    count = 2 + seed // 10 * 3
                    some = np.random.default_rng(seed).choice(runs, count, replace=False)
                    true_scores_after_run(
                        dl21_study(root, judges, store="some", runs=some.tolist())
                    )
                shutil.copytree(root / "some", root / f"store{seed}")
                yield dl21_study(root, judges, store=f"store{seed}"), truth

        measure("dl21 with text, some systems stored", trials())


def stored_generated(root, seeds):
    """Measures `select` on generated collections where all but the winner are already judged."""
    with Simulator() as simulator:

        def trials(name):
            for seed in range(seeds):

                def make(judge, seed=seed, **options):
                    return Folder(root / f"{name}{seed}", judge, **options)

                folder, truth = contests.with_rivals_judged(make, simulator, name, seed, systems=3)
                simulator.calls.clear()
                yield folder.study, truth

        for name in ("loner", "outvoted"):
            measure(f"{name}, rivals stored", trials(name))


def true_scores_after_run(study):
    study.run(progress=False, yes=True)
    return true_scores(study)


def gates(root, seeds):
    """Compares `gate`'s verdict with the whole pool's, for systems at most ten places apart."""
    for collection in MAIN_LABELS:
        ranking = list(true_scores(labelled(root, collection)))
        verdicts = Counter()
        judged_pairs = 0
        pool_pairs = 0
        for seed in range(seeds):
            rng = np.random.default_rng([2, seed])
            first = rng.integers(len(ranking) - 10)
            pair = rng.permutation([ranking[first], ranking[first + rng.integers(1, 11)]])
            study = labelled(root, collection, systems=pair.tolist())
            exact = study.gate(*pair, confidence=1, rounds=1, seed=seed, progress=False)
            result = study.gate(*pair, seed=seed, progress=False)
            verdicts[exact.verdict, result.verdict] += 1
            judged_pairs += result.pool.judged
            pool_pairs += result.saving.whole
        print(f"{collection}: gates save {pool_pairs / judged_pairs:.1f}x")
        counts = [[*both, str(count)] for both, count in sorted(verdicts.items())]
        table(["Whole pool", "Gate", "Times"], counts, left=2)


def scale(root, _):
    """Measures `select` on 62 systems and 6,000 queries, where the five best are very close."""
    runs, grades = contests.close(np.random.default_rng(0), systems=5, queries=6000)
    rng = np.random.default_rng(1)
    fillers = []
    grades = np.hstack([grades, rng.binomial(3, 0.1, (6000, 140))])
    for _ in range(57):
        fillers.append(np.argsort(rng.normal(0, 1.5, grades.shape) - grades / 2)[:, :10])
    runs = np.concatenate([runs, fillers])
    trial = contests.as_study(runs, grades, root), contests.scores(runs, grades)
    measure("6,000 queries", [trial])
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


PARTS = [
    headline,
    five_rounds,
    label_sets,
    metrics,
    five_systems,
    generated,
    generated_five_rounds,
    stored,
    stored_generated,
    guided,
    gates,
    scale,
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--seeds", type=int, default=200)
    arguments = parser.parse_args()
    print(*HEADER, sep=" | ")
    for part in parts_asked(PARTS, arguments.parts):
        with scratch() as root:
            part(root, arguments.seeds)
