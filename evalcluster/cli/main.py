import json
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from evalcluster.api import Study
from evalcluster.cli.arguments import build_parser
from evalcluster.errors import SetupError
from evalcluster.report.text import inert
from evalcluster.results import BAD_INPUT, INCOMPLETE, Result

if TYPE_CHECKING:
    from evalcluster.report.terminal import Terminal


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    wants_json = "--json" in words
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _answer(build_parser().parse_args(words or ["--help"]))
    except SetupError as error:
        status, key, message = BAD_INPUT, "error", str(error)
    except KeyboardInterrupt:
        status, key, message = INCOMPLETE, "incomplete", "Interrupted. It is safe to run again."
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    print(inert(f"{key.capitalize()}: {message}"), file=sys.stderr)
    if wants_json:
        print(json.dumps({key: message}))
    return status


def _answer(arguments: Namespace) -> int:
    from evalcluster.report.terminal import Terminal

    terminal = Terminal(sys.stderr if arguments.json else sys.stdout)
    with redirect_stdout(sys.stderr):  # whatever libraries print must not spoil the JSON
        result = _call(arguments, terminal)
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2), flush=True)
    else:
        terminal.show(result)
    return result.exit_status


def _call(a: Namespace, terminal: "Terminal") -> Result:
    if a.command == "score":
        return Study.score(
            a.qrels, a.runs, a.metric or "nDCG@10", seed=a.seed, per_query=a.per_query
        )
    if a.command == "init":
        return Study.init(
            a.study or a.folder,
            queries=a.queries,
            corpus=a.corpus,
            runs=a.runs,
            provider=a.provider,
            model=a.model,
        )
    if a.command == "demo":
        return Study.demo(a.folder, ray=a.ray, workers=a.workers, seed=a.seed, progress=terminal)
    study = Study(a.study or ".")
    if a.command == "run":
        return study.run(
            judge=a.judge,
            ray=a.ray,
            workers=a.workers,
            seed=a.seed,
            yes=a.yes,
            retry_failed=a.retry_failed,
            wait=not a.no_wait,
            progress=terminal,
        )
    judge, *more = a.judge or [None]
    if more:
        raise SetupError(f"{a.command} takes one --judge.")
    if a.command == "plan":
        return study.plan(judge=judge, retry_failed=a.retry_failed)
    if a.command == "compare":
        return study.compare(judge=judge, seed=a.seed)
    if a.command == "export":
        return study.export(a.output, judge=judge, format=a.format)
    actions: dict[str, Callable[[], Result]] = {
        "status": lambda: study.store.status(),
        "failures": lambda: study.store.failures(judge=judge),
        "verify": lambda: study.store.verify(set_aside=a.set_aside),
        "compact": lambda: study.store.compact(),
        "forget": lambda: study.store.forget(a.documents, all_studies=a.all_studies),
    }
    return actions[a.action]()
