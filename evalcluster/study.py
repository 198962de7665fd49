"""The study file, as pydantic models."""

import re
import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from evalcluster.errors import SetupError, suggest
from evalcluster.inputs.files import blocks, shown
from evalcluster.stats.metrics import Metric, parse_metric

FILE_NAME = "evalcluster.toml"

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Texts = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Amount = Annotated[float, Field(ge=0)]
Provider = Literal["openai", "anthropic", "vllm", "local", "labels"]


class Table(BaseModel):
    """A TOML table in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key}. {suggest(key, cls.model_fields)}")
        return given


class PriceSettings(Table):
    """US dollars for a million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None


_SERVED = {
    *(
        "model",
        "base_url",
        "api_key_env",
        "revision",
        "snapshot",
        "price",
        "mode",
        "window",
        "retires",
    ),
    *("requests_per_minute", "tokens_per_minute", "temperature", "reasoning_effort", "max_tokens"),
}
# For each provider: the keys that it takes, and those that it needs.
_KEYS: dict[str, tuple[set[str], tuple[str, ...]]] = {
    "openai": (_SERVED | {"api_version"}, ("model",)),
    "anthropic": (_SERVED, ("model",)),
    "vllm": (_SERVED, ("model", "base_url", "revision")),
    "local": ({"model", "revision", "window", "cuts"}, ()),
    "labels": ({"path", "missing"}, ("path",)),
}
_WHY = {"revision": ", such as the weights' commit: a vLLM server does not report its weights"}


class JudgeSettings(Table):
    provider: Provider
    model: Text = "cross-encoder/ms-marco-MiniLM-L6-v2"
    rubric: Text = "three-level"
    relevant_from: Count | None = None
    revision: Text | None = None
    snapshot: Text | None = None
    base_url: Text | None = None
    api_key_env: Text | None = None
    retires: date | None = None
    api_version: Text | None = None
    price: PriceSettings | None = None
    mode: Literal["online", "batch"] = "online"
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    reasoning_effort: Text | None = None
    max_tokens: Count | None = None
    window: Annotated[int, Field(ge=32, le=64_000)] | None = None
    cuts: list[float] | None = None
    path: Text | None = None
    missing: Annotated[int, Field(ge=0)] | None = None

    @field_validator("provider", "mode", "reasoning_effort", mode="before")
    @classmethod
    def _any_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("expected an address such as http://localhost:8000/v1.")
        if "@" in parts.netloc or parts.query:
            raise ValueError(
                "an address cannot hold a password or a query. Name the key's variable in "
                "api_key_env, and give Azure's version as api_version."
            )
        return url

    @field_validator("api_key_env")
    @classmethod
    def _not_a_key(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or re.search(r"(?=\w*[a-z])[^\W_]{24}", name):
            raise ValueError("expected the name of an environment variable, never the key itself.")
        return name

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        takes, needs = _KEYS[self.provider]
        for key in sorted(self.model_fields_set - takes - {"provider", "rubric", "relevant_from"}):
            raise ValueError(f"the provider {self.provider} does not take {key}. Remove it.")
        for key in needs:
            if key not in self.model_fields_set:
                raise ValueError(f"the provider {self.provider} needs {key}{_WHY.get(key, '')}.")
        if self.mode == "batch" and self.provider == "vllm":
            raise ValueError("a vLLM server has no batch service. Remove mode.")
        if self.api_version and not self.base_url:
            raise ValueError("api_version needs base_url, the address of your Azure resource.")
        return self


class SystemSettings(Table):
    run: Text | None = None
    attributes: dict[str, bool | int | float | str] = {}


class DriftSettings(Table):
    pairs: Count = 1000
    min_kappa: Annotated[float, Field(ge=-1, le=1)] | None = None
    min_rho: Annotated[float, Field(ge=-1, le=1)] | None = None
    webhook: Text | None = None
    webhook_env: Text | None = None


class StudySettings(Table):
    name: Text | None = None
    store: Text = "store"
    queries: Text | None = None
    corpus: Text | None = None
    runs: Texts = []
    metrics: Annotated[Texts, Field(min_length=1)] = ["nDCG@10"]
    depth: Annotated[int, Field(ge=1, le=10**9)] | None = None
    budget_usd: Amount | None = None
    judge: Text | None = None
    prefer: Texts = []
    drift: DriftSettings = DriftSettings()
    systems: dict[str, SystemSettings] = {}
    judges: Annotated[dict[str, JudgeSettings], Field(min_length=1)]

    @property
    def parsed_metrics(self) -> list[Metric]:
        return list(dict.fromkeys(map(parse_metric, self.metrics)))

    @property
    def cutoffs(self) -> set[int]:
        return {metric.cutoff for metric in self.parsed_metrics if metric.cutoff}

    @property
    def pool_depth(self) -> int:
        return self.depth or max(self.cutoffs)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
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
        attributes = sorted({key for system in self.systems.values() for key in system.attributes})
        for key in self.prefer:
            if key not in attributes:
                remedy = suggest(key, attributes) if attributes else "Add it under [systems.NAME]."
                raise ValueError(f"prefer: no system has the attribute {key}. {remedy}")
        if not self.runs and not any(system.run for system in self.systems.values()):
            raise ValueError('no systems. Add runs = ["runs/*.run"].')
        return self


T = TypeVar("T", bound=Table)


def read_toml(location: str, model: type[T]) -> T:
    try:
        table = tomllib.loads("".join(block for _, block in blocks(location)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(
            f"{shown(location)}: not valid TOML: {error}. Text goes in straight quotes, and paths "
            "take forward slashes."
        ) from None
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # Values are left out of the message: one might be a key pasted in by mistake.
        problems = [
            ": ".join(filter(None, [shown(location), ".".join(map(str, item["loc"])), _said(item)]))
            for item in error.errors()[:5]
        ]
        raise SetupError("\n".join(problems)) from None


def _said(problem: Any) -> str:
    if problem["type"] == "missing":
        return "is missing. Add it."
    if problem["type"] == "model_type":
        return "expected a table, such as [judges.NAME] or price = { input = 1, output = 4 }."
    message: str = problem["msg"].removeprefix("Value error, ")
    return message.rstrip(".") + "." * (not message.endswith("?"))


def study_path(path: str | Path) -> Path:
    """The study file that a file or folder name means."""
    file = Path(path).expanduser().absolute()
    file = file / FILE_NAME if file.is_dir() else file
    if not file.exists():
        raise SetupError(
            f"{shown(str(file))}: no such study file. Run `evalcluster init`, or give --study FILE."
        )
    return file.parent.resolve() / file.name
