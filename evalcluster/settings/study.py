"""The top level of a study file."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.sources import shown
from evalcluster.settings.files import FileSettings
from evalcluster.settings.judges import JudgeSettings
from evalcluster.settings.systems import SystemSettings
from evalcluster.settings.validation import Amount, Count, SettingsTable, Text, Texts
from evalcluster.stats.metrics import Metric, parse_metric

FILE_NAME = "evalcluster.toml"


class DriftSettings(SettingsTable):
    """`[drift]`: the size of a drift check, when it raises an alarm, and where that is sent."""

    pairs: Count = 1000
    min_kappa: Annotated[float, Field(ge=-1, le=1)] | None = None
    min_rho: Annotated[float, Field(ge=-1, le=1)] | None = None
    webhook: Text | None = None
    webhook_env: Text | None = None


class StudySettings(SettingsTable):
    """A whole study file."""

    name: Text | None = None
    store: Text = "store"
    queries: Text | None = None
    corpus: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    runs: Texts = []
    metrics: Annotated[Texts, Field(min_length=1)] = ["nDCG@10"]
    depth: Annotated[int, Field(ge=1, le=10**9)] | None = None
    budget_usd: Amount | None = None
    judge: Text | None = None
    prefer: Texts = []
    drift: DriftSettings = DriftSettings()
    systems: dict[str, SystemSettings] = {}
    files: dict[str, FileSettings] = {}
    judges: Annotated[dict[str, JudgeSettings], Field(min_length=1)]

    @property
    def parsed_metrics(self) -> list[Metric]:
        """The distinct metrics, in the order that the study lists them."""
        return list(dict.fromkeys(map(parse_metric, self.metrics)))

    @property
    def cutoffs(self) -> set[int]:
        """The ranks at which the metrics are cut off, such as 10 for nDCG@10."""
        return {metric.cutoff for metric in self.parsed_metrics if metric.cutoff}

    @property
    def pool_depth(self) -> int:
        """How many results of each system are pooled: `depth`, or else the largest cut-off."""
        return self.depth or max(self.cutoffs)

    @model_validator(mode="after")
    def _check_metrics_and_judge(self) -> Self:
        """Checks that the pool is deep enough for each metric, and that `judge` names a judge."""
        try:
            metrics = self.parsed_metrics
        except SetupError as error:
            raise ValueError(f"metrics: {error}") from None
        for metric in metrics:
            if not metric.cutoff and not self.depth:
                raise ValueError(
                    f"metrics: {metric} has no cut-off. Write {metric}@100, or set depth."
                )
            if metric.cutoff and self.depth and metric.cutoff > self.depth:
                raise ValueError(
                    f"metrics: {metric} looks below depth = {self.depth}. Raise depth or remove it."
                )
        if self.judge and self.judge not in self.judges:
            raise ValueError(f"judge: there is no {self.judge}. {suggest(self.judge, self.judges)}")
        return self


def study_path(path: str | Path) -> Path:
    """Returns the full path of a study file, given the file or its folder."""
    file = Path(path).expanduser().absolute()
    if file.is_dir():
        file = file / FILE_NAME
    if not file.exists():
        raise SetupError(
            f"{shown(str(file))}: no such study file. Run `evalcluster init`, or give --study FILE."
        )
    return file.parent.resolve() / file.name
