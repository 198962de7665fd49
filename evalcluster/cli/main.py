import io
import json
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TextIO

from evalcluster.cli.commands import build_parser
from evalcluster.cli.parser import Call
from evalcluster.errors import SetupError
from evalcluster.report.text import inert, silence
from evalcluster.results import BAD_INPUT, INCOMPLETE, Result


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
        result: Result = arguments.answer(Call(arguments, terminal))
    if arguments.json:
        _print(json.dumps(result.to_dict(), indent=2), sys.stdout)
    else:
        show(terminal, result)
    return result.exit_status
