"""The `evalcluster` program: parses the command line, runs the command and prints its result."""

import io
import json
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import NamedTuple, TextIO

from evalcluster.cli.commands import build_parser
from evalcluster.cli.parser import Invocation
from evalcluster.display.terminal import Terminal
from evalcluster.display.text import discard_output, escape_controls
from evalcluster.errors import SetupError
from evalcluster.gc_tuning import tune_garbage_collector
from evalcluster.results.base import BAD_INPUT, INCOMPLETE, Result

# These end a command with a message. Anything else is a bug, and shows its traceback.
EXPECTED_ERRORS = (SetupError, OSError, KeyboardInterrupt)


class ErrorReport(NamedTuple):
    """How an error that ended a command is reported."""

    exit_status: int
    json_key: str
    message: str

    @classmethod
    def of(cls, error: BaseException) -> "ErrorReport":
        if isinstance(error, KeyboardInterrupt):
            return cls(INCOMPLETE, "incomplete", "Interrupted. It is safe to run again.")
        return cls(BAD_INPUT, "error", str(error))


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    words = sys.argv[1:] if argv is None else list(argv)
    tune_garbage_collector()
    as_json = "--json" in words  # known before parsing, so that a usage error is JSON too
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that are not UTF-8
    try:
        args = build_parser().parse_args(words or ["--help"])
    except EXPECTED_ERRORS as error:
        return _report_error(error, as_json)
    return respond(
        lambda terminal: args.handler(Invocation(args, terminal)), as_json, args.formatter
    )


def respond(
    command: Callable[[Terminal], Result],
    as_json: bool = False,
    formatter: Callable[[Result], str] | None = None,
) -> int:
    """Calls `command`, prints its result or its error, and returns the exit status.

    `command` is given the terminal to show its progress on. With `as_json` or a `formatter`,
    standard output gets that text and nothing else. The scripts in jobs/ call this too.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        terminal = Terminal(sys.stderr if as_json or formatter else sys.stdout)
        with redirect_stdout(sys.stderr):  # whatever libraries print must not spoil the JSON
            result = command(terminal)
        if as_json:
            _print(json.dumps(result.to_dict(), indent=2), sys.stdout)
        elif formatter:
            _print(formatter(result), sys.stdout)
        else:
            result.show(terminal)
    except EXPECTED_ERRORS as error:
        return _report_error(error, as_json)
    return result.exit_status


def _report_error(error: BaseException, as_json: bool) -> int:
    report = ErrorReport.of(error)
    _print(escape_controls(f"{report.json_key.capitalize()}: {report.message}"), sys.stderr)
    if as_json:
        _print(json.dumps({report.json_key: report.message}), sys.stdout)
    return report.exit_status


def _print(text: str, file: TextIO) -> None:
    try:
        print(text, file=file, flush=True)
    except BrokenPipeError:
        discard_output(file)
