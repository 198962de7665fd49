"""Decides which calls one judge may make, and when. Retries, quota and budget meet here."""

import itertools
import math

from evalcluster.cluster import clock
from evalcluster.cluster.budget import Budget
from evalcluster.cluster.exchange import CallOutcome, JudgeCall, WorkerReport
from evalcluster.cluster.online.judge_health import Refusals, ReplyMonitor
from evalcluster.cluster.online.quota import Quota
from evalcluster.cluster.online.retries import CircuitBreaker, RetryQueue, is_last_try
from evalcluster.cluster.online.worker_state import SentCall, UnsavedPair, WorkerState
from evalcluster.cluster.pair_queue import PairQueue
from evalcluster.cluster.request import JudgingRequest
from evalcluster.cluster.tasks import CallSize, CallSizer, PairTask
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Pin
from evalcluster.judges.replies import Fault

# A worker's calls in flight when the circuit breaker is about to trip, so that little is wasted.
_CALLS_WHILE_FAILING = 8
# When more tasks than this, and than four times the concurrency, wait for a retry, new pairs go
# out only one at a time, as probes of whether anything works.
_RETRIES_BEFORE_PROBING = 32
_PROBE_INTERVAL_SECONDS = 0.25


class Dispatcher:
    """Keeps the state of one online request. It does no I/O, and never waits.

    `next_calls` says what a worker is to send, and `apply_report` takes in what came of it. In a
    trial it allows one call at a time, and stops at the first that shows the judge to work.
    """

    def __init__(
        self, request: JudgingRequest, queue: PairQueue, quota: Quota, budget: Budget
    ) -> None:
        self.judge = request.judge
        self.progress = request.progress
        self.is_trial = request.is_trial
        self.queue = queue
        self.quota = quota
        self.rate_limiter = quota.rate_limiter
        self.is_stopping = False
        self.error: SetupError | None = None  # the first that stopped it
        self.replied_pin: Pin | None = None  # what a model that was not pinned turned out to be

        self._budget = budget
        self._sizer = CallSizer(request.judge)
        self._retries = RetryQueue()
        self._breaker = CircuitBreaker()
        self._monitor = ReplyMonitor(request.judge.name, request.progress)
        self._refusals = Refusals()
        self._judge_worked_before = request.judge.pinned and request.stored_judgments.has_grades
        self._call_numbers = itertools.count()
        self._in_flight = 0
        self._earmarked = 0.0  # of the budget, by all of our tasks
        self._awaiting_budget: PairTask | None = None
        self._probed_at = 0.0
        self._finishes_windows = False

    @property
    def is_idle(self) -> bool:
        """Whether no task is waiting to be sent, or no new one may be."""
        has_tasks = self._awaiting_budget or self._retries or self.queue.ready_pairs
        return self.is_stopping or not has_tasks

    @property
    def is_exhausted(self) -> bool:
        """Whether there is nothing more to send, unless a call in flight has to be followed up."""
        if self.is_stopping:
            return not (self._finishes_windows and self._retries.has_next_window)
        return self.is_idle and not self.queue.has_unclaimed

    @property
    def calls_left(self) -> float:
        """The calls that are waiting or in flight. It is infinite until every query is claimed."""
        if self.queue.has_unclaimed:
            return math.inf
        waiting = self.queue.ready_pairs + len(self._retries) + bool(self._awaiting_budget)
        return waiting + self._in_flight

    def stop(self, reason: str | SetupError | None, *, finish_windows: bool = False) -> None:
        """Starts no more pairs. The first reason is kept, and so is the first error.

        Pairs that are partly paid for are still finished if every stop has asked for that.
        """
        if isinstance(reason, SetupError):
            self.error = self.error or reason
            if not self.is_trial:  # a trial's caller decides whether its error is final
                self.progress.record_error(reason)
        elif not self.is_stopping:
            self.progress.stopped = reason
        self._finishes_windows = finish_windows and (self._finishes_windows or not self.is_stopping)
        self.is_stopping = True

    def close(self) -> None:
        """Frees the money that was set aside for windows that will now not be judged."""
        self._budget.earmark(-self._earmarked)

    def next_calls(self, worker: WorkerState, most_in_flight: int) -> list[JudgeCall]:
        """Returns the calls that the worker is to start now, and charges them."""
        now = clock.now()
        self.rate_limiter.refill(now)
        if self._breaker.is_about_to_trip:
            most_in_flight = min(most_in_flight, _CALLS_WHILE_FAILING)
        calls = []
        while len(worker.in_flight) < most_in_flight and self._may_send(worker, now):
            task = self._next_task(now)
            if task is None:
                break
            # A pair's later windows are budgeted at its start, so that none is left half judged.
            size = self._sizer.next_call(task)
            if not self._budget.allows(size.worst_cost + size.later_worst_cost - task.earmarked):
                self._wait_for_budget(task, now)
                break
            calls.append(self._start_call(worker, task, size, now))
        return calls

    def _may_send(self, worker: WorkerState, now: float) -> bool:
        if (self.is_trial and self._in_flight) or self.is_exhausted:
            return False
        return worker.concurrency.is_open and self.rate_limiter.is_open(now)

    def _next_task(self, now: float) -> PairTask | None:
        """Returns a retry that is due, or else a new pair, or None if neither may go now."""
        if self.is_stopping:
            return self._retries.pop_next_window()
        if task := self._retries.pop_due(now):
            return task
        if task := self._awaiting_budget:
            self._awaiting_budget = None
            return task
        if self._refusals and self._refusals.are_widespread:
            return None
        if len(self._retries) > max(_RETRIES_BEFORE_PROBING, 4 * self.quota.total_concurrency):
            if now - self._probed_at < _PROBE_INTERVAL_SECONDS:
                return None
            self._probed_at = now
        return self.queue.take()

    def _wait_for_budget(self, task: PairTask, now: float) -> None:
        """Keeps a task that the budget does not allow, and stops if no money can come free."""
        if self._awaiting_budget:
            self._retries.add(task, now)
        else:
            self._awaiting_budget = task
        if not self._budget.has_reservations:
            self.stop(self._budget.exhausted_message, finish_windows=True)

    def _earmark(self, task: PairTask, dollars: float) -> None:
        """Sets how much of the budget is kept for the task's later windows."""
        self._budget.earmark(dollars - task.earmarked)
        self._earmarked = self._earmarked + dollars - task.earmarked
        task.earmarked = dollars

    def _start_call(
        self, worker: WorkerState, task: PairTask, size: CallSize, now: float
    ) -> JudgeCall:
        """Charges the task's next call to the budget, the quota and the worker, and returns it."""
        self._earmark(task, size.later_worst_cost)
        self._budget.reserve(size.worst_cost)
        self.rate_limiter.charge(size.demand)
        worker.concurrency.take(now)
        self._in_flight += 1
        number = next(self._call_numbers)
        worker.in_flight[number] = SentCall(task, size, now, worker.concurrency.in_flight)
        return JudgeCall(
            number=number,
            pair=task.pair,
            query=task.query,
            title=task.title,
            text=task.texts[task.window],
            partial_reply=task.partial_reply,
            timeout=self._monitor.timeout_for(task),
            is_last_window=task.window == len(task.texts) - 1,
            is_last_try=is_last_try(task),
            judge_works=self.progress.has_answered or task.failed_before or task.was_refused,
        )

    def apply_report(self, worker: WorkerState, report: WorkerReport) -> None:
        """Takes in the calls that have ended at a worker, and the rows that it has saved."""
        now = clock.now()
        self.rate_limiter.learn(report.limits)
        if report.limits:
            worker.concurrency.skip_slow_start()
        for outcome in report.outcomes:
            sent = worker.in_flight.pop(outcome.number)
            task = sent.task
            self._count_call(worker, sent, outcome, now)
            if outcome.is_finished:
                worker.unsaved[outcome.number] = UnsavedPair(task, outcome.failure is not None)
                self._on_pair_finished(task, outcome.failure)
            elif outcome.fault:
                task.longest_wait = max(task.longest_wait, outcome.seconds)
                self._on_fault(task, outcome.fault, now)
            else:
                task.partial_reply = outcome.partial_reply
                task.faults = task.blamed_faults = 0
                self._retries.add_next_window(task)
            if outcome.replied_pin:
                self._check_pin(outcome.replied_pin, is_graded=outcome.failure is None)
        for number in report.saved:
            self.queue.mark_saved(worker.unsaved.pop(number).task)
        if self._refusals:
            self._resolve_refusals(now)

    def _count_call(
        self, worker: WorkerState, sent: SentCall, outcome: CallOutcome, now: float
    ) -> None:
        """Updates the budget, the quota and the progress for a call that has ended."""
        fault = outcome.fault
        is_unbilled = fault is not None and fault.kind != "lost"
        self._end_call(worker, sent, 0.0 if is_unbilled else outcome.cost)
        self.rate_limiter.record(fault, sent.sent_at, now)
        # A provider that states limits has capacity for them, and its latency is not our doing.
        load = None if self.rate_limiter.has_stated_limits else sent.in_flight_when_sent
        worker.concurrency.record(fault, sent.sent_at, load, now)
        self.progress.calls += 1
        if fault is None:
            worker.replies += 1
            self._retries.replies += 1
            self._monitor.record_reply(outcome.seconds)
            self.progress.has_answered = True
            if outcome.cost is None:
                self.progress.unpriced += 1
            else:
                self.progress.cost += outcome.cost
        elif fault.kind == "throttled":
            self.progress.throttled += 1
        if outcome.usage:
            self.rate_limiter.charge(self._sizer.learn(sent.task, sent.size.demand, outcome.usage))

    def _end_call(self, worker: WorkerState, sent: SentCall, cost: float | None) -> None:
        self._budget.settle(sent.size.worst_cost, cost)
        worker.concurrency.release()
        self._in_flight -= 1

    def _on_pair_finished(self, task: PairTask, failure: str | None) -> None:
        """Counts a pair that now has a row, and stops if nearly every pair fails."""
        self._earmark(task, 0)
        if failure is None:
            self.progress.graded += 1
        else:
            self.progress.failed += 1
        if failure and task.failed_before:  # that says nothing about the other pairs
            return
        query_hash = task.pair.query_hash
        self._breaker.record(query_hash, failed=failure is not None)
        if self._breaker.keeps_failing(query_hash):
            self.queue.postpone(query_hash)
        if self._breaker.is_tripped:
            self.stop(f"Nearly every pair fails, so the rest were not bought. Latest: {failure}")

    def _on_fault(self, task: PairTask, fault: Fault, now: float) -> None:
        """Queues the task to be sent again, or stops the judge."""
        if fault.may_be_caused_by_pair:
            self._refusals.add(task, fault)
            self.queue.postpone(task.pair.query_hash)
        elif not fault.is_transient:
            self.stop(fault.as_error())
        elif fault.kind == "down":  # the runner restarts that server's worker
            self._retries.add(task, now)
        else:
            has_untried_pairs = self.queue.ready_pairs > 0 or self.queue.has_unclaimed
            self._retries.add_after_fault(
                task, fault, now, has_untried_pairs=has_untried_pairs, in_flight=self._in_flight
            )
            if reason := self._monitor.record_fault(task, fault, now):
                self.stop(reason)

    def _resolve_refusals(self, now: float) -> None:
        """Retries the refused tasks if the judge works, or stops if nothing can show that."""
        is_quiet = not (self._in_flight or self._retries or self._awaiting_budget)
        # They may be all that a pool lacks, with no other pair left to show that the judge works.
        are_the_last = is_quiet and self.is_exhausted and self._refusals.are_few
        if self.progress.has_answered or (are_the_last and self._judge_worked_before):
            for task in self._refusals.pop_all():
                task.was_refused = True  # so a second refusal is stored as a failure
                self._retries.add(task, now)
        elif is_quiet and (self._refusals.are_widespread or self.is_exhausted):
            self.stop(self._refusals.first_error())

    def _check_pin(self, replied_pin: Pin, *, is_graded: bool) -> None:
        """Stops if another model than the pinned one has replied, or if a trial has its answer."""
        if not self.judge.pinned:
            self.replied_pin = replied_pin
            self.stop(None, finish_windows=True)
        elif replied_pin != self.judge.pin:
            self.stop(self.judge.snapshot_changed_error(replied_pin))
        elif self.is_trial and is_graded:
            self.stop(None, finish_windows=True)

    def release_lost(self, worker: WorkerState) -> list[PairTask]:
        """Charges a dead worker's calls in flight at their worst cost, and returns its tasks."""
        tasks = []
        for sent in worker.in_flight.values():
            self._end_call(worker, sent, None)
            tasks.append(sent.task)
        for task, is_failure in worker.unsaved.values():
            if is_failure:
                self.progress.failed -= 1
            else:
                self.progress.graded -= 1
            tasks.append(task)
        worker.in_flight.clear()
        worker.unsaved.clear()
        return tasks

    def retry_lost(self, tasks: list[PairTask], stored_pairs: set[tuple[str, str]]) -> None:
        """Queues those of a dead worker's tasks whose pairs did not reach the store."""
        for task in tasks:
            if task.pair.hashes in stored_pairs:
                self.progress.graded += 1
                self.queue.mark_saved(task)
            else:
                self._retries.add(task, clock.now())
