import io
import json
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, TextIO

from evalcluster.cli.commands import build_parser
from evalcluster.cli.parser import Invocation
from evalcluster.display.text import escape_controls, silence
from evalcluster.errors import SetupError
from evalcluster.gc_tuning import tune_garbage_collector
from evalcluster.results.base import BAD_INPUT, INCOMPLETE, Result

if TYPE_CHECKING:
    from evalcluster.display.terminal import Terminal

FAILURES = (SetupError, OSError, KeyboardInterrupt)


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    tune_garbage_collector()
    as_json = "--json" in words
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that are not UTF-8
    try:
        arguments = build_parser().parse_args(words or ["--help"])
    except FAILURES as error:
        return _fail(error, as_json)
    form = getattr(arguments, "form", None)
    return respond(
        lambda terminal: arguments.answer(Invocation(arguments, terminal)), as_json, form
    )


def respond(
    verb: Callable[["Terminal"], Result],
    as_json: bool = False,
    form: Callable[[Result], str] | None = None,
) -> int:
    """Calls a verb as a command would: prints its result or its error, and gives the exit status.

    The verb is handed the terminal for its `progress`. With `form`, as with JSON, standard output
    gets that and nothing else.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from evalcluster.display.terminal import Terminal

        terminal = Terminal(sys.stderr if as_json or form else sys.stdout)
        with redirect_stdout(sys.stderr):  # whatever libraries print must not spoil the JSON
            result = verb(terminal)
        if as_json:
            _print(json.dumps(result.to_dict(), indent=2), sys.stdout)
        elif form:
            _print(form(result), sys.stdout)
        else:
            result.show(terminal)
    except FAILURES as error:
        return _fail(error, as_json)
    return result.exit_status


def explained(error: BaseException) -> tuple[int, str, str]:
    """The exit status, the key in the JSON, and the message."""
    if isinstance(error, KeyboardInterrupt):
        return INCOMPLETE, "incomplete", "Interrupted. It is safe to run again."
    return BAD_INPUT, "error", str(error)


def _fail(error: BaseException, as_json: bool) -> int:
    status, key, message = explained(error)
    _print(escape_controls(f"{key.capitalize()}: {message}"), sys.stderr)
    if as_json:
        _print(json.dumps({key: message}), sys.stdout)
    return status


def _print(text: str, file: TextIO) -> None:
    try:
        print(text, file=file, flush=True)
    except BrokenPipeError:
        silence(file)
