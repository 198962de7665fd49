"""How an adapter's answer becomes a row of the store. Workers and batches follow the same rules."""

from evalcluster.judges.judge import Judge
from evalcluster.judges.replies import Fault, Reply, failed


def failure_for(fault: Fault, *, judge_works: bool, is_last_try: bool) -> Reply | None:
    """Returns the failure to store for a pair that met this fault, or None if it is not to blame.

    A fault of the account or the set-up is never a pair's failure. So a refusal counts against the
    pair only once the judge has been seen to work, and a transient fault only on the pair's last
    try. A server that is down says nothing about the pair.
    """
    if judge_works and fault.may_be_caused_by_pair:
        return failed("rejected", fault.message)
    if is_last_try and fault.is_transient and fault.kind != "down":
        return failed("unanswered", fault.message)
    return None


def attribute_and_price(judge: Judge, reply: Reply, price_share: float = 1.0) -> Judge:
    """Returns the judge that really gave the reply, and sets `reply.cost` at that judge's price.

    A grade is filed under the model that gave it, even one that the job did not expect.
    `price_share` is the part of the list price that is billed, which is lower in a batch.
    """
    actual_judge = judge.as_replied(reply.model, reply.revision)
    list_cost = actual_judge.cost(reply.usage)
    reply.cost = None if list_cost is None else list_cost * price_share
    return actual_judge
