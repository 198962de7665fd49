"""One drift check: a judge's fresh grades against the stored ones, and against its own past."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.pair_status import IS_REPEAT
from evalcluster.grading.session import JudgingSession
from evalcluster.judges.judge import Judge, SnapshotChanged
from evalcluster.judges.replies import ModelGone
from evalcluster.stats import drift
from evalcluster.stats.rankings import Floats
from evalcluster.store.store import RESCORES, unique_name
from evalcluster.workflows.drift import agreement, alarms
from evalcluster.workflows.drift.agreement import Figures, PairAgreement, SystemAgreement, defined
from evalcluster.workflows.drift.alarms import Alarms
from evalcluster.workflows.drift.records import CheckRecord, FreshGrades, save_record
from evalcluster.workflows.drift.result import Check
from evalcluster.workflows.drift.sample import Sample
from evalcluster.workflows.drift.verdict import verdict
from evalcluster.workspace.workspace import Workspace

_LEAST_SHARE_GRADED = 0.9  # of the sample; with less, a check is incomplete


def fresh_grades(workspace: Workspace, judge: Judge) -> ModelGrades:
    """Returns a model's grades under a new store prefix, so that no stored grade is reused.

    The judge is called online, since a check cannot wait a day for a batch.
    """
    online = replace(judge, settings=judge.settings.model_copy(update={"mode": "online"}))
    return ModelGrades(workspace, online, prefix=f"{RESCORES}/{unique_name()}")


@dataclass
class _Findings:
    """What one check has found so far."""

    alarms: Alarms = field(default_factory=dict)
    incomplete: str | None = None  # why


@dataclass(frozen=True)
class Checker:
    """Compares a sample's stored grades with those of each judge that has re-scored it."""

    session: JudgingSession
    ours: JudgeGrades
    sample: Sample
    past_records: list[CheckRecord]
    seed: int
    new_baseline: bool

    def check(self, theirs: JudgeGrades) -> Check | None:
        """Returns the check and adds it to the history; or None if the judge's set-up is faulty."""
        ours = self.ours
        is_self_check = theirs.identity == ours.identity
        findings = _Findings()
        if is_self_check:
            findings.alarms |= alarms.from_retirement(self.session.job, theirs.judge)
        rescored = self._with_their_grades(theirs)
        distinct = rescored.filter(~IS_REPEAT)
        graded_by_both = distinct.filter(pl.col("theirs").is_not_null())
        share_graded = graded_by_both.height / distinct.height
        findings.incomplete = self._review_pass(theirs, share_graded, findings.alarms)
        if self.session.progress[theirs].fault:
            return None

        of_pairs = agreement.on_pairs(ours, theirs, graded_by_both)
        of_systems = agreement.on_systems(ours, theirs, self.sample.pool, rescored, self.seed)
        figures = of_pairs.figures | of_systems.figures
        key = self._history_key(theirs, of_pairs)
        baselines = self._baselines(key)
        floor = alarms.noise_floor(baselines)
        stored, fresh = agreement.comparable_grades(ours, theirs, distinct)
        panel = FreshGrades.of(distinct, fresh)
        if not is_self_check:
            findings.alarms |= alarms.from_history(
                baselines, panel, (stored, fresh), figures, of_pairs.queries
            )
            findings.alarms |= alarms.from_minimums(ours.workspace.settings.drift, figures)
        elif drift.is_suspect(*agreement.comparable_grades(ours, theirs, graded_by_both), floor):
            self._confirm_change(theirs, [stored, fresh], floor, figures, findings)

        noise_floor = floor.flips if is_self_check and baselines else None
        check = self._result(theirs, of_pairs, of_systems, findings, noise_floor)
        disagreements = agreement.worst_disagreements(ours, theirs, graded_by_both)
        self._save(check, key, panel, figures)
        return replace(check, disagreements=disagreements)

    def _with_their_grades(self, theirs: JudgeGrades) -> pl.DataFrame:
        """Returns the sample with a column `theirs`, on the queries that both judges cover."""
        their_grades = theirs.pair_status(self.sample.wanted)["grade"]
        is_covered = self.ours.covers_query & theirs.covers_query
        return self.sample.pairs.with_columns(theirs=pl.when(is_covered).then(their_grades))

    def _review_pass(self, theirs: JudgeGrades, share_graded: float, raised: Alarms) -> str | None:
        """Returns why a pass over the sample fell short, if it did.

        An error that tells of a changed or retired model is an alarm instead, in `raised`.
        """
        progress = self.session.progress[theirs]
        if isinstance(progress.error, SnapshotChanged):
            raised["snapshot"] = str(progress.error)
            progress.error_is_finding = True
        elif isinstance(progress.error, ModelGone) and "retirement" in raised:
            progress.error_is_finding = True
        elif progress.ended_early:
            return progress.stopped or str(progress.error)
        elif isinstance(theirs, ModelGrades) and share_graded < _LEAST_SHARE_GRADED:
            return f"{1 - share_graded:.0%} of the sample got no grade."
        return None

    def _history_key(self, theirs: JudgeGrades, of_pairs: PairAgreement) -> list[str]:
        """Returns what an earlier check must share with this one to be compared with it."""
        key = [self.ours.identity, theirs.identity]
        if of_pairs.compared_on == "relevance":
            key.append(f"from {self.ours.judge.relevant_from} and {theirs.judge.relevant_from}")
        return key

    def _baselines(self, key: list[str]) -> list[CheckRecord]:
        """Returns the sound checks with this key, since the last one with --new-baseline."""
        if self.new_baseline:
            return []
        baselines: list[CheckRecord] = []
        for record in self.past_records:
            if record.key == key and record.is_baseline:
                if record.new_baseline:
                    baselines.clear()
                baselines.append(record)
        return baselines

    def _confirm_change(
        self,
        theirs: JudgeGrades,
        passes: list[Floats],
        floor: drift.NoiseFloor,
        figures: Figures,
        findings: _Findings,
    ) -> None:
        """Adds the alarms that a second pass confirms, or else those plain from the first."""
        if findings.incomplete or "snapshot" in findings.alarms:
            findings.alarms |= alarms.from_passes(passes, floor, figures)
            return
        again = fresh_grades(theirs.workspace, theirs.judge)
        try:
            self.session.get_grades({again: self.sample.wanted})
            distinct = self._with_their_grades(again).filter(~IS_REPEAT)
            _, second = agreement.comparable_grades(self.ours, again, distinct)
            problem = self._review_pass(again, 1 - np.isnan(second).mean(), findings.alarms)
        except SetupError as error:
            problem = str(error)
        if not problem:
            findings.alarms |= alarms.from_passes([*passes, second], floor, figures)
        elif plain_alarms := alarms.from_passes(passes, floor, figures):
            findings.alarms |= plain_alarms
        else:
            findings.incomplete = (
                f"The result is odd, and the second pass to confirm it fell short. {problem}"
            )

    def _result(
        self,
        theirs: JudgeGrades,
        of_pairs: PairAgreement,
        of_systems: SystemAgreement,
        findings: _Findings,
        noise_floor: float | None,
    ) -> Check:
        """Returns the check as it is stored, which is with no disagreements."""
        figures = of_pairs.figures | of_systems.figures
        values = {name: defined(figure.value) for name, figure in figures.items()}
        return Check(
            judge=theirs.judge.name,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            pairs=of_pairs.pairs,
            alarm=bool(findings.alarms),
            alarms=findings.alarms,
            incomplete=findings.incomplete,
            agreement=values["agreement"],
            shift=values["shift"],
            noise_floor=noise_floor,
            kappa=values["kappa"],
            rho=values["rho"],
            verdict=verdict(
                of_pairs,
                of_systems,
                findings.alarms,
                is_self_check=theirs.identity == self.ours.identity,
                is_incomplete=bool(findings.incomplete),
            ),
            queries=of_pairs.queries,
            compared_on=of_pairs.compared_on,
            weighted_kappa=values["weighted_kappa"],
            binary_kappa=values["binary_kappa"],
            grade_rho=values["grade_rho"],
            tau=values["tau"],
            intervals={
                name: figure.interval
                for name, figure in figures.items()
                if values[name] is not None and not np.isnan(figure.error)
            },
            undefined={
                name: agreement.why_undefined(name, of_pairs, of_systems)
                for name, value in values.items()
                if value is None
            },
            grades=of_pairs.grades,
            confusion=of_pairs.confusion,
            whole_queries=of_systems.whole_queries,
            winner=of_systems.winner,
            their_winner=of_systems.their_winner,
            winner_changed=of_systems.winner_changed,
            decision_moved=of_systems.decision_moved,
            favours=of_systems.favours,
            disagreements=[],
        )

    def _save(self, check: Check, key: list[str], panel: FreshGrades, figures: Figures) -> None:
        workspace = self.ours.workspace
        settings = workspace.settings
        is_sound = not (check.incomplete or alarms.grades_changed(check.alarms))
        record = CheckRecord(
            of=self.ours.judge.name,
            was_default=settings.judge == self.ours.judge.name or len(settings.judges) == 1,
            key=key,
            is_baseline=check.pairs > 0 and is_sound,
            new_baseline=self.new_baseline,
            panel=panel,
            errors={name: figures[name].error for name in check.intervals},
            check=check,
        )
        save_record(workspace, record)
