"""One drift check: a judge's fresh grades against the stored ones, and against its own past."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.session import JudgingSession
from evalcluster.judges.judge import Judge, SnapshotChanged
from evalcluster.judges.replies import ModelGone
from evalcluster.stats import drift
from evalcluster.stats.rankings import Floats
from evalcluster.store.store import RESCORES, unique_name
from evalcluster.workflows.drift import agreement, alarms
from evalcluster.workflows.drift.alarms import Alarms, Figures
from evalcluster.workflows.drift.result import Check
from evalcluster.workflows.drift.sample import Sample
from evalcluster.workspace.workspace import Workspace

_MOST_FAILED = 0.1


def fresh_book(workspace: Workspace, judge: Judge) -> JudgeGrades:
    """On a shelf of its own, nothing is judged yet. A check cannot wait a day for a batch."""
    online = replace(judge, settings=judge.settings.model_copy(update={"mode": "online"}))
    return JudgeGrades(workspace, online, prefix=f"{RESCORES}/{unique_name()}")


@dataclass(frozen=True)
class Checker:
    session: JudgingSession
    ours: JudgeGrades
    sample: Sample
    past: list[dict[str, Any]]
    seed: int
    new_baseline: bool

    def check(self, judge_grades: JudgeGrades) -> Check | None:
        """Adds it to the history. None if the judge's set-up was at fault."""
        ours, itself = self.ours, judge_grades.identity == self.ours.identity
        found = alarms.from_retirement(self.session.job, judge_grades) if itself else {}
        graded = self._graded(judge_grades)
        distinct = graded.filter(~pl.col("repeat"))
        both = distinct.filter(pl.col("theirs").is_not_null())
        problem = self._trouble(judge_grades, both.height / distinct.height, found)
        if self.session.progress[judge_grades].error:
            return None
        figures, facts = agreement.on_pairs(ours, judge_grades, both)
        of_systems = agreement.on_systems(ours, judge_grades, self.sample.pool, graded, self.seed)
        figures, facts = figures | of_systems[0], facts | of_systems[1]

        key = [ours.identity, judge_grades.identity]
        if facts["compared_on"] == "relevance":
            key.append(f"from {ours.judge.relevant_from} and {judge_grades.judge.relevant_from}")
        earlier, grades = self._baselines(key), agreement.comparable(ours, judge_grades, distinct)
        panel, floor = alarms.panel(distinct, grades[1]), alarms.noise_floor(earlier)
        if not itself:
            found |= alarms.from_history(earlier, panel, grades, figures, facts["queries"])
            found |= alarms.from_floors(ours.workspace.settings.drift, figures)
        elif drift.is_suspect(*agreement.comparable(ours, judge_grades, both), floor):
            problem = self._look_again(
                judge_grades, np.array(grades), floor, figures, found, problem
            )

        defined = {name: figure for name, figure in figures.items() if not np.isnan(figure.value)}
        bounded = {name: figure for name, figure in defined.items() if not np.isnan(figure.error)}
        facts |= {name: defined[name].value if name in defined else None for name in figures}
        check = Check(
            judge=judge_grades.judge.name,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            alarm=bool(found),
            alarms=found,
            incomplete=problem,
            verdict=alarms.in_words(itself, found, facts, problem),
            noise_floor=floor.flips if itself and earlier else None,
            intervals={name: figure.interval for name, figure in bounded.items()},
            undefined={n: agreement.why_undefined(n, facts) for n in figures if n not in defined},
            disagreements=agreement.disagreements(ours, judge_grades, both),
            **facts,
        )
        settings = ours.workspace.settings
        ours.workspace.records.save_check(
            {
                "of": ours.judge.name,
                "was_default": settings.judge == ours.judge.name or len(settings.judges) == 1,
                "key": key,
                "is_baseline": bool(
                    both.height and not (problem or found.keys() & alarms.OF_GRADES)
                ),
                "new_baseline": self.new_baseline,
                "panel": panel,
                "errors": {name: figure.error for name, figure in bounded.items()},
                # No reasoning, so that forgetting a document need not rewrite the history.
                "check": asdict(replace(check, disagreements=[])),
            }
        )
        return check

    def _graded(self, judge_grades: JudgeGrades) -> pl.DataFrame:
        theirs = judge_grades.pair_status(self.sample.wanted)["grade"]
        return self.sample.pairs.with_columns(
            theirs=pl.when(self.ours.covers_query & judge_grades.covers_query).then(theirs)
        )

    def _trouble(self, judge_grades: JudgeGrades, share_graded: float, found: Alarms) -> str | None:
        """Why a pass fell short, if it did. An error that is news of the judge becomes an alarm."""
        tally = self.session.progress[judge_grades]
        if isinstance(tally.error, SnapshotChanged):
            found["snapshot"], tally.error = str(tally.error), None
        elif isinstance(tally.error, ModelGone) and "retirement" in found:
            tally.error = None
        elif tally.ended_early:
            return tally.stopped or str(tally.error)
        elif not judge_grades.is_labels and share_graded < 1 - _MOST_FAILED:
            return f"{1 - share_graded:.0%} of the sample got no grade."
        return None

    def _baselines(self, key: list[str]) -> list[dict[str, Any]]:
        kept: list[dict[str, Any]] = []
        for record in () if self.new_baseline else self.past:
            if record["key"] == key and record["is_baseline"]:
                kept = [record] if record["new_baseline"] else [*kept, record]
        return kept

    def _look_again(
        self,
        judge_grades: JudgeGrades,
        passes: Floats,
        floor: drift.Floor,
        figures: Figures,
        found: Alarms,
        problem: str | None,
    ) -> str | None:
        """Adds to `found` what a second pass confirms, or else what is plain from the first."""
        if not problem and "snapshot" not in found:
            again = fresh_book(judge_grades.workspace, judge_grades.judge)
            try:
                self.session.buy({again: self.sample.wanted})
                distinct = self._graded(again).filter(~pl.col("repeat"))
                second = agreement.comparable(self.ours, again, distinct)[1]
                short = self._trouble(again, 1 - np.isnan(second).mean(), found)
            except SetupError as refused:
                short = str(refused)
            if not short:
                found |= alarms.from_passes(np.vstack([passes, second]), floor, figures)
                return None
            problem = f"The result is odd, and the second pass to confirm it fell short. {short}"
            if plain := alarms.from_passes(passes, floor, figures):
                found |= plain
                return None
        found |= alarms.from_passes(passes, floor, figures)
        return problem
