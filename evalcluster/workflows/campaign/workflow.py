"""Many studies and several judges, under one estimate, one budget and shared quotas."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from evalcluster.errors import SetupError, suggest
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.session import JudgingSession
from evalcluster.inputs.files import find
from evalcluster.inputs.sources import shown
from evalcluster.judges.judge import Judge
from evalcluster.pool import Pool
from evalcluster.results.base import combined
from evalcluster.scoring.comparison import compare
from evalcluster.scoring.side_by_side import side_by_side
from evalcluster.settings import study_path
from evalcluster.settings.campaign import CampaignSettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.stats.validation import validate
from evalcluster.workflows.campaign.result import CampaignEntry, CampaignResult, Validation
from evalcluster.workspace.workspace import Workspace


def open_studies(path: Path, settings: CampaignSettings) -> list[Workspace]:
    """The campaign's studies, each with the campaign's budget in place of its own."""
    files = (file for pattern in settings.studies for file in find(path.parent, pattern))
    studies = [Workspace(file) for file in dict.fromkeys(map(study_path, files))]
    where = shown(str(path))
    for name, count in Counter(workspace.name for workspace in studies).items():
        if count > 1:
            raise SetupError(f"{where}: {count} studies are named {name}. Set name in each.")
    for workspace in studies:
        if settings.budget_usd is None and workspace.settings.budget_usd is not None:
            raise SetupError(
                f"{where}: the study {workspace.name} has a budget, and the campaign has none. Set "
                "budget_usd here: it is the cap for all of its studies together."
            )
        workspace.settings = workspace.settings.model_copy(
            update={"budget_usd": settings.budget_usd}
        )
    known = sorted({name for workspace in studies for name in workspace.settings.judges})
    if "against" in settings.model_fields_set and settings.against not in known:
        raise SetupError(
            f"{where}: against: no study has a judge {settings.against}. "
            f"{suggest(settings.against, known)}"
        )
    return studies


def judges_of(workspace: Workspace, names: Sequence[str]) -> list[Judge]:
    asked: Sequence[str | None] = list(dict.fromkeys(names)) or [None]
    return [workspace.judge(name) for name in asked]


def labels_of(workspace: Workspace, against: str) -> Judge | None:
    if against not in workspace.settings.judges:
        return None
    judge = workspace.judge(against)
    if judge.settings.kind is not JudgeKind.LABELS:
        raise SetupError(
            f"The judge {against} of {workspace.name} must be labels to validate against."
        )
    return judge


def campaign(
    session: JudgingSession,
    studies: Sequence[Workspace],
    names: Sequence[str],
    against: str,
    seed: int,
) -> CampaignResult:
    books = {
        workspace: [JudgeGrades(workspace, j) for j in judges_of(workspace, names)]
        for workspace in studies
    }
    pools = {
        judge_grades: judge_grades.pool_to_judge()
        for workspace in studies
        for judge_grades in books[workspace]
    }
    humans = {s: JudgeGrades(s, judge) for s in studies if (judge := labels_of(s, against))}
    for (
        workspace,
        human,
    ) in humans.items():  # a fault in a file should show before anything is spent
        human.pair_status(workspace.pool.pairs)

    session.confirm_cost({judge_grades: pool.pairs for judge_grades, pool in pools.items()})
    for workspace in studies:
        if session.job.interrupts:
            break
        session.judge_confirmed(
            {judge_grades: pools[judge_grades].pairs for judge_grades in books[workspace]}
        )
        session.raise_errors()

    def entry(judge_grades: JudgeGrades) -> CampaignEntry:
        pool, tally, human = (
            pools[judge_grades],
            session.progress[judge_grades],
            humans.get(judge_grades.workspace),
        )
        comparison = compare(judge_grades, pool, seed, session.job.id, "campaign")
        is_checked = human is not None and judge_grades.judge.name != against
        return combined(
            CampaignEntry,
            comparison,
            study=judge_grades.workspace.name,
            reuse=1 - pool.pairs.height / pool.ranks.height,
            calls=tally.calls,
            cost_usd=tally.known_cost,
            pool_cost_usd=judge_grades.paid(pool.pairs),
            validation=_validation(judge_grades, human, pool, seed) if human and is_checked else [],
            incomplete=tally.explain(comparison.incomplete),
        )

    entries = [entry(judge_grades) for judge_grades in pools]
    short = (f"{e.study}, {e.judge}: {e.incomplete}" for e in entries if e.incomplete)
    notes = [f"{e.study}: {note}" for e in entries for note in e.notes]
    return CampaignResult(
        entries=entries,
        notes=list(dict.fromkeys(notes)),
        incomplete="\n".join(short) or None,
        **session.totals(),
    )


def _validation(
    judge_grades: JudgeGrades, human: JudgeGrades, pool: Pool, seed: int
) -> list[Validation]:
    """On the queries that the labels have, and that both have graded whole."""
    ours, theirs = ((own, own.pair_status(pool.pairs)) for own in (judge_grades, human))
    unanswered = human.labelled_queries.intersection(pool.queries).difference(pool.answered)
    both = side_by_side(pool, ours, theirs, unanswered)
    if both is None:
        metrics = judge_grades.workspace.settings.parsed_metrics
        return [Validation(str(metric), 0, None, None, None, None, None) for metric in metrics]
    return [
        Validation(
            str(metric),
            len(both.pool.queries),
            **{
                name: None if math.isnan(value) else float(value)
                for name, value in validate(scores[0], scores[1], seed).items()
            },
        )
        for metric, scores in both.scores.items()
    ]
