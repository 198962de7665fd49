"""The outcomes of a call, and how a grade is read from a model's reply.

A `Reply` is an outcome for the pair: its grade or its failure. A `Fault` means that the call got no
reply, usually through no fault of the pair.
"""

import json
import math
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from evalcluster.errors import SetupError
from evalcluster.judges.prices import Usage

_CODE_FENCE = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
# The token that holds the grade may also hold the punctuation beside it.
_GRADE_TOKEN = re.compile(r'[\s":]*([0-9])[\s}]*')


@dataclass(slots=True)
class Reply:
    """What a judge answered for a pair: a grade, or else a failure."""

    grade: int | None = None
    reasoning: str | None = None
    probabilities: list[float] | None = None  # of each grade, starting with grade 0
    score: float | None = None  # a cross-encoder's score, from which the grade was derived
    failure: str | None = None  # the kind of failure, such as "refusal" or "cut-off"
    message: str | None = None  # the failure, explained for the user
    raw: str | None = None  # the response's text, kept for failures
    model: str | None = None  # the model that answered, as the response names it
    revision: str | None = None  # its weights, where the job loaded them
    usage: Usage | None = field(default_factory=Usage)  # None if billed but not reported
    cost: float | None = 0.0  # in US dollars, or None if unknown
    windows: int = 1  # how many windows of the document this reply covers


@dataclass(slots=True)
class Fault:
    """A call that got no reply.

    Four kinds are transient:

    - throttled: the account is over its quota.
    - busy: the server is overloaded or cannot be reached.
    - lost: the call was sent and perhaps billed, but never answered.
    - down: one of the judge's servers has failed, whatever the pair.

    The others would usually happen to every call:

    - settings: the model rejects one of the judge's settings.
    - forbidden: the server answered HTTP 403.
    - gone: the model does not exist, or no longer does.
    - stop: any other reason to stop, such as a wrong key or a spend limit.
    """

    kind: Literal["throttled", "busy", "lost", "down", "settings", "forbidden", "gone", "stop"]
    message: str
    retry_after: float | None = None  # the seconds that the server asked us to wait
    is_unsent: bool = False  # no connection was made

    @property
    def is_transient(self) -> bool:
        """Whether the same call may succeed later."""
        return self.kind in ("throttled", "busy", "lost", "down")

    @property
    def may_be_caused_by_pair(self) -> bool:
        """Whether this pair's text may be the cause, and not the judge's set-up.

        A firewall can block one text, and an error can quote a text that mentions a setting.
        """
        return self.kind in ("settings", "forbidden")

    def as_error(self) -> SetupError:
        """Returns the error with which this fault stops a job."""
        if self.kind == "settings":
            return RejectedSettings(self.message)
        if self.kind == "gone":
            return ModelGone(self.message)
        return SetupError(self.message)


class RejectedSettings(SetupError):
    """The model rejects one of the judge's settings, such as its temperature."""


class ModelGone(SetupError):
    """The provider has no such model: it is retired or misspelt."""


class ServerDown(SetupError):
    """One of a judge's servers cannot be used. The job can go on if it has others."""


def failed(kind: str, message: str, raw: str | None = None) -> Reply:
    """Returns a reply that is a failure of this kind, with no grade."""
    return Reply(failure=kind, message=message, raw=raw)


def read_grade(content: object, top_grade: int) -> Reply:
    """Returns the grade and reasoning in a model's JSON text, or a failure.

    Only the `grade` field counts. Digits in the reasoning never do.
    """
    if not isinstance(content, str) or not content.strip():
        return failed("empty", "The reply has no text.")
    # A gateway may drop the schema, and the model may then put its JSON in a Markdown code block.
    fenced = _CODE_FENCE.fullmatch(content)
    try:
        fields = json.loads(fenced[1] if fenced else content, strict=False)
        grade = fields["grade"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return failed("malformed", "The reply is not a JSON object with a grade.")
    # Not isinstance, which would take true and false for numbers.
    if type(grade) not in (int, float) or grade not in range(top_grade + 1):
        return failed("off-scale", f"The grade {grade!r:.20} is not one of 0 to {top_grade}.")
    reasoning = fields.get("reasoning")
    return Reply(int(grade), reasoning if isinstance(reasoning, str) else None)


def read_probabilities(logprobs: Any, grade: int, top_grade: int) -> list[float] | None:
    """Returns each grade's probability, or None if `logprobs` are missing or contradict `grade`.

    They come from the alternatives to the grade's token. A grade that is not among those gets 0.
    """
    masses = [0.0] * (top_grade + 1)
    try:
        grade_token = next(
            entry for entry in reversed(logprobs["content"]) if _digit(entry["token"]) is not None
        )
        for alternative in grade_token["top_logprobs"]:
            digit = _digit(alternative["token"])
            if digit is not None and digit <= top_grade:
                masses[digit] += math.exp(alternative["logprob"])
    except (LookupError, TypeError, StopIteration, OverflowError):
        return None
    total = sum(masses)
    if _digit(grade_token["token"]) != grade or not 0 < total < math.inf or not masses[grade]:
        return None
    return [mass / total for mass in masses]


def _digit(token: str) -> int | None:
    """Returns the one digit that a token holds, or None if it holds anything else."""
    match = _GRADE_TOKEN.fullmatch(token)
    return int(match[1]) if match else None


def merge(earlier: Reply | None, reply: Reply) -> Reply:
    """Returns one reply for a pair, from that for its earlier windows and that for the next one.

    The pair takes its best window's grade, and fails if any window fails. Usage and cost add up.
    """
    if earlier is None:
        return reply
    if earlier.grade is None:
        outcome = earlier
    elif reply.grade is None:
        outcome = reply
    elif earlier.model != reply.model:
        outcome = failed("snapshot", "Two snapshots answered for the windows of one document.")
    else:
        outcome = earlier if earlier.grade >= reply.grade else reply
    usage = None
    if earlier.usage is not None and reply.usage is not None:
        usage = earlier.usage.plus(reply.usage)
    cost = None
    if earlier.cost is not None and reply.cost is not None:
        cost = earlier.cost + reply.cost
    return replace(outcome, usage=usage, cost=cost, windows=earlier.windows + reply.windows)
