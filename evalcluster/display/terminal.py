"""Lines and tables. Nothing that users wrote is ever read as markup."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from evalcluster.display.text import escape_controls, silence

if TYPE_CHECKING:
    from rich.console import Console


class Terminal:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._noted: set[str] = set()

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        class Quiet(Console):
            def on_broken_pipe(self) -> None:
                silence(self.file)

        return Quiet(file=self._file, soft_wrap=True)

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(
            escape_controls(text), style=style, markup=False, emoji=False, highlight=False
        )

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        """Never squeezed to the terminal's width: a cut name or figure would mislead."""
        from rich.cells import cell_len

        cells = [
            [escape_controls(cell).replace("\n", r"\n") for cell in row] for row in (header, *rows)
        ]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        for number, row in enumerate(cells):
            padded = [
                cell + gap if column < left else gap + cell
                for column, cell in enumerate(row)
                for gap in [" " * (widths[column] - cell_len(cell))]
            ]
            self.say("  ".join(padded).rstrip(), "" if number else "bold")

    def notes(self, notes: Sequence[str]) -> None:
        """Each is said once, although a plan and its run both carry it."""
        for note in notes:
            if note not in self._noted:
                self._noted.add(note)
                self.say(f"Note: {note}", "yellow")
