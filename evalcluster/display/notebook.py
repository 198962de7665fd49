"""Shows a result in a notebook: the same as in a terminal, but with real tables."""

from collections.abc import Callable, Sequence
from html import escape
from io import StringIO

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import escape_controls

_CSS = {"bold": "font-weight:bold", "dim": "opacity:0.7", "red": "color:#d33"}


def as_html(show: Callable[[Terminal], None]) -> str:
    """Returns what `show` prints to a terminal, as HTML for a notebook cell."""
    terminal = _HtmlTerminal()
    show(terminal)
    # Without these classes, Jupyter would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(terminal.elements)}</div>'


class _HtmlTerminal(Terminal):
    """A terminal that collects HTML elements instead of printing."""

    def __init__(self) -> None:
        super().__init__(StringIO())
        self.elements: list[str] = []

    def say(self, text: str = "", style: str = "") -> None:
        if text.strip():
            css = ";".join(_CSS[word] for word in style.split() if word in _CSS)
            content = _escaped(text.strip())
            self.elements.append(f'<p style="white-space:pre-wrap;{css}">{content}</p>')

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        head = _table_row("th", header, left)
        body = "".join(_table_row("td", row, left) for row in rows)
        self.elements.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")


def _table_row(tag: str, cells: Sequence[str], left: int) -> str:
    elements = []
    for column, cell in enumerate(cells):
        side = "left" if column < left else "right"
        elements.append(f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>')
    return f"<tr>{''.join(elements)}</tr>"


def _escaped(text: str) -> str:
    return escape(escape_controls(text))
