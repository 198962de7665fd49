"""`evalcluster run` on a pseudo-terminal, where it asks before spending and draws a bar."""

import os
import pty
import re
from contextlib import contextmanager

from tests.support.studies import finish

# Judge settings at which a few dozen pairs cost enough for the question to be asked.
EXPENSIVE = {"price": {"input": 9000, "output": 9000}}


class PseudoTerminal:
    """The user's side of a command's standard input and standard error."""

    def __init__(self, process, descriptor):
        self._process = process
        self._descriptor = descriptor
        self._received = b""

    @property
    def screen(self):
        """All that has been read so far."""
        return self._received.decode(errors="replace")

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def read_until(self, pattern):
        """Reads until the screen matches, and fails if the command ends first."""
        while not re.search(pattern, self.screen):
            assert self._read(), f"{pattern} is not in {self.screen[-2000:]!r}"

    def wait(self):
        """Reads to the end, and returns the exit status."""
        while self._read():
            pass
        return finish(self._process).status

    def _read(self):
        """Returns False once the command has ended."""
        try:
            data = os.read(self._descriptor, 4096)
        except OSError:  # how Linux reports the end of a terminal
            return False
        self._received += data
        return bool(data)


@contextmanager
def run_on_a_terminal(folder):
    """Starts `run` on the study, and yields its `PseudoTerminal`."""
    user_side, command_side = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with folder.spawn("run", stdin=command_side, stderr=command_side, env=environment) as process:
        os.close(command_side)
        try:
            yield PseudoTerminal(process, user_side)
        finally:
            process.kill()
            os.close(user_side)
