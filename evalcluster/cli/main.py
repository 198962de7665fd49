import io
import json
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO

from evalcluster.api import Study
from evalcluster.cli.arguments import build_parser
from evalcluster.errors import SetupError
from evalcluster.report.text import inert, silence
from evalcluster.results import BAD_INPUT, INCOMPLETE, Result

if TYPE_CHECKING:
    from evalcluster.report.terminal import Terminal


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    wants_json = "--json" in words
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that are not UTF-8
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _answer(build_parser().parse_args(words or ["--help"]))
    except (SetupError, OSError) as error:
        status, key, message = BAD_INPUT, "error", str(error)
    except KeyboardInterrupt:
        status, key, message = INCOMPLETE, "incomplete", "Interrupted. It is safe to run again."
    _print(inert(f"{key.capitalize()}: {message}"), sys.stderr)
    if wants_json:
        _print(json.dumps({key: message}), sys.stdout)
    return status


def _print(text: str, file: TextIO) -> None:
    try:
        print(text, file=file, flush=True)
    except BrokenPipeError:
        silence(file)


def _answer(arguments: Namespace) -> int:
    from evalcluster.report.show import show
    from evalcluster.report.terminal import Terminal

    terminal = Terminal(sys.stderr if arguments.json else sys.stdout)
    with redirect_stdout(sys.stderr):  # whatever libraries print must not spoil the JSON
        result = _call(arguments, terminal)
    if arguments.json:
        _print(json.dumps(result.to_dict(), indent=2), sys.stdout)
    else:
        show(terminal, result)
    return result.exit_status


def _call(a: Namespace, terminal: "Terminal") -> Result:
    if a.command == "score":
        metrics = a.metric or "nDCG@10"
        return Study.score(a.qrels, a.runs, metrics, seed=a.seed, per_query=a.per_query)
    if a.command == "init":
        options = {
            key: getattr(a, key) for key in ("queries", "corpus", "runs", "provider", "model")
        }
        return Study.init(a.study or a.folder, **options)
    job: dict[str, Any] = {"ray": a.ray, "workers": a.workers, "seed": a.seed, "progress": terminal}
    if a.command == "demo":
        return Study.demo(a.folder, **job)
    job["yes"] = a.yes
    if "no_wait" in a:
        job |= {"retry_failed": a.retry_failed, "wait": not a.no_wait}
    study, (judge, *more) = Study(a.study or "."), a.judge or [None]
    if more and a.command != "run":
        raise SetupError(f"{a.command} takes one --judge.")

    def drift() -> Result:
        history = study.drift_history(prometheus=a.prometheus)  # a bad path shows unspent
        if a.history:
            return history
        options = {"against": a.against, "pairs": a.pairs, "new_baseline": a.new_baseline}
        try:
            return study.drift(judge=judge, **options, **job)
        finally:
            if a.prometheus:
                study.drift_history(prometheus=a.prometheus)

    verbs: dict[str, Callable[[], Result]] = {
        "plan": lambda: study.plan(judge=judge, retry_failed=a.retry_failed),
        "run": lambda: study.run(judge=a.judge, **job),
        "compare": lambda: study.compare(judge=judge, seed=a.seed),
        "export": lambda: study.export(a.output, judge=judge, format=a.format),
        "drift": drift,
        "migrate": lambda: study.migrate(
            a.to, judge=judge, queries=a.queries, keep=a.keep, finish=a.finish, **job
        ),
        "calibrate": lambda: study.calibrate(
            a.against, judge=judge, queries=a.queries, sheet=a.sheet, **job
        ),
        "status": lambda: study.store.status(),
        "failures": lambda: study.store.failures(judge=judge),
        "verify": lambda: study.store.verify(set_aside=a.set_aside),
        "compact": lambda: study.store.compact(),
        "forget": lambda: study.store.forget(a.documents, all_studies=a.all_studies),
    }
    return verbs[a.action if a.command == "store" else a.command]()
