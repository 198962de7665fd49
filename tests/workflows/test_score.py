"""`score` against trec_eval, pytrec_eval, and faults that other tools have had."""

import re

import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from evalcluster import SetupError, score
from tests.support.studies import DATA, cli, needs_data, write_labels, write_run


@pytest.fixture
def scored(tmp_path):
    """Scores one run, given as a file's text or as `write_run` takes it."""

    def scored(labels, run, *metrics, **options):
        path = tmp_path / "system.run"
        if isinstance(run, str):
            path.write_text(run)
        else:
            write_run(path, run)
        return score(write_labels(tmp_path / "qrels", labels), path, metrics, **options)

    return scored


def values(result):
    """Returns the first system's scores, to four decimals."""
    return [round(value, 4) for value in result.systems[0].scores.values()]


@pytest.mark.parametrize(
    "run", [{"a": 1.0, "b": 1.0}, {"b": 1.0, "a": 1.0}, {"a": 0.0, "b": "-0.0"}]
)
def test_equal_scores_put_the_greater_id_first(scored, run):
    assert values(scored({"q": {"a": 1}}, {"q": run}, "RR", "AP", "nDCG")) == [0.5, 0.5, 0.6309]


def test_ids_are_strings_and_scores_have_64_bits(scored):
    assert values(scored({"q": {"10": 1}}, {"q": {"10": 1, "9": 1}}, "RR")) == [0.5]
    assert values(scored({"q": {"007": 1}}, {"q": ["7", "007"]}, "RR")) == [0.5]
    assert values(scored({"q": {"a": 1}}, {"q": {"a": 1.0000000001, "b": 1.0}}, "RR")) == [1]


def test_a_cutoff_inside_a_tie_is_noted(scored):
    result = scored({"q": {"d19": 1, "d09": 1}}, {"q": {f"d{n:02}": 1 for n in range(20)}}, "R@10")
    assert values(result) == [0.5]
    assert "ids decided the top 10" in result.notes[0]


def test_a_repeated_document_counts_once_at_its_best(scored):
    run = "q Q0 a 1 2 t\nq Q0 b 2 2.5 t\nq Q0 a 3 3 t\n"
    result = scored({"q": {"a": 1}}, run, "RR", "P@3")
    assert values(result) == [1, 0.3333]
    assert "listed twice" in result.notes[0]


def test_an_unanswered_query_scores_zero_and_is_reported(scored):
    result = scored({"q1": {"a": 1}, "q2": {"b": 1}}, {"q1": ["a"]}, "nDCG@10")
    assert values(result) == [0.5]
    assert re.search("Unanswered.*q2", result.notes[0])


def test_a_query_without_labels_is_left_out_and_reported(scored):
    result = scored({"q1": {"a": 1}}, {"q1": ["a"], "q9": ["z"]}, "nDCG@10")
    assert (values(result), result.queries) == ([1], 1)
    assert "q9" in result.notes[0]


def test_no_shared_query_shows_ids_from_both_sides(scored):
    with pytest.raises(SetupError, match=r"has topic-1 and the other has 1\b"):
        scored({"1": {"a": 1}}, {"topic-1": ["a"]}, "P@1")


@pytest.mark.parametrize("run", ["", "\n\n", "# nothing\n"])
def test_an_empty_run_is_an_error(scored, run):
    with pytest.raises(SetupError, match="is empty"):
        scored({"q": {"a": 1}}, run, "P@1")


SIX_RESULTS = {"q": list("abcdef")}
TEN_RELEVANT = {"q": dict.fromkeys("adeTUVWXYZ", 1)}


@pytest.mark.parametrize(
    ("labels", "run", "metrics", "expected"),
    [
        ({"q": {"a": 0.5, "b": 1.5}}, {"q": ["a", "b"]}, ["nDCG"], [0.7967]),
        ({"q": {"a": "2.0"}}, {"q": ["a"]}, ["P(rel=2)@1", "DCG@1"], [1, 2]),
        ({"q": {"a": 1, "b": 1}}, {"q": ["a"]}, ["nDCG@10", "AP"], [0.6131, 0.5]),
        ({"q": {"a": 2, "b": 1}}, {"q": ["b", "a"]}, ["nDCG", "DCG"], [0.8597, 2.2619]),
        ({"q": {"a": 2, "b": 1}}, {"q": ["b", "a"]}, ["nDCG(dcg='exp-log2')"], [0.7967]),
        (TEN_RELEVANT, SIX_RESULTS, ["AP@6", "APfound@6"], [0.21, 0.7]),
        (
            {q: {d: 1} for q, d in zip("1234", "acfb", strict=True)},
            dict.fromkeys("1234", SIX_RESULTS["q"]),
            ["MRR"],
            [0.5],
        ),
        ({"q": {"a": 0, "c": 1, "d": -1}}, SIX_RESULTS, ["Judged@4", "Judged@100"], [0.5, 0.3333]),
        ({"q": {"a": 0}}, SIX_RESULTS, ["nDCG", "AP", "APfound", "R@5", "Success@5"], [0] * 5),
    ],
)
def test_known_values(scored, labels, run, metrics, expected):
    assert values(scored(labels, run, *metrics)) == expected


def test_the_output_names_the_gain(scored):
    result = scored({"q": {"a": 1}}, SIX_RESULTS, "ndcg@5", 'nDCG(dcg="exp-log2")@5')
    assert result.definitions == [
        "nDCG@5 has linear gain.",
        "nDCG(dcg='exp-log2')@5 has exponential gain.",
    ]


@pytest.mark.parametrize(
    "metric",
    ["nDGC@10", "P", "P@0", "P@-1", "P(rel=x)@5", "nDCG(rel=2)", "P(2)@5", "", "AP(rel=1e999)"],
)
def test_a_bad_metric_is_named(scored, metric):
    with pytest.raises(SetupError, match=re.escape(repr(metric))):
        scored({"q": {"a": 1}}, SIX_RESULTS, metric)


@given(st.text("PnDCGrelgains(){}=@:,'12 .", max_size=24))
def test_any_metric_prints_as_it_parses_or_is_refused(scored, text):
    try:
        (name,) = scored({"q": {"a": 1}}, SIX_RESULTS, f"nDCG{text}").metrics
    except SetupError as error:
        assert "metric" in str(error)
    else:
        assert scored({"q": {"a": 1}}, SIX_RESULTS, name).metrics == [name]


def our_name(trec_eval_name, level=1):
    """Returns a trec_eval measure as we spell it, or None if we have no such metric."""
    names = {
        "P": f"P(rel={level})",
        "recall": f"R(rel={level})",
        "map": f"AP(rel={level})",
        "map_cut": f"AP(rel={level})",
        "success": f"Success(rel={level})",
        "recip_rank": f"RR(rel={level})",
        "ndcg": "nDCG",
        "ndcg_cut": "nDCG",
        "ndcg_1=3,2=9,4=4.5": "nDCG(gains={1:3,2:9,4:4.5})",
        "unj": "Judged",
    }
    stem, cutoff = re.fullmatch(r"(.*?)(?:_(\d+))?", trec_eval_name).groups()
    if stem not in names:
        return None
    return f"{names[stem]}@{cutoff}" if cutoff else names[stem]


@needs_data
@pytest.mark.parametrize(
    ("expected", "qrels", "run", "level"),
    [
        ("out.test", "qrels.test", "results.test", 1),
        ("out.test", "qrels.test.with-comments", "results.test", 1),
        ("out.comment.test", "qrels.comment.test", "results.comment.test.gz", 1),
        ("out.test.a", "qrels.test", "results.test", 1),
        ("out.test.aq", "qrels.test", "results.test", 1),
        ("out.test.aqc", "qrels.test", "results.trunc", 1),
        ("out.test.aql", "qrels.rel_level", "results.test", 2),
        ("out.test.meas_params", "qrels.test", "results.test", 1),
    ],
)
def test_trec_evals_own_expected_output(expected, qrels, run, level):
    folder = DATA / "formats" / "trec_eval"
    rows = [line.split() for line in (folder / expected).read_text().splitlines()]
    rows = [(our_name(name, level), query, value) for name, query, value in rows]
    # trec_eval's unj is 1 minus Judged only where every query has a full list.
    rows = [row for row in rows if row[0] and not ("trunc" in run and "Judged" in row[0])]
    result = score(folder / qrels, folder / run, [name for name, _, _ in rows], per_query=True)
    (system,) = result.systems
    assert len(rows) > 10
    for name, query, value in rows:
        ours = system.scores[name] if query == "all" else system.per_query[name][query]
        if name.startswith("Judged"):
            ours = 1 - ours
        assert ours == pytest.approx(float(value), abs=0.0000501), (name, query)


documents = st.sampled_from([*"abcdefghij", "10", "9", "é", "Z", "문서"])
queries = st.sampled_from(["1", "2", "3", "10"])


def tables_of(values):
    """Returns a strategy for {query: {document: value}}."""
    return st.dictionaries(queries, st.dictionaries(documents, values, min_size=1), min_size=1)


@given(
    labels=tables_of(st.integers(0, 3)),
    run=tables_of(st.integers(-8, 8).map(lambda n: n / 4)),  # few scores, so that many are tied
    level=st.integers(1, 2),
)
def test_pytrec_eval_agrees(scored, labels, run, level):
    run.setdefault(min(labels), {"a": 1.0})
    measures = {"map", "ndcg", "recip_rank"}
    measures |= {f"{name}.1,3,20" for name in ("P", "recall", "map_cut", "ndcg_cut", "success")}
    theirs = pytrec_eval.RelevanceEvaluator(labels, measures, level).evaluate(run)
    names = {key: our_name(key, level) for key in theirs[min(labels)]}
    (system,) = scored(labels, run, *names.values(), per_query=True).systems
    for key, name in names.items():
        expected = {query: theirs.get(query, {}).get(key, 0) for query in labels}
        assert system.per_query[name] == pytest.approx(expected), name


def test_the_command_prints_one_json_object(tmp_path):
    qrels = write_labels(tmp_path / "qrels", {str(q): {"a": 1} for q in range(10)})
    good = write_run(tmp_path / "good.run", {str(q): ["a", "b"] for q in range(10)})
    poor = write_run(tmp_path / "poor.trec.txt", {str(q): ["b", "a"] for q in range(10)})
    result = cli("score", qrels, poor, good, "-m", "RR@10", "-m", "P@2", "--json").json
    assert [(system["name"], system["scores"]) for system in result["systems"]] == [
        ("good", {"RR@10": 1, "P@2": 0.5}),
        ("poor", {"RR@10": 0.5, "P@2": 0.5}),
    ]
    assert result["best"] == ["good"]
