"""Runs many studies and several judges under one estimate, one budget and shared quotas."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from evalcluster.errors import SetupError, suggest
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.open_grades import grades_of_judge
from evalcluster.grading.session import JudgingSession
from evalcluster.inputs.files import find
from evalcluster.inputs.sources import shown
from evalcluster.judges.judge import Judge
from evalcluster.pool import Pool
from evalcluster.results.base import fields_of
from evalcluster.scoring.comparison import compare_systems
from evalcluster.scoring.side_by_side import GradedPairs, side_by_side
from evalcluster.settings import read_toml, study_path
from evalcluster.settings.campaign import CampaignSettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.stats.validation import validate
from evalcluster.workflows.campaign.result import CampaignEntry, CampaignResult, Validation
from evalcluster.workflows.plan.workflow import reuse_of
from evalcluster.workspace.config import StudyConfig
from evalcluster.workspace.pool_source import PoolNeed
from evalcluster.workspace.workspace import Workspace


def open_campaign(path: Path) -> tuple[CampaignSettings, list[Workspace]]:
    """Reads a campaign file, and opens its studies, each with the campaign's budget."""
    settings = read_toml(str(path), CampaignSettings)
    files = (file for pattern in settings.studies for file in find(path.parent, pattern))
    configs = [StudyConfig.load(file) for file in dict.fromkeys(map(study_path, files))]
    _check_studies(shown(str(path)), settings, configs)
    return settings, [
        Workspace(config.with_settings(budget_usd=settings.budget_usd), keep_texts=True)
        for config in configs
    ]


def _check_studies(where: str, settings: CampaignSettings, configs: list[StudyConfig]) -> None:
    for name, count in Counter(config.name for config in configs).items():
        if count > 1:
            raise SetupError(f"{where}: {count} studies are named {name}. Set name in each.")
    for config in configs:
        if settings.budget_usd is None and config.settings.budget_usd is not None:
            raise SetupError(
                f"{where}: the study {config.name} has a budget, and the campaign has none. Set "
                "budget_usd here: it is the cap for all of its studies together."
            )
    judges = sorted({name for config in configs for name in config.settings.judges})
    if "against" in settings.model_fields_set and settings.against not in judges:
        raise SetupError(
            f"{where}: against: no study has a judge {settings.against}. "
            f"{suggest(settings.against, judges)}"
        )


def human_judge(workspace: Workspace, against: str) -> Judge | None:
    """Returns the `labels` judge that a study's other judges are validated against, if any."""
    if against not in workspace.settings.judges:
        return None
    judge = workspace.judge(against)
    if judge.kind is not JudgeKind.LABELS:
        raise SetupError(
            f"The judge {against} of {workspace.name} must be labels to validate against."
        )
    return judge


def campaign(
    session: JudgingSession,
    workspaces: Sequence[Workspace],
    judges: Sequence[str],
    against: str,
    seed: int,
) -> CampaignResult:
    """Judges each study's pool in turn, and returns a leaderboard for each study and judge."""
    grades_by_study = {
        workspace: [grades_of_judge(workspace, judge) for judge in workspace.judges(judges)]
        for workspace in workspaces
    }
    pools = {
        grades: grades.pool(PoolNeed.TEXTS)
        for all_grades in grades_by_study.values()
        for grades in all_grades
    }
    human_labels = {}
    for workspace in workspaces:
        if judge := human_judge(workspace, against):
            human_labels[workspace] = LabelGrades(workspace, judge)
    for workspace, labels in human_labels.items():
        labels.check_file(workspace.pool(PoolNeed.IDS).pairs)

    session.confirm_cost({grades: pool.pairs for grades, pool in pools.items()})
    for all_grades in grades_by_study.values():
        if session.job.interrupts:
            break
        session.get_confirmed_grades({grades: pools[grades].pairs for grades in all_grades})
        session.raise_errors()

    entries = [
        _entry(session, grades, pool, human_labels.get(grades.workspace), seed)
        for grades, pool in pools.items()
    ]
    notes = [f"{entry.study}: {note}" for entry in entries for note in entry.notes]
    reasons = [
        f"{entry.study}, {entry.judge}: {entry.incomplete}" for entry in entries if entry.incomplete
    ]
    return CampaignResult(
        **fields_of(session.spent()),
        entries=entries,
        notes=list(dict.fromkeys(notes)),
        incomplete="\n".join(reasons) or None,
    )


def _entry(
    session: JudgingSession, grades: JudgeGrades, pool: Pool, human: LabelGrades | None, seed: int
) -> CampaignEntry:
    progress = session.progress[grades]
    comparison = compare_systems(grades, pool, seed, session.job.id, "campaign")
    validation = []
    if human and human.judge.name != grades.judge.name:
        validation = _validation(grades, human, pool, seed)
    return CampaignEntry(
        **fields_of(comparison),
        study=grades.workspace.name,
        reuse=reuse_of(pool),
        calls=progress.calls,
        cost_usd=progress.known_cost,
        pool_cost_usd=grades.cost_of(pool.pairs),
        validation=validation,
        notes=comparison.notes,
        incomplete=progress.with_stop_reason(comparison.incomplete),
    )


def _validation(grades: JudgeGrades, human: LabelGrades, pool: Pool, seed: int) -> list[Validation]:
    """Compares a judge's leaderboard with the labels', on the queries both graded completely."""
    unanswered = human.labelled_queries.intersection(pool.queries).difference(pool.answered_queries)
    both = side_by_side(
        pool,
        GradedPairs(grades, grades.pair_status(pool.pairs)),
        GradedPairs(human, human.pair_status(pool.pairs)),
        unanswered,
    )
    if both is None:
        metrics = grades.workspace.settings.parsed_metrics
        return [Validation(metric=str(metric), queries=0) for metric in metrics]
    validations = []
    for metric, (judge_scores, human_scores) in both.scores.items():
        figures = validate(judge_scores, human_scores, seed)
        validations.append(
            Validation(
                metric=str(metric),
                queries=len(both.pool.queries),
                rho=_defined(figures["rho"]),
                tau=_defined(figures["tau"]),
                same_order=_defined(figures["same_order"]),
                same_order_or_tied=_defined(figures["same_order_or_tied"]),
                bias=_defined(figures["bias"]),
            )
        )
    return validations


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
