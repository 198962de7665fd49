"""What a call can come to: a reply, graded or not, or a fault."""

import json
import math
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from evalcluster.errors import SetupError
from evalcluster.judges.prices import Usage

_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
_GRADE_TOKEN = re.compile(r'[\s":]*([0-9])[\s}]*')  # a token may take in the punctuation beside it


@dataclass(slots=True)
class Reply:
    """A grade, or with none a failure of some kind."""

    grade: int | None = None
    reasoning: str | None = None
    probabilities: list[float] | None = None  # of each grade, from 0
    score: float | None = None  # a cross-encoder's own
    failure: str | None = None
    message: str | None = None
    raw: str | None = None
    model: str | None = None
    revision: str | None = None
    usage: Usage | None = field(default_factory=Usage)  # None: billed, but not reported
    cost: float | None = 0.0
    windows: int = 1


@dataclass(slots=True)
class Fault:
    """No reply.

    throttled: over the quota. busy: the server is overloaded or unreachable. lost: sent, perhaps
    billed, never answered. down: one of the judge's servers has failed, whatever the pair. These
    four pass. The others would usually meet every call:
    `settings` is a setting that the model rejects, `forbidden` a 403, `gone` a model that is not
    there, and `stop` the rest.
    """

    kind: Literal["throttled", "busy", "lost", "down", "settings", "forbidden", "gone", "stop"]
    message: str
    retry_after: float | None = None
    is_unsent: bool = False  # no connection was made

    @property
    def is_transient(self) -> bool:
        return self.kind in ("throttled", "busy", "lost", "down")

    @property
    def may_be_the_pairs(self) -> bool:
        """A firewall can dislike one text, and an error can quote one that names a setting."""
        return self.kind in ("settings", "forbidden")

    def as_error(self) -> SetupError:
        return {"settings": RejectedSettings, "gone": ModelGone}.get(self.kind, SetupError)(
            self.message
        )


class RejectedSettings(SetupError):
    pass


class ModelGone(SetupError):
    pass


class ServerDown(SetupError):
    """One of a judge's servers cannot be used. The others may do."""


def failed(kind: str, message: str, raw: str | None = None) -> Reply:
    return Reply(failure=kind, message=message, raw=raw)


def read_grade(content: object, top_grade: int) -> Reply:
    """Only the `grade` field counts; digits in the reasoning never do."""
    if not isinstance(content, str) or not content.strip():
        return failed("empty", "The reply has no text.")
    fenced = _FENCED.fullmatch(content)  # gateways may drop the schema
    try:
        answer = json.loads(fenced[1] if fenced else content, strict=False)
        grade = answer["grade"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return failed("malformed", "The reply is not a JSON object with a grade.")
    if type(grade) not in (int, float) or grade not in range(top_grade + 1):
        return failed("off-scale", f"The grade {grade!r:.20} is not one of 0 to {top_grade}.")
    reasoning = answer.get("reasoning")
    return Reply(int(grade), reasoning if isinstance(reasoning, str) else None)


def read_probabilities(logprobs: Any, grade: int, top_grade: int) -> list[float] | None:
    """From the alternatives to the grade's token. A grade that is not among them gets 0."""
    mass = [0.0] * (top_grade + 1)
    try:
        chosen = next(t for t in reversed(logprobs["content"]) if _digit(t["token"]) is not None)
        for other in chosen["top_logprobs"]:
            if (digit := _digit(other["token"])) is not None and digit <= top_grade:
                mass[digit] += math.exp(other["logprob"])
    except (LookupError, TypeError, StopIteration, OverflowError):
        return None
    if _digit(chosen["token"]) != grade or not 0 < sum(mass) < math.inf or not mass[grade]:
        return None
    return [own / sum(mass) for own in mass]


def _digit(token: str) -> int | None:
    found = _GRADE_TOKEN.fullmatch(token)
    return int(found[1]) if found else None


def merge(earlier: Reply | None, reply: Reply) -> Reply:
    """A pair takes its best window's grade, and fails with any one of them."""
    if earlier is None:
        return reply
    kept = reply
    if earlier.grade is None:
        kept = earlier
    elif reply.grade is not None and earlier.model != reply.model:
        kept = failed("snapshot", "Two snapshots answered for the windows of one document.")
    elif reply.grade is not None and earlier.grade >= reply.grade:
        kept = earlier
    return replace(
        kept,
        usage=earlier.usage and reply.usage and earlier.usage.plus(reply.usage),
        cost=None if earlier.cost is None or reply.cost is None else earlier.cost + reply.cost,
        windows=earlier.windows + reply.windows,
    )
