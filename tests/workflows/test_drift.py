"""`drift`: its figures, its alarms and its history."""

import itertools
import random
import re
import shutil
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau, spearmanr
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from evalcluster import score
from evalcluster.stats import agreement
from tests.simulator import hashed_grade
from tests.support.collections import labels
from tests.support.drifting import CHANGES, alarm_rate
from tests.support.studies import DATA, Folder, finish, judge_on, needs_data, write_labels


def noisy(noise=0.05, up=0.0):
    chance = random.Random(1)

    def grade(query, document, top):
        truth = hashed_grade(query, document, top)
        truth += truth < top and hashed_grade(document, query, 999) < 1000 * up
        return (truth + chance.randint(1, top)) % (top + 1) if chance.random() < noise else truth

    return grade


@pytest.fixture
def judged(make, simulator):
    """A study of some 1,200 pairs, judged by a model that is not about to retire."""
    folder = make(judge_on(simulator, model="gpt-6-luna"), queries=110)
    simulator.grade = noisy()
    folder.run()
    simulator.calls = []
    return folder


def check(folder, **options):
    (only,) = folder.study.drift(progress=False, **options).checks
    return only


def two_labels(path, ours, theirs, their_rubric="three-level", **options):
    judges = {
        name: {"provider": "labels", "path": f"{name}.qrels", "rubric": rubric}
        for name, rubric in (("ours", "three-level"), ("theirs", their_rubric))
    }
    folder = Folder(path, None, judges=judges, **options)
    folder.settings["judge"] = "ours"
    for name, grade in (("ours", ours), ("theirs", theirs)):
        table = {query: {} for query in folder.queries}
        for query, document in sorted(folder.pairs):
            table[query][document] = grade(query, document)
        write_labels(path / f"{name}.qrels", table)
    return folder.save()


def test_an_unchanged_judge_is_quiet_and_needs_only_the_store(judged, simulator):
    before = judged.rows()
    shutil.rmtree(judged.path / "runs")
    for name in ("queries.tsv", "corpus.jsonl"):
        (judged.path / name).unlink()
    simulator.grade = noisy(0)
    output = judged.cli("drift", "--json")
    (first,) = output.json["checks"]
    assert (output.status, first["alarm"], first["pairs"], output.json["calls"]) == (
        0,
        False,
        1000,
        1000,
    )
    assert 0.88 < first["kappa"] < 0.97
    asked, simulator.calls = {call.pair for call in simulator.calls}, []

    second = check(judged)
    assert {call.pair for call in simulator.calls} == asked
    assert second.noise_floor == pytest.approx(1 - first["agreement"])
    assert second.verdict[-1] == "Nothing to do."
    assert judged.rows() == before
    assert judged.study.store.status().rescores_usd == pytest.approx(2 * output.json["cost_usd"])


@pytest.mark.parametrize(
    ("change", "kind"), [({"up": 0.12}, "shift"), ({"noise": 0.16}, "agreement")]
)
def test_a_changed_judge_raises_the_alarm_and_calls_the_webhook(
    judged, simulator, monkeypatch, change, kind
):
    monkeypatch.setenv("HOOK", f"{simulator.url('azure')}/hook")
    judged.settings["drift"] = {"webhook_env": "HOOK"}
    assert (judged.save().cli("drift").status, simulator.hooked) == (0, [])
    simulator.grade = noisy(**change)
    output = judged.cli("drift")
    assert (output.status, "The grades moved" in output.out, "`migrate`" in output.out) == (
        1,
        True,
        True,
    )
    (posted,) = simulator.hooked
    assert kind in posted["checks"][0]["alarms"]
    assert "passage" not in str(posted)
    assert [past.alarm for past in judged.study.drift_history().checks] == [False, True]


def test_a_noisy_judge_is_not_a_changed_one(make, simulator):
    folder, simulator.grade = make(judge_on(simulator, model="gpt-6-luna"), queries=60), noisy(0.3)
    folder.run()
    first, second = (folder.study.drift(progress=False) for _ in range(2))
    assert (first.exit_status, second.exit_status) == (0, 0)
    assert first.calls == 2 * first.checks[0].pairs  # a second pass learned how noisy it is


@pytest.mark.parametrize("name", CHANGES)
def test_alarm_rates(name):
    """The long form is benchmarks/drift.py."""
    rate = alarm_rate(600, 1, **CHANGES[name])
    assert rate >= 0.95 if CHANGES[name] else rate <= 0.01


def test_a_new_snapshot_is_an_alarm(make, simulator):
    simulator.aliases["judge"] = "gpt-6-luna"
    folder = make(judge_on(simulator, model="judge"))
    folder.run(yes=True)
    simulator.aliases["judge"] = "gpt-6.1-terra"
    result = folder.study.drift(progress=False)
    assert (result.exit_status, list(result.checks[0].alarms)) == (1, ["snapshot"])
    assert result.checks[0].kappa is None
    assert "No pair" in result.checks[0].undefined["kappa"]


@pytest.mark.parametrize(
    ("provider", "model", "stated", "setting", "alarm"),
    [
        ("openai", "gpt-6-luna", 30, None, True),
        ("openai", "gpt-6-luna", 31, None, False),
        ("anthropic", "claude-sonnet-4-6", 3, None, True),
        ("openai", "gpt-4.1-2025-04-14", None, None, True),
        ("openai", "gpt-4.1-2025-04-14", 3, 100, False),
    ],
)
def test_retirement_within_30_days_is_an_alarm(
    make, simulator, provider, model, stated, setting, alarm
):
    folder = make(judge_on(simulator, provider, model=model), queries=1)
    if stated:
        simulator.retirements[model] = date.today() + timedelta(stated)
    if setting:
        folder.judge["retires"] = date.today() + timedelta(setting)
    folder.save().run()
    assert list(check(folder).alarms) == ["retirement"] * alarm


def test_a_retired_judge_is_an_alarm_and_a_bad_key_is_set_up(make, simulator, monkeypatch):
    folder = make(queries=1)
    folder.run()
    simulator.aliases["gpt-4.1-2025-04-14"] = "gone"
    assert folder.cli("drift").status == 1
    monkeypatch.setenv("JUDGE_KEY", "a-wrong-key")
    assert folder.cli("drift").status == 2
    assert len(folder.study.drift_history().checks) == 1


def test_a_check_keeps_to_the_budget_and_a_cut_one_is_no_baseline(judged):
    judged.settings["budget_usd"] = 0.005
    result = judged.save().study.drift(progress=False)
    assert (result.exit_status, "budget" in result.incomplete) == (3, True)
    assert result.cost_usd <= 0.005
    assert check(judged, pairs=20).noise_floor is None


def test_only_this_studys_pairs_are_sent_and_forgotten_ones_never(make, simulator):
    ours, theirs = make(queries=4), make(folder="b", name="b", store="../study/store")
    for folder in (theirs, ours):
        folder.run()
    ours.documents["d1"] = "Secret"
    ours.save().run()
    simulator.calls = []
    ours.study.drift(progress=False)
    assert {call.pair for call in simulator.calls} == ours.text_pairs
    assert "Secret" in str(ours.rows("rescores"))
    ours.study.store.forget("d1")
    assert "Secret" not in str(ours.rows("rescores"))
    simulator.calls = []
    ours.study.drift(progress=False)
    assert not any(call.document == "Secret" for call in simulator.calls)


@given(st.integers(0, 10**6), st.booleans())
def test_figures_equal_scikit_learns_and_scipys(tmp_path, seed, same_scale):
    chance, top = random.Random(seed), 2 if same_scale else 3
    grades = {}

    def theirs(*pair):
        grades[pair] = [grades[pair], min(top, max(0, grades[pair] + chance.randint(-1, 2)))]
        return grades[pair][1]

    rubric = "three-level" if same_scale else "four-level"
    ours = lambda *pair: grades.setdefault(pair, chance.choice([0, 0, 1, 2]))  # noqa: E731
    folder = two_labels(tmp_path, ours, theirs, rubric, queries=4, systems=5)
    shutil.rmtree(tmp_path / "store", ignore_errors=True)
    found = check(folder, against="theirs")
    a, b = np.array(list(grades.values())).T
    relevant = a >= 1, b >= top - 1
    a, b = (a, b) if same_scale else relevant
    boards = [folder.study.compare(judge=name).systems for name in ("ours", "theirs")]
    x, y = ([s.scores["nDCG@5"] for s in sorted(board, key=lambda s: s.name)] for board in boards)
    assert found.confusion == confusion_matrix(a, b).tolist()
    assert (found.winner, found.their_winner) == (boards[0][0].name, boards[1][0].name)
    assert [
        found.agreement,
        found.kappa,
        found.weighted_kappa,
        found.binary_kappa,
    ] == pytest.approx(
        [
            np.mean(a == b),
            cohen_kappa_score(a, b),
            cohen_kappa_score(a, b, weights="quadratic"),
            cohen_kappa_score(*relevant),
        ]
    )
    assert [found.grade_rho, found.rho, found.tau] == pytest.approx(
        [spearmanr(a, b)[0], spearmanr(x, y)[0], kendalltau(x, y)[0]]
    )


@needs_data
def test_whole_label_sets_match_the_published_table():
    row = r"\| (\S+) \| [\d,]+ \| \S+ \| \S+ \| (0\.\d\d) \| (0\.\d\d) \| (0\.\d\d) \|"
    published = re.findall(row, (DATA / "dl21/README.md").read_text())
    human = labels("dl21", "qrels/human")

    def means(name):
        board = score(DATA / f"dl21/qrels/{name}.qrels.gz", DATA / "dl21/runs/*")
        return [s.scores["nDCG@10"] for s in sorted(board.systems, key=lambda s: s.name)]

    assert len(published) == 14
    nist = means("human")
    for name, *expected in published:
        theirs = labels("dl21", f"qrels/{name}")
        a, b = np.array([(human[pair], grade) for pair, grade in theirs.items() if pair in human]).T
        kappas = [
            agreement.kappa(agreement.confusions(x, y, np.zeros(len(a), int), np.unique([x, y]))[0])
            for x, y in ((a, b), (a >= 2, b >= 2))
        ]
        tau = agreement.tau(np.array([nist, means(name)]))
        assert [f"{value:.2f}" for value in (*kappas, tau)] == expected, name


def test_intervals_allow_for_pairs_that_share_a_query(tmp_path):
    def width(path, disagrees):
        folder = two_labels(
            tmp_path / path, lambda q, d: 0, disagrees, queries=20, depth=20, documents=20
        )
        low, high = check(folder, against="theirs").intervals["agreement"]
        return high - low

    by_query = width("a", lambda query, document: int(query[1:]) % 2)
    assert by_query == pytest.approx(2 * 2.093 * (0.25 / 19) ** 0.5, abs=0.001)
    assert width("b", lambda query, document: hashed_grade(query, document, 1)) < by_query / 3


def test_undefined_figures_are_null_with_the_reason(tmp_path):
    folder = two_labels(tmp_path, lambda q, d: 1, lambda q, d: 1)
    (found,) = folder.cli("drift", "--against", "theirs", "--pairs", 3, "--json").json["checks"]
    assert (found["kappa"], found["rho"], found["agreement"]) == (None, None, 1)
    assert "same grade" in found["undefined"]["kappa"]
    assert "--pairs" in found["undefined"]["rho"]
    assert folder.cli("drift").status == 2


@pytest.mark.parametrize("seed", [0, 1])
def test_another_judge_alarms_on_a_change_from_its_history_or_a_floor(tmp_path, seed):
    def lenient(share):
        return lambda q, d: min(2, hashed_grade(q, d) + (hashed_grade(d, q, 99) < share))

    options = {"against": "theirs", "pairs": 1500}
    folder = two_labels(tmp_path, hashed_grade, lenient(50), queries=200)
    assert [check(folder, **options, seed=own).alarm for own in (0, seed)] == [False, False]
    folder.settings["drift"] = {"min_kappa": 0.9, "min_rho": -1.0}
    assert list(check(folder.save(), **options).alarms) == ["min_kappa"]
    folder = two_labels(tmp_path, hashed_grade, lenient(80), queries=200)
    assert list(check(folder, **options, seed=seed).alarms) == ["shift", "agreement"]


def test_it_says_whom_a_judge_favours_and_where_they_differ(make, simulator):
    folder = make(judge_on(simulator, model="gpt-6-luna"), systems=0, depth=2, documents=4)
    folder.runs = {
        name: dict.fromkeys(folder.queries, docs)
        for name, docs in (("a", ["d0", "d1"]), ("b", ["d2", "d3"]))
    }
    folder.settings |= {"judge": "main"}
    folder.settings["judges"]["claude"] = judge_on(simulator, "anthropic", model="claude-haiku-4-5")
    simulator.grade = lambda query, document, top: [2, 1, 0, 1][int(document.split()[1])]
    folder.save().run()
    simulator.grade = lambda query, document, top: [1, 1, 2, 1][int(document.split()[1])]
    found = check(folder, against="claude")
    assert (found.decision_moved, found.their_winner, list(found.favours)) == (
        True,
        "b",
        ["b", "a"],
    )
    worst = found.disagreements[0]
    assert (worst.doc_id, worst.grade, worst.their_grade) == ("d2", 0, 2)
    assert "passage 2" in worst.reasoning
    assert "passage 2" in worst.their_reasoning
    output = folder.cli("drift", "--against", "claude")
    assert output.status == 0
    assert re.search("claude favours b.*The decision moved", output.out, re.DOTALL)


def test_history_as_a_table_and_as_prometheus_metrics(tmp_path):
    folder = two_labels(tmp_path, hashed_grade, hashed_grade, name='a"b\\c')
    metrics = tmp_path / "drift.prom"
    assert folder.cli("drift", "--against", "theirs", "--prometheus", metrics).status == 0
    assert (
        'evalcluster_drift_kappa{study="a\\"b\\\\c",judge="ours",against="theirs"} 1.0\n'
        in metrics.read_text()
    )
    assert re.search(r"ours +theirs +- +\d+ +1.000", folder.cli("drift", "--history").out)
    assert len(folder.study.drift_history().checks) == 1


def test_an_alarm_stands_until_the_study_moves_to_another_judge(tmp_path):
    folder = two_labels(tmp_path, hashed_grade, lambda *_: 1, queries=3, drift={"min_kappa": 0.5})

    def alarms(**options):
        check(folder, **options)
        folder.study.drift_history(prometheus=tmp_path / "drift.prom")
        return re.findall(r'alarm{.*,judge="(\w+)".* 1.0', (tmp_path / "drift.prom").read_text())

    assert alarms(against="theirs") == ["ours"]
    assert alarms(judge="theirs", against="ours") == ["ours", "theirs"]
    folder.settings["judge"] = "theirs"
    folder.save()
    assert alarms(against="ours") == ["theirs"]


def test_a_webhook_that_fails_hides_no_alarm_and_its_address_is_not_stored(make, simulator):
    folder = make(queries=1, drift={"webhook": f"{simulator.url('azure')}/secret-path"})
    folder.run()
    output = folder.cli("drift")
    assert (output.status, "webhook answered HTTP 404" in output.out) == (1, True)
    assert not any(
        "secret-path" in path.read_text() for path in folder.path.glob("store/**/*.json")
    )


def test_three_providers_at_once_through_ray_and_s3(make, simulator, s3, cluster):
    folder = make(judge_on(simulator, model="gpt-6-luna"), queries=30, store=s3.new_store())
    folder.settings["judges"] |= {name: judge_on(simulator, name) for name in ("anthropic", "vllm")}
    folder.settings["judge"] = "main"
    folder.save().run()
    simulator.calls, simulator.latency = [], lambda call: 0.3
    against = [word for name in folder.settings["judges"] for word in ("--against", name)]
    output = finish(
        folder.spawn("drift", *against, "--ray", cluster.address, "--workers", 1, "--json")
    )
    assert output.status == 0
    assert [(c["judge"], c["pairs"], c["kappa"], c["rho"]) for c in output.json["checks"]] == [
        (name, len(folder.pairs), 1, 1) for name in ("main", "anthropic", "vllm")
    ]
    # Unpinned judges are each tried once first; after that, they work side by side.
    order = [call.provider for call in simulator.calls]
    assert sum(a != b for a, b in itertools.pairwise(order)) > 10


@pytest.mark.parametrize("obstacle", ["budget", "question", "key"])
def test_a_change_is_reported_even_when_no_second_pass_can_be_had(judged, simulator, obstacle):
    cost = judged.study.drift(pairs=300, progress=False).cost_usd
    simulator.grade, simulator.calls = noisy(up=0.6), []
    if obstacle == "budget":
        judged.settings["budget_usd"] = 1.2 * cost
    elif obstacle == "question":  # one pass is under $5, and two are over
        judged.judge["price"] = {"input": 0.1 * 3.5 / cost, "output": 0.5 * 3.5 / cost}
    else:
        simulator.fault = lambda call: "echo-401" if len(simulator.calls) > 300 else None
    assert finish(judged.save().spawn("drift", "--pairs", 300)).status == (
        2 if obstacle == "key" else 1
    )
    clean, changed = judged.study.drift_history().checks
    assert "shift" in changed.alarms
    simulator.fault = lambda call: None
    assert check(judged, pairs=50, yes=True).noise_floor == pytest.approx(1 - clean.agreement)


def test_another_host_of_the_same_checkpoint_is_the_judge_itself(judged, simulator):
    judged.settings |= {"judge": "main"}
    judged.settings["judges"]["bridge"], simulator.grade = dict(judged.judge), noisy(up=0.6)
    assert "shift" in check(judged.save(), against="bridge", pairs=200).alarms


def test_a_small_first_check_does_not_blind_later_ones_and_a_baseline_can_be_renewed(tmp_path):
    folder = two_labels(tmp_path, hashed_grade, hashed_grade, queries=60)
    assert not any(check(folder, against="theirs", pairs=n).alarm for n in (5, 400))
    folder = two_labels(
        tmp_path, hashed_grade, lambda q, d: min(2, hashed_grade(q, d) + 1), queries=60
    )
    alarms = [
        check(folder, against="theirs", new_baseline=new).alarm for new in (False, True, False)
    ]
    assert alarms == [True, False, False]


def test_labels_for_some_queries_say_nothing_of_the_rest(tmp_path):
    folder = two_labels(tmp_path, hashed_grade, hashed_grade, queries=100)
    lines = (tmp_path / "theirs.qrels").read_text().splitlines(keepends=True)
    (tmp_path / "theirs.qrels").write_text("".join(line for line in lines if line < "q020"))
    folder.settings["judges"]["theirs"]["missing"] = 0
    found = check(folder.save(), against="theirs")
    assert (found.kappa, found.whole_queries) == (1, 20)
    corrected, own = folder.study.calibrate("theirs", progress=False), folder.study.compare()
    assert corrected.systems[0].scores == pytest.approx(own.systems[0].scores)
    assert "chosen at random" in corrected.notes[0]


def test_labels_that_are_filled_in_are_neither_sampled_nor_counted(make, simulator):
    folder = make(judge_on(simulator, model="gpt-6-luna"), queries=30)
    few = {"provider": "labels", "path": "few.qrels", "missing": 0}
    grades = folder.expected_grades(simulator)
    table = {q: {d: g for (of, d), g in grades.items() if of == q} for q in ("q000", "q001")}
    write_labels(folder.path / "few.qrels", table)
    folder.settings["judges"]["few"] = few
    found = check(folder.save(), judge="few", against="main")
    assert (found.kappa, found.incomplete) == (1, None)
    assert len(simulator.calls) == found.pairs == sum(map(len, table.values()))

    folder.run(judge="main")
    folder.study.report(folder.path / "a.html", judge="few")
    assert set(re.findall(r"κ (\d\.\d+)", (folder.path / "a.html").read_text())) == {"1.000"}
