"""One drift check: a judge's fresh grades against the stored ones, and against its own past."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge, SnapshotChanged
from evalcluster.judges.replies import ModelGone
from evalcluster.results import Check
from evalcluster.stats import drift
from evalcluster.stats.rankings import Floats
from evalcluster.store.store import RESCORES, unique_name
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.grades.spending import Spending
from evalcluster.workflows.watching import agreement, alarms
from evalcluster.workflows.watching.alarms import Alarms, Figures
from evalcluster.workflows.watching.sample import Sample
from evalcluster.workflows.workspace.workspace import Workspace

_MOST_FAILED = 0.1


def fresh_book(study: Workspace, judge: Judge) -> Gradebook:
    """On a shelf of its own, nothing is judged yet. A check cannot wait a day for a batch."""
    online = replace(judge, settings=judge.settings.model_copy(update={"mode": "online"}))
    return Gradebook(study, online, shelf=f"{RESCORES}/{unique_name()}")


@dataclass(frozen=True)
class Checker:
    spending: Spending
    ours: Gradebook
    sample: Sample
    past: list[dict[str, Any]]
    seed: int
    new_baseline: bool

    def check(self, book: Gradebook) -> Check | None:
        """Adds it to the history. None if the judge's set-up was at fault."""
        ours, itself = self.ours, book.identity == self.ours.identity
        found = alarms.from_retirement(self.spending.job, book) if itself else {}
        graded = self._graded(book)
        distinct = graded.filter(~pl.col("repeat"))
        both = distinct.filter(pl.col("theirs").is_not_null())
        problem = self._trouble(book, both.height / distinct.height, found)
        if self.spending.tallies[book].error:
            return None
        figures, facts = agreement.on_pairs(ours, book, both)
        of_systems = agreement.on_systems(ours, book, self.sample.pool, graded, self.seed)
        figures, facts = figures | of_systems[0], facts | of_systems[1]

        key = [ours.identity, book.identity]
        if facts["compared_on"] == "relevance":
            key.append(f"from {ours.judge.relevant_from} and {book.judge.relevant_from}")
        earlier, grades = self._baselines(key), agreement.comparable(ours, book, distinct)
        panel, floor = alarms.panel(distinct, grades[1]), alarms.noise_floor(earlier)
        if not itself:
            found |= alarms.from_history(earlier, panel, grades, figures, facts["queries"])
            found |= alarms.from_floors(ours.study.settings.drift, figures)
        elif drift.is_suspect(*agreement.comparable(ours, book, both), floor):
            problem = self._look_again(book, np.array(grades), floor, figures, found, problem)

        defined = {name: figure for name, figure in figures.items() if not np.isnan(figure.value)}
        bounded = {name: figure for name, figure in defined.items() if not np.isnan(figure.error)}
        facts |= {name: defined[name].value if name in defined else None for name in figures}
        check = Check(
            judge=book.judge.name,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            alarm=bool(found),
            alarms=found,
            incomplete=problem,
            verdict=alarms.in_words(itself, found, facts, problem),
            noise_floor=floor.flips if itself and earlier else None,
            intervals={name: figure.interval for name, figure in bounded.items()},
            undefined={n: agreement.why_undefined(n, facts) for n in figures if n not in defined},
            disagreements=agreement.disagreements(ours, book, both),
            **facts,
        )
        settings = ours.study.settings
        ours.study.records.keep_check(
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

    def _graded(self, book: Gradebook) -> pl.DataFrame:
        theirs = book.standing(self.sample.wanted)["grade"]
        return self.sample.pairs.with_columns(
            theirs=pl.when(self.ours.speaks & book.speaks).then(theirs)
        )

    def _trouble(self, book: Gradebook, share_graded: float, found: Alarms) -> str | None:
        """Why a pass fell short, if it did. An error that is news of the judge becomes an alarm."""
        tally = self.spending.tallies[book]
        if isinstance(tally.error, SnapshotChanged):
            found["snapshot"], tally.error = str(tally.error), None
        elif isinstance(tally.error, ModelGone) and "retirement" in found:
            tally.error = None
        elif tally.ended_early:
            return tally.stopped or str(tally.error)
        elif not book.is_labels and share_graded < 1 - _MOST_FAILED:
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
        book: Gradebook,
        passes: Floats,
        floor: drift.Floor,
        figures: Figures,
        found: Alarms,
        problem: str | None,
    ) -> str | None:
        """Adds to `found` what a second pass confirms, or else what is plain from the first."""
        if not problem and "snapshot" not in found:
            again = fresh_book(book.study, book.judge)
            try:
                self.spending.buy({again: self.sample.wanted})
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
