"""Lines and tables. Nothing that users wrote is ever read as markup."""

from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evalcluster.report.text import inert, silence


class _Console(Console):
    def on_broken_pipe(self) -> None:
        silence(self.file)


class Terminal:
    def __init__(self, file: TextIO) -> None:
        self._console = _Console(file=file, soft_wrap=True)
        self._noted: set[str] = set()

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(inert(text), style))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        """Never squeezed to the terminal's width: a cut name or figure would mislead."""
        cells = [[inert(cell).replace("\n", r"\n") for cell in row] for row in (header, *rows)]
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
