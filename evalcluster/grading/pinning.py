"""Finds out which exact model a judge's name means, and records that for the study."""

from collections.abc import Callable
from dataclasses import replace

from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.request import TrialResult
from evalcluster.errors import SetupError
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.judges import models, weights
from evalcluster.judges.judge import Judge, Pin
from evalcluster.judges.replies import RejectedSettings


def pin(grades: ModelGrades, progress: JudgeProgress, run_trial: Callable[[], TrialResult]) -> None:
    """Pins the judge to the model behind its name, and saves the pin in the study's records.

    `run_trial` buys one pair of the delta, so that pinning costs no extra call. If the model
    cannot be found out, or is not the one that the settings name, the judge stays unpinned and
    `progress` says why.
    """
    judge = grades.judge
    actual = _pin_without_a_call(judge) or _pin_from_trial(grades, progress, run_trial)
    if actual is None:
        return
    if _contradicts_settings(judge, actual):
        progress.error = judge.snapshot_changed_error(actual)
        return
    known_decoding = models.known_decoding(actual.snapshot) if judge.is_hosted else None
    new_pin = Pin(actual.snapshot, actual.revision, known_decoding or actual.decoding)
    grades.workspace.records.save_pin(judge.pin_key, new_pin.to_json())
    grades.repin(judge.with_pin(new_pin))


def _pin_without_a_call(judge: Judge) -> Pin | None:
    """Returns the pin if it can be known without calling the judge, or else None."""
    if judge.settings.mode == "batch" and _names_its_snapshot(judge):
        return judge.pin
    if commit := _hub_commit(judge):
        return replace(judge.pin, revision=commit)
    return None


def _pin_from_trial(
    grades: ModelGrades, progress: JudgeProgress, run_trial: Callable[[], TrialResult]
) -> Pin | None:
    """Returns the pin that a trial call's reply names, or None if there was no reply.

    An error that another trial cannot get past is recorded on `progress`.
    """
    judge = grades.judge
    trial = run_trial()
    if isinstance(trial.error, RejectedSettings) and _decoding_is_a_guess(judge):
        # A deployment's name says nothing of its model, which may reject any temperature.
        # Try once more with no decoding settings at all.
        grades.repin(judge.with_pin(replace(judge.pin, decoding=models.Decoding()), pinned=False))
        trial = run_trial()
    progress.record_error(trial.error)
    nothing_to_call = trial.replied_pin is None and not progress.ended_early
    if nothing_to_call and grades.stored_judgments.has_grades:
        # Another job has judged every pair, under the very name that was asked for.
        return judge.pin
    return trial.replied_pin


def _contradicts_settings(judge: Judge, actual: Pin) -> bool:
    """Returns whether the settings name a snapshot or a revision other than the actual one."""
    if _names_its_snapshot(judge) and actual.snapshot != judge.pin.snapshot:
        return True
    names_its_revision = bool(judge.settings.revision) and weights.is_folder(judge)
    return names_its_revision and actual.revision != judge.pin.revision


def _hub_commit(judge: Judge) -> str | None:
    """Returns the model hub's commit for a judge whose vLLM replicas we start, or else None.

    Asking the hub saves starting a replica when the store already holds that commit's grades.
    """
    try:
        if judge.is_managed and not weights.is_folder(judge):
            return weights.revision_of(judge)
    except SetupError:
        pass  # a replica's node may still have the weights, and a trial call will tell
    return None


def _decoding_is_a_guess(judge: Judge) -> bool:
    """Returns whether the judge is a hosted model whose decoding settings we do not know."""
    return judge.is_hosted and models.known_decoding(judge.pin.snapshot) is None


def _names_its_snapshot(judge: Judge) -> bool:
    """Returns whether the settings name one exact snapshot, as opposed to an alias."""
    return bool(judge.settings.snapshot) or (judge.is_hosted and models.is_snapshot(judge.model))
