"""Prints lines and tables. Nothing that users wrote is ever read as markup."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from evalcluster.display.text import discard_output, escape_controls

if TYPE_CHECKING:
    from rich.console import Console


class Terminal:
    """Where a result or a command's progress is printed."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._printed_notes: set[str] = set()

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console  # slow to import, and `--json` needs none of it

        class PipeTolerantConsole(Console):
            def on_broken_pipe(self) -> None:
                discard_output(self.file)

        return PipeTolerantConsole(file=self._file, soft_wrap=True)

    def say(self, text: str = "", style: str = "") -> None:
        """Prints a line. `style` is one of rich's, such as "bold red"."""
        self._console.print(
            escape_controls(text), style=style, markup=False, emoji=False, highlight=False
        )

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        """Prints a table whose first `left` columns are aligned left, and the rest right.

        It is never squeezed to the terminal's width, since a cut name or figure would mislead.
        """
        from rich.cells import cell_len

        lines = [
            [escape_controls(cell).replace("\n", r"\n") for cell in row] for row in (header, *rows)
        ]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for line_number, cells in enumerate(lines):
            padded = []
            for column, cell in enumerate(cells):
                padding = " " * (widths[column] - cell_len(cell))
                padded.append(cell + padding if column < left else padding + cell)
            self.say("  ".join(padded).rstrip(), "bold" if line_number == 0 else "")

    def notes(self, notes: Sequence[str]) -> None:
        """Prints the notes that have not been printed yet. A plan and its run share some."""
        for note in notes:
            if note not in self._printed_notes:
                self._printed_notes.add(note)
                self.say(f"Note: {note}", "yellow")
