"""Decides which calls one judge may make, and when: retries, quota and budget, written once."""

import itertools
import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from evalcluster.cluster.budget import Budget
from evalcluster.cluster.exchange import Call, Outcome, WorkerReport
from evalcluster.cluster.online.quota import ConcurrencyLimit, Quota
from evalcluster.cluster.online.rate_limiter import Demand
from evalcluster.cluster.online.retries import Breaker, Retries
from evalcluster.cluster.pair_queue import PairQueue
from evalcluster.cluster.request import JudgingRequest
from evalcluster.cluster.tasks import Meter, Task
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Pin
from evalcluster.judges.replies import Fault

_FIRST_ANSWER_SECONDS = 15  # a wrong address should not take long to show
_OUTAGE_SECONDS = 600
_REFUSED_QUERIES, _REFUSED_PAIRS = 3, 50
_WARY_CALLS = 8  # in flight for a worker, so that little more is bought before the breaker trips


class Sent(NamedTuple):
    task: Task
    demand: Demand
    worst: float
    at: float
    depth: int  # of its room


@dataclass(eq=False)
class WorkerState:
    """What one worker holds, and what would be lost with it."""

    room: ConcurrencyLimit
    in_flight: dict[int, Sent] = field(default_factory=dict)
    unsaved: dict[int, tuple[Task, bool]] = field(default_factory=dict)  # and whether it failed
    has_saved: bool = False
    answers: int = 0
    since: float = field(default_factory=time.monotonic)


class Dispatcher:
    """Pure bookkeeping: `chunk` says what to send, and `absorb` takes in what came of it.

    On a trial, it makes one call at a time, and stops at the first that shows the judge to work.
    """

    def __init__(
        self, order: JudgingRequest, supply: PairQueue, quota: Quota, budget: Budget
    ) -> None:
        self.judge, self.tally, self.is_trial = order.judge, order.progress, order.is_trial
        self.supply, self.quota = supply, quota
        self._budget, self._meter = budget, Meter(order.judge)
        self._retries, self._breaker = Retries(), Breaker()
        self._numbers = itertools.count()
        self._unsent: Task | None = None
        self._refused: list[tuple[Task, Fault]] = []  # until the judge is seen to work
        self._has_worked = (
            order.judge.pinned and order.stored_judgments.has_grades
        )  # in some command
        self._in_flight = 0
        self._scouted = self._slowest = self._held = 0.0
        self._failing_since: float | None = None
        self.error: SetupError | None = None
        self.replied_pin: Pin | None = None
        self.stopping = False
        self._finish_windows = False

    @property
    def idle(self) -> bool:
        """Nothing can be sent until something changes."""
        return self.stopping or not (self._unsent or self._retries or self.supply.in_stock)

    @property
    def _is_refused(self) -> bool:
        """So widely that it is the set-up, and not some text that a firewall dislikes."""
        queries = {task.pair.query_hash for task, _ in self._refused}
        return len(queries) >= _REFUSED_QUERIES or len(self._refused) >= _REFUSED_PAIRS

    @property
    def exhausted(self) -> bool:
        if self.stopping:
            return not (self._finish_windows and self._retries.has_next_window)
        return self.idle and not self.supply.unclaimed

    @property
    def calls_left(self) -> float:
        """With those in flight. It is known only near the end."""
        waiting = self.supply.in_stock + len(self._retries) + bool(self._unsent)
        return math.inf if self.supply.unclaimed else waiting + self._in_flight

    def stop(self, reason: str | SetupError | None, finish_windows: bool = False) -> None:
        """With `finish_windows`, pairs that are partly paid for are seen through."""
        if isinstance(reason, SetupError):
            self.error = self.error or reason
            if not self.is_trial:
                self.tally.record_error(reason)
        elif not self.stopping:
            self.tally.stopped = reason
        self._finish_windows = finish_windows and (self._finish_windows or not self.stopping)
        self.stopping = True

    def close(self) -> None:
        self._budget.hold(-self._held)

    def chunk(self, hand: WorkerState, most: int) -> list[Call]:
        now, calls = time.monotonic(), []
        self.quota.pace.refill(now)
        if self._breaker.is_wary:
            most = min(most, _WARY_CALLS)
        while len(hand.in_flight) < most and not (self.is_trial and self._in_flight):
            is_open = not self.exhausted and hand.room.is_open and self.quota.pace.is_open(now)
            if not is_open or not (task := self._next(now)):
                break
            # A pair's later windows are paid for at its start, so that none is left half judged.
            demand, worst, later = self._meter.measure(task)
            if not self._budget.allows(worst + later - task.held):
                self._put_back(task, now)
                break
            self._hold(task, later)
            self._budget.reserve(worst)
            self.quota.pace.charge(demand)
            hand.room.take(now)
            self._in_flight += 1
            calls.append(self._call(task))
            hand.in_flight[calls[-1].number] = Sent(task, demand, worst, now, hand.room.in_flight)
        return calls

    def _next(self, now: float) -> Task | None:
        if (task := self._retries.due(0 if self.stopping else now)) or self.stopping:
            return task
        if self._unsent:
            task, self._unsent = self._unsent, None
            return task
        if self._refused and self._is_refused:
            return None
        if len(self._retries) > max(32, 4 * self.quota.room):
            # So much is failing that only a scout goes out, to learn whether anything works.
            if now - self._scouted < 0.25:
                return None
            self._scouted = now
        return self.supply.take()

    def _put_back(self, task: Task, now: float) -> None:
        if self._unsent:
            self._retries.again(task, now)
        else:
            self._unsent = task
        if not self._budget.is_unsettled:  # no call can come back cheaper and make room
            self.stop(self._budget.reached, finish_windows=True)

    def _hold(self, task: Task, dollars: float) -> None:
        self._budget.hold(dollars - task.held)
        self._held, task.held = self._held + dollars - task.held, dollars

    def _call(self, task: Task) -> Call:
        # Long enough that a slow reply is not bought twice, short enough to notice a hang.
        usual = max(10 * self._slowest, 15) if self._retries.answers else 120
        return Call(
            number=next(self._numbers),
            pair=task.pair,
            query=task.query,
            title=task.title,
            text=task.texts[task.window],
            so_far=task.so_far,
            timeout=min(max(usual, 2 * task.longest_wait), 600),
            last_window=task.window == len(task.texts) - 1,
            last_try=Retries.is_last_try(task),
            judge_works=self.tally.has_answered or task.failed_before or task.is_refused,
        )

    def apply_report(self, hand: WorkerState, report: WorkerReport) -> None:
        now = time.monotonic()
        self.quota.pace.learn(report.limits)
        if report.limits:
            hand.room.open_up()
        for outcome in report.outcomes:
            sent = hand.in_flight.pop(outcome.number)
            self._account(hand, sent, outcome, now)
            if outcome.finished:
                hand.unsaved[outcome.number] = (sent.task, outcome.failure is not None)
                self._finished(sent.task, outcome.failure)
            elif outcome.fault:
                sent.task.longest_wait = max(sent.task.longest_wait, outcome.seconds)
                self._faulted(sent.task, outcome.fault, now)
            else:
                sent.task.so_far, sent.task.faults, sent.task.strikes = outcome.so_far, 0, 0
                self._retries.next_window(sent.task)
            if outcome.replied:
                self._check_pin(outcome.replied, outcome.failure is None)
        for number in report.saved:
            self.supply.saved(hand.unsaved.pop(number)[0])
        if self._refused:
            self._weigh_refusals(now)

    def _weigh_refusals(self, now: float) -> None:
        is_quiet = not (self._in_flight or self._retries or self._unsent)
        # They may be all that a pool lacks, with no other pair left to show that the judge works.
        are_last = is_quiet and self.exhausted and len(self._refused) < _REFUSED_QUERIES
        if self.tally.has_answered or (are_last and self._has_worked):
            for task, _ in self._refused:
                task.is_refused = True  # so a second refusal is stored as a failure
                self._retries.again(task, now)
            self._refused.clear()
        elif is_quiet and (self._is_refused or self.exhausted):
            self.stop(self._refused[0][1].as_error())

    def _account(self, hand: WorkerState, sent: Sent, outcome: Outcome, now: float) -> None:
        fault = outcome.fault
        self._release(hand, sent, 0.0 if fault and fault.kind != "lost" else outcome.cost)
        self.quota.pace.record(fault, sent.at, now)
        # A provider that states limits has capacity for them, and its latency is not our doing.
        hand.room.record(fault, sent.at, None if self.quota.pace.is_stated else sent.depth, now)
        self.tally.calls += 1
        self.tally.throttled += fault is not None and fault.kind == "throttled"
        if fault is None:
            hand.answers += 1
            self._retries.answers += 1
            self.tally.has_answered = True
            self._failing_since = None
            self._slowest = max(self._slowest, outcome.seconds)
            self.tally.cost += outcome.cost or 0
            self.tally.unpriced += outcome.cost is None
        if outcome.usage:
            self.quota.pace.charge(self._meter.correct(sent.task, sent.demand, outcome.usage))

    def _release(self, hand: WorkerState, sent: Sent, cost: float | None) -> None:
        self._budget.settle(sent.worst, cost)
        hand.room.in_flight -= 1
        self._in_flight -= 1

    def _finished(self, task: Task, failure: str | None) -> None:
        self._hold(task, 0)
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
        if fault.may_be_the_pairs:
            self._refused.append((task, fault))
            self.supply.put_off(task.pair.query_hash)
            return
        if not fault.is_transient:
            self.stop(fault.as_error())
            return
        if fault.kind == "down":  # its worker's lane sees to that
            self._retries.again(task, now)
            return
        self._retries.later(
            task,
            fault,
            now,
            others_left=self.supply.in_stock > 0 or self.supply.unclaimed,
            in_flight=self._in_flight,
        )
        self._failing_since = self._failing_since or now
        silent, name = now - self._failing_since, self.judge.name
        if silent > _OUTAGE_SECONDS:
            self.stop(f"The judge {name} has not answered for ten minutes. {fault.message}")
        elif (
            silent > _FIRST_ANSWER_SECONDS
            and not self.tally.has_answered
            and fault.kind != "throttled"
            and (fault.is_unsent or not task.failed_before)  # it may be all that is left to try
        ):
            self.stop(
                SetupError(
                    f"The judge {name} does not answer. Check its base_url, and that it is up. "
                    f"{fault.message}"
                )
            )

    def _check_pin(self, replied: Pin, graded: bool) -> None:
        if not self.judge.pinned:
            self.replied_pin = replied
            self.stop(None, finish_windows=True)
        elif replied != self.judge.pin:
            self.stop(self.judge.changed_to(replied))
        elif self.is_trial and graded:
            self.stop(None, finish_windows=True)

    def release_lost(self, hand: WorkerState) -> list[Task]:
        """Writes off a dead worker's hand, and returns its tasks."""
        tasks = []
        for sent in hand.in_flight.values():
            self._release(hand, sent, None)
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
                self._retries.again(task, time.monotonic())
