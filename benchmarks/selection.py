"""What `select` saves, how often it keeps its promise, and how often `gate` is right.

Usage: python -m benchmarks.selection [PART...] [--seeds N]
"""

import argparse
import resource
import shutil
import time
from collections import Counter
from functools import cache

import numpy as np
import polars as pl

from benchmarks.common import parts_asked, scratch, table
from evalcluster import Study
from tests.simulator import Simulator
from tests.support import contests
from tests.support.collections import dl21_grades, dl21_pool, dl21_study, rows
from tests.support.studies import DATA, Folder, judge_on

MAIN = {"dl19": "gpt-4o.umbrela", "dl21": "gpt-4o.umbrela", "dl21-syndl": "gpt-4.syndl"}
HEADER = ["Case", "Seeds", "Saving", "Kept", "Undecided", "Rounds", "Intervals", "Seconds"]


@cache
def runs_of(collection, depth=10):
    """All runs as one frame, which is quicker to read a thousand times than 63 files."""
    results = [
        (path.name.removesuffix(".run.gz"), query, document, float(score))
        for path in sorted(DATA.glob(f"{collection}/runs/*"))
        for query, _, document, rank, score, _ in rows(path)
        if int(rank) <= depth
    ]
    return pl.DataFrame(results, ["system", "query_id", "doc_id", "score"], orient="row")


def labelled(root, collection, labels=None, metric="nDCG@10", systems=None, guide=None):
    def judge(name):
        path = DATA / collection / f"qrels/{name}.qrels.gz"
        top = max(int(row[3]) for row in rows(path))
        rubric = root / f"{top}.toml"
        grades = list(map(str, range(top + 1)))
        rubric.write_text(f'instructions = "-"\ngrades = {grades}\nrelevant_from = {min(top, 2)}')
        return {"provider": "labels", "path": str(path), "rubric": str(rubric), "missing": 0}

    runs = runs_of(collection)
    judges = {"main": judge(labels or MAIN[collection])} | (
        {"guide": judge(guide)} if guide else {}
    )
    return Study.build(
        "select",
        store=str(root / "store"),
        runs=runs.filter(pl.col("system").is_in(systems)) if systems else runs,
        judges=judges,
        judge="main",
        metrics=[metric],
    )


def truth_of(study):
    board = study.compare()
    return {system.name: system.scores[board.metrics[0]] for system in board.systems}


def measure(case, trials, **options):
    """`trials` gives a study and its true scores for each seed."""
    found = []
    for seed, (study, truth) in enumerate(trials):
        began = time.perf_counter()
        result = study.select(seed=seed, progress=False, yes=True, **options)
        seconds, metric = time.perf_counter() - began, result.metric
        kept = result.winner and max(truth.values()) - truth[result.winner] <= 0.01 + 1e-9
        spans = [(s.intervals[metric], truth[s.name]) for s in result.systems]
        covered = np.mean([low - 1e-9 <= score <= high + 1e-9 for (low, high), score in spans])
        counts = (result.saving.whole, result.pool.judged, bool(kept), not result.winner)
        found.append((*counts, result.rounds, covered, seconds))
    whole, judged, kept, undecided, rounds, covered, seconds = np.mean(found, axis=0)
    figures = [f"{whole / judged:.1f}x", f"{kept:.1%}", f"{undecided:.1%}", f"{rounds:.1f}"]
    print(case, len(found), *figures, f"{covered:.0%}", f"{seconds:.2f}", sep=" | ", flush=True)


def same(study, seeds):
    return [(study, truth_of(study))] * seeds


def each(studies):
    return ((study, truth_of(study)) for study in studies)


def headline(root, seeds):
    for collection in MAIN:
        measure(collection, same(labelled(root, collection), seeds))


def five_rounds(root, seeds):
    for collection in MAIN:
        measure(f"{collection}, 5 rounds", same(labelled(root, collection), seeds), rounds=5)


def label_sets(root, seeds):
    for path in sorted(DATA.glob("dl??/qrels/*")):
        collection, name = path.parts[-3], path.name.removesuffix(".qrels.gz")
        if name != MAIN[collection]:
            measure(f"{collection} {name}", same(labelled(root, collection, name), seeds))


def metrics(root, seeds):
    for collection in MAIN:
        measure(f"{collection} P@10", same(labelled(root, collection, metric="P@10"), seeds))
        # Nothing is estimated or drawn for RR, so one seed is as all.
        measure(f"{collection} RR@10", same(labelled(root, collection, metric="RR@10"), 1))


def drawn(collection, count, seed):
    names = runs_of(collection)["system"].unique().sort()
    return np.random.default_rng([count, seed]).choice(names, count, replace=False).tolist()


def five_systems(root, seeds):
    for collection in MAIN:
        fives = (drawn(collection, 5, seed) for seed in range(seeds))
        studies = (labelled(root, collection, systems=five) for five in fives)
        measure(f"{collection}, five systems", each(studies))


def generated(root, seeds, **options):
    for name in contests.CONTESTS:
        made = (contests.contest(name, seed) for seed in range(seeds))
        trials = (
            (contests.as_study(runs, grades, root), contests.scores(runs, grades))
            for runs, grades in made
        )
        measure(name, trials, **options)


def generated_five_rounds(root, seeds):
    generated(root, seeds, rounds=5)


def guided(root, seeds):
    for collection, guide in (("dl19", "gpt-4.umbrela"), ("dl21", "llama3-70b.pool10")):
        study = labelled(root, collection, guide=guide)
        measure(f"{collection}, guided by {guide}", same(study, seeds), guide="guide")


def stored(root, seeds):
    """Through the simulator and a store, in which a few systems, drawn anew every ten seeds, are
    judged in full."""
    grades, runs = dl21_grades("qrels/gpt-4o.umbrela"), sorted(dl21_pool()[0])
    with Simulator() as simulator:
        simulator.grade = lambda query, document, top: grades[query, document]
        judges = {"gpt": judge_on(simulator, rubric="four-level")}
        truth = truth_of_run(dl21_study(root, judges, store="whole"))

        def trials():
            for seed in range(seeds):
                if seed % 10 == 0:
                    shutil.rmtree(root / "some", ignore_errors=True)
                    some = np.random.default_rng(seed).choice(runs, 2 + seed // 10 * 3, False)
                    truth_of_run(dl21_study(root, judges, store="some", runs=some.tolist()))
                shutil.copytree(root / "some", root / f"store{seed}")
                yield dl21_study(root, judges, store=f"store{seed}"), truth

        measure("dl21 with text, some systems stored", trials())


def stored_generated(root, seeds):
    with Simulator() as simulator:

        def trials(name):
            for seed in range(seeds):

                def make(judge, seed=seed, **options):
                    return Folder(root / f"{name}{seed}", judge, **options)

                folder, truth = contests.with_rivals_judged(make, simulator, name, seed, 3)
                simulator.calls.clear()
                yield folder.study, truth

        for name in ("loner", "outvoted"):
            measure(f"{name}, rivals stored", trials(name))


def truth_of_run(study):
    study.run(progress=False, yes=True)
    return truth_of(study)


def gates(root, seeds):
    """Pairs of neighbours in the leaderboard, against the verdict that estimates nothing."""
    for collection in MAIN:
        order, found, judged, whole = list(truth_of(labelled(root, collection))), Counter(), 0, 0
        for seed in range(seeds):
            random = np.random.default_rng([2, seed])
            first = random.integers(len(order) - 10)
            pair = random.permutation([order[first], order[first + random.integers(1, 11)]])
            study = labelled(root, collection, systems=pair.tolist())
            exact = study.gate(*pair, confidence=1, rounds=1, seed=seed, progress=False)
            result = study.gate(*pair, seed=seed, progress=False)
            found[exact.verdict, result.verdict] += 1
            judged, whole = judged + result.pool.judged, whole + result.saving.whole
        print(f"{collection}: gates save {whole / judged:.1f}x")
        table(["Whole pool", "Gate", "Times"], [[*k, str(n)] for k, n in sorted(found.items())], 2)


def scale(root, _):
    """62 systems and 6,000 queries; the five best are as close as can be."""
    runs, grades = contests.close(np.random.default_rng(0), systems=5, queries=6000)
    random, fillers = np.random.default_rng(1), []
    grades = np.hstack([grades, random.binomial(3, 0.1, (6000, 140))])
    for _ in range(57):
        fillers.append(np.argsort(random.normal(0, 1.5, grades.shape) - grades / 2)[:, :10])
    runs = np.concatenate([runs, fillers])
    trial = contests.as_study(runs, grades, root), contests.scores(runs, grades)
    measure("6,000 queries", [trial])
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


PARTS = [headline, five_rounds, label_sets, metrics, five_systems, generated]
PARTS += [generated_five_rounds, stored, stored_generated, guided, gates, scale]

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--seeds", type=int, default=200)
    arguments = parser.parse_args()
    print(*HEADER, sep=" | ")
    for part in parts_asked(PARTS, arguments.parts):
        with scratch() as root:
            part(root, arguments.seeds)
