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
from evalcluster.settings.server_args import affecting_grades


class SnapshotChanged(SetupError):
    pass


@dataclass(frozen=True)
class Pin:
    """What a model's name turned out to mean. The store remembers it for the study."""

    snapshot: str
    revision: str | None
    decoding: Decoding  # the model's defaults, kept here so that no upgrade can change them

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Pin":
        return cls(saved["snapshot"], saved["revision"], Decoding(**saved["decoding"]))


@dataclass(frozen=True)
class Judge:
    name: str
    settings: JudgeSettings
    rubric: Rubric
    model: str  # what to ask for; a folder of weights as a full path
    pin: Pin  # a presumption, until `pinned`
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
        return self.kind in (JudgeKind.HOSTED, JudgeKind.SELF_HOSTED)

    @property
    def is_managed(self) -> bool:
        """Served by replicas that the job starts."""
        return self.settings.provider == "vllm" and not self.settings.base_url

    @property
    def base_url(self) -> str | None:
        """Where there is one."""
        return self.settings.base_url if isinstance(self.settings.base_url, str) else None

    @property
    def listed_servers(self) -> list[str]:
        """Where there are several."""
        return self.settings.base_url if isinstance(self.settings.base_url, list) else []

    @property
    def relevant_from(self) -> int:
        return self.settings.relevant_from or self.rubric.relevant_from

    @cached_property
    def decoding(self) -> Decoding:
        decoding, settings = self.pin.decoding, self.settings
        if settings.reasoning_effort not in (None, decoding.effort):
            # Hosted models reject a temperature while they think.
            keeps = settings.reasoning_effort == "none" or not self.is_hosted
            decoding = Decoding(decoding.temperature if keeps else None, settings.reasoning_effort)
        if settings.temperature is not None:
            decoding = replace(decoding, temperature=float(settings.temperature))
        return decoding

    @property
    def max_tokens(self) -> int:
        """Not in the checkpoint: a reply that reaches it is a failure, never another grade."""
        answer = 400 if self.settings.reasoning else 32
        return self.settings.max_tokens or (4096 if self.decoding.thinks else answer)

    @cached_property
    def system_prompt(self) -> str:
        return self.rubric.system_prompt(self.settings.reasoning)

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        return self.rubric.reply_schema(self.settings.reasoning)

    @property
    def window(self) -> int:
        default = windows.DEFAULT_CHARACTERS if self.is_llm else windows.DEFAULT_TOKENS
        return self.settings.window or default

    @property
    def cuts(self) -> list[float]:
        """The cross-encoder scores at which grades 1, 2, ... begin."""
        top = self.rubric.top_grade
        spread = [5 * step / max(top - 1, 1) for step in range(top)]
        return [float(cut) for cut in self.settings.cuts or spread]

    @cached_property
    def checkpoint(self) -> Checkpoint:
        how: dict[str, Any] = {"cuts": self.cuts}
        if self.is_llm:
            how = {
                "prompt": {"system": self.system_prompt, "user": USER_TEMPLATE},
                "schema": self.reply_schema,
                **asdict(self.decoding),
                "quantization": self.settings.quantization,
                "server": affecting_grades(self.settings.server_args) or None,
            }
        return Checkpoint.of(
            model=self.pin.snapshot,
            revision=self.pin.revision,
            scale=list(range(self.rubric.top_grade + 1)),
            window=self.window,
            **how,
        )

    @cached_property
    def price(self) -> Price | None:
        if self.settings.price:
            return stated_price(self.settings.price)
        return listed_price(self.pin.snapshot) if self.is_hosted else FREE

    def cost(self, usage: Usage | None) -> float | None:
        if self.price is None or usage is None:
            return None
        return self.price.cost(usage)

    @property
    def retires(self) -> date | None:
        """As far as is known without asking. Azure keeps its own dates."""
        listed = self.is_hosted and not self.is_on_azure
        return self.settings.retires or (models.shutdown(self.pin.snapshot) if listed else None)

    @property
    def pin_key(self) -> list[str | None]:
        """What the study asks for. A pin lasts until this changes."""
        settings = self.settings
        # A replica's revision is resolved to a commit, and a running server's is taken as stated.
        provider = "vllm replica" if self.is_managed else settings.provider
        return [provider, settings.model, settings.revision, settings.snapshot]

    def with_pin(self, pin: Pin, pinned: bool = True) -> "Judge":
        return replace(self, pin=pin, pinned=pinned)

    def as_replied(self, model: str | None, revision: str | None) -> "Judge":
        """The judge that really gave a reply: this one, unless the reply names another."""
        if model == self.pin.snapshot and not revision:
            return self
        snapshot = models.without_vendor(model) if model and self.is_hosted else model
        pin = Pin(snapshot or self.pin.snapshot, revision or self.pin.revision, self.pin.decoding)
        return self if pin == self.pin else self.with_pin(pin, pinned=False)

    def changed_to(self, replied: Pin) -> SetupError:
        was, now = self.pin.snapshot, replied.snapshot
        remedy = f'To keep it, set model = "{was}" or point base_url at it'
        setting = "snapshot"
        if was == now:
            was, now, setting = str(self.pin.revision), str(replied.revision), "revision"
            remedy = "To keep it, restore its files"
        return SnapshotChanged(
            f"The judge {self.name} is pinned to {was}, but replies name {now}, and their grades "
            f'cannot be mixed. {remedy}. To move, set {setting} = "{now}" under '
            f"[judges.{self.name}]; the pool is then judged anew."
        )


def make_judge(name: str, settings: JudgeSettings, base: Path) -> Judge:
    model, snapshot = settings.model, settings.snapshot or settings.model
    unknown = Decoding(0.0, "none") if settings.provider == "vllm" else models.GREEDY
    if settings.provider not in ("vllm", "local"):
        snapshot = models.without_vendor(snapshot)
    elif not settings.base_url:
        folder = base / Path(model).expanduser()
        # A replica's folder may be on the GPU nodes alone.
        if folder.is_dir() or (settings.provider == "vllm" and Path(model).is_absolute()):
            model, snapshot = str(folder.resolve()), folder.resolve().name
    if settings.command and "/" in settings.command[0]:
        program = str(base.absolute() / Path(settings.command[0]).expanduser())
        settings = settings.model_copy(update={"command": [program, *settings.command[1:]]})
    pin = Pin(snapshot, settings.revision, models.known_decoding(snapshot) or unknown)
    judge = Judge(name, settings, load_rubric(settings.rubric, base), model, pin)

    top = judge.rubric.top_grade
    for key, grade in (("relevant_from", judge.relevant_from), ("missing", settings.missing or 0)):
        if grade > top:
            raise SetupError(f"judges.{name}: {key} is {grade}, but the rubric ends at {top}.")
    if len(judge.cuts) != top or judge.cuts != sorted(judge.cuts):
        raise SetupError(f"judges.{name}.cuts: give {top} rising scores, for grades 1 to {top}.")
    return judge
