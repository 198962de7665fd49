"""Each kind of result registers here how its body reads in a terminal."""

from functools import singledispatch

from evalcluster.report.terminal import Terminal
from evalcluster.results import Result


@singledispatch
def body(result: Result, out: Terminal) -> None:
    raise NotImplementedError(type(result).__name__)
