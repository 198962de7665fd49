"""The Python interface: `Study`, `Campaign` and `Cluster`.

Each method tidies its arguments and calls the workflow of the same name. Workflows are imported
inside the methods, because Polars, pydantic and the rest take far longer to load than `--help` may.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from evalcluster.arguments import (
    CONFIDENCE,
    TOLERANCE,
    AnyPath,
    JudgingOptions,
    as_names,
    as_optional_path,
    as_paths,
    checked_seed,
    terminal_for,
)
from evalcluster.display.terminal import Terminal

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from evalcluster.grading.session import JudgingSession
    from evalcluster.scoring.results import Leaderboard
    from evalcluster.settings.campaign import CampaignSettings
    from evalcluster.workflows.by_attribute.result import ByAttribute
    from evalcluster.workflows.by_tag.result import ByTag
    from evalcluster.workflows.calibrate.result import Correction, Sheet
    from evalcluster.workflows.campaign.result import CampaignResult
    from evalcluster.workflows.compare import PricedComparison
    from evalcluster.workflows.demo.result import Demo
    from evalcluster.workflows.drift.result import Drift, History
    from evalcluster.workflows.export import Export
    from evalcluster.workflows.gate.result import GateResult
    from evalcluster.workflows.health.result import Health
    from evalcluster.workflows.init import NewStudy
    from evalcluster.workflows.migrate.result import Migration
    from evalcluster.workflows.plan.result import Plan
    from evalcluster.workflows.report.result import Report
    from evalcluster.workflows.run import RunResult
    from evalcluster.workflows.select.result import Selection
    from evalcluster.workflows.store.workflow import StoreCommands
    from evalcluster.workflows.submit.command import SubmittedCommand
    from evalcluster.workflows.submit.result import JobList, Submission
    from evalcluster.workflows.versus.result import HeadToHead
    from evalcluster.workspace.additions import Additions
    from evalcluster.workspace.workspace import Workspace

Attributes = Mapping[str, bool | int | float | str]


class Study:
    """A study file, or the folder that holds evalcluster.toml. Each method reads it afresh.

    Bad input or set-up raises `SetupError`. A result that is incomplete is returned, and says why.
    """

    def __init__(self, path: AnyPath = ".") -> None:
        from evalcluster.settings import study_path
        from evalcluster.workspace.additions import Additions

        self.path = study_path(Path(path))
        self._additions: Additions = Additions()  # what Python code has added to the file
        self._open()  # so that a bad file fails here

    def _open(self, *, will_judge: bool = False) -> Workspace:
        """Reads the study for one command. Texts are kept only if the command will send them."""
        from evalcluster.workspace.config import StudyConfig
        from evalcluster.workspace.workspace import Workspace

        return Workspace(StudyConfig.load(self.path, self._additions), keep_texts=will_judge)

    def _session(self, options: JudgingOptions) -> AbstractContextManager[JudgingSession]:
        """Opens the study for a command that may call a judge."""
        from evalcluster.grading.session import judging_session

        return judging_session(self._open(will_judge=True), **options)

    # Making a study

    @staticmethod
    def init(
        path: AnyPath = ".",
        *,
        queries: AnyPath | None = None,
        corpus: AnyPath | None = None,
        runs: AnyPath | Sequence[AnyPath] = (),
        provider: str | None = None,
        model: str | None = None,
    ) -> NewStudy:
        """Writes a study file for the given files, or for those that it finds beside it."""
        from evalcluster.workflows.init import init

        queries, corpus = as_optional_path(queries), as_optional_path(corpus)
        return init(Path(path), queries, corpus, as_paths(runs), provider, model)

    @classmethod
    def build(
        cls,
        name: str,
        *,
        judges: Mapping[str, Mapping[str, Any]],
        queries: Any = None,
        corpus: Any = None,
        runs: Any = None,
        **settings: Any,
    ) -> Self:
        """Returns a study that has no file. The keywords are a study file's keys.

        `queries`, `corpus` and a `labels` judge's `path` are dictionaries by id, lists of records,
        pandas, Polars or Arrow frames, or paths. `runs` is a table with a system column, paths, or
        a dictionary of what `add_system` takes. Paths start from the current folder.
        """
        from evalcluster.settings import FILE_NAME
        from evalcluster.workspace.building import build_study

        study = cls.__new__(cls)
        study.path = Path.cwd() / FILE_NAME
        settings = {**settings, "name": name, "judges": judges}
        study._additions = build_study(study.path, settings, queries, corpus, runs)
        return study

    def add_system(
        self,
        name: str,
        run: Any,
        *,
        attributes: Attributes | None = None,
        queries: Any = None,
        concurrency: int = 8,
        version: str = "",
        refresh: bool = False,
        **reading: Any,
    ) -> Self:
        """Adds a system to this object, or replaces one that was added so. No file changes.

        `run` is {query: {document: score}}, a frame, records, a path, or a function from a query's
        text to its results. A function, plain or async, is called now, `concurrency` at a time, for
        each query that has no saved answer from this name, `version` and code; `refresh` calls it
        for all. `queries` has the system's rewritten queries, by id; the originals are judged.
        `reading` is what `[files]` may say of a run, such as `order="lowest"` for distances.
        """
        from evalcluster.workspace.building import NewSystem, add_system

        system = NewSystem(name, run, attributes, queries, concurrency, version, refresh, reading)
        self._additions = add_system(self.path, self._additions, system)
        return self

    def add_hybrid(
        self,
        name: str,
        fuse: Sequence[str],
        *,
        method: Literal["rrf", "weighted"] = "rrf",
        weights: Sequence[float] | None = None,
        sweep: Sequence[float] | None = None,
        k: int | None = None,
        normalise: Literal["min-max", "z-score", "max", "sum"] | None = None,
        attributes: Attributes | None = None,
    ) -> Self:
        """Adds a fusion of other systems; with `sweep`, one for each weight of the first of two."""
        from evalcluster.workspace.building import validated_additions

        hybrid = {
            "fuse": fuse,
            "method": method,
            "weights": weights,
            "sweep": sweep,
            "k": k,
            "normalise": normalise,
            "attributes": attributes,
        }
        self._additions = validated_additions(self.path, self._additions.with_system(name, hybrid))
        return self

    # Judging a pool, and reading the result

    def plan(self, *, judge: str | None = None, retry_failed: bool = False) -> Plan:
        """Returns the pool, delta, reuse, cost and time. Spends nothing and writes nothing."""
        from evalcluster.workflows.plan.workflow import plan

        return plan(self._open(), judge, retry_failed)

    def run(
        self,
        *,
        judge: str | Sequence[str] | None = None,
        seed: int = 0,
        **options: Unpack[JudgingOptions],
    ) -> RunResult:
        """Judges the delta with one judge or several, and returns the leaderboard."""
        from evalcluster.workflows.run import run

        with self._session(options) as session:
            return run(session, as_names(judge), checked_seed(seed))

    def compare(
        self, *, metrics: str | Sequence[str] | None = None, judge: str | None = None, seed: int = 0
    ) -> PricedComparison:
        """Returns the leaderboard from the store, on the study's metrics or on others."""
        from evalcluster.workflows.compare import compare

        return compare(self._open(), judge, as_names(metrics), checked_seed(seed))

    @staticmethod
    def score(
        qrels: Any,
        runs: Any,
        metrics: str | Sequence[str] = "nDCG@10",
        *,
        seed: int = 0,
        per_query: bool = False,
    ) -> Leaderboard:
        """Scores runs on the queries of `qrels`, from paths, or from a table and {system: run}."""
        from evalcluster.workflows.score import score

        return score(qrels, runs, as_names(metrics), checked_seed(seed), per_query)

    # Choosing among systems with few judgments

    def select(
        self,
        *,
        tolerance: float = TOLERANCE,
        confidence: float = CONFIDENCE,
        finish: bool = False,
        rounds: int | None = None,
        guide: str | None = None,
        judge: str | None = None,
        seed: int = 0,
        **options: Unpack[JudgingOptions],
    ) -> Selection:
        """Finds a system within `tolerance` of the best, judging only what bears on that.

        `finish` then judges the contenders' own results in full. `rounds` limits the rounds of
        judging (5 in batch mode). `guide` names a cheap judge whose grades help to choose pairs.
        """
        from evalcluster.workflows.select.rounds import DecisionOptions
        from evalcluster.workflows.select.workflow import select

        decision = DecisionOptions(tolerance, confidence, rounds, guide, checked_seed(seed))
        with self._session(options) as session:
            return select(session, judge, decision, finish=finish)

    def gate(
        self,
        new: str,
        against: str,
        *,
        tolerance: float = TOLERANCE,
        confidence: float = CONFIDENCE,
        rounds: int | None = None,
        guide: str | None = None,
        judge: str | None = None,
        seed: int = 0,
        **options: Unpack[JudgingOptions],
    ) -> GateResult:
        """Says whether `new` is better, no worse or worse, and stops judging once it knows."""
        from evalcluster.workflows.gate.workflow import gate
        from evalcluster.workflows.select.rounds import DecisionOptions

        decision = DecisionOptions(tolerance, confidence, rounds, guide, checked_seed(seed))
        with self._session(options) as session:
            return gate(session, judge, decision, new, against)

    # Watching judges, and moving between them

    def drift(
        self,
        *,
        against: str | Sequence[str] | None = None,
        judge: str | None = None,
        pairs: int | None = None,
        new_baseline: bool = False,
        seed: int = 0,
        **options: Unpack[JudgingOptions],
    ) -> Drift:
        """Re-scores a sample with the judge itself, or with others, and adds to the history."""
        from evalcluster.workflows.drift.workflow import drift

        with self._session(options) as session:
            return drift(session, judge, as_names(against), pairs, checked_seed(seed), new_baseline)

    def drift_history(self, *, prometheus: AnyPath | None = None) -> History:
        """Returns past checks. `prometheus` is a file for the latest, in Prometheus's format."""
        from evalcluster.workflows.drift.workflow import drift_history

        return drift_history(self._open(), as_optional_path(prometheus))

    def migrate(
        self,
        to: str,
        *,
        judge: str | None = None,
        queries: int | None = None,
        keep: str | Sequence[str] | None = None,
        finish: bool = False,
        seed: int = 0,
        **options: Unpack[JudgingOptions],
    ) -> Migration:
        """Estimates the leaderboard under a new judge from a sample of queries.

        It then judges in full the systems in `keep`; or, with `finish`, those that may be best.
        """
        from evalcluster.workflows.migrate.workflow import migrate

        with self._session(options) as session:
            return migrate(session, judge, to, queries, as_names(keep), finish, checked_seed(seed))

    def calibrate(
        self,
        against: str | None = None,
        *,
        judge: str | None = None,
        queries: int | None = None,
        sheet: AnyPath | None = None,
        seed: int = 0,
        **options: Unpack[JudgingOptions],
    ) -> Correction | Sheet:
        """Corrects the scores with another judge's grades on a few queries.

        Given a `sheet` that does not exist yet, it writes those queries' pairs there instead, for
        people to grade.
        """
        from evalcluster.workflows.calibrate.workflow import calibrate

        sheet = as_optional_path(sheet)
        with self._session(options) as session:
            return calibrate(session, judge, against, queries, sheet, checked_seed(seed))

    # Follow-up questions. They cost nothing, and use the study's first metric unless given one.

    def by_tag(
        self,
        tags: str | Sequence[str] | None = None,
        *,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> ByTag:
        """Says, for each value of a query tag, whether it is harder and the winner changes."""
        from evalcluster.scoring.analysis import Analysis
        from evalcluster.workflows.by_tag.workflow import by_tag

        analysis = Analysis(self._open(), judge, metric)
        return by_tag(analysis, as_names(tags), checked_seed(seed))

    def by_attribute(
        self,
        attributes: str | Sequence[str] | None = None,
        *,
        where: Mapping[str, str | float | bool] | None = None,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> ByAttribute:
        """Says whether an attribute matters, among the systems that match `where`."""
        from evalcluster.scoring.analysis import Analysis
        from evalcluster.workflows.by_attribute.workflow import by_attribute

        analysis = Analysis(self._open(), judge, metric)
        return by_attribute(analysis, as_names(attributes), where or {}, checked_seed(seed))

    def versus(
        self,
        first: str,
        second: str,
        *,
        queries: int | str | Sequence[str] = 5,
        documents: int = 10,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> HeadToHead:
        """Sets two systems head to head.

        `queries` says which to lay out: how many of those that differ most, or their ids.
        """
        from evalcluster.scoring.analysis import Analysis
        from evalcluster.workflows.versus.workflow import versus

        analysis = Analysis(self._open(), judge, metric)
        shown = queries if isinstance(queries, int) else as_names(queries)
        return versus(analysis, first, second, shown, documents, checked_seed(seed))

    def health(
        self,
        *,
        family: str | None = None,
        metric: str | None = None,
        judge: str | None = None,
        seed: int = 0,
    ) -> Health:
        """Says what each system and `family` adds to the pool, and what would break the ties."""
        from evalcluster.scoring.analysis import Analysis
        from evalcluster.workflows.health.workflow import health

        return health(Analysis(self._open(), judge, metric), family, checked_seed(seed))

    # Showing a study to others

    def report(
        self,
        output: AnyPath | None = None,
        *,
        judge: str | None = None,
        seed: int = 0,
        text: bool = True,
        drift: bool = False,
    ) -> Report:
        """Writes a page (.html), or the leaderboard alone (.md, .csv). Calls no judge.

        `text=False` leaves out queries, documents and reasoning. With `drift`, the page is only
        about the judges.
        """
        from evalcluster.workflows.report.workflow import report

        output = as_optional_path(output)
        return report(self._open(), judge, output, checked_seed(seed), text=text, drift=drift)

    def export(
        self, output: AnyPath, *, judge: str | None = None, format: str | None = None
    ) -> Export:
        """Writes the pool's judgments as "trec", "beir", "ranx", "quepid" or "parquet".

        By default, the ending of `output` decides the format.
        """
        from evalcluster.workflows.export import export

        return export(self._open(), judge, os.fspath(output), format)

    @staticmethod
    def demo(
        folder: AnyPath = "evalcluster-demo",
        *,
        ray: str | None = None,
        workers: int | None = None,
        seed: int = 0,
        progress: bool | Terminal = True,
    ) -> Demo:
        """Builds and judges a whole study that needs no key, and writes its report."""
        from evalcluster.workflows.demo.workflow import demo

        terminal = terminal_for(progress)
        options = JudgingOptions(ray=ray, workers=workers, progress=terminal or False)
        return demo(
            Path(folder),
            run=lambda path: Study(path).run(seed=seed, **options),
            report=lambda path, output: Study(path).report(output, seed=seed),
            terminal=terminal,
        )

    # Clusters and the store

    def submit(
        self,
        command: str,
        *options: str | int,
        address: str,
        detach: bool = False,
        python: str = "python",
        progress: bool | Terminal = True,
    ) -> Submission:
        """Runs run, select, gate, drift or migrate as a Ray job, with its command-line options.

        `address` is the head's dashboard, and `python` the interpreter there.
        """
        from evalcluster.workflows.submit.command import require_submittable
        from evalcluster.workflows.submit.workflow import Submitter

        submitter = Submitter(address, python, terminal_for(progress), detach=detach)
        require_submittable(command)
        return submitter.submit_study(self._open(will_judge=True), _parsed(command, options))

    @property
    def store(self) -> StoreCommands:
        """The store's commands: status, failures, verify, compact and forget."""
        from evalcluster.workflows.store.workflow import StoreCommands

        return StoreCommands(self._open())


class Campaign:
    """A campaign file, or the folder that holds campaign.toml. Each method reads it afresh."""

    def __init__(self, path: AnyPath = ".") -> None:
        path = Path(path).expanduser().absolute()
        self.path = path / "campaign.toml" if path.is_dir() else path
        self._open()  # so that a bad file fails here

    def _open(self) -> tuple[CampaignSettings, list[Workspace]]:
        """Reads the campaign's settings and its studies, for one command."""
        from evalcluster.workflows.campaign.workflow import open_campaign

        return open_campaign(self.path)

    def run(
        self,
        *,
        judge: str | Sequence[str] | None = None,
        seed: int = 0,
        **options: Unpack[JudgingOptions],
    ) -> CampaignResult:
        """Judges each study's delta in turn, and validates the judges where there are labels."""
        from evalcluster.grading.session import judging_session
        from evalcluster.workflows.campaign.workflow import campaign

        settings, workspaces = self._open()
        judges = as_names(judge) or settings.judges
        with judging_session(workspaces[0], **options) as session:
            return campaign(session, workspaces, judges, settings.against, checked_seed(seed))

    def submit(
        self,
        *options: str | int,
        address: str,
        detach: bool = False,
        python: str = "python",
        progress: bool | Terminal = True,
    ) -> Submission:
        """Runs the campaign as a Ray job, as `Study.submit` does a command."""
        from evalcluster.workflows.submit.workflow import Submitter

        submitter = Submitter(address, python, terminal_for(progress), detach=detach)
        settings, workspaces = self._open()
        return submitter.submit_campaign(settings, workspaces, _parsed("campaign", options))


class Cluster:
    """The jobs that were submitted to a cluster. It needs no study and no store."""

    def __init__(self, address: str) -> None:
        from evalcluster.workflows.submit.jobs import SubmittedJobs

        self._jobs = SubmittedJobs(address)

    def jobs(self) -> JobList:
        """Lists the jobs, oldest first."""
        return self._jobs.list_all()

    def status(self, job: str) -> Submission:
        """Returns a job's state, and its result if it has ended."""
        return self._jobs.status(job)

    def logs(self, job: str, *, progress: bool | Terminal = True) -> Submission:
        """Follows a job's log from its start, until the job ends."""
        return self._jobs.follow(job, terminal_for(progress))

    def stop(self, job: str) -> JobList:
        """Stops a job, and returns once its calls in flight are saved."""
        return self._jobs.stop(job)


def _parsed(command: str, options: Sequence[str | int]) -> SubmittedCommand:
    """Reads a command to submit with the command line's parser, as the head node will."""
    from evalcluster.cli.commands import build_parser
    from evalcluster.workflows.submit.command import SubmittedCommand

    words = [command, *map(str, options)]
    return SubmittedCommand(words, build_parser().parse_args(words))
