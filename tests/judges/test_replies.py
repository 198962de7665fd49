"""Which replies become grades, and which become failures."""

import gzip
import json

import pytest

from tests.support.judges import ONE_PAIR
from tests.support.studies import DATA, judge_on, needs_data


@pytest.mark.parametrize(
    ("provider", "provider_fault"), [("openai", "filtered"), ("anthropic", "unenforced")]
)
def test_bad_replies_are_failures_with_their_raw_text_and_cost(
    make, simulator, provider, provider_fault
):
    folder = make(judge_on(simulator, provider), queries=1, systems=1, depth=6, documents=6)
    faults = ["refusal", "cut-off", "null", "off-scale", provider_fault, None]
    fault_by_document = dict(zip(folder.documents.values(), faults, strict=True))
    simulator.fault = lambda call: fault_by_document[call.document]
    output = folder.cli("run")
    failures = sorted(folder.rows("failures"), key=lambda row: row["doc_id"])
    assert [row["kind"] for row in failures[:4]] == ["refusal", "cut-off", "empty", "off-scale"]
    assert all(row["cost_usd"] > 0 and "usage" in row["raw"] for row in failures)
    assert [row["doc_id"] for row in folder.rows()] == ["d5"]
    assert (output.status, len(simulator.calls), len(failures)) == (3, 6, 5)
    assert "5 pairs failed" in output.out
    assert "Incomplete" in output.out


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ('{"reasoning": "on a scale of 0 to 3, not a 2", "grade": 1}', 1),
        ('```json\n{"reasoning": "x", "grade": 2.0}\n```', 2),
        ('{"reasoning": "half an emoji \\ud83d", "grade": 0}', 0),
        ('{"reasoning": "x", "grade": true}', None),
        ('{"reasoning": "x", "grade": 1.5}', None),
        ('{"reasoning": "x", "grade": -1}', None),
        ('{"reasoning": "grade: 2"}', None),
        ("2", None),
    ],
)
def test_only_the_grade_field_counts(make, simulator, text, grade):
    simulator.text = lambda call: text
    folder = make(**ONE_PAIR)
    assert folder.run().pool.failed == (grade is None)
    assert [row["grade"] for row in folder.rows()] == ([] if grade is None else [grade])


@pytest.mark.slow
@needs_data
def test_real_replies_in_prose_never_become_grades(make, simulator):
    lines = gzip.decompress((DATA / "dl21/responses/gpt-4o.rationale.jsonl.gz").read_bytes())
    replies = (json.loads(line)["response"] for line in lines.splitlines())
    simulator.text = lambda call: next(replies)
    result = make(queries=4).run()
    assert (result.pool.judged, result.pool.failed) == (0, result.pool.pairs)
