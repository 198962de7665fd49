"""Follow-up questions, each checked against a smaller study or a sum done by hand."""

import random
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from evalcluster import SetupError, Study
from tests.support.docs import blocks
from tests.support.studies import Folder, cli, write_labels

LABELS = {"provider": "labels", "path": "qrels"}
HOSTILE = "<script>alert(1)</script>\x1b[31m"


class Labelled(Folder):
    """A study whose grades the test chooses. dN has grade N % 3 unless `labels` is changed."""

    def __init__(self, path, **options):
        self.labels, self.tags = {}, {}
        super().__init__(path, dict(LABELS), **options)
        self.labels = {q: {d: int(d[1:]) % 3 for d in self.documents} for q in self.queries}
        self.save()

    def save(self):
        super().save()
        write_labels(self.path / "qrels", self.labels)
        if self.tags:
            write_tags(self, self.tags)
        return self


def write_tags(folder, tags):
    rows = [
        [q, text, *(own.get(q, "") for own in tags.values())] for q, text in folder.queries.items()
    ]
    lines = ("\t".join(map(str, row)) + "\n" for row in [["id", "text", *tags], *rows])
    (folder.path / "queries.tsv").write_text("".join(lines))


def scores(board, metric="nDCG@5"):
    return {system.name: system.scores[metric] for system in board.systems}


GOOD, FAIR, BAD = (["d2", "d5", "d8"], ["d1", "d2", "d0"], ["d0", "d3", "d6"])


@pytest.fixture
def tagged(tmp_path):
    """s0 wins the 32 questions, and s1 the 12 keyword queries, on which everyone does worse."""
    folder = Labelled(tmp_path / "study", queries=47)
    kinds = dict(
        zip(folder.queries, ["question"] * 32 + ["keyword"] * 12 + ["code"] * 3, strict=True)
    )
    for query, kind in kinds.items():
        ranked = (BAD, FAIR, BAD) if kind == "keyword" else (GOOD, FAIR, FAIR[::-1])
        for run, results in zip(folder.runs.values(), ranked, strict=True):
            run[query] = results + run[query][:1] * (run[query][0] not in results)
    folder.tags = {"kind": kinds, "url": {q: f"u{q}" for q in kinds}}
    folder.tags["length"] = {query: length for length, query in enumerate(kinds)}
    return folder.save()


def test_a_slice_is_the_leaderboard_of_its_queries_alone(tagged):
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

    kinds = tagged.tags["kind"]
    tagged.queries = {q: text for q, text in tagged.queries.items() if kinds[q] == "keyword"}
    for ours, alone in zip(
        keyword.systems, tagged.save().study.compare(seed=3).systems, strict=True
    ):
        assert (ours.name, ours.swap_probability) == (alone.name, alone.swap_probability)
        assert ours.intervals["nDCG@5"] == pytest.approx(alone.intervals["nDCG@5"])


def test_numbers_are_cut_into_quarters_and_free_text_is_left_out(tagged):
    shown = tagged.cli("by-tag")
    assert "Where kind is keyword, s0 is not among the best: s1." in shown.out
    assert "(small) 12" in shown.out and "unless named: url." in shown.out
    slices = tagged.cli("by-tag", "length", "--json").json["slices"]
    assert [s["value"] for s in slices] == ["0 to 11", "12 to 22", "23 to 34", "35 to 46"]
    assert sum(s["queries"] for s in slices) == 47


@pytest.fixture
def described(tmp_path):
    """Size decides among hybrids; the weight changes nothing."""
    folder = Labelled(tmp_path / "study", systems=0, runs=["runs/*.run"])
    systems = {"bm25": {"attributes": {"family": "lexical"}}}
    folder.runs["bm25"] = dict.fromkeys(folder.queries, ("d11", "d14"))
    for size, ranked in ((64, FAIR), (256, GOOD)):
        for weight in (0.5, 1.0):
            folder.runs[f"h{size}-{weight}"] = dict.fromkeys(folder.queries, ranked)
            own = {"family": "hybrid", "dimensions": size, "weight": weight}
            systems[f"h{size}-{weight}"] = {"attributes": own}
    folder.settings["systems"] = systems
    return folder.save()


def test_an_attribute_among_some_systems(described):
    result = described.study.by_attribute(where={"family": "hybrid"})
    assert result.matters == {"dimensions": "yes", "weight": "tied"} and not result.notes
    small, large = result.levels[:2]
    board = scores(described.study.compare())
    assert (small.value, small.group, large.value, large.group) == ("64", 2, "256", 1)
    assert small.difference.value == pytest.approx(board["h64-0.5"] - board["h256-1.0"])
    narrowed = described.cli("by-attribute", "dimensions", "--where", "weight=1", "--json").json
    assert [level["systems"] for level in narrowed["levels"]] == [["h64-1.0"], ["h256-1.0"]]
    assert "also differ in dimensions, weight" in described.cli("by-attribute", "family").out


def test_a_family_can_matter_to_the_pool_when_none_of_its_members_does(described):
    result = described.study.health()
    assert {each.name: each.unique for each in result.systems if each.unique} == {"bm25": 24}
    hybrid = next(each for each in result.families if each.name == "hybrid")
    assert (hybrid.unique, hybrid.unique_relevant) == (5 * 12, 4 * 12)
    assert (hybrid.rank, hybrid.rank_left_out, hybrid.score_left_out.value) == (1, 2, 0)
    (twin,) = result.ties
    assert (twin.system, twin.difference.value, twin.more_queries) == ("h256-1.0", 0, None)


@pytest.mark.parametrize("metric", ["nDCG@5", "AP@3", "APfound@5", "P(rel=2)@5"])
def test_leaving_out_matches_a_study_without_the_system(tmp_path, metric):
    folder = Labelled(tmp_path / "study", systems=6, documents=60, metrics=[metric], depth=5)
    folder.settings["depth"] = 5
    folder.labels["q003"] = dict.fromkeys(folder.documents, 0)
    result, whole = folder.save().study.health(), scores(folder.study.compare(), metric)
    assert result.nothing_relevant == ["q003"]
    runs, labels, every = folder.runs, folder.labels, folder.pairs
    for each in result.systems[:3]:
        folder.runs = {name: run for name, run in runs.items() if name != each.name}
        pooled, folder.labels = folder.pairs, labels
        rest = {k: round(v, 9) for k, v in scores(folder.save().study.compare(), metric).items()}
        swaps = sum(whole[a] > whole[b] + 1e-9 and rest[a] < rest[b] for a in rest for b in rest)
        assert (each.unique, each.swaps) == (len(every - pooled), swaps)
        folder.runs = runs
        folder.labels = {
            q: {d: g * ((q, d) in pooled) for d, g in labels[q].items()} for q in labels
        }
        unpooled = scores(folder.save().study.compare(), metric)
        assert each.score_left_out.value == pytest.approx(unpooled[each.name])


def test_a_system_that_decides_the_order_of_others_is_named(tmp_path):
    """a leads on recall only because `wide` finds so much on the queries where b is ahead."""
    folder = Labelled(tmp_path / "study", queries=20, systems=0, metrics=["R@5"])
    for number, query in enumerate(folder.queries):
        found = (["d1"], ["d0"], ["d0"]) if number < 9 else (["d0"], ["d1"], ["d2", "d4", "d5"])
        for name, ranked in zip(("a", "b", "wide"), found, strict=True):
            folder.runs.setdefault(name, {})[query] = ranked
    wide = next(each for each in folder.save().study.health().systems if each.name == "wide")
    assert (wide.swaps, wide.new_leader) == (1, "b")
    assert "Without wide, b moves to the top of the rest." in folder.cli("health").out


def test_the_queries_said_to_be_needed_break_the_tie_four_times_in_five(tmp_path):
    folder = Labelled(tmp_path / "study", queries=40, systems=0, metrics=["P@1"])
    gaps = [1] * 14 + [-1] * 10 + [0] * 16
    for name, sign in (("a", 1), ("b", -1)):
        tops = (["d1" if gap == sign else "d0"] for gap in gaps)
        folder.runs[name] = dict(zip(folder.queries, tops, strict=True))
    result = folder.save().study.versus("a", "b")
    assert (result.wins, result.ties, result.losses, result.best) == (14, 16, 10, ["a", "b"])
    assert result.swap_probability == folder.study.compare().systems[1].swap_probability
    assert folder.study.health().ties[0].more_queries == result.more_queries
    size = 40 + result.more_queries
    samples = np.random.default_rng(0).choice(gaps, (2000, size))
    broken = samples.mean(axis=1) > 1.645 * samples.std(axis=1) / size**0.5
    assert 0.77 < broken.mean() < 0.86


def test_missing_grades_give_ranges_that_hold_the_truth(tagged):
    def ask():
        study = tagged.save().study
        duel, kinds, pool = study.versus("s0", "s1"), study.by_tag("kind").slices, study.health()
        left_out = {each.name: each.score_left_out for each in pool.systems}
        return duel, [duel.difference, kinds[1].score, kinds[1].against_rest, left_out["s0"]]

    _, truths = ask()
    for query in random.Random(0).sample(list(tagged.queries), 20):
        del tagged.labels[query]["d2"]
    duel, figures = ask()
    for figure, truth in zip(figures, truths, strict=True):
        assert figure.value is None and figure.range[0] <= truth.value <= figure.range[1]
    assert duel.undecided and duel.wins + duel.ties + duel.losses + duel.undecided == 47
    assert (duel.missing.pairs, duel.exit_status) == (20, 3)
    assert " to " in tagged.cli("health").out


def test_labels_need_no_corpus_for_a_head_to_head(described):
    del described.settings["corpus"]
    (query,) = described.save().study.versus("bm25", "h64-0.5", queries="q004").differing
    assert query.query == described.queries["q004"]
    assert [(each.grade, each.text) for each in query.documents[:2]] == [(2, None)] * 2


def test_the_queries_that_differ_most_come_with_texts_even_from_the_store(make, simulator):
    folder = make()
    folder.run()
    calls, grades = len(simulator.calls), folder.expected_grades(simulator)
    result = folder.study.versus("s0", "s1", queries=12, documents=3, metric="DCG@2")

    def dcg(system, query):
        return sum(
            grades[query, d] / np.log2(r + 2) for r, d in enumerate(folder.runs[system][query][:2])
        )

    gaps = sorted((abs(dcg("s0", q) - dcg("s1", q)) for q in folder.queries), reverse=True)
    assert [abs(q.difference.value) for q in result.differing] == pytest.approx(
        [g for g in gaps if g]
    )
    for query in result.differing:
        assert query.query == folder.queries[query.query_id] and len(query.documents) == 4
        for each in query.documents:
            other = folder.runs["s1" if each.system == "s0" else "s0"][query.query_id]
            assert each.doc_id == folder.runs[each.system][query.query_id][each.rank - 1]
            assert each.other_rank == (
                other.index(each.doc_id) + 1 if each.doc_id in other else None
            )
            assert each.grade == grades[query.query_id, each.doc_id]
            assert each.text == folder.documents[each.doc_id] and each.text[:20] in each.reasoning
    shutil.rmtree(folder.path / "runs")
    (folder.path / "corpus.jsonl").unlink()
    stored = folder.study.versus("s0", "s1", queries=12, documents=3, metric="DCG@2")
    assert replace(stored, notes=[]) == replace(result, notes=[])
    assert len(simulator.calls) == calls


def test_a_head_to_head_shows_no_forgotten_text_and_that_of_a_new_system(make):
    folder = make()
    folder.run()
    gone = folder.runs["s0"]["q000"][0]
    folder.study.store.forget([gone])
    folder.documents["new"] = "not yet in the store"
    folder.runs["s3"] = {query: ["new"] for query in folder.queries}
    (query,) = folder.save().study.versus("s0", "s3", queries="q000").differing
    texts = {each.doc_id: each.text for each in query.documents}
    assert texts == {key: folder.documents[key] for key in texts} | {gone: None}
    assert "new" in texts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("by-tag", "The queries have no tags"),
        ("by-attribute dimension", "Did you mean dimensions?"),
        ("by-attribute --where family=dense", "Choose from hybrid, lexical"),
        ("by-attribute --where family", "KEY=VALUE"),
        ("by-attribute --where family=lexical", "No attribute takes two values"),
        ("versus bm25 bm52", "no system bm52"),
        ("versus bm25 bm25", "two different systems"),
        ("versus bm25 h64-0.5 --query q9", "no query q9"),
        ("versus bm25 h64-0.5 --documents 0", "from 1 up"),
        ("health --family team", "No system has the attribute team"),
        ("health -m AP", "Write AP@5"),
        ("health -m P@1 -m P@2", "takes one --metric"),
    ],
)
def test_a_bad_question_is_told_why(described, words, message):
    output = described.cli(*words.split())
    assert output.status == 2 and message in output.err


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_results_become_frames_and_notebook_tables_in_which_text_stays_text(make):
    systems = {"s0": {"attributes": {"size": HOSTILE}}, "s1": {"attributes": {"size": 2}}}
    folder = make()
    folder.settings["systems"] = systems
    folder.queries = {query: f"{text} {HOSTILE}" for query, text in folder.queries.items()}
    write_tags(folder.save(), {"kind": dict.fromkeys(list(folder.queries)[:5], HOSTILE)})
    study = folder.study
    plan, run = study.plan(), folder.run()
    hostile = [study.by_tag(), study.by_attribute(), study.versus("s0", "s1")]
    for result in (plan, run, study.health(), study.store.status(), *hostile):
        page = Page(result._repr_html_())
        assert "table" in page.tags and page.tags <= {
            "div",
            "p",
            "table",
            "thead",
            "tbody",
            "tr",
            "th",
            "td",
        }
        assert "\x1b" not in page.text
        assert ("<script>alert(1)</script>" in page.text) == (result in hostile)
        assert result.to_polars().height > 0
        for name in result.table_names:
            assert result.to_arrow(name).shape == result.to_polars(name).shape

    first = run.to_polars().row(0, named=True)
    leader = run.systems[0]
    assert (first["name"], first["nDCG@5"]) == (leader.name, leader.scores["nDCG@5"])
    assert (first["intervals.P@5.low"], first["intervals.P@5.high"]) == leader.intervals["P@5"]
    assert run.to_polars("summary")["pool.judged"].item() == len(folder.pairs)
    assert hostile[0].to_polars("slices.systems").columns[:3] == ["tag", "value", "name"]
    assert hostile[2].to_polars("differing.documents").height == 5 * 10
    assert run.to_polars("failures")["doc_id"].is_empty()
    with pytest.raises(SetupError, match="Did you mean systems"):
        run.to_polars("system")


def test_scores_by_query_in_pandas(described):
    pytest.importorskip("pandas")
    runs = described.path / "runs/*"
    board = Study.score(described.path / "qrels", runs, "P@5", per_query=True)
    means = board.to_pandas("per_query").groupby("name")["P@5"].mean()
    assert means.to_dict() == pytest.approx(scores(board, "P@5"))


def test_a_deeper_metric_is_priced_as_the_edited_study_would_be(make, simulator):
    folder = make(depth=8, metrics=["nDCG@3"])
    own = scores(folder.run(), "nDCG@3")
    calls = len(simulator.calls)
    asked = folder.cli("compare", "-m", "R@8", "-m", "nDCG@3", "--json")
    assert asked.status == 3 and "add R@8 to the study's metrics" in asked.json["incomplete"]
    assert {s["name"]: s["scores"]["nDCG@3"] for s in asked.json["systems"]} == own
    shown = folder.cli("compare", "-m", "R@20").out
    assert "down to rank 3" in shown and "They would take $" in shown
    assert "Runs that end before rank 20: s0 (8)" in shown
    assert folder.study.versus("s0", "s1", metric="R@8").missing.judged_depth == 3
    assert len(simulator.calls) == calls

    folder.settings["metrics"] = ["R@8"]
    plan, missing = folder.save().study.plan(), asked.json["missing"]
    assert (missing["depth"], missing["pairs"]) == (8, plan.pool.pending)
    assert missing["estimate"]["estimate_usd"] == plan.estimate_usd > 0
    assert folder.study.compare().missing.estimate.calls == plan.calls
    truth = scores(folder.run(), "R@8")
    for system in asked.json["systems"]:
        low, high = system["ranges"]["R@8"]
        assert low <= truth[system["name"]] <= high

    # The store now holds more than the first study asks for, which must change nothing.
    folder.settings["metrics"] = ["nDCG@3"]
    board = folder.save().study.compare(metrics=["nDCG@3", "R@8"])
    assert (scores(board, "nDCG@3"), scores(board, "R@8"), board.missing) == (own, truth, None)


def test_a_shallower_metric_is_scored_on_the_whole_pool(tagged):
    asked = tagged.study.compare(metrics="R@2")
    tagged.settings["metrics"] = ["R@2", "nDCG@5"]
    assert scores(asked, "R@2") == scores(tagged.save().study.compare(), "R@2")


def test_the_examples_in_the_docs(tmp_path, monkeypatch):
    folder = Labelled(tmp_path / "study", queries=2)
    (folder.path / "queries.tsv").write_text(*blocks("analysis.md", "tsv"))
    with folder.file.open("a") as file:
        file.write(*blocks("analysis.md", "toml"))
    monkeypatch.chdir(folder.path)
    for command in "".join(blocks("analysis.md", "sh")).splitlines():
        assert cli(*command.split()[1:]).status == 0, command
    exec(*blocks("analysis.md", "python"), names := {})
    assert names["by_size"]["value"].to_list() == ["256", "1024"]
    assert names["leaderboard"].height == 3 and names["documents"].num_rows
