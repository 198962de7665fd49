"""Files as other projects publish them: BEIR, Pyserini, ranx and TREC."""

import gzip

import pytest

from evalcluster import Study, score
from evalcluster.inputs.labels import read_labels
from evalcluster.inputs.sources import Source
from tests.support.studies import DATA, needs_data

pytestmark = needs_data
FORMATS = DATA / "formats"


@pytest.mark.parametrize(
    ("name", "count", "key", "text", "tags"),
    [
        (
            "beir/nfcorpus",
            323,
            "PLAIN-2",
            "Do Cholesterol Statin Drugs Cause Breast Cancer?",
            "url",
        ),
        ("beir/nfcorpus/queries.jsonl", 3237, "PLAIN-3", "Breast Cancer Cells Feed on", "url"),
        ("pyserini/topics.beir-v1.0.0-scifact.test.tsv.gz", 300, "5", "1/2000 in UK have", ""),
        ("pyserini/topics.covid-round5.xml", 50, "1", "coronavirus origin", "narrative question"),
        ("pyserini/topics.dl19-passage.txt", 43, "156493", "do goldfish grow", ""),
        ("pyserini/topics.dl20.txt", 200, "1037496", "who is rep scalise?", ""),
        ("pyserini/topics.miracl-v1.0-ko-dev.tsv", 213, "4", "룩셈부르크의 수도는 어디인가?", ""),
        ("pyserini/topics.rag25.test.jsonl", 105, "464", "I want a thorough understanding", ""),
        ("pyserini/topics.robust04.txt", 250, "672", "NRA membership profile", "desc narr"),
    ],
)
def test_queries_are_read_with_their_tags(name, count, key, text, tags):
    corpus = FORMATS / "beir/nfcorpus"
    runs, judges = {"s": {key: ["MED-10"]}}, {"j": {"provider": "local"}}
    workspace = Study.build(
        "x", queries=FORMATS / name, corpus=corpus, runs=runs, judges=judges
    )._open(will_judge=True)
    texts = workspace.pool_source.texts()
    assert (len(texts.pool.queries), sorted(texts.pool.tags)) == (count, tags.split())
    (pair,) = texts.with_texts(texts.pool.pairs).to_dicts()
    assert pair["query"].startswith(text)
    assert pair["title"].startswith("Statin Use and Breast Cancer Survival")


def test_runs_and_labels_give_the_known_scores():
    for qrels in FORMATS.glob("ranx/qrels.*"):
        for run in FORMATS.glob("ranx/run.*"):
            (system,) = score(qrels, run, ["DCG@1", "P@5"]).systems
            assert system.scores == {"DCG@1": 2.5, "P@5": 0.5}, (qrels, run)
    board = score(FORMATS / "pyserini/qrels.dl19-passage.txt", FORMATS / "runs/*")
    means = {system.name: round(system.scores["nDCG@10"], 4) for system in board.systems}
    assert means["trec_results_dl19_top100"] == 0.5058
    assert (means["dl-19-official-input.ICT-BERT2"], len(means)) == (0.6650, 4)


@pytest.mark.parametrize(
    "name",
    [
        "beir/nfcorpus/qrels/test.tsv",
        "pyserini/qrels.covid-round5.txt",
        "pyserini/qrels.miracl-v1.0-ko-dev.tsv",
    ],
)
def test_labels_keep_every_line(name):
    rows = [line.split() for line in (FORMATS / name).read_text().splitlines()]
    expected = {(r[0], r[-2], float(r[-1])) for r in rows if r[-1] != "score"}
    assert set(read_labels(Source(str(FORMATS / name))).drop("line").rows()) == expected


def test_real_runs_get_their_published_means():
    rows = gzip.decompress((DATA / "dl19/published-ndcg.tsv.gz").read_bytes()).decode()
    rows = [line.split("\t") for line in rows.splitlines()]
    published = {run: float(value) for run, *what, value in rows if what == ["ndcg_cut_10", "all"]}
    board = score(DATA / "dl19/qrels/human.qrels.gz", DATA / "dl19/runs/*.run.gz")
    ours = {s.name: s.scores["nDCG@10"] for s in board.systems if s.name in published}
    assert len(ours) == 36
    assert ours == pytest.approx({name: published[name] for name in ours}, abs=0.0000501)
