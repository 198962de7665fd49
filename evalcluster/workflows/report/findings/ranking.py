"""The leaderboard, and all that weakens it."""

from copy import copy
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from evalcluster.errors import counted
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.judges import models
from evalcluster.pool import Pool
from evalcluster.scoring.comparison import comparison
from evalcluster.scoring.results import Comparison
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.drift.history import Series

_NOTICE_DAYS = 90  # a decision outlasts the month's notice that a drift check gives


@dataclass(frozen=True)
class ScoredStudy:
    judge_grades: JudgeGrades
    pool: Pool
    pair_status: pl.DataFrame
    metric: Metric  # the deciding one
    bounds: Bounds  # its least and most, as systems × queries
    board: Comparison

    @property
    def order(self) -> list[int]:
        """The pool's systems, best first."""
        places = {name: place for place, name in enumerate(self.pool.systems)}
        return [places[system.name] for system in self.board.systems]


def answer(judge_grades: JudgeGrades, seed: int, text: bool) -> ScoredStudy:
    pool = judge_grades.pool()
    if not text:  # a note's details list ids, and an id can be a query's very words
        pool = replace(pool, notes=[note.without_details() for note in pool.notes])
    pair_status = judge_grades.pair_status(pool.pairs)
    judge_grades.require_grades(pair_status)
    bounds = judge_grades.bounds(pool, pair_status)
    board = comparison(judge_grades, pool, pair_status, bounds, seed)
    return ScoredStudy(judge_grades, pool, pair_status, *next(iter(bounds.items())), board)


def concerns(found: ScoredStudy, history: list[Series]) -> list[str]:
    judge_grades, board = found.judge_grades, found.board
    said = []
    if board.incomplete:
        said.append(f"Incomplete: {board.incomplete}")
    if board.pool.failed and not judge_grades.is_labels:
        # Only the kinds: a failure's message can quote the reply.
        failed = found.pair_status.filter(pl.col("grade").is_null(), pl.col("runs") > 0)
        kinds = failed.group_by("kind").len().sort("kind").rows()
        said.append(
            f"{counted(board.pool.failed, 'pair')} failed "
            f"({', '.join(f'{kind}: {count:,}' for kind, count in kinds)}). "
            "The scores that they could change show a range."
        )
    if judge_grades.is_labels and (filled := _filled_in(found)):
        said.append(
            f"{filled:,} of {board.pool.pairs:,} pairs ({filled / board.pool.pairs:.1%}) have no "
            f"label, and count as grade {judge_grades.judge.settings.missing}."
        )
    ours = (own for own in history if own.identities[0] == judge_grades.identity)
    return said + about_judges(
        judge_grades, [own for own in ours if own.is_itself or own.is_current]
    )


def about_judges(judge_grades: JudgeGrades, history: list[Series]) -> list[str]:
    """The alarms that stand, and this judge's retirement if it is near."""
    day, said = judge_grades.judge.retires, []
    is_near = day is not None and (day - date.today()).days <= _NOTICE_DAYS
    for own in history:
        if check := own.alarmed:
            alarms = dict(check["alarms"])
            if is_near and own.identities[0] == judge_grades.identity:
                alarms.pop("retirement", None)  # it is said below, as of today
            if alarms:
                other = "itself" if own.is_itself else own.against
                when = f"Drift alarm on {check['time'][:10]}, {own.of} against {other}:"
                said.append(" ".join([when, *alarms.values()]))
    return said + [str(models.retirement(judge_grades.judge.pin.snapshot, day))] * is_near


def _filled_in(found: ScoredStudy) -> int:
    strict, judge = copy(found.judge_grades), found.judge_grades.judge
    strict.use(replace(judge, settings=judge.settings.model_copy(update={"missing": None})))
    lacking = strict.pair_status(found.pool.pairs)["grade"].null_count()
    return lacking - found.pair_status["grade"].null_count()
