"""`migrate`: moving a study to a new judge, on a sample first."""

import pytest

from tests.simulator import hashed_grade
from tests.support.contests import number_in
from tests.support.migrating import grade_by_number
from tests.support.studies import CURRENT_MODEL, MODELS


def test_it_samples_and_then_finishes_only_what_is_kept(retired, simulator):
    before = retired.study.compare()
    sampled = retired.cli("migrate", "--to", "luna", "--json").json
    assert (sampled["decision"], sampled["kept"], sampled["calls"]) == ("holds", ["good"], 10 * 15)
    assert (sampled["finish_kept"]["calls"], sampled["finish_all"]["calls"]) == (30 * 5, 30 * 15)
    for system, old_system in zip(sampled["systems"], before.systems, strict=True):
        assert system["scores"] == pytest.approx(old_system.scores)
    printed = retired.cli("migrate", "--to", "luna").out
    assert "Adding --finish judges 1 system in full: $0.0" in printed

    result = retired.study.migrate("luna", keep=["good", "fair"], progress=False)
    assert (result.calls, result.exit_status) == (30 * 10, 0)
    assert {call.body["model"] for call in simulator.calls} == {CURRENT_MODEL}
    assert retired.study.compare() == before

    del retired.runs["poor"]
    after = retired.save().run(judge="luna")
    assert (after.calls, after.systems) == (0, result.finished.systems)


def test_it_says_when_the_decision_changes(retired, simulator):
    simulator.grade = lambda query, document, top: top - grade_by_number(query, document, top)
    output = retired.cli("migrate", "--to", "luna", "--finish")
    assert output.status == 0
    assert "The decision changes" in output.out
    assert "Best on nDCG@5: poor." in output.out


def test_the_decision_holds_if_one_that_was_tied_for_best_now_leads(retired, simulator):
    def new_grade(query, document, top):
        """Prefers the reworded passages, and then those of the system named fair."""
        return top if "other words" in document else number_in(document) // 5 % 2

    # The old judge grades a reworded passage as it does the original.
    originals = {f"passage {n} in other words": retired.documents[f"d{n}"] for n in range(5)}
    retired.documents |= {f"e{n}": text for n, text in enumerate(originals)}
    retired.runs["twin"] = {query: [f"e{n}" for n in range(5)] for query in retired.queries}
    del simulator.aliases[MODELS["openai"]]
    simulator.grade = lambda query, document, top: grade_by_number(query, originals[document], top)
    assert retired.save().run().best == ["good", "twin"]

    simulator.grade = new_grade
    result = retired.study.migrate("luna", progress=False)
    assert [system.name for system in result.systems[:2]] == ["twin", "fair"]
    assert result.decision == "holds"


def test_it_can_start_from_a_file_of_grades(retired):
    retired.study.export(retired.path / "old.qrels")
    retired.settings["judges"]["script"] = {"provider": "labels", "path": "old.qrels"}
    assert retired.save().study.migrate("luna", judge="script", progress=False).decision == "holds"


def test_one_budget_covers_the_sample_and_the_finish(retired, simulator):
    retired.settings["budget_usd"] = 0.012
    result = retired.save().study.migrate("luna", keep=list(retired.runs), progress=False)
    assert (result.exit_status, result.unfinished) == (3, [])
    assert result.cost_usd == pytest.approx(simulator.spent(0.1, 0.5))
    assert result.cost_usd <= 0.012


def test_a_sample_that_keeps_failing_stays_incomplete(retired, simulator):
    def refuse_a_third(call):
        return "refusal" if hashed_grade(call.document, call.query) == 0 else None

    simulator.fault = refuse_a_third
    simulator.grade = hashed_grade
    first, _, third = (retired.study.migrate("luna", progress=False) for _ in range(3))
    assert "`evalcluster migrate --to luna`" in first.incomplete
    assert "--retry-failed" in third.incomplete


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to main", "own judge"),
        ("--to luna --keep god", "Did you mean good?"),
        ("--to main --judge luna", "graded none"),
    ],
)
def test_bad_arguments_are_explained_and_spend_nothing(retired, simulator, arguments, message):
    output = retired.cli("migrate", *arguments.split())
    assert (output.status, simulator.calls) == (2, [])
    assert message in output.err
