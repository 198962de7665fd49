"""Looking after the store."""

from evalcluster.cli.parser import Commands, Invocation
from evalcluster.results.base import Result


def declare(commands: Commands) -> None:
    summary = "Look after the store: status, failures, verify, compact, forget."
    action = commands.with_actions("store", summary).add
    action("status", "Show each checkpoint's counts and spend.", lambda c: c.study.store.status())
    action("failures", "List the pairs that failed, and why.", _failures)
    add = action("verify", "Read every file, and name the damaged ones.", _verify)
    add("--set-aside", action="store_true", help="move them away, so that the store opens again")
    action("compact", "Merge small parts.", lambda call: call.study.store.compact())
    add = action("forget", "Remove documents' text, reasoning and raw replies.", _forget)
    add("documents", metavar="DOC_ID", nargs="+")
    add("--all-studies", action="store_true", help="also what other studies have under these ids")


def _failures(call: Invocation) -> Result:
    return call.study.store.failures(judge=call.judge)


def _verify(call: Invocation) -> Result:
    return call.study.store.verify(set_aside=call.args.set_aside)


def _forget(call: Invocation) -> Result:
    return call.study.store.forget(call.args.documents, all_studies=call.args.all_studies)
