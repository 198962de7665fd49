"""Learning what a model's name means, and keeping that for the study."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from evalcluster.cluster.progress import JudgeProgress
from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.judges import models, weights
from evalcluster.judges.judge import Judge, Pin
from evalcluster.judges.replies import RejectedSettings


def pin(judge_grades: JudgeGrades, tally: JudgeProgress, try_one: Callable[[], None]) -> None:
    """`try_one` buys one pair of the delta, so that pinning costs no extra call."""
    judge = judge_grades.judge
    replied = _known(judge) or _tried(judge_grades, tally, try_one)
    if replied is None:
        return
    is_stated = judge.settings.revision and weights.is_folder(judge)
    if (replied.snapshot != judge.pin.snapshot and _names_its_snapshot(judge)) or (
        is_stated and replied.revision != judge.pin.revision
    ):
        tally.error = judge.changed_to(replied)
        return
    known = judge.is_hosted and models.known_decoding(replied.snapshot)
    kept = Pin(replied.snapshot, replied.revision, known or replied.decoding)
    judge_grades.workspace.records.save_pin(judge.pin_key, kept.to_json())
    judge_grades.use(judge.with_pin(kept))


def _known(judge: Judge) -> Pin | None:
    """With no call to the judge."""
    if judge.settings.mode == "batch" and _names_its_snapshot(judge):
        return judge.pin
    return replace(judge.pin, revision=commit) if (commit := _commit(judge)) else None


def _tried(
    judge_grades: JudgeGrades, tally: JudgeProgress, try_one: Callable[[], None]
) -> Pin | None:
    judge = judge_grades.judge
    try_one()
    if isinstance(tally.error, RejectedSettings) and _decoding_is_a_guess(judge):
        # A deployment's name says nothing of its model, which may reject any temperature.
        tally.error = None
        judge_grades.use(
            judge.with_pin(replace(judge.pin, decoding=models.Decoding()), pinned=False)
        )
        try_one()
    if tally.replied is None and not tally.ended_early and judge_grades.stored_judgments.has_grades:
        return judge.pin  # another job has judged them all, under the very name that was asked for
    return tally.replied


def _commit(judge: Judge) -> str | None:
    """Asking the hub spares a replica's start where the store already holds that commit's grades.

    Failing that, a replica's node may still know the weights.
    """
    with suppress(SetupError):
        return (
            weights.revision_of(judge)
            if judge.is_managed and not weights.is_folder(judge)
            else None
        )
    return None


def _decoding_is_a_guess(judge: Judge) -> bool:
    return judge.is_hosted and models.known_decoding(judge.pin.snapshot) is None


def _names_its_snapshot(judge: Judge) -> bool:
    return bool(judge.settings.snapshot) or (judge.is_hosted and models.is_snapshot(judge.model))
