from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

Interval = tuple[float, float]

DONE, ALARM, BAD_INPUT, INCOMPLETE = 0, 1, 2, 3


@dataclass(frozen=True, kw_only=True)
class Result:
    notes: list[str] = field(default_factory=list)
    incomplete: str | None = None  # why, and what to do

    @property
    def exit_status(self) -> int:
        return INCOMPLETE if self.incomplete else DONE

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class Spent(Result):
    calls: int
    estimate_usd: float | None  # None when a price is unknown
    cost_usd: float | None


R = TypeVar("R", bound=Result)


def combined(kind: type[R], *parts: Result, **fields: Any) -> R:
    """A result made of smaller ones. Later parts win, and `fields` over them all."""
    return kind(**{key: value for part in parts for key, value in vars(part).items()} | fields)
