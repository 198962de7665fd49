import os
import pty

import pytest

from tests.support.studies import judge_on


@pytest.fixture
def expensive(make, simulator):
    """A small study whose judge costs so much that a command asks before it spends."""
    return make(judge_on(simulator, price={"input": 9000, "output": 9000}), queries=3)


@pytest.fixture
def typed():
    """Returns a terminal to give a command as its stdin, on which some text has been typed."""
    keyboard, stdin = pty.openpty()

    def typed(text):
        os.write(keyboard, text.encode())
        return stdin

    yield typed
    os.close(keyboard)
    os.close(stdin)
