"""What a judge's replies and faults so far say about it: whether it works, and how fast."""

from evalcluster.cluster.progress import JudgeProgress
from evalcluster.cluster.tasks import PairTask
from evalcluster.errors import SetupError
from evalcluster.judges.replies import Fault

# A timeout must be long enough that a slow reply is not bought twice, and short enough to notice
# a hang. Once there are replies to go by, it is a multiple of the slowest.
_FIRST_TIMEOUT_SECONDS = 120
_TIMEOUT_FACTOR = 10
_SHORTEST_TIMEOUT_SECONDS = 15
_LONGEST_TIMEOUT_SECONDS = 600

# How long nothing but faults is put up with. A wrong address should not take long to show.
_FIRST_REPLY_SECONDS = 15
_OUTAGE_SECONDS = 600

# Refusals of this many queries or pairs are the set-up's fault, and not a firewall's dislike of
# some text.
_REFUSED_QUERIES = 3
_REFUSED_PAIRS = 50


class ReplyMonitor:
    """Sets timeouts by how slow replies have been, and notices when none come any more."""

    def __init__(self, judge_name: str, progress: JudgeProgress) -> None:
        self._judge_name = judge_name
        self._progress = progress
        self._slowest_reply: float | None = None  # in seconds
        self._failing_since: float | None = None  # the first fault since the latest reply

    def timeout_for(self, task: PairTask) -> float:
        """Returns the timeout of the task's next call.

        After a timeout, that pair's next attempt gets twice as long.
        """
        if self._slowest_reply is None:
            usual: float = _FIRST_TIMEOUT_SECONDS
        else:
            usual = max(_TIMEOUT_FACTOR * self._slowest_reply, _SHORTEST_TIMEOUT_SECONDS)
        return min(max(usual, 2 * task.longest_wait), _LONGEST_TIMEOUT_SECONDS)

    def record_reply(self, seconds: float) -> None:
        self._failing_since = None
        self._slowest_reply = max(self._slowest_reply or 0.0, seconds)

    def record_fault(self, task: PairTask, fault: Fault, now: float) -> str | SetupError | None:
        """Takes in a transient fault, and returns the reason to stop the judge if it is time to."""
        if self._failing_since is None:
            self._failing_since = now
        failing_seconds = now - self._failing_since
        if failing_seconds > _OUTAGE_SECONDS:
            return f"The judge {self._judge_name} has not answered for ten minutes. {fault.message}"
        if self._progress.has_answered or fault.kind == "throttled":
            return None
        # A pair that failed before may be all that is left to try. Then a fault is no evidence
        # against the address, unless no connection was made.
        suggests_wrong_address = fault.is_unsent or not task.failed_before
        if failing_seconds > _FIRST_REPLY_SECONDS and suggests_wrong_address:
            return SetupError(
                f"The judge {self._judge_name} does not answer. Check its base_url, and that it "
                f"is up. {fault.message}"
            )
        return None


class Refusals:
    """Tasks that were refused before the judge was seen to work.

    A 403 or a rejected setting may be about the set-up, or only about one pair's text. The tasks
    wait here until other calls show which.
    """

    def __init__(self) -> None:
        self._refused: list[tuple[PairTask, Fault]] = []

    def __len__(self) -> int:
        return len(self._refused)

    def add(self, task: PairTask, fault: Fault) -> None:
        self._refused.append((task, fault))

    @property
    def are_few(self) -> bool:
        """Whether they are too few pairs to be widespread, even if each has its own query."""
        return len(self) < _REFUSED_QUERIES

    @property
    def are_widespread(self) -> bool:
        """Whether so much is refused that the set-up must be at fault."""
        queries = {task.pair.query_hash for task, _ in self._refused}
        return len(queries) >= _REFUSED_QUERIES or len(self) >= _REFUSED_PAIRS

    def first_error(self) -> SetupError:
        _, fault = self._refused[0]
        return fault.as_error()

    def pop_all(self) -> list[PairTask]:
        tasks = [task for task, _ in self._refused]
        self._refused.clear()
        return tasks
