"""Decides which calls one judge may make, and when: retries, quota and budget, written once."""

import itertools
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from evalcluster.cluster.budget import Budget
from evalcluster.cluster.exchange import Call, Outcome, Report
from evalcluster.cluster.pace import Demand
from evalcluster.cluster.quota import Quota
from evalcluster.cluster.retries import Retries
from evalcluster.cluster.supply import Supply
from evalcluster.cluster.tally import Breaker, Tally
from evalcluster.cluster.tasks import Meter, Task
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge, Pin
from evalcluster.judges.replies import Fault

_FIRST_ANSWER_SECONDS = 15  # a wrong address should not take long to show
_OUTAGE_SECONDS = 600


class Sent(NamedTuple):
    task: Task
    demand: Demand
    worst: float
    at: float = 0.0


@dataclass(eq=False)
class Hand:
    """What one worker holds, and what would be lost with it."""

    in_flight: dict[int, Sent] = field(default_factory=dict)
    unsaved: dict[int, tuple[Task, bool]] = field(default_factory=dict)  # and whether it failed
    has_saved: bool = False


class RejectedSettings(SetupError):
    pass


class Dispatcher:
    """Pure bookkeeping: `chunk` says what to send, and `absorb` takes in what came of it.

    For a judge that is not pinned, it makes one call at a time until a reply names the model.
    """

    def __init__(self, judge: Judge, supply: Supply, quota: Quota, budget: Budget, tally: Tally):
        self.judge, self.supply, self.quota, self.tally = judge, supply, quota, tally
        self._budget, self._meter = budget, Meter(judge)
        self._retries, self._breaker = Retries(), Breaker()
        self._numbers = itertools.count()
        self._next: Sent | None = None
        self._in_flight = 0
        self._scouted = 0.0
        self._failing_since: float | None = None
        self._slowest = 0.0
        self.stopping = False
        self._finish_windows = False

    @property
    def idle(self) -> bool:
        """Nothing can be sent until something changes."""
        return self.stopping or not (self._next or self._retries or self.supply.in_stock)

    @property
    def exhausted(self) -> bool:
        if self.stopping:
            return not (self._finish_windows and self._peek(time.monotonic()))
        return self.idle and not self.supply.unclaimed

    @property
    def timeout(self) -> float:
        """Long enough that a slow reply is not bought twice, short enough to notice a hang."""
        return min(max(10 * self._slowest, 15), 600) if self._retries.answers else 120

    def stop(self, reason: str | SetupError | None, finish_windows: bool = False) -> None:
        if isinstance(reason, SetupError):
            self.tally.error = self.tally.error or reason
        elif not self.stopping:
            self.tally.stopped = reason
        self._finish_windows = finish_windows and (self._finish_windows or not self.stopping)
        self.stopping = True

    def chunk(self, hand: Hand, most: int) -> list[Call]:
        now, calls, quota = time.monotonic(), [], self.quota
        quota.pace.refill(now)
        while len(hand.in_flight) < most and (self.judge.pinned or not self._in_flight):
            if not (sent := self._peek(now)) or not quota.is_open(now):
                break
            if not self._budget.allows(sent.worst):
                if not self._budget.could_allow(sent.worst):
                    self.stop(self._budget.reached)
                break
            self._budget.reserve(sent.worst)
            quota.pace.charge(sent.demand)
            quota.room.take(now)
            self._in_flight += 1
            number, self._next = next(self._numbers), None
            hand.in_flight[number] = sent._replace(at=now)
            calls.append(sent.task.call(number, Retries.is_last_try(sent.task)))
        return calls

    def _peek(self, now: float) -> Sent | None:
        if self.stopping:
            # Windows already paid for would be bought again, so their pairs are finished.
            while self._finish_windows and not (self._next and self._next.task.so_far):
                if (task := self._retries.due(0)) is None:
                    return None
                self._next = Sent(task, *self._meter.measure(task))
            return self._next if self._finish_windows else None
        if self._next is None and (task := self._retries.due(now) or self._fresh(now)):
            self._next = Sent(task, *self._meter.measure(task))
        return self._next

    def _fresh(self, now: float) -> Task | None:
        if len(self._retries) > max(32, 4 * self.quota.room.limit):
            # So much is failing that only a scout goes out, to learn whether anything works.
            if now - self._scouted < 0.25:
                return None
            self._scouted = now
        return self.supply.take()

    def absorb(self, hand: Hand, report: Report) -> None:
        now = time.monotonic()
        self.quota.pace.learn(report.limits)
        for outcome in report.outcomes:
            sent = hand.in_flight.pop(outcome.number)
            self._account(sent, outcome, now)
            if outcome.finished:
                hand.unsaved[outcome.number] = (sent.task, outcome.failure is not None)
                self._finished(sent.task, outcome.failure)
            elif outcome.fault:
                self._faulted(sent.task, outcome.fault, now)
            else:
                sent.task.so_far, sent.task.faults, sent.task.strikes = outcome.so_far, 0, 0
                self._retries.now(sent.task)
            if outcome.replied:
                self._check_pin(outcome.replied)
        for number in report.saved:
            self.supply.saved(hand.unsaved.pop(number)[0])

    def _account(self, sent: Sent, outcome: Outcome, now: float) -> None:
        fault = outcome.fault
        self._release(sent, 0.0 if fault and fault.kind != "lost" else outcome.cost)
        self.quota.record(fault, sent.at, now)
        self.tally.calls += 1
        if fault is None:
            self._retries.answers += 1
            self._failing_since = None
            self._slowest = max(self._slowest, outcome.seconds)
            self.tally.cost += outcome.cost or 0
            self.tally.unpriced += outcome.cost is None
        if outcome.usage:
            self.quota.pace.charge(self._meter.correct(sent.task, sent.demand, outcome.usage))

    def _release(self, sent: Sent, cost: float | None) -> None:
        self._budget.settle(sent.worst, cost)
        self.quota.room.in_flight -= 1
        self._in_flight -= 1

    def _finished(self, task: Task, failure: str | None) -> None:
        self.tally.failed += failure is not None
        self.tally.graded += failure is None
        if failure and task.failed_before:  # that says nothing about the rest
            return
        query = task.pair.query_hash
        self._breaker.record(query, failure is not None)
        if self._breaker.is_troubled(query):
            self.supply.put_off(query)
        if self._breaker.tripped:
            self.stop(f"Nearly every pair fails, so the rest were not bought. Latest: {failure}")

    def _faulted(self, task: Task, fault: Fault, now: float) -> None:
        if not fault.passes:
            self.stop((RejectedSettings if fault.kind == "settings" else SetupError)(fault.message))
            return
        self._retries.later(task, fault, now, others_left=self.supply.in_stock > 0)
        self._failing_since = self._failing_since or now
        silent, name = now - self._failing_since, self.judge.name
        if silent > _OUTAGE_SECONDS:
            self.stop(f"The judge {name} has not answered for ten minutes. {fault.message}")
        elif (
            silent > _FIRST_ANSWER_SECONDS
            and not self._retries.answers
            and fault.kind != "throttled"
        ):
            self.stop(
                SetupError(
                    f"The judge {name} does not answer. Check its base_url, and that it is up. "
                    f"{fault.message}"
                )
            )

    def _check_pin(self, replied: Pin) -> None:
        if not self.judge.pinned:
            self.tally.replied = replied
            self.stop(None, finish_windows=True)
        elif replied != self.judge.pin:
            self.stop(self.judge.changed_to(replied))

    def forfeit(self, hand: Hand) -> list[Task]:
        """Writes off a dead worker's hand, and returns its tasks."""
        tasks = []
        for sent in hand.in_flight.values():
            self._release(sent, None)
            tasks.append(sent.task)
        for task, failed in hand.unsaved.values():
            self.tally.failed -= failed
            self.tally.graded -= not failed
            tasks.append(task)
        hand.in_flight.clear()
        hand.unsaved.clear()
        return tasks

    def take_back(self, tasks: list[Task], stored: set[tuple[str, str]]) -> None:
        """Sends again whatever a dead worker had not stored."""
        for task in tasks:
            if task.pair[:2] in stored:
                self.tally.graded += 1
                self.supply.saved(task)
            else:
                self._retries.now(task)
