"""A pair that is being judged, and what each of its calls takes of the quota and the budget."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from evalcluster.cluster.exchange import Pair
from evalcluster.cluster.online.rate_limiter import Demand
from evalcluster.judges import estimate, windows
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Reply
from evalcluster.judges.rubrics import user_prompt

# The columns of a delta.
DELTA_COLUMNS = (*Pair._fields, "input_tokens", "calls", "failed_before")
# The columns of a row that `PairTask.from_row` takes.
TASK_COLUMNS = (*DELTA_COLUMNS, "query", "title", "text")

# The token estimates are moving averages, over about this many replies.
_AVERAGED_REPLIES = 10
# What OpenAI assumes when it counts a prompt against the quota.
_CHARACTERS_PER_TOKEN = 4


@dataclass(slots=True)
class PairTask:
    """One pair to be judged, with the state of its attempts. Each window takes one call."""

    pair: Pair
    query: str
    title: str
    texts: list[str]  # one for each window of the document
    tokens_per_call: float  # input tokens, as estimated
    failed_before: bool  # in an earlier command

    # For a document of several windows.
    partial_reply: Reply | None = None  # the merged replies for the windows judged so far
    worst_costs: list[float] | None = None  # the most that each window's call can cost
    earmarked: float = 0.0  # dollars of the budget, for the windows still to come

    # For retries.
    longest_wait: float = 0.0  # the longest that one of its calls lasted before a fault
    was_refused: bool = False  # once, while the judge was not yet known to work
    faults: int = 0
    blamed_faults: int = 0  # those that seem to be caused by this pair
    replies_at_last_fault: int = 0  # how many of the judge's calls had got a reply by then

    @classmethod
    def from_row(cls, row: tuple[Any, ...], judge: Judge) -> "PairTask":
        """Returns the task for a row with the `TASK_COLUMNS`."""
        *ids, tokens, calls, failed_before, query, title, text = row
        if calls > 1:
            texts = [text[span] for span in windows.spans(len(text), judge.window)]
        else:
            texts = [text]
        return cls(Pair(*ids), query, title, texts, tokens / calls, failed_before)

    def prompts(self) -> list[str]:
        """Returns the user prompt for each window."""
        return [user_prompt(self.query, self.title, text) for text in self.texts]

    @property
    def window(self) -> int:
        """The index of the next window to judge."""
        return self.partial_reply.windows if self.partial_reply else 0


class CallSize(NamedTuple):
    """What a task's next call takes."""

    demand: Demand  # of the rate limits, as estimated
    worst_cost: float  # the most that this call can cost
    later_worst_cost: float  # the most that the calls for the pair's later windows can cost


class CallSizer:
    """Estimates a call's size before it is made, and learns from the usage that replies report."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._fixed_prompt_bytes = len(estimate.fixed_prompt(judge).encode())
        self._system_characters = len(judge.system_prompt)
        self._input_ratio = 1.0  # input tokens as reported, over input tokens as estimated
        self._output_tokens = float(estimate.reply_tokens(judge))

    def next_call(self, task: PairTask) -> CallSize:
        """Returns the size of the task's next call."""
        prompt = user_prompt(task.query, task.title, task.texts[task.window])
        demand = self._demand(task, prompt)
        if len(task.texts) == 1:
            return CallSize(demand, self.worst_cost(prompt), 0.0)
        if not task.worst_costs:
            task.worst_costs = list(map(self.worst_cost, task.prompts()))
        later_worst_cost = sum(task.worst_costs[task.window + 1 :])
        return CallSize(demand, task.worst_costs[task.window], later_worst_cost)

    def _demand(self, task: PairTask, prompt: str) -> Demand:
        input_tokens = task.tokens_per_call * self._input_ratio
        if self._judge.settings.provider_spec.quota_counts_max_tokens:
            # OpenAI counts a guess from the characters, or max_tokens if that is larger.
            guess = (self._system_characters + len(prompt)) / _CHARACTERS_PER_TOKEN
            tokens = max(guess, self._judge.max_tokens)
        else:
            tokens = input_tokens + self._output_tokens
        return {
            "requests": 1,
            "tokens": tokens,
            "input_tokens": input_tokens,
            "output_tokens": self._output_tokens,
        }

    def worst_cost(self, prompt: str) -> float:
        """Returns the most that a call with this user prompt can cost."""
        return estimate.worst_cost(self._judge, self._fixed_prompt_bytes + len(prompt.encode()))

    def learn(self, task: PairTask, demand: Demand, usage: Usage) -> Demand:
        """Updates the estimates from a reply's usage, and returns the usage minus `demand`."""
        if task.tokens_per_call:
            ratio = usage.input / task.tokens_per_call
            self._input_ratio += (ratio - self._input_ratio) / _AVERAGED_REPLIES
        self._output_tokens += (usage.output - self._output_tokens) / _AVERAGED_REPLIES
        extra_input = usage.input - usage.cache_read - demand["input_tokens"]
        extra_output = usage.output - demand["output_tokens"]
        counts_up_front = self._judge.settings.provider_spec.quota_counts_max_tokens
        return {
            "tokens": 0 if counts_up_front else extra_input + extra_output,
            "input_tokens": extra_input,
            "output_tokens": extra_output,
        }
