"""Studies and helpers that the tests of `report` share, with and without a browser."""

import json

from tests.simulator import hashed_grade
from tests.support.studies import write_labels

# Text that tries to act as HTML, a template, a formula, terminal codes and Markdown.
HOSTILE = [
    "</script><script>alert(1)</script><!--",
    '"><img src=x onerror=alert(2)>{{ 7*7 }}',
    "=cmd()|' /C calc'!A0",
    "\x1b[31mred\x1b]0;title\x07 \u202e[a](http://b) *c* `d`",
    "한국어 검색기 & 재순위화",
]


def as_shown(text):
    """Returns one of `HOSTILE` as it should be shown, with its control characters spelled out."""
    return text.replace("\x1b", r"\x1b").replace("\x07", r"\x07").replace("\u202e", r"\u202e")


def write_report(folder, name="report.html", **options):
    """Writes a report in the study's folder, and returns its path."""
    folder.study.report(folder.path / name, **options)
    return folder.path / name


def judge_hostile_study(folder, simulator):
    """Puts hostile text in every name, query, document and reasoning, and judges the study."""
    all_hostile = " ".join(HOSTILE)
    folder.documents = {doc_id: f"{doc_id} {all_hostile}" for doc_id in folder.documents}
    folder.queries = {query_id: f"{query_id} {all_hostile}" for query_id in folder.queries}
    folder.add_system("s3")
    folder.add_system("s4")
    folder.settings |= {"name": HOSTILE[0], "runs": [], "prefer": [HOSTILE[1]]}
    folder.settings["systems"] = {
        name: {"run": f"runs/s{number}.run", "attributes": {HOSTILE[1]: number, HOSTILE[2]: name}}
        for number, name in enumerate(HOSTILE)
    }
    simulator.text = lambda call: json.dumps(
        {"reasoning": all_hostile, "grade": hashed_grade(*call.pair)}
    )
    folder.save().run()


def judge_private_study(folder, simulator):
    """Puts the word "private" in every id, a tag and the rubric, and judges the study.

    It has 20 queries, half of each `kind`, a webhook with a secret, and one drift check.
    """
    folder.queries |= {f"more{number}": f"question {number} again" for number in range(8)}
    folder.queries = {f"private-{key}": text for key, text in folder.queries.items()}
    folder.documents = {f"private-{key}": text for key, text in folder.documents.items()}
    for name in folder.runs:
        folder.add_system(name)  # again, for the new ids
    del folder.runs["s0"]["private-q003"]  # a note reports an unanswered query by its id
    rubric = 'instructions = "private example"\ngrades = ["no", "yes"]'
    (folder.path / "rubric.toml").write_text(rubric)
    folder.judge["rubric"] = "rubric.toml"
    folder.settings["drift"] = {"webhook": f"http://127.0.0.1:{simulator.port}/hook?secret"}
    numbered = list(enumerate(folder.queries))
    folder.save().write_tags(
        {
            "kind": {query: f"kind-{number % 2}" for number, query in numbered},
            "answer": {query: f"private answer {number // 3}" for number, query in numbered},
        }
    )
    folder.run()
    folder.study.drift(progress=False, pairs=20)


def judge_incomplete_study(folder, simulator):
    """Judges a study but for query q000, which fails, and then adds a system that is not judged.

    Returns how many pairs failed.
    """
    simulator.fault = lambda call: "refusal" if call.query.startswith("question 0 ") else None
    folder.save().run()
    failed = sum(query == "q000" for query, _ in folder.pairs)
    folder.add_system("unjudged")
    folder.save()
    return failed


def add_human_labels(folder, queries=10):
    """Adds a judge named "people", who grade the first queries as the model does, but 0 for 1."""
    labels = {
        query_id: {
            doc_id: 2 if hashed_grade(query, document) == 2 else 0
            for doc_id, document in folder.documents.items()
        }
        for query_id, query in list(folder.queries.items())[:queries]
    }
    write_labels(folder.path / "people.qrels", labels)
    folder.settings["judges"]["people"] = {"provider": "labels", "path": "people.qrels"}
    folder.settings["judge"] = "main"


def one_higher(query, document, top):
    """A `Simulator.grade` for a judge that has drifted upwards."""
    return min(hashed_grade(query, document) + 1, top)
