"""Has a sample of stored grades re-scored, by the judge itself or by others."""

from collections.abc import Sequence

from evalcluster.cluster.prometheus import as_text
from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.open_grades import open_grades
from evalcluster.grading.session import JudgingSession
from evalcluster.judges.judge import Judge
from evalcluster.results.base import fields_of
from evalcluster.settings.providers import JudgeKind
from evalcluster.store.upkeep import forgotten_hashes
from evalcluster.workflows.drift.check import Checker, fresh_grades
from evalcluster.workflows.drift.history import history
from evalcluster.workflows.drift.prometheus import drift_samples
from evalcluster.workflows.drift.records import read_records
from evalcluster.workflows.drift.result import Drift, History
from evalcluster.workflows.drift.sample import Sample, draw_sample
from evalcluster.workflows.drift.webhook import call_webhook, webhook_url
from evalcluster.workspace.pool_source import PoolNeed, StoredPoolSource
from evalcluster.workspace.workspace import Workspace


def drift(
    session: JudgingSession,
    judge: str | None,
    against: Sequence[str],
    pairs: int | None,
    seed: int,
    new_baseline: bool,
) -> Drift:
    """Checks a judge's stored grades against each judge of `against`, or against itself."""
    workspace = session.workspace
    ours = open_grades(workspace, judge)
    judges = workspace.judges(against or [ours.judge.name])
    if isinstance(ours, LabelGrades) and any(other.name == ours.judge.name for other in judges):
        raise SetupError(f"{ours.judge.name} is a file, which cannot drift. Give --against.")
    if pairs is not None and pairs < 1:
        raise SetupError("--pairs takes a whole number from 1 up.")
    webhook = webhook_url(workspace.settings.drift)
    past_records = read_records(workspace)

    sample, rescorers = _prepare(ours, judges, pairs or workspace.settings.drift.pairs, seed)
    session.get_grades(dict.fromkeys(rescorers, sample.wanted))
    checker = Checker(session, ours, sample, past_records, seed, new_baseline)
    checks = [check for theirs in rescorers if (check := checker.check(theirs))]

    session.job.exporter.publish(workspace.name, drift_samples(history(workspace)))
    notes = session.notes_of_estimates()
    if webhook and any(check.alarm for check in checks):
        notes += call_webhook(webhook, workspace.name, checks)
    # Only now, so that one judge's bad key does not waste the others' checks.
    session.raise_errors()
    reasons = [f"{check.judge}: {check.incomplete}" for check in checks if check.incomplete]
    return Drift(
        **fields_of(session.spent()),
        judge=ours.judge.name,
        checks=checks,
        notes=list(dict.fromkeys(notes)),
        incomplete=" ".join(reasons) or None,
    )


def drift_history(workspace: Workspace, prometheus_file: str | None) -> History:
    """Returns the past checks, and writes the latest as Prometheus metrics if a file is given."""
    past = history(workspace)
    if prometheus_file is not None:
        workspace.write_output(prometheus_file, as_text(drift_samples(past)).encode())
    return past


def _prepare(
    ours: JudgeGrades, judges: Sequence[Judge], size: int, seed: int
) -> tuple[Sample, list[JudgeGrades]]:
    """Draws the sample, and returns it with the grades of each judge that is to re-score it."""
    workspace = ours.workspace
    label_judges = {
        judge.name: LabelGrades(workspace, judge)
        for judge in judges
        if judge.kind is JudgeKind.LABELS
    }
    labelled = [ours.labelled_queries] if isinstance(ours, LabelGrades) else []
    labelled += [labels.labelled_queries for labels in label_judges.values()]
    models_workspace = workspace  # where the models get the sample's texts
    if isinstance(ours, LabelGrades):
        if len(label_judges) == len(judges):
            sample = draw_sample(ours, workspace.pool(PoolNeed.IDS), size, seed, labelled, set())
        else:  # the store has nothing of a study of labels, so the files must serve
            forgotten = forgotten_hashes(workspace.store)
            pool = workspace.pool(PoolNeed.TEXTS)
            sample = draw_sample(ours, pool, size, seed, labelled, forgotten)
    else:  # the store alone will do, so that a scheduled check needs no input file
        forgotten = forgotten_hashes(workspace.store)
        pool = workspace.snapshots.latest_pool()
        sample = draw_sample(ours, pool, size, seed, labelled, forgotten)
        source = StoredPoolSource(workspace.store, sample.pool, sample.pairs)
        source.texts()  # fails now if the store lacks any
        models_workspace = workspace.with_pool_source(source)
    for labels in label_judges.values():
        labels.check_file(sample.wanted)
    return sample, [
        label_judges.get(judge.name) or fresh_grades(models_workspace, judge) for judge in judges
    ]
