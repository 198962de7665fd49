"""A judge: a model with a rubric, and the checkpoint that they make."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from evalcluster.errors import SetupError
from evalcluster.judges import models, windows
from evalcluster.judges.checkpoint import Checkpoint
from evalcluster.judges.models import Decoding
from evalcluster.judges.prices import FREE, Price, Usage, listed_price, stated_price
from evalcluster.judges.rubrics import USER_TEMPLATE, Rubric, load_rubric
from evalcluster.settings import JudgeSettings
from evalcluster.settings.providers import JudgeKind
from evalcluster.settings.server_args import flags_affecting_grades

# The default max_tokens, by what the reply holds.
_MAX_TOKENS_WITH_THINKING = 4096
_MAX_TOKENS_WITH_REASONING = 400
_MAX_TOKENS_GRADE_ONLY = 32
# By default a cross-encoder's cuts are spread evenly from 0 to this score.
_HIGHEST_DEFAULT_CUT = 5
# Stands for the provider in a managed judge's pin key. Stores hold this text, so it cannot change.
_MANAGED_PIN_PROVIDER = "vllm replica"


class SnapshotChanged(SetupError):
    """Replies come from another model than the one that the judge is pinned to."""


@dataclass(frozen=True)
class Pin:
    """The exact model that a model's name turned out to mean. The store keeps it for the study."""

    snapshot: str  # the model's full name, such as gpt-4.1-2025-04-14 for gpt-4.1
    revision: str | None  # for open weights, their commit or hash
    decoding: Decoding  # the model's defaults, kept here so that no upgrade can change them

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Pin":
        return cls(saved["snapshot"], saved["revision"], Decoding(**saved["decoding"]))


@dataclass(frozen=True)
class Judge:
    """One of a study's judges, with its rubric loaded and its defaults filled in."""

    name: str
    settings: JudgeSettings
    rubric: Rubric
    model: str  # the name to send in requests; for a folder of weights, its full path
    pin: Pin  # only a guess from the settings, until `pinned` is true
    pinned: bool = False

    @property
    def kind(self) -> JudgeKind:
        return self.settings.kind

    @property
    def is_hosted(self) -> bool:
        return self.kind is JudgeKind.HOSTED

    @property
    def is_on_azure(self) -> bool:
        return bool(self.settings.api_version) or ".azure." in (self.settings.base_url or "")

    @property
    def is_llm(self) -> bool:
        return self.kind.is_llm

    @property
    def is_managed(self) -> bool:
        """Whether the job starts this judge's vLLM servers itself."""
        return self.settings.is_managed

    @property
    def base_url(self) -> str | None:
        """The server's URL, or None if the study gives none or several."""
        return self.settings.base_url if isinstance(self.settings.base_url, str) else None

    @property
    def listed_servers(self) -> list[str]:
        """The servers' URLs if the study gives several, and otherwise an empty list."""
        return self.settings.base_url if isinstance(self.settings.base_url, list) else []

    @property
    def relevant_from(self) -> int:
        """The lowest grade that counts as relevant."""
        return self.settings.relevant_from or self.rubric.relevant_from

    @cached_property
    def decoding(self) -> Decoding:
        """The temperature and effort to send: the model's defaults, unless the study sets them."""
        decoding = self.pin.decoding
        effort = self.settings.reasoning_effort
        if effort is not None and effort != decoding.effort:
            decoding = replace(decoding, effort=effort)
            if self.is_hosted and effort != "none":
                # Hosted models reject a temperature while they think.
                decoding = replace(decoding, temperature=None)
        if self.settings.temperature is not None:
            decoding = replace(decoding, temperature=float(self.settings.temperature))
        return decoding

    @property
    def max_tokens(self) -> int:
        """The most tokens that a reply may have.

        It is not in the checkpoint: a reply that reaches it is a failure, never another grade.
        """
        if self.settings.max_tokens:
            return self.settings.max_tokens
        if self.decoding.thinks:
            return _MAX_TOKENS_WITH_THINKING
        return _MAX_TOKENS_WITH_REASONING if self.settings.reasoning else _MAX_TOKENS_GRADE_ONLY

    @cached_property
    def system_prompt(self) -> str:
        return self.rubric.system_prompt(reasoning=self.settings.reasoning)

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        return self.rubric.reply_schema(reasoning=self.settings.reasoning)

    @property
    def window(self) -> int:
        """How much is graded at once: characters for an LLM, and tokens for a cross-encoder."""
        default = windows.DEFAULT_CHARACTERS if self.is_llm else windows.DEFAULT_TOKENS
        return self.settings.window or default

    @property
    def cuts(self) -> list[float]:
        """The cross-encoder scores at which grades 1, 2, ... begin."""
        if self.settings.cuts:
            return [float(cut) for cut in self.settings.cuts]
        count = self.rubric.top_grade
        return [_HIGHEST_DEFAULT_CUT * step / max(count - 1, 1) for step in range(count)]

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """Everything that can change this judge's grades."""
        grading: dict[str, Any]
        if self.is_llm:
            grading = {
                "prompt": {"system": self.system_prompt, "user": USER_TEMPLATE},
                "schema": self.reply_schema,
                **asdict(self.decoding),
                "quantization": self.settings.quantization,
                "server": flags_affecting_grades(self.settings.server_args) or None,
            }
        else:
            grading = {"cuts": self.cuts}
        return Checkpoint.of(
            model=self.pin.snapshot,
            revision=self.pin.revision,
            scale=list(range(self.rubric.top_grade + 1)),
            window=self.window,
            **grading,
        )

    @cached_property
    def price(self) -> Price | None:
        """The study's price or else the listed one. None for a hosted model that has neither."""
        if self.settings.price:
            return stated_price(self.settings.price)
        return listed_price(self.pin.snapshot) if self.is_hosted else FREE

    def cost(self, usage: Usage | None) -> float | None:
        """Returns the cost of `usage` in US dollars, or None if it or the price is unknown."""
        if self.price is None or usage is None:
            return None
        return self.price.cost(usage)

    @property
    def retires(self) -> date | None:
        """The day on which the model is shut down, if known without asking the provider."""
        if self.settings.retires:
            return self.settings.retires
        if self.is_hosted and not self.is_on_azure:  # Azure has dates of its own
            return models.shutdown_date(self.pin.snapshot)
        return None

    @property
    def pin_key(self) -> list[str | None]:
        """The key under which the store keeps the pin. A pin lasts until these settings change."""
        settings = self.settings
        # A managed server's revision is resolved to a commit, while a running server's is taken as
        # stated, so the two must not share a pin.
        provider = _MANAGED_PIN_PROVIDER if self.is_managed else settings.provider
        return [provider, settings.model, settings.revision, settings.snapshot]

    def with_pin(self, pin: Pin, pinned: bool = True) -> "Judge":
        """Returns a copy with another pin. With `pinned=False`, that pin is still a guess."""
        return replace(self, pin=pin, pinned=pinned)

    def as_replied(self, model: str | None, revision: str | None) -> "Judge":
        """Returns the judge that really gave a reply: this one, unless the reply names another."""
        if model == self.pin.snapshot and not revision:
            return self
        snapshot = models.without_vendor(model) if model and self.is_hosted else model
        pin = Pin(snapshot or self.pin.snapshot, revision or self.pin.revision, self.pin.decoding)
        return self if pin == self.pin else self.with_pin(pin, pinned=False)

    def snapshot_changed_error(self, replied: Pin) -> SetupError:
        """Returns the error for replies that name another snapshot or revision than the pin."""
        if replied.snapshot != self.pin.snapshot:
            setting = "snapshot"
            old, new = self.pin.snapshot, replied.snapshot
            remedy = f'To keep it, set model = "{old}" or point base_url at it'
        else:
            setting = "revision"
            old, new = str(self.pin.revision), str(replied.revision)
            remedy = "To keep it, restore its files"
        return SnapshotChanged(
            f"The judge {self.name} is pinned to {old}, but replies name {new}, and their grades "
            f'cannot be mixed. {remedy}. To move, set {setting} = "{new}" under '
            f"[judges.{self.name}]; the pool is then judged anew."
        )


def make_judge(name: str, settings: JudgeSettings, base: Path) -> Judge:
    """Returns the judge that `settings` describe, not yet pinned. Paths are relative to `base`."""
    model = settings.model
    snapshot = settings.snapshot or settings.model
    if settings.kind is JudgeKind.HOSTED:
        snapshot = models.without_vendor(snapshot)
    elif folder := _weights_folder(settings, base):
        model = str(folder)
        snapshot = folder.name
    settings = _with_absolute_command(settings, base)
    pin = Pin(snapshot, settings.revision, _default_decoding(settings, snapshot))
    judge = Judge(name, settings, load_rubric(settings.rubric, base), model, pin)
    _check_against_rubric(judge)
    return judge


def _weights_folder(settings: JudgeSettings, base: Path) -> Path | None:
    """Returns the folder that `model` names, if it names one and the job loads the weights."""
    if settings.kind is not JudgeKind.CROSS_ENCODER and not settings.is_managed:
        return None
    folder = base / Path(settings.model).expanduser()
    # A managed server's folder may exist only on the GPU nodes.
    if folder.is_dir() or (settings.is_managed and Path(settings.model).is_absolute()):
        return folder.resolve()
    return None


def _with_absolute_command(settings: JudgeSettings, base: Path) -> JudgeSettings:
    """Returns `settings` with a full path for the program in `command`, if that is a path."""
    if not settings.command or "/" not in settings.command[0]:
        return settings
    program, *arguments = settings.command
    full_path = base.absolute() / Path(program).expanduser()
    return settings.model_copy(update={"command": [str(full_path), *arguments]})


def _default_decoding(settings: JudgeSettings, snapshot: str) -> Decoding:
    """Returns the decoding that is listed for the model, or else temperature 0."""
    if listed := models.known_decoding(snapshot):
        return listed
    # vLLM can be told to turn thinking off for any model. Other servers may reject that request.
    return models.GREEDY_WITHOUT_THINKING if settings.provider_spec.uses_vllm else models.GREEDY


def _check_against_rubric(judge: Judge) -> None:
    """Raises a SetupError if a setting does not fit the rubric's scale of grades."""
    name = judge.name
    top = judge.rubric.top_grade
    grades = {"relevant_from": judge.relevant_from, "missing": judge.settings.missing or 0}
    for key, grade in grades.items():
        if grade > top:
            raise SetupError(f"judges.{name}: {key} is {grade}, but the rubric ends at {top}.")
    if len(judge.cuts) != top or judge.cuts != sorted(judge.cuts):
        raise SetupError(f"judges.{name}.cuts: give {top} rising scores, for grades 1 to {top}.")
