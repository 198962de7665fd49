"""A pair on its way to a grade, and what each of its calls asks of the quota and the budget."""

from dataclasses import dataclass
from typing import Any

from evalcluster.cluster.exchange import Pair
from evalcluster.cluster.online.rate_limiter import Demand
from evalcluster.judges import estimate, windows
from evalcluster.judges.judge import Judge
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Reply
from evalcluster.judges.rubrics import user_prompt

DELTA = (*Pair._fields, "input_tokens", "calls", "failed_before")
ROW = (*DELTA, "query", "title", "text")  # as `Task.of` takes it


@dataclass(slots=True)
class Task:
    pair: Pair
    query: str
    title: str
    texts: list[str]  # one for each window
    tokens: float  # expected, for one call
    failed_before: bool
    so_far: Reply | None = None
    worsts: list[float] | None = None  # the most that each window can cost
    held: float = 0.0  # of the budget, for the windows still to come
    longest_wait: float = 0.0
    is_refused: bool = False
    faults: int = 0
    strikes: int = 0  # the faults that seem to be this pair's own
    answers_seen: int = 0  # how many calls the job had had answered at its last fault

    @classmethod
    def of(cls, row: tuple[Any, ...], judge: Judge) -> "Task":
        tokens, calls, failed_before, query, title, text = row[4:]
        texts = (
            [text[span] for span in windows.spans(len(text), judge.window)] if calls > 1 else [text]
        )
        return cls(Pair(*row[:4]), query, title, texts, tokens / calls, failed_before)

    def prompts(self) -> list[str]:
        return [user_prompt(self.query, self.title, text) for text in self.texts]

    @property
    def window(self) -> int:
        return self.so_far.windows if self.so_far else 0


class Meter:
    """Sizes calls before they are made, and learns from the usage that replies report."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._fixed_bytes = len(estimate.fixed_prompt(judge).encode())
        self._system_characters = len(judge.system_prompt)
        self._input_ratio = 1.0
        self._output = float(estimate.reply_tokens(judge))

    def measure(self, task: Task) -> tuple[Demand, float, float]:
        """What its next call takes of the quota; the most that it can cost, and those after it."""
        judge, prompt = self._judge, user_prompt(task.query, task.title, task.texts[task.window])
        taken = task.tokens * self._input_ratio
        total = taken + self._output
        if judge.settings.provider_spec.quota_counts_max_tokens:
            # OpenAI counts a guess from the characters, or max_tokens if that is larger.
            total = max((self._system_characters + len(prompt)) / 4, judge.max_tokens)
        demand = {
            "requests": 1,
            "tokens": total,
            "input_tokens": taken,
            "output_tokens": self._output,
        }
        if len(task.texts) == 1:
            return demand, self.worst(prompt), 0.0
        task.worsts = task.worsts or list(map(self.worst, task.prompts()))
        return demand, task.worsts[task.window], sum(task.worsts[task.window + 1 :])

    def worst(self, prompt: str) -> float:
        return estimate.worst_cost(self._judge, self._fixed_bytes + len(prompt.encode()))

    def correct(self, task: Task, demand: Demand, usage: Usage) -> Demand:
        """How much more a call took than it was charged."""
        if task.tokens:
            self._input_ratio += (usage.input / task.tokens - self._input_ratio) / 10
        self._output += (usage.output - self._output) / 10
        more_in = usage.input - usage.cache_read - demand["input_tokens"]
        more_out = usage.output - demand["output_tokens"]
        total = (
            0 if self._judge.settings.provider_spec.quota_counts_max_tokens else more_in + more_out
        )
        return {"tokens": total, "input_tokens": more_in, "output_tokens": more_out}
