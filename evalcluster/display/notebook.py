"""Any result in a notebook: what a terminal would show, with real tables."""

from collections.abc import Callable, Sequence
from html import escape
from io import StringIO

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import escape_controls

_STYLES = {"bold": "font-weight:bold", "dim": "opacity:0.7", "red": "color:#d33"}


class _Cell(Terminal):
    def __init__(self) -> None:
        super().__init__(StringIO())
        self.parts: list[str] = []

    def say(self, text: str = "", style: str = "") -> None:
        if text.strip():
            css = ";".join(_STYLES[word] for word in style.split() if word in _STYLES)
            self.parts.append(f'<p style="white-space:pre-wrap;{css}">{_text(text.strip())}</p>')

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        def line(tag: str, cells: Sequence[str]) -> str:
            sides = ["left"] * left + ["right"] * len(cells)
            inner = "".join(
                f'<{tag} style="text-align:{side}">{_text(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=False)
            )
            return f"<tr>{inner}</tr>"

        lines = "".join(line("td", row) for row in rows)
        self.parts.append(
            f"<table><thead>{line('th', header)}</thead><tbody>{lines}</tbody></table>"
        )


def _text(text: str) -> str:
    return escape(escape_controls(text))


def as_html(show: Callable[[Terminal], None]) -> str:
    """Returns what `show` prints to a terminal, as HTML for a notebook cell."""
    cell = _Cell()
    show(cell)
    # Without these classes, Jupyter would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(cell.parts)}</div>'
